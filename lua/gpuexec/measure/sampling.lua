-- How many samples to take, and what they say.
local sampling = {}

local WINDOW = 3
sampling.WINDOW = WINDOW
local STEADY_WITHIN = 0.01
local WARM_UP_SHARE = 0.25
local SAMPLES_TO_JUDGE_NOISE = 15
-- Events tick every 32 ns on recent cards: no number of samples gets a median much closer than this.
local FINEST_SECONDS = 16e-9
local NORMAL_QUARTILE_SPREAD = 1.349
local MEDIAN_ERROR_FACTOR = 1.2533

---@class gpuexec.SamplingLimits
---@field min_samples integer
---@field max_samples integer
---@field max_seconds number
---@field precision number

---@param values number[]
---@return number lower
---@return number median
---@return number upper
function sampling.quartiles(values)
  local sorted = table.move(values, 1, #values, 1, {})
  table.sort(sorted)
  local function at(fraction)
    local position = 1 + fraction * (#sorted - 1)
    local below = math.floor(position)
    return sorted[below] + (position - below) * (sorted[math.ceil(position)] - sorted[below])
  end
  return at(0.25), at(0.5), at(0.75)
end

---@param values number[]
---@return number
function sampling.median(values)
  return (select(2, sampling.quartiles(values)))
end

---The standard deviation, estimated from the quartiles so that an outlier doesn't move it.
---@param values number[]
---@return number
function sampling.deviation(values)
  local lower, _, upper = sampling.quartiles(values)
  return (upper - lower) / NORMAL_QUARTILE_SPREAD
end

---@param values number[]
---@param slack number
---@return boolean
local function has_settled(values, slack)
  local count = #values
  local recent = sampling.median { table.unpack(values, count - WINDOW + 1, count) }
  local earlier = sampling.median { table.unpack(values, count - 2 * WINDOW + 1, count - WINDOW) }
  return math.abs(recent - earlier) <= STEADY_WITHIN * recent + slack
end

---Launches until time and clock have stopped drifting, or the warm-up's share of the time is gone.
---@param take fun(): number, number, ... seconds and clock of one launch
---@param limits gpuexec.SamplingLimits
---@param elapsed fun(): number
---@return integer launches
---@return boolean steady
function sampling.warm_up(take, limits, elapsed)
  local times, clocks = {}, {}
  local steady
  repeat
    local count = #times + 1
    times[count], clocks[count] = take()
    steady = count >= 2 * WINDOW and has_settled(times, 4 * FINEST_SECONDS) and has_settled(clocks, 0)
  until steady or elapsed() >= WARM_UP_SHARE * limits.max_seconds
  return #times, steady
end

---@param times number[]
---@param precision number
---@return boolean
local function is_precise(times, precision)
  local uncertainty = MEDIAN_ERROR_FACTOR * sampling.deviation(times) / math.sqrt(#times)
  return precision > 0 and uncertainty <= math.max(precision * sampling.median(times), FINEST_SECONDS)
end

---Samples until the median is known well enough, or a limit is reached.
---@param take fun(): number, number
---@param limits gpuexec.SamplingLimits
---@param elapsed fun(): number
---@return number[] times
---@return number[] clocks
---@return boolean converged
function sampling.collect(take, limits, elapsed)
  local times, clocks = {}, {}
  local next_look = math.max(limits.min_samples, SAMPLES_TO_JUDGE_NOISE)
  for count = 1, limits.max_samples do
    times[count], clocks[count] = take()
    if count >= next_look then
      if is_precise(times, limits.precision) then
        return times, clocks, true
      end
      next_look = count + count // 8
    end
    if count >= limits.min_samples and elapsed() >= limits.max_seconds then
      break
    end
  end
  return times, clocks, #times >= WINDOW and is_precise(times, limits.precision)
end

return sampling
