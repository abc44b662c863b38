-- Chooses which points to predict, and which of those to measure. The same results always give the same choices.
local Belief = require "gpuexec.sweep.belief"

local search = {}

---Predicting a kernel takes longer than measuring it, so a search of more points than this predicts only some.
search.FEWEST_PREDICTIONS = 48

-- The survey chooses this far ahead of what it knows, so that many cores have work, however many there are.
local LEAST_LEAD, MOST_LEAD = 24, 64

---Standard deviations of the predicted log time: common to all points, tied to one parameter's value, and tied to a
---neighbourhood of the space.
---@type gpuexec.Covariance
local function covariance_of_predictions(a, b)
  local sum, squares = 0, 0
  for index, place in ipairs(a.places) do
    local square = math.min((place - b.places[index]) ^ 2, 1)
    sum, squares = sum + math.exp(-2 * square), squares + square
  end
  return 1.0 ^ 2 + 0.1 ^ 2 * sum + 0.3 ^ 2 * math.exp(-squares / 2)
end

---Standard deviations of the model's error in log time: common to all points, growing with the predicted time, tied to
---one parameter's value, and tied to a neighbourhood.
---@type gpuexec.Covariance
local function covariance_of_errors(a, b)
  local sum, distance = 0, 0
  for index, place in ipairs(a.places) do
    local apart = math.min(math.abs(place - b.places[index]), 1)
    sum, distance = sum + math.exp(-3 * apart), distance + apart
  end
  return 1.0 ^ 2 + 0.3 ^ 2 * a.prior * b.prior + 0.08 ^ 2 * sum + 0.08 ^ 2 * math.exp(-distance)
end

local OWN_PREDICTION, OWN_ERROR = 0.05, 0.02

---Has `count` of the rows predicted, not counting those that fail: first spread over the space, then where those say
---that it is quick. The first row is asked for first.
---@param rows gpuexec.SweepRow[]
---@param names string[]
---@param count integer
---@param ask fun(row: gpuexec.SweepRow) starts a prediction
---@param await fun() finishes the oldest
---@return gpuexec.SweepRow[] skipped
function search.survey(rows, names, count, ask, await)
  local belief = Belief.new(rows, names, function() return 0 end, covariance_of_predictions, OWN_PREDICTION)
  local lead, asked, reference = math.min(math.max(count // 4, LEAST_LEAD), MOST_LEAD), {}, nil
  repeat
    while #asked < math.min(lead, count) and belief.open[1] do
      asked[#asked + 1] = belief:take()
      ask(asked[#asked].row)
      belief:expect(asked[#asked])
    end
    await()
    local chosen = table.remove(asked, 1)
    local log_seconds = chosen.row.predicted and math.log(chosen.row.predicted.seconds)
    count, reference = count - (log_seconds and 1 or 0), reference or log_seconds
    belief:learn(chosen, log_seconds and log_seconds - reference)
  until not asked[1] and (count == 0 or not belief.open[1])
  local skipped = {}
  for index, candidate in ipairs(belief.open) do
    skipped[index] = candidate.row
  end
  return skipped
end

---Calls `measure` on `budget` of the rows. The model's time is the starting belief about each, and each measurement
---corrects it for similar points.
---@param rows gpuexec.SweepRow[] each with a prediction
---@param names string[]
---@param budget integer at most their number
---@param measure fun(row: gpuexec.SweepRow) sets row.measured, unless the point fails
function search.run(rows, names, budget, measure)
  local least = math.huge
  for _, row in ipairs(rows) do
    least = math.min(least, row.predicted.seconds)
  end
  local function prior(row) return math.log(row.predicted.seconds / least) end
  local belief = Belief.new(rows, names, prior, covariance_of_errors, OWN_ERROR)
  for _ = 1, budget do
    local chosen = belief:take()
    measure(chosen.row)
    if chosen.row.measured then
      belief:expect(chosen)
      belief:learn(chosen, math.log(chosen.row.measured.seconds / least))
    end
  end
end

return search
