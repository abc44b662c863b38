-- Timing a launch plan on the card. docs/measuring.md has the method.
local Trial = require "gpuexec.measure.trial"
local check = require "gpuexec.check"
local failure = require "gpuexec.failure"
local gpu = require "gpuexec.gpu"
local now = require("gpuexec.core").system.now
local result = require "gpuexec.result"
local sampling = require "gpuexec.measure.sampling"

local measure = {}

local DEFAULT_TIMEOUT = 30
local MOST_SAMPLES = 1000000
local EVICTED_L2_SIZES = 2
local OVERHEAD_SAMPLES = 15
local GATE_TRIES = 3
local THROTTLE_POLL_SECONDS = 0.05

-- NVML's bits. The others (idle, a clock that was set on purpose) aren't throttling.
local THROTTLE_REASONS = {
  { 0x4, "power cap" }, { 0x8, "hardware slowdown" }, { 0x10, "sync boost" }, { 0x20, "temperature" },
  { 0x40, "hardware thermal slowdown" }, { 0x80, "power brake" },
}

---@class gpuexec.MeasureOptions
---@field cache? "cold"|"warm"
---@field gpu? integer
---@field isolate? boolean measure in a worker process
---@field timeout? number seconds that any one launch may take; implies isolate
---@field counters? any
---@field min_samples? integer
---@field max_samples? integer
---@field max_seconds? number
---@field precision? number the median's relative standard error at which sampling stops

---@class gpuexec.MeasureHooks
---@field check? fun(read: fun(buffer: gpuexec.Buffer): gpuexec.View): boolean?, string?
---@field watch? gpuexec.Buffer[]
---@field on_sample? fun(...: string)

measure.option_names = {
  "cache", "gpu", "isolate", "timeout", "counters", "min_samples", "max_samples", "max_seconds", "precision",
}

---Checks measure's options and fills in the defaults. Needs no card.
---@param options? gpuexec.MeasureOptions
---@return table
function measure.settings(options)
  options = check.options(options, "measure's options", measure.option_names)
  local isolate = check.type(check.default(options.isolate, options.timeout ~= nil), "isolate", "boolean")
  if options.timeout ~= nil and not isolate then
    check.fail "timeout needs isolate = true: a kernel can be stopped only by ending its process"
  end
  local least = options.min_samples ~= nil and check.integer(options.min_samples, "min_samples", 1, MOST_SAMPLES) or nil
  local most = check.default(options.max_samples, math.max(1000, least or 1))
  most = check.integer(most, "max_samples", least or 1, MOST_SAMPLES)
  return {
    cache = check.choice(check.default(options.cache, "cold"), "cache", { "cold", "warm" }),
    gpu = options.gpu,
    isolate = isolate,
    timeout = isolate and check.number(check.default(options.timeout, DEFAULT_TIMEOUT), "timeout", 0.001, 1e6) or nil,
    counters = options.counters,
    min_samples = least or math.min(3, most),
    max_samples = most,
    max_seconds = check.number(check.default(options.max_seconds, 0.5), "max_seconds", 0, 1e6),
    precision = check.number(check.default(options.precision, 0.001), "precision", 0, 1),
  }
end

---@param trial gpuexec.Trial
---@param name string
---@param verify function
local function run_check(trial, name, verify)
  local ran, passed, message = pcall(verify, function(buffer) return trial:view(buffer) end)
  if not ran and (failure.status(passed) or tostring(passed):find "interrupted!$" or trial.broken) then
    error(passed, 0)
  elseif not ran or passed == false or passed == nil and message ~= nil then
    failure.raise("check", ("%s: %s"):format(name, not ran and passed or message or "its check returned false"))
  end
end

