-- Shows on a terminal how far a long prediction has come.
local system = require("gpuexec.core").system

local progress = {}

local QUIET_SECONDS, REDRAW_SECONDS = 2, 0.25
local WIPE = "\r\27[K"

---In the threads of a sweep, standard error is no file.
---@return boolean
local function has_terminal()
  return io.type(io.stderr) == "file" and system.isatty(io.stderr) and os.getenv "TERM" ~= "dumb"
end

---@class gpuexec.PredictionProgress
---@field report fun(done: number) for the model, which also needs it to notice Ctrl-C; `done` may be 0 for unknown

---Keep it in a variable that is to be closed, so that its line is wiped whatever the outcome.
---@return gpuexec.PredictionProgress
function progress.new()
  local due, has_shown = system.now() + QUIET_SECONDS, false
  local function report(done)
    local now = system.now()
    if now >= due and has_terminal() then
      due, has_shown = now + REDRAW_SECONDS, true
      io.stderr:write(WIPE, "simulating", done > 0 and done < 1 and (": %d%%"):format(100 * done // 1) or "")
    end
  end
  return setmetatable({ report = report }, {
    __close = function()
      if has_shown then
        io.stderr:write(WIPE)
      end
    end,
  })
end

return progress
