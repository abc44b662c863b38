-- A running sweep's view of journals: which results are there already, and what a result depends on.
local check = require "gpuexec.check"
local journal = require "gpuexec.sweep.journal"
local json = require "gpuexec.json"
local space = require "gpuexec.sweep.space"

local store = {}

---@param value any
---@return string
function store.digest(value)
  return require("gpuexec.core").system.digest(json.encode(value)):sub(1, 32)
end

---The version of the CUDA compiler, or false where there is none.
---@return string|false
function store.compiler()
  local toolkit = require("gpuexec.kernel.toolkit").find()
  return toolkit and toolkit.identity or false
end

---@class gpuexec.Store
---@field find fun(key: string): gpuexec.JournalRecord? a record whose keys include this one
---@field save fun(record: gpuexec.JournalRecord, final: boolean)

---@param path string
---@return gpuexec.Store store to be closed
function store.open(path)
  local contents = journal.read(path, true)
  local by_key, latest, seen = {}, {}, {}

  ---@param record gpuexec.JournalRecord
  ---@param outcome string
  local function remember(record, outcome)
    latest[journal.point(record)], seen[outcome] = outcome, true
  end

  for _, record in ipairs(contents.records) do
    for _, key in pairs(record.keys) do
      by_key[key] = record
    end
    remember(record, journal.outcome(record))
  end
  local writer = journal.writer(path, contents.repair)
  return setmetatable({
    find = function(key) return by_key[key] end,
    -- A known outcome is written again if a later one hides it, so that loading gives the last run's rows.
    save = function(record, final)
      local outcome = journal.outcome(record)
      if latest[journal.point(record)] ~= outcome and (final or not seen[outcome]) then
        writer.append(record)
        remember(record, outcome)
      end
    end,
  }, { __close = function() local _ <close> = writer end })
end

---@class gpuexec.Recording
---@field card table
---@field find fun(experiment: string): gpuexec.JournalRecord?

---"h200" and "NVIDIA H200" name one card.
---@param device any
---@return any
local function catalog_name(device)
  local known, resolved = pcall(require("gpuexec.device").resolve, device)
  return known and resolved.name or device
end

---The measurements in a journal, to stand where the card would.
---@param path string
---@param device any picks among the cards, where there are several
---@param cache? string
---@return gpuexec.Recording
function store.recording(path, device, cache)
  local cards, by_card = {}, {}
  for _, record in ipairs(journal.read(path).records) do
    local other_cache = cache and record.measured and record.measured.cache ~= cache
    if record.keys.measured and record.card and record.experiment and not other_cache then
      local name = record.card.name
      cards[name], by_card[name] = record.card, by_card[name] or {}
      by_card[name][record.experiment] = record
    end
  end
  local names = space.sorted_names(cards)
  local name = #names == 1 and names[1] or space.plain(device)
  for _, recorded in ipairs(cards[name] and {} or names) do
    name = catalog_name(recorded) == catalog_name(device) and recorded or name
  end
  if #names == 0 then
    check.fail("recorded: %s holds no measurements%s", path, cache and " with a " .. cache .. " cache" or "")
  elseif not cards[name] then
    check.fail("recorded: %s has several cards, so device must be one of %s", path, table.concat(names, ", "))
  end
  return { card = cards[name], find = function(experiment) return by_card[name][experiment] end }
end

return store
