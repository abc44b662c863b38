-- The simulator's speed on one core: the exact mode on each kind of workload, and the default mode on the README's.
local core = require("gpuexec.core").model
local format = require "gpuexec.format"
local gx = require "gpuexec"
local random = require "spec.workloads.random"

local INSTRUCTIONS_A_SECOND, README_SECONDS, GROWTH, ERROR = 5e6, 1e-3, 2, 0.005
local WORKLOADS_A_FAMILY = 10

local simulate, simulated = core.workload, 0
function core.workload(...)
  local figures, problem = simulate(...)
  simulated = figures and figures.sampled.instructions
  return figures, problem
end

local function least_seconds(repeats, workload, options)
  local least = math.huge
  for _ = 1, repeats do
    local start = os.clock()
    workload:predict("H200", options)
    least = math.min(least, os.clock() - start)
  end
  return least
end

local families = {}
for seed = 1, WORKLOADS_A_FAMILY * #random.families do
  local description, name = random.workload(seed)
  for _, role in ipairs(description.roles) do
    role.iterations = 2 * role.iterations
  end
  local fits, workload = pcall(gx.workload, description)
  if fits and pcall(workload.predict, workload, "H200") then
    local seconds = least_seconds(3, workload, { exact = true })
    local family = families[name] or { instructions = 0, seconds = 0, slowest = math.huge }
    family.instructions, family.seconds = family.instructions + simulated, family.seconds + seconds
    family.slowest, families[name] = math.min(family.slowest, simulated / seconds), family
  end
end

local rows, slowest = {}, math.huge
for index, name in ipairs(random.families) do
  local rate = families[name].instructions / families[name].seconds
  rows[index] = { name, ("%.1f"):format(rate / 1e6), ("%.1f"):format(families[name].slowest / 1e6) }
  slowest = math.min(slowest, rate)
end
print("Millions of warp instructions simulated a second, exact mode:\n")
print(format.table(rows, { header = { "workloads", "together", "the slowest" }, align = "lrr" }))

local function overlap(scale)
  return gx.workload {
    roles = {
      { name = "cuda", warps = { 0 }, iterations = 256 * scale, body = { { "fp32", count = 256, chains = 8 } } },
      { name = "tensor", warps = 7, iterations = 128 * scale, body = { { "mma", count = 32, chains = 8 } } },
    },
  }
end

local seconds, worst = {}, 0
print()
for index, scale in ipairs { 1, 1000 } do
  local workload = overlap(scale)
  local off = math.abs(workload:predict("H200").cycles / workload:predict("H200", { exact = true }).cycles - 1)
  seconds[index], worst = least_seconds(200, workload), math.max(worst, off)
  print(("The README's workload with %d times its iterations: %s, %.3f%% from the exact mode"):format(scale,
    format.seconds(seconds[index]), 100 * off))
end

assert(slowest >= INSTRUCTIONS_A_SECOND, "the exact mode is slower than its target")
assert(seconds[1] <= README_SECONDS, "the README's workload takes longer than its target")
assert(seconds[2] <= GROWTH * seconds[1], "the cost grows with the iterations")
assert(worst <= ERROR, "the default mode is too far from the exact one")
