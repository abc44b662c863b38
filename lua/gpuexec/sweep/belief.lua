-- What is believed of each point's log time: a Gaussian process, whose Cholesky factor grows with each point chosen.
-- Choosing a point narrows the doubt about its neighbours at once; their means move when its time is known.

---@class gpuexec.Candidate
---@field row gpuexec.SweepRow
---@field places number[] for each parameter, the value's rank from 0 to 1; names are whole numbers apart
---@field prior number
---@field mean number
---@field variance number
---@field weights number[] its row of the Cholesky factor
---@field column? integer its own in that factor, once it is chosen

---@alias gpuexec.Covariance fun(a: gpuexec.Candidate, b: gpuexec.Candidate): number

---@class gpuexec.Belief
---@field open gpuexec.Candidate[] not yet taken
---@field package pending table<gpuexec.Candidate, true> chosen, with no time yet
---@field package covariance gpuexec.Covariance
---@field package columns integer
---@field package sorted? boolean best last
local Belief = {}
Belief.__index = Belief

-- Each column costs memory and time for every candidate, and later ones teach little.
local MOST_COLUMNS = 128

---@param rows gpuexec.SweepRow[]
---@param name string
---@return table<any, number>? places nil if the parameter never changes
local function places_of(rows, name)
  local values, places, numeric = {}, {}, true
  for _, row in ipairs(rows) do
    local value = row.params[name]
    if not places[value] then
      values[#values + 1], places[value] = value, #values + 1
      numeric = numeric and type(value) == "number"
    end
  end
  if numeric then
    table.sort(values)
    for rank, value in ipairs(values) do
      places[value] = (rank - 1) / math.max(#values - 1, 1)
    end
  end
  return #values > 1 and places or nil
end

---@param rows gpuexec.SweepRow[]
---@param names string[]
---@param prior fun(row: gpuexec.SweepRow): number
---@param covariance gpuexec.Covariance
---@param own number the standard deviation of what no other point shares
---@return gpuexec.Belief
function Belief.new(rows, names, prior, covariance, own)
  local open = {}
  for index, row in ipairs(rows) do
    open[index] = { row = row, places = {}, weights = {}, prior = prior(row), mean = prior(row) }
  end
  for _, name in ipairs(names) do
    local places = places_of(rows, name)
    for _, candidate in ipairs(places and open or {}) do
      table.insert(candidate.places, places and places[candidate.row.params[name]])
    end
  end
  for _, candidate in ipairs(open) do
    candidate.variance = covariance(candidate, candidate) + own ^ 2
  end
  return setmetatable({ open = open, pending = {}, covariance = covariance, columns = 0 }, Belief)
end

---A point is as promising as its expected time less one standard deviation. Before any is chosen, all the doubt is
---about scale, which says nothing about order.
---@param candidate gpuexec.Candidate
---@return number
local function promise(candidate)
  return candidate.mean - (candidate.weights[1] and math.sqrt(candidate.variance) or 0)
end

---Takes out the most promising point; of equal ones, the first.
---@return gpuexec.Candidate
function Belief:take()
  local open = self.open
  if self.columns == MOST_COLUMNS and not next(self.pending) then
    if not self.sorted then
      table.sort(open, function(a, b)
        return promise(a) > promise(b) or promise(a) == promise(b) and a.row.index > b.row.index
      end)
    end
    self.sorted = true
    return table.remove(open)
  end
  local best, best_promise = 1, math.huge
  for index, candidate in ipairs(open) do
    if promise(candidate) < best_promise then
      best, best_promise = index, promise(candidate)
    end
  end
  return table.remove(open, best)
end

---@param self gpuexec.Belief
---@param visit fun(candidate: gpuexec.Candidate)
local function each_unknown(self, visit)
  for _, candidate in ipairs(self.open) do
    visit(candidate)
  end
  for candidate in pairs(self.pending) do
    visit(candidate)
  end
end

---Says that a point's time will be known.
---@param chosen gpuexec.Candidate
function Belief:expect(chosen)
  if self.columns < MOST_COLUMNS then
    local deviation, column = math.sqrt(chosen.variance), self.columns + 1
    for _, candidate in ipairs(self.open) do
      local shared, weights = self.covariance(candidate, chosen), candidate.weights
      for index, weight in ipairs(chosen.weights) do
        shared = shared - weight * weights[index]
      end
      weights[column] = shared / deviation
      candidate.variance = candidate.variance - weights[column] ^ 2
    end
    self.columns, self.pending[chosen], chosen.column = column, true, column
  end
end

---Times must come in the order in which they were expected.
---@param chosen gpuexec.Candidate
---@param log_seconds? number nil if it failed, which teaches nothing
function Belief:learn(chosen, log_seconds)
  self.pending[chosen] = nil
  if chosen.column and log_seconds then
    local surprise = (log_seconds - chosen.mean) / math.sqrt(chosen.variance)
    each_unknown(self, function(candidate)
      candidate.mean = candidate.mean + candidate.weights[chosen.column] * surprise
    end)
  end
end

return Belief
