-- Sweeps read back from journals and saved JSON, and journals joined into one.
local History = require "gpuexec.sweep.history"
local Sweep = require "gpuexec.sweep.rows"
local check = require "gpuexec.check"
local journal = require "gpuexec.sweep.journal"
local json = require "gpuexec.json"
local locale = require "gpuexec.locale"
local result = require "gpuexec.result"

local load = {}

---@param paths any
---@return gpuexec.JournalContents[]
local function read_all(paths)
  paths = type(paths) == "string" and { paths } or check.list(paths, "the journals' paths")
  if #paths == 0 then
    check.fail "the list of journals is empty"
  end
  local journals = {}
  for index, path in ipairs(paths) do
    journals[index] = journal.read(check.type(path, ("journal %d's path"):format(index), "string"))
  end
  return journals
end

---@param records table[]
---@return gpuexec.SweepRow[]
---@return string[] names
local function rows_of(records)
  local rows, names = {}, {}
  for position, record in ipairs(records) do
    rows[position] = {
      params = record.params, index = record.index, status = record.status, reason = record.reason,
      predicted = record.predicted and result.predicted(record.predicted),
      measured = record.measured and result.measured(record.measured),
      occupancy = record.occupancy, derived = record.derived,
    }
    for name in pairs(record.params) do
      names[name] = true
    end
  end
  return rows, locale.sorted_keys(names)
end

---@param rows gpuexec.SweepRow[]
---@return gpuexec.SweepMode
local function mode_of(rows)
  local predicted, measured, unmeasured
  for _, row in ipairs(rows) do
    if row.occupancy then
      return "occupancy"
    end
    predicted, measured = predicted or row.predicted, measured or row.measured
    unmeasured = unmeasured or row.status == "ok" and not row.measured
  end
  return not measured and "predict" or not predicted and "measure" or unmeasured and "search" or "compare"
end

---Sorts records into the sweep's order. Where the grid changed between runs, places in the sweep clash.
---@param records gpuexec.JournalRecord[]
---@return boolean clash
local function sort_by_place(records)
  local sorted, clash = true, false
  for position = 2, #records do
    sorted = sorted and records[position - 1].index < records[position].index
  end
  if not sorted then
    table.sort(records, function(a, b)
      return a.index < b.index or a.index == b.index and locale.precedes(History.point(a), History.point(b))
    end)
    local taken = {}
    for _, record in ipairs(records) do
      local place = ("%d %s"):format(record.index, record.device)
      clash, taken[place] = clash or taken[place] or false, true
    end
  end
  return clash
end

---@param journals gpuexec.JournalContents[]
---@param with_stale? boolean
---@return gpuexec.Sweep
local function sweep_of(journals, with_stale)
  local latest, stale = History.new(journals):rows(with_stale)
  local clash = sort_by_place(latest)
  local rows, names = rows_of(latest)
  local t = Sweep.new(rows, names, mode_of(rows))
  for index = clash and #names or 0, 1, -1 do
    t:sort(function(row) return row.params[names[index]] end)
  end
  local places = 0
  for position, record in ipairs(latest) do
    places = places + (position > 1 and latest[position - 1].index == record.index and 0 or 1)
  end
  t.stale, t.damaged, t.absent = stale, 0, #latest > 0 and not clash and latest[#latest].index - places or 0
  for _, contents in ipairs(journals) do
    t.damaged = t.damaged + contents.damaged
  end
  return t
end

---@param paths string|string[]
---@param options? { stale: boolean? }
---@return gpuexec.Sweep
function load.journals(paths, options)
  local stale = check.options(options, "load_journal's options", { "stale" }).stale
  return sweep_of(read_all(paths), check.type(check.default(stale, false), "stale", "boolean"))
end

---Gives those of a list that no earlier list held. Repeats count: an edit that is undone repeats a record.
---@generic T
---@param name_of fun(item: T): string
---@return fun(list: T[]): T[]
local function newcomers(name_of)
  local held = {}
  return function(list)
    local new, seen = {}, {}
    for _, item in ipairs(list) do
      local name = name_of(item)
      seen[name] = (seen[name] or 0) + 1
      if seen[name] > (held[name] or 0) then
        new[#new + 1], held[name] = item, seen[name]
      end
    end
    return new
  end
end

---@param paths string[]
---@param into string
---@return gpuexec.Sweep
function load.merge(paths, into)
  check.type(into, "the merged journal's path", "string")
  local sources, target = read_all(paths), journal.read(into, true)
  local new_records = newcomers(function(record) return record.run .. History.outcome(record) end)
  local new_retirements = newcomers(json.encode)
  new_records(target.records)
  new_retirements(target.retired)
  local writer <close>, journals = journal.writer(into, target.repair), { target }
  for _, source in ipairs(sources) do
    local added = { records = new_records(source.records), retired = new_retirements(source.retired), damaged = 0 }
    added.has_old_records = source.has_old_records
    for _, record in ipairs(added.records) do
      writer.append(record)
    end
    writer.retire(added.retired)
    journals[#journals + 1] = added
  end
  writer.sync()
  return sweep_of(journals)
end

---A sweep that was saved as JSON.
---@param path string
---@return gpuexec.Sweep
function load.saved(path)
  local text, message = require("gpuexec.core").system.read_file(path)
  if not text then
    check.fail("can't read %s", message)
  end
  local saved, problem = json.decode(text --[[@as string]])
  if type(saved) ~= "table" or saved.format ~= "gpuexec-sweep" or type(saved.rows) ~= "table" then
    check.fail("%s is neither a gpuexec journal nor a sweep saved as JSON: %s", path,
      text == "" and "it is empty" or problem or 'its "format" and "rows" are not those of a sweep')
  elseif saved.version ~= 1 then
    check.fail("%s is a sweep of version %s, and this gpuexec reads version 1", path, check.show(saved.version))
  end
  for position, row in ipairs(saved.rows) do
    if not journal.is_row(row) then
      check.fail("%s: row %d has lost a field, or has text where a number belongs", path, position)
    end
  end
  local rows, names = rows_of(saved.rows)
  local t = Sweep.new(rows, names, saved.mode, saved.title)
  t.derived, t.recorded = saved.derived or {}, saved.recorded
  return t
end

return load
