-- Sweeps read back from journals and saved JSON, and journals joined into one.
local Sweep = require "gpuexec.sweep.rows"
local check = require "gpuexec.check"
local journal = require "gpuexec.sweep.journal"
local json = require "gpuexec.json"
local result = require "gpuexec.result"
local space = require "gpuexec.sweep.space"

local load = {}

---@param paths any
---@return gpuexec.JournalRecord[]
---@return integer damaged
local function read_all(paths)
  paths = type(paths) == "string" and { paths } or check.list(paths, "the journals' paths")
  if #paths == 0 then
    check.fail "the list of journals is empty"
  end
  local records, damaged = {}, 0
  for index, path in ipairs(paths) do
    local contents = journal.read(check.type(path, ("journal %d's path"):format(index), "string"))
    table.move(contents.records, 1, #contents.records, #records + 1, records)
    damaged = damaged + contents.damaged
  end
  return records, damaged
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
  return rows, space.sorted_names(names)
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

---The latest record of each point, in the sweep's order. Where the grid changed between runs, places in the sweep
---clash, and the order is by value instead.
---@param records gpuexec.JournalRecord[]
---@return gpuexec.JournalRecord[]
---@return boolean clash
local function latest_in_order(records)
  local latest, points, taken, clash = {}, {}, {}, false
  for position = #records, 1, -1 do
    local record = records[position]
    local point = journal.point(record)
    local later = points[point]
    if later then
      -- Predicting a point again doesn't hide its measurement.
      if later.status == "ok" and not later.measured and later.experiment == record.experiment then
        later.measured = record.measured
      end
    else
      local place = ("%d %s"):format(record.index, record.device)
      clash = clash or taken[place] or false
      latest[#latest + 1], points[point], taken[place] = record, record, true
    end
  end
  table.sort(latest, function(a, b)
    return a.index < b.index or a.index == b.index and journal.point(a) < journal.point(b)
  end)
  return latest, clash
end

---@param paths string|string[]
---@return gpuexec.Sweep
function load.journals(paths)
  local records, damaged = read_all(paths)
  local latest, clash = latest_in_order(records)
  local rows, names = rows_of(latest)
  local t = Sweep.new(rows, names, mode_of(rows))
  for index = clash and #names or 0, 1, -1 do
    t:sort(function(row) return row.params[names[index]] end)
  end
  local places, count = {}, 0
  for _, record in ipairs(latest) do
    count, places[record.index] = count + (places[record.index] and 0 or 1), true
  end
  t.damaged, t.absent = damaged, #latest > 0 and not clash and latest[#latest].index - count or 0
  return t
end

---@param paths string[]
---@param into string
---@return gpuexec.Sweep
function load.merge(paths, into)
  check.type(into, "the merged journal's path", "string")
  local records, target, held = read_all(paths), journal.read(into, true), {}
  for _, record in ipairs(target.records) do
    held[journal.outcome(record)] = true
  end
  -- Of equal records the last is kept, since it is the last that says which outcome of a point is current.
  local last = {}
  for _, record in ipairs(records) do
    last[journal.outcome(record)] = record
  end
  do
    local writer <close> = journal.writer(into, target.repair)
    for _, record in ipairs(records) do
      local outcome = journal.outcome(record)
      if not held[outcome] and last[outcome] == record then
        writer.append(record)
      end
    end
  end
  return load.journals(into)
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
