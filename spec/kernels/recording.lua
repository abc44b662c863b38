-- The suite's measurements, with the card, driver, date and compiler that they came from.
local json = require "gpuexec.json"

local recording = { path = "spec/kernels/h200.json" }

local FORMAT = 1

--- Measures each case with a cold L2. A case that fails is named on stderr and left out.
function recording.make(cases)
  local card = assert(require("gpuexec.gpu").properties())
  local rows = {}
  for _, case in ipairs(cases) do
    local ok, result = pcall(function()
      return case.build():measure { isolate = true, min_samples = 9, max_seconds = 0.06 }
    end)
    if ok then
      rows[case.id] = {
        seconds = result.seconds, overhead_seconds = result.overhead_seconds, clock_mhz = result.clock_mhz,
        digest = case.digest,
      }
    else
      io.stderr:write(case.id, ": ", tostring(result), "\n")
    end
    collectgarbage()
  end
  return {
    format = FORMAT, card = card.name, driver = card.driver, date = os.date "!%Y-%m-%d", cache = "cold",
    compiler = require("gpuexec.kernel.toolkit").find().identity, rows = rows,
  }
end

function recording.save(recorded, path)
  local file <close> = assert(io.open(path, "w"))
  assert(file:write(json.encode(recorded, { indent = true }), "\n"))
end

function recording.load(path)
  local file <close> = assert(io.open(path or recording.path))
  local recorded = assert(json.decode(file:read "a"))
  assert(recorded.format == FORMAT, "unknown format of recording")
  return recorded
end

return recording
