-- gx.calibrate: measures the live card's timing constants and saves them as a profile.
local check = require "gpuexec.check"
local experiment = require "gpuexec.experiment"
local format = require "gpuexec.format"
local memory = require "gpuexec.calibrate.memory"
local profile = require "gpuexec.profile"
local sm = require "gpuexec.calibrate.sm"

local calibrate = {}

local printable = {
  ---@param saved gpuexec.Profile
  __tostring = function(saved)
    local rows = {}
    for name, value in pairs(saved.timing) do
      rows[#rows + 1] = { name, format.number(value) }
    end
    table.sort(rows, function(a, b) return a[1] < b[1] end)
    return ("Measured on %s with driver %s, and saved as %s:\n%s"):format(saved.card, saved.driver,
      format.printable(saved.path), format.table(rows, { indent = "  " }))
  end,
}

---@param options? { path: string?, gpu: integer? } the path is the card's name by default, as in "nvidia-h200.json"
---@return gpuexec.Profile
function calibrate.run(options)
  options = check.options(options, "calibrate's options", { "path", "gpu" })
  local path = options.path ~= nil and check.type(options.path, "path", "string")
  local card = experiment.live_card { gpu = options.gpu }
  path = path or card.name:lower():gsub("%W+", "-") .. ".json"
  profile.check_target(path)

  local found = {}
  for name, value in pairs(memory.measure { gpu = card.index }) do
    found[name] = tonumber(("%.3g"):format(value))
  end
  sm.calibrate(card, function(probe)
    return probe:measure { gpu = card.index, cache = "warm", max_samples = 7 }
  end, found)
  local saved = profile.save(card, found, path)
  saved.path = path
  return setmetatable(saved, printable)
end

return calibrate
