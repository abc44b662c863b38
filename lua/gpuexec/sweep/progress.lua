-- A progress bar with the time left, on one line of a terminal.
local progress = {}

local width = 24
local redraw_seconds = 0.1

---@param seconds number
---@return string
local function duration(seconds)
  seconds = math.ceil(seconds)
  if seconds >= 3600 then
    return ("%d h %02d min"):format(seconds // 3600, seconds % 3600 // 60)
  end
  return seconds >= 60 and ("%d min %02d s"):format(seconds // 60, seconds % 60) or seconds .. " s"
end

---@class gpuexec.Progress
---@field step fun(reused?: boolean) one more point is done; one from the journal says nothing about the pace

---Close the bar to wipe it.
---@param label string
---@param total integer
---@param wanted? boolean by default, whether standard error is a terminal
---@return gpuexec.Progress
function progress.new(label, total, wanted)
  local system = require("gpuexec.core").system
  if wanted == nil then
    wanted = system.isatty(io.stderr) and os.getenv "TERM" ~= "dumb"
  end
  if not wanted or total == 0 then
    return setmetatable({ step = function() end }, { __close = function() end })
  end
  local done, worked, spent, last, drawn = 0, 0, 0, system.now(), 0

  local function draw()
    local filled = width * done // total
    local left = worked > 0 and (", %s left"):format(duration(spent / worked * (total - done))) or ""
    io.stderr:write(("\r%s [%s%s] %d/%d%s\27[K"):format(
      label, ("#"):rep(filled), ("-"):rep(width - filled), done, total, left
    ))
    drawn = last
  end

  draw()
  return setmetatable({
    step = function(reused)
      local now = system.now()
      if not reused then
        worked, spent = worked + 1, spent + now - last
      end
      done, last = math.min(done + 1, total), now
      if now - drawn >= redraw_seconds then
        draw()
      end
    end,
  }, { __close = function() io.stderr:write "\r\27[K" end })
end

return progress