---Takes samples behind the gate. One that the host was too slow for is taken again; if that keeps happening, launches
---must be blocking, and the rest are taken with no gate.
---@param trial gpuexec.Trial
---@return { gated: boolean, take: fun(what: string): number, number }
local function new_sampler(trial)
  local sampler = { gated = true }
  function sampler.take(what)
    for _ = 1, sampler.gated and GATE_TRIES or 0 do
      local seconds, clock_mhz, gated = trial:sample(what, true)
      if gated then
        return seconds, clock_mhz
      end
    end
    sampler.gated = false
    local seconds, clock_mhz = trial:sample(what, false)
    return seconds, clock_mhz
  end

  return sampler
end

---@param take fun(what: string): number
---@param what string
---@return number
local function median_of(take, what)
  local times = {}
  for i = 1, OVERHEAD_SAMPLES do
    times[i] = take(what)
  end
  return sampling.median(times)
end

---@param mask integer
---@return string[]
local function throttling(mask)
  local reasons = {}
  for _, reason in ipairs(THROTTLE_REASONS) do
    reasons[#reasons + 1] = mask & reason[1] ~= 0 and reason[2] or nil
  end
  return reasons
end

---@param trial gpuexec.Trial
---@param settings table
---@param hooks gpuexec.MeasureHooks
---@return table fields
local function time_launches(trial, settings, hooks)
  local sampler, watched = new_sampler(trial), {}
  local views = {}
  for i, buffer in ipairs(hooks.watch or {}) do
    views[i] = trial:view(buffer)
  end
  local mask = trial:clock_reasons() and 0
  local started, polled = now(), now()
  local function elapsed() return now() - started end
  local function take()
    local seconds, clock_mhz = sampler.take "sample"
    if mask and now() - polled >= THROTTLE_POLL_SECONDS then
      mask, polled = mask | (trial:clock_reasons() or 0), now()
    end
    if hooks.on_sample then
      local contents = {}
      for i, view in ipairs(views) do
        contents[i] = view:read_bytes()
      end
      watched[#watched + 1] = contents
    end
    return seconds, clock_mhz
  end

  local warm_ups = sampling.warm_up(function() return sampler.take "sample" end, settings, elapsed)
  local times, clocks, converged
  repeat
    local gated = sampler.gated
    watched = {}
    times, clocks, converged = sampling.collect(take, settings, elapsed)
    mask = mask and mask | (trial:clock_reasons() or 0)
    started = now()
  until trial:inputs_held() and gated == sampler.gated
  for _, contents in ipairs(watched) do
    hooks.on_sample(table.unpack(contents))
  end

  local gated = sampler.gated
  local overhead = median_of(sampler.take, "sample_nothing")
  local lower, median, upper = sampling.quartiles(times)
  return {
    seconds = median - overhead,
    quartiles = { lower - overhead, upper - overhead },
    noise = sampling.deviation(times) / (median - overhead),
    samples = #times,
    warm_ups = warm_ups,
    converged = converged,
    gated = gated,
    overhead_seconds = overhead,
    empty = median_of(sampler.take, "sample_empty_kernel"),
    clock_mhz = math.floor(sampling.median(clocks) + 0.5),
    throttling = mask and throttling(mask),
  }
end

---@param plan table a launch plan
---@param options? gpuexec.MeasureOptions
---@param hooks? gpuexec.MeasureHooks
---@return gpuexec.Result
function measure.run(plan, options, hooks)
  local settings, name = measure.settings(options), plan.name or plan.library
  hooks = hooks or {}
  local properties = gpu.require(settings.gpu)
  local trial <close> = Trial.open(properties.index, name, settings.timeout)
  trial:start(plan, settings.cache == "cold" and EVICTED_L2_SIZES * properties.l2_bytes or 0)
  if hooks.check then
    run_check(trial, name, hooks.check)
  end
  local fields = time_launches(trial, settings, hooks)
  if settings.counters then
    local function ask(request) return trial:count(request) end
    fields.counters = require("gpuexec.counters").collect(settings.counters, ask, properties)
  end
  fields.device, fields.driver, fields.cache = properties.name, properties.driver, settings.cache
  fields.checked = hooks.check ~= nil
  return result.measured(fields)
end

return measure
