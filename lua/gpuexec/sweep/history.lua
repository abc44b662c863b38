-- The records of one or more journals by point, newest first: by the run that wrote them, then by where they stand.
local json = require "gpuexec.json"

---@class gpuexec.History
---@field points string[] in the order first seen
---@field latest table<string, gpuexec.JournalRecord>
---@field earlier table<gpuexec.JournalRecord, gpuexec.JournalRecord> the next older record of the same point
---@field retired table<string, integer> the newest run whose records of a point are withdrawn
---@field newest integer run
local History = {}
History.__index = History

---What tells one row of a loaded journal from another.
---@param record gpuexec.JournalRecord|gpuexec.Retirement
---@return string
function History.point(record)
  return json.encode { record.params, record.device or false, record.variant }
end

---What tells one record of a run from another.
---@param record gpuexec.JournalRecord
---@return string
function History.outcome(record)
  local predicted, measured = record.predicted, record.measured
  return json.encode {
    record.params, record.device or false, record.index, record.keys, record.status,
    predicted and predicted.seconds or false, measured and measured.seconds or false, record.experiment
  or record.reason,
  }
end

---@param record gpuexec.JournalRecord
---@param point string
function History:add(record, point)
  local later, next_older = nil, self.latest[point]
  self.points[#self.points + 1] = not next_older and point or nil
  while next_older and next_older.run > record.run do
    later, next_older = next_older, self.earlier[next_older]
  end
  if later then
    self.earlier[later] = record
  else
    self.latest[point] = record
  end
  self.earlier[record], self.newest = next_older, math.max(self.newest, record.run)
end

---@param record gpuexec.JournalRecord
---@return boolean
local function has_device_parameter(record)
  for _, value in pairs(record.params) do
    if value == record.device then
      return true
    end
  end
  return false
end

---Release 0.1.0 wrote no variants, so what-ifs of one name show only as one point that a run, or its shards, did at
---several places. Those places become the variants.
---@param journals gpuexec.JournalContents[]
local function tell_old_twins_apart(journals)
  local by_point, run = {}, 0
  for number, contents in ipairs(journals) do
    local last = math.huge
    for _, record in ipairs(contents.records) do
      if not record.origin and not record.variant and has_device_parameter(record) then
        run, last = record.index > last and run or run + 1, record.index
        local point = History.point(record)
        local same = by_point[point] or {}
        local previous = same[#same]
        same.twins = same.twins or previous and previous.index ~= record.index
          and previous.keys.predicted ~= record.keys.predicted and (same.run == run or same.journal ~= number)
        same[#same + 1], same.run, same.journal, by_point[point] = record, run, number, same
      end
    end
  end
  for _, same in pairs(by_point) do
    for _, record in ipairs(same.twins and same or {}) do
      record.variant = "place " .. record.index
    end
  end
end

---A record with a variant replaces those from before there were any.
---@param self gpuexec.History
local function replace_old_variants(self)
  local replaced = {}
  for _, point in ipairs(self.points) do
    local record = self.latest[point]
    if record.variant and record.origin then
      replaced[History.point { params = record.params, device = record.device, run = 0 }] = true
    end
  end
  for point, record in pairs(next(replaced) and self.latest or {}) do
    if not record.origin and replaced[History.point { params = record.params, device = record.device, run = 0 }] then
      self.latest[point] = nil
    end
  end
end

---@param journals gpuexec.JournalContents[]
---@return gpuexec.History
function History.new(journals)
  local self = setmetatable({ points = {}, latest = {}, earlier = {}, retired = {}, newest = 0 }, History)
  local has_old = false
  for _, contents in ipairs(journals) do
    has_old = has_old or contents.has_old_records == true
  end
  tell_old_twins_apart(has_old and journals or {})
  for _, contents in ipairs(journals) do
    for _, record in ipairs(contents.records) do
      self:add(record, History.point(record))
    end
    for _, retirement in ipairs(contents.retired) do
      local point = History.point(retirement)
      self.retired[point] = math.max(self.retired[point] or 0, retirement.run)
    end
  end
  if has_old then
    replace_old_variants(self)
  end
  return self
end

---@param point string
---@return gpuexec.JournalRecord? latest unless it is retired
function History:current(point)
  local record = self.latest[point]
  return record and record.run > (self.retired[point] or -1) and record or nil
end

---Predicting a point again doesn't hide its last measurement, nor bring back one that a later one found wrong.
---@param self gpuexec.History
---@param record gpuexec.JournalRecord
local function add_last_measurement(self, record)
  local other = record
  while other and not (other.keys.measured and other.experiment == record.experiment) do
    other = self.earlier[other]
  end
  record.measured = other and other.measured
end

---One record for each point.
---@param with_stale? boolean
---@return gpuexec.JournalRecord[]
---@return integer stale how many were left out
function History:rows(with_stale)
  local rows, stale = {}, 0
  for _, point in ipairs(self.points) do
    local record = self.latest[point]
    if record and (with_stale or not self.retired[point] or self:current(point)) then
      rows[#rows + 1] = record
      if self.earlier[record] and record.status == "ok" and not record.measured then
        add_last_measurement(self, record)
      end
    elseif record then
      stale = stale + 1
    end
  end
  return rows, stale
end

return History
