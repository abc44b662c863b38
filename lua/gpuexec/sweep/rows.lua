-- What a sweep returns: its rows, and ways to sort, pick, sum up and save them.
local check = require "gpuexec.check"
local columns = require "gpuexec.sweep.columns"
local locale = require "gpuexec.locale"
local space = require "gpuexec.sweep.space"

---@class gpuexec.SweepRow
---@field params table<string, any>
---@field index integer its place in the whole sweep, whatever the shard or the sorting
---@field status "ok"|"missing"|"skipped"|gpuexec.FailureStatus
---@field reason? string why the status isn't "ok"
---@field predicted? gpuexec.Result
---@field measured? gpuexec.Result
---@field occupancy? table in a sweep over occupancy
---@field derived? table<string, any>

---@class gpuexec.Sweep
---@field rows gpuexec.SweepRow[]
---@field names string[] of the parameters
---@field derived string[] names of the derived columns
---@field mode gpuexec.SweepMode
---@field title? string
---@field seconds? number the wall time that the sweep took
---@field reused integer rows that came from the journal
---@field damaged? integer lines of a loaded journal that were skipped
---@field stale? integer rows of a loaded journal that were left out, since a later run had outdated them
---@field absent? integer places in the sweep that loaded journals pass over, as when a shard is left out
---@field unprepared? string why `experiment` couldn't be rehearsed on other cores
---@field recorded? string the journal that the measurements came from
---@field runner? gpuexec.SweepRunner lets a report ask for more about a row
local Sweep = {}
Sweep.__index = Sweep

---@alias gpuexec.SweepKey string|fun(row: gpuexec.SweepRow): any a column's name, or a function of a row

---@param rows gpuexec.SweepRow[]
---@param names string[]
---@param mode gpuexec.SweepMode
---@param title? string
---@return gpuexec.Sweep
local function new(rows, names, mode, title)
  return setmetatable({ rows = rows, names = names, derived = {}, mode = mode, title = title, reused = 0 }, Sweep)
end

---@return string
function Sweep:__tostring()
  return require("gpuexec.report.tables").text(self)
end

---Values of different types, or missing ones, still have an order: numbers, then the rest as text.
---@param a any
---@param b any
---@return boolean
local function less(a, b)
  local a_number, b_number = type(a) == "number", type(b) == "number"
  if a_number and b_number then
    return a < b
  elseif a_number or b_number then
    return a_number
  end
  return locale.precedes(space.label(a), space.label(b))
end

---@param t gpuexec.Sweep
---@param by? gpuexec.SweepKey
---@param order? "ascending"|"descending"
---@return fun(row: gpuexec.SweepRow): any
---@return boolean descending
local function ordering(t, by, order)
  local descending = order ~= nil and check.choice(order, "order", { "ascending", "descending" }) == "descending"
  if type(by) == "function" then
    return by, descending
  end
  local list, names = by ~= nil and columns.of(t) or {}, {}
  for index, column in ipairs(list) do
    if column.name == by then
      return column.get, descending
    end
    names[index] = column.name
  end
  if by ~= nil and by ~= "seconds" and #t.rows > 0 then
    check.choice(by, "the column", names)
  end
  local main = columns.main(t)
  return main and main.get or function() end, descending or order == nil and main ~= nil and main.kind == "percent"
end

