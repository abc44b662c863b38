-- A running sweep's view of journals: which results are there already, and what a result depends on.
local History = require "gpuexec.sweep.history"
local check = require "gpuexec.check"
local format = require "gpuexec.format"
local journal = require "gpuexec.sweep.journal"
local locale = require "gpuexec.locale"
local space = require "gpuexec.sweep.space"
local staleness = require "gpuexec.sweep.staleness"
local system = require("gpuexec.core").system

local store = {}

local SIDES = { "predicted", "measured" }

---The version of the CUDA compiler, or false where there is none.
---@return string|false
function store.compiler()
  local toolkit = require("gpuexec.kernel.toolkit").find()
  return toolkit and toolkit.identity or false
end

---@class gpuexec.Store
---@field history gpuexec.History
---@field find fun(key: string): gpuexec.JournalRecord? the newest whose keys include this one
---@field save fun(record: gpuexec.JournalRecord, final: boolean) not final if the point may get its other side yet
---@field finish fun(is_elsewhere: fun(params: table): boolean?) retires what the run shows to be stale

-- A small sweep takes under a millisecond, and runs into different journals must still come in order.
local latest_start = 0

---Whether `held` says all that `record` does.
---@param held gpuexec.JournalRecord
---@param record gpuexec.JournalRecord
---@param final boolean
---@return boolean
local function covers(held, record, final)
  for _, side in ipairs(SIDES) do
    local ours, theirs = record[side], held[side]
    local same = held.keys[side] == record.keys[side] and (ours and ours.seconds) == (theirs and theirs.seconds)
    if not same and (final or record.keys[side]) then
      return false
    end
  end
  return held.experiment == record.experiment and (held.status == record.status or not final and record.status == "ok")
    and (record.experiment ~= nil or format.valid_utf8(held.reason or "") == format.valid_utf8(record.reason or ""))
end

---@param path string
---@param origin string of this run's records
---@return gpuexec.Store store to be closed
function store.open(path, origin)
  local contents = journal.read(path, true)
  local history, by_key, visited = History.new { contents }, {}, {}
  latest_start = math.max(system.wall_clock(), latest_start + 1)
  local run = math.max(latest_start, history.newest + 1) -- the last run may have had a clock that was ahead
  for _, record in ipairs(contents.records) do
    for _, key in pairs(record.keys) do
      by_key[key] = by_key[key] and by_key[key].run > record.run and by_key[key] or record
    end
  end
  local writer = journal.writer(path, contents.repair)
  return setmetatable({
    history = history,
    find = function(key) return by_key[key] end,
    -- A known outcome is written again if a later one hides it, so that loading gives the last run's rows.
    save = function(record, final)
      local point = History.point(record)
      local held = history:current(point)
      record.run, record.origin, visited[point] = run, origin, record
      if not (held and covers(held, record, final)) then
        writer.append(record)
        history:add(record, point)
        if record.measured and record.measured ~= (held and held.measured) then -- only that is worth the wait
          writer.sync()
        end
      end
    end,
    finish = function(is_elsewhere) writer.retire(staleness.retirements(history, visited, origin, is_elsewhere)) end,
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
      local earlier = by_card[name][record.experiment]
      by_card[name][record.experiment] = earlier and earlier.run > record.run and earlier or record
    end
  end
  local names = locale.sorted_keys(cards)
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
