-- Chooses which points to measure. The model's time is the starting belief about every point; each measurement then
-- corrects the belief about similar points, by Gaussian process regression on log(measured / predicted).
local search = {}

-- Standard deviations of the model's error in log time: common to all points, growing with the predicted time, tied
-- to one parameter's value, tied to a neighbourhood of the space, and a point's own.
local common, slope, per_parameter, nearby, own = 1.0, 0.3, 0.08, 0.08, 0.02
-- A point is as promising as its expected time less this many standard deviations.
local optimism = 1.0
-- Each correction costs memory and time for every candidate, and later ones teach little.
local most_corrections = 100

---@class gpuexec.SearchCandidate
---@field row gpuexec.SweepRow
---@field places number[] for each parameter, the value's rank from 0 to 1; names are whole numbers apart
---@field predicted number log seconds, less the least
---@field mean number
---@field variance number
---@field weights number[] its row of the Cholesky factor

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

---@param a gpuexec.SearchCandidate
---@param b gpuexec.SearchCandidate
---@return number
local function covariance(a, b)
  local sum, distance = 0, 0
  for index, place in ipairs(a.places) do
    local apart = math.min(math.abs(place - b.places[index]), 1)
    sum, distance = sum + math.exp(-3 * apart), distance + apart
  end
  return common ^ 2 + slope ^ 2 * a.predicted * b.predicted + per_parameter ^ 2 * sum + nearby ^ 2 * math.exp(-distance)
end

---@param rows gpuexec.SweepRow[]
---@param names string[]
---@return gpuexec.SearchCandidate[]
---@return number least log seconds
local function candidates_of(rows, names)
  local candidates, least = {}, math.huge
  for index, row in ipairs(rows) do
    candidates[index] = { row = row, places = {}, weights = {}, predicted = math.log(row.predicted.seconds) }
    least = math.min(least, candidates[index].predicted)
  end
  for _, name in ipairs(names) do
    local places = places_of(rows, name)
    for _, candidate in ipairs(places and candidates or {}) do
      table.insert(candidate.places, places and places[candidate.row.params[name]])
    end
  end
  for _, candidate in ipairs(candidates) do
    candidate.predicted = candidate.predicted - least
    candidate.mean, candidate.variance = candidate.predicted, covariance(candidate, candidate) + own ^ 2
  end
  return candidates, least
end

---@param candidates gpuexec.SearchCandidate[]
---@param seen gpuexec.SearchCandidate
---@param log_seconds number
local function correct(candidates, seen, log_seconds)
  local deviation = math.sqrt(seen.variance)
  local surprise = (log_seconds - seen.mean) / deviation
  for _, candidate in ipairs(candidates) do
    local shared, weights = covariance(candidate, seen), candidate.weights
    for index, weight in ipairs(seen.weights) do
      shared = shared - weight * weights[index]
    end
    local weight = shared / deviation
    weights[#weights + 1] = weight
    candidate.mean, candidate.variance = candidate.mean + weight * surprise, candidate.variance - weight ^ 2
  end
end

---@param candidate gpuexec.SearchCandidate
---@return number
local function promise(candidate)
  -- Before any measurement all the doubt is about scale, which says nothing about order.
  return candidate.mean - (#candidate.weights > 0 and optimism * math.sqrt(candidate.variance) or 0)
end

---Calls `measure` on `budget` of the rows. The same predictions and measurements always give the same choices.
---@param rows gpuexec.SweepRow[] each with a prediction
---@param names string[]
---@param budget integer
---@param measure fun(row: gpuexec.SweepRow) sets row.measured, unless the point fails
function search.run(rows, names, budget, measure)
  local candidates, least = candidates_of(rows, names)
  local corrections = 0
  while budget > 0 and #candidates > 0 and corrections < most_corrections do
    local best, best_promise = 1, math.huge
    for index, candidate in ipairs(candidates) do
      if promise(candidate) < best_promise then
        best, best_promise = index, promise(candidate)
      end
    end
    local chosen = table.remove(candidates, best)
    measure(chosen.row)
    budget = budget - 1
    if chosen.row.measured then
      correct(candidates, chosen, math.log(chosen.row.measured.seconds) - least)
      corrections = corrections + 1
    end
  end
  table.sort(candidates, function(a, b)
    return promise(a) < promise(b) or promise(a) == promise(b) and a.row.index < b.row.index
  end)
  for index = 1, math.min(budget, #candidates) do
    measure(candidates[index].row)
  end
end

return search