---Sorts the rows in place, keeping the order of equal ones; rows without a value go last. With no arguments the best
---row comes first.
---@param by? gpuexec.SweepKey
---@param order? "ascending"|"descending"
---@return gpuexec.Sweep self
function Sweep:sort(by, order)
  local get, descending = ordering(self, by, order)
  local rows, values, order_of, missing, numeric = self.rows, {}, {}, {}, true
  for place, row in ipairs(rows) do
    local value = get(row)
    if value == nil or value ~= value then
      missing[#missing + 1] = row
    else
      order_of[#order_of + 1], values[place], numeric = place, value, numeric and type(value) == "number"
    end
  end
  table.sort(order_of, function(a, b)
    local first, second = values[a], values[b]
    if first == second or not numeric and less(first, second) == less(second, first) then
      return a < b
    end
    return (numeric and first < second or not numeric and less(first, second)) ~= descending
  end)
  for index, place in ipairs(order_of) do
    order_of[index] = rows[place]
  end
  table.move(missing, 1, #missing, #order_of + 1, table.move(order_of, 1, #order_of, 1, rows))
  return self
end

---The row with the least time, among the measured ones if any were; or the highest occupancy; or the first by a
---column. nil if no point succeeded.
---@param by? gpuexec.SweepKey
---@param order? "ascending"|"descending"
---@return gpuexec.SweepRow?
function Sweep:best(by, order)
  local get, descending = ordering(self, by, order)
  local best, best_value
  local only_measured = self.mode == "search" and (by == nil or by == "seconds")
  for _, row in ipairs(self.rows) do
    if row.status == "ok" and not only_measured or row.measured then
      local value = get(row)
      local usable = value ~= nil and value == value
      if usable and (not best or value ~= best_value and less(value, best_value) ~= descending) then
        best, best_value = row, value
      end
    end
  end
  return best
end

---A new sweep of the rows for which `keep` is true.
---@param keep fun(row: gpuexec.SweepRow): any
---@return gpuexec.Sweep
function Sweep:filter(keep)
  check.type(keep, "the filter", "function")
  local kept = new({}, self.names, self.mode, self.title)
  kept.derived, kept.recorded, kept.runner = { table.unpack(self.derived) }, self.recorded, self.runner
  for _, row in ipairs(self.rows) do
    kept.rows[#kept.rows + 1] = keep(row) and row or nil
  end
  return kept
end

---@param row gpuexec.SweepRow
---@param name string
---@param compute fun(row: gpuexec.SweepRow): any
local function derive_row(row, name, compute)
  if row.status == "ok" then
    local value = compute(row)
    if value ~= nil and type(value) ~= "number" and type(value) ~= "string" and type(value) ~= "boolean" then
      check.fail("derive.%s must return a number, string, boolean or nil, not %s", name, check.show(value))
    end
    row.derived = row.derived or {}
    row.derived[name] = value
  end
end

---Adds or replaces a column: `compute` is called for each row whose status is "ok", and sets row.derived[name].
---@param name string
---@param compute fun(row: gpuexec.SweepRow): number|string|boolean?
---@return gpuexec.Sweep self
function Sweep:derive(name, compute)
  check.type(name, "a derived column's name", "string")
  check.type(compute, "derive." .. name, "function")
  local names = { [name] = true }
  for _, other in ipairs(self.names) do
    if other == name then
      check.fail("derive.%s has the name of a parameter", name)
    end
  end
  for _, row in ipairs(self.rows) do
    derive_row(row, name, compute)
  end
  for _, other in ipairs(self.derived) do
    names[other] = true
  end
  self.derived = locale.sorted_keys(names)
  return self
end

---@class gpuexec.ErrorSummary
---@field points integer rows with both a prediction and a measurement
---@field mean number of the absolute errors, as are the next three
---@field median number
---@field p90 number nine in ten are within this
---@field worst number
---@field bias number the mean of the signed errors
---@field worst_row gpuexec.SweepRow

---How far the model was from the card, as fractions of the measurement. nil if no row has both.
---@param field? "seconds"|"cycles"
---@return gpuexec.ErrorSummary?
function Sweep:model_error(field)
  local error_of = columns.error(check.choice(check.default(field, "seconds"), "the field", { "seconds", "cycles" }))
  local sizes, total, signed, worst, worst_row = {}, 0, 0, -1, nil
  for _, row in ipairs(self.rows) do
    local err = error_of(row)
    if err and err == err then
      sizes[#sizes + 1], total, signed = math.abs(err), total + math.abs(err), signed + err
      if math.abs(err) > worst then
        worst, worst_row = math.abs(err), row
      end
    end
  end
  local count = #sizes
  table.sort(sizes)
  return worst_row and {
    points = count, mean = total / count, median = (sizes[(count + 1) // 2] + sizes[count // 2 + 1]) / 2,
    p90 = sizes[(9 * count + 9) // 10], worst = worst, bias = signed / count, worst_row = worst_row,
  }
end

---The sweep as "text", "csv", "json", "md", "html" or "svg".
---@param format string
---@param options? gpuexec.ReportOptions
---@return string
function Sweep:render(format, options)
  return require("gpuexec.report").render(self, format, options)
end

---Writes the sweep in the format that the path's ending names: .txt, .csv, .json, .md, .html, .svg or .png.
---@param path string
---@param options? gpuexec.ReportOptions
---@return gpuexec.Sweep self
function Sweep:save(path, options)
  require("gpuexec.report").save(self, path, options)
  return self
end

return { new = new, derive_row = derive_row }
