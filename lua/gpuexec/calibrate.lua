-- gx.calibrate: measures the live card's timing constants and saves them as a profile.
local check = require "gpuexec.check"
local experiment = require "gpuexec.experiment"
local format = require "gpuexec.format"
local locale = require "gpuexec.locale"
local probes = require "gpuexec.calibrate.probes"
local profile = require "gpuexec.profile"

local calibrate = {}

---@param values table<string, any>
---@param show fun(value: any): string
---@return string
local function by_name(values, show)
  local rows = {}
  for index, name in ipairs(locale.sorted_keys(values)) do
    rows[index] = { name, show(values[name]) }
  end
  return format.table(rows, { indent = "  " })
end

local printable = {
  ---@param saved gpuexec.Profile
  __tostring = function(saved)
    local text = ("Measured on %s with driver %s, and saved as %s:\n%s"):format(saved.card, saved.driver,
      format.printable(saved.path), by_name(saved.timing, format.number))
    if next(saved.kept) then
      text = ("%s\nNot measured, so these keep their defaults:\n%s"):format(text, by_name(saved.kept, format.printable))
    end
    return text
  end,
}

---@param options? { path: string?, gpu: integer? } the path is the card's name by default, as in "nvidia-h200.json"
---@return gpuexec.Profile
function calibrate.run(options)
  options = check.options(options, "calibrate's options", { "path", "gpu" })
  local path = options.path ~= nil and check.type(options.path, "path", "string")
  local card = experiment.live_card { gpu = options.gpu }
  path = path or locale.lower(card.name):gsub("[^a-z0-9]+", "-") .. ".json"
  profile.check_target(path)

  -- Everything is timed before anything is fitted, so that the card has no pause in which to lower its clocks.
  local list = probes.list(card)
  local found, kept = probes.fit(list, probes.measure(list, card), card)
  local saved = profile.save(card, found, kept, path)
  saved.path = path
  return setmetatable(saved, printable)
end

return calibrate
