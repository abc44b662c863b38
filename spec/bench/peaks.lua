-- How close the generated kernels come to the hardware's peaks. Needs a Hopper card.
local gx = require "gpuexec"

local card, reason = gx.gpu()
if not card or card.capability ~= "9.0" then
  print("peaks: not run: " .. (reason or "it needs compute capability 9.0"))
  return
end

-- Cycles on a scheduler for each instruction, with two warps on each.
local function cycles_each(entry, iterations)
  local measured = gx.workload { roles = { { warps = 8, iterations = iterations, body = { entry } } } }:measure()
  return measured.cycles / (2 * iterations * entry.count)
end

local fp32 = 32 * card.schedulers / card.lanes.fp32 / cycles_each({ "fp32", count = 256, chains = 8 }, 1000)
local wgmma = 64 * 128 * 16 / card.tensor.f16 / cycles_each({ "wgmma", count = 16 }, 200)
local mma = cycles_each({ "mma", count = 32, chains = 8 }, 1000)
print(("peaks on %s with driver %s:"):format(card.name, card.driver))
print(("  FP32 %.1f%% and wgmma %.1f%% of their peaks (target 97%%); mma.sync %.2f cycles each (target 6.2)")
  :format(100 * fp32, 100 * wgmma, mma))
os.exit(fp32 >= 0.97 and wgmma >= 0.97 and mma <= 6.2, true)
