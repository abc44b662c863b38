-- The SM's constants, each from a workload whose first warp's cycles that one constant decides.
local failure = require "gpuexec.failure"
local timing = require "gpuexec.timing"
local workload = require "gpuexec.workload"

local sm = {}

---@param warps integer|integer[]
---@param iterations integer
---@param ... table the body
---@return gpuexec.WorkloadRole
local function role(warps, iterations, ...)
  return { warps = warps, iterations = iterations, body = { ... } }
end

---@param operation string
---@param count? integer
---@return gpuexec.WorkloadRole
local function dependent(operation, count)
  return role(1, 100, { operation, count = count or 64 })
end

local conflicting_stores = { "shared_store", count = 64, stride = 128 }
local products = { "wgmma", count = 16 }

---@class gpuexec.Probe
---@field [1] string the constant
---@field [2] integer the least value to try
---@field [3] integer the most
---@field roles gpuexec.WorkloadRole[]
---@field value? fun(step: integer, card: gpuexec.Device): number where the constant isn't the step itself

---In an order in which each needs only those before it.
---@type gpuexec.Probe[]
sm.probes = {
  { "fp32_latency", 1, 40, roles = { dependent("fp32", 256) } },
  { "branch_latency", 1, 100, roles = { role(1, 1000, { "fp32", count = 32, chains = 8 }) } },
  { "far_branch_latency", 1, 100, roles = { role(1, 200, { "fp32", count = 512, chains = 8 }) } },
  { "int32_latency", 1, 40, roles = { dependent("int32", 256) } },
  { "fp64_latency", 1, 200, roles = { dependent "fp64" } },
  { "sfu_latency", 1, 100, roles = { dependent "sfu" } },
  { "shuffle_latency", 1, 100, roles = { dependent "shuffle" } },
  { "shared_latency", 1, 100, roles = { dependent "shared_load" } },
  { "l1_latency", 1, 200, roles = { role(1, 1000, { "global_load", count = 32, footprint = 4096 }) } },
  {
    "mma_peak_share", 1, 128,
    roles = { role({ 0, 4 }, 100, { "mma", count = 128, chains = 8 }) },
    value = function(cycles, card) return 2048 * card.schedulers / card.tensor.f16 / cycles end,
  },
  { "mma_latency", 1, 100, roles = { dependent "mma" } },
  { "wavefront_cycles", 1, 8, roles = { role(16, 10, conflicting_stores) } },
  { "warp_wavefront_cycles", 0, 8, roles = { role(1, 20, conflicting_stores) } },
  { "register_read_cycles", 0, 8, roles = { role({ 0, 4 }, 100, { "shared_store", count = 64 }) } },
  { "access_queue", 1, 32,
    roles = { role({ 0 }, 1, { "shared_load", count = 64 }), role({ 1 }, 60, conflicting_stores) } },
  { "memory_queue", 1, 32,
    roles = { role({ 0 }, 1, { "shared_load", count = 64 }), role({ 4 }, 80, conflicting_stores) } },
  { "barrier_arrival_cycles", 0, 16, roles = { role(32, 50, { "barrier", count = 32 }) } },
  { "barrier_latency", 1, 100, roles = { role(4, 50, { "barrier", count = 32 }) } },
  {
    "arrive_latency", 0, 100,
    roles = {
      role(1, 300, { "fp32", count = 32, chains = 8 }, { "barrier", id = 1, arrive = true }, { "barrier", id = 2 }),
      role(1, 300, { "barrier", id = 1 }, { "fp32", count = 32, chains = 8 }, { "barrier", id = 2, arrive = true }),
    },
  },
  { "fp64_after_mma", 0, 16,
    roles = { role({ 0 }, 200, { "fp64", count = 64, chains = 8 }), role({ 4 }, 100, { "mma", count = 64 }) } },
  {
    "mma_switch_cycles", 0, 16,
    roles = {
      role({ 0 }, 100, { "mma", count = 64, chains = 2 }),
      role({ 4 }, 100, { "mma", count = 64, chains = 2, type = "int8" }),
    },
  },
  { "wgmma_latency", 1, 200, roles = { role(4, 300, { "wgmma", count = 4 }) } },
  { "wgmma_slot_cycles", 1, 16, roles = { role(4, 50, { "fp32", count = 256, chains = 2 }), role(4, 200, products) } },
  { "wgmma_sfu_cycles", 0, 16, roles = { role(4, 50, { "sfu", count = 64, chains = 4 }), role(4, 200, products) } },
  { "wgmma_queue", 1, 32, roles = { role(4, 50, products, { "fp32", count = 256 }) } },
  { "wgmma_drain", 0, 100,
    roles = { role(4, 20, { "fp64", count = 64, chains = 8 }), role(4, 600, { "wgmma", count = 4 }) } },
}

---@param result gpuexec.Result
---@return integer
local function first_warp_cycles(result)
  return result.warps[1].cycles
end

---The value with which the model comes closest to the measured cycles; of equals, the nearest to the present one.
---@param probe gpuexec.Probe
---@param cycles number
---@param card gpuexec.Device
---@param found table<string, number> the constants so far
---@return number
function sm.solve(probe, cycles, card, found)
  local name, experiment = probe[1], workload.new { roles = probe.roles }
  local present = found[name] or timing.constants(card)[name]
  local best, least, trial = present, math.huge, {}
  for other, value in pairs(found) do
    trial[other] = value
  end
  for step = probe[2], probe[3] do
    trial[name] = probe.value and probe.value(step, card) or step
    local what_if = { base = card, timing = trial } ---@type table
    local predicted = experiment:predict(what_if, { cache = "warm" })
    local miss = math.abs(first_warp_cycles(predicted) - cycles)
    if miss < least or miss == least and math.abs(trial[name] - present) < math.abs(best - present) then
      best, least = trial[name], miss
    end
  end
  return best
end

---@param card gpuexec.Device
---@param observe fun(experiment: gpuexec.Workload): gpuexec.Result
---@param found table<string, number> gets the constants; those of units that the card lacks are left out
function sm.calibrate(card, observe, found)
  for _, probe in ipairs(sm.probes) do
    local experiment = workload.new { roles = probe.roles }
    local runs, problem = pcall(experiment.predict, experiment, card)
    if runs then
      found[probe[1]] = sm.solve(probe, first_warp_cycles(observe(experiment)), card, found)
    elseif failure.status(problem) ~= "unsupported" then
      error(problem, 0)
    end
  end
  if found.mma_latency then
    local long_products = workload.new { roles = { role(4, 10000, { "mma", count = 32, chains = 8 }) } }
    -- Clocks move in steps of 15 MHz.
    found.tensor_clock_mhz = math.floor(observe(long_products).clock_mhz / 15 + 0.5) * 15
  end
end

return sm
