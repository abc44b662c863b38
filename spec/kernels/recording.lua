-- The suite's measurements, with the card, driver, date and compiler that they came from.
local recordings = require "spec.support.recordings"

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

recording.save = recordings.save

function recording.load(path)
  return recordings.load(path or recording.path, FORMAT)
end

return recording
