-- A kernel that faults, or runs too long, costs only the worker process: the next measurement is as good as the first.
local gx = require "gpuexec"
local failure = require "gpuexec.failure"

local card, reason = gx.gpu()
if not card then
  print(("Nothing was run: %s."):format(reason))
  print "On a card this measures a good kernel before and after a faulting one and a slow one."
  return
end

local source = [[
__global__ void twice(float *values, long long offset) {
  values[offset + blockIdx.x * blockDim.x + threadIdx.x] *= 2;
}

__global__ void dawdle(double seconds) {
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  while (now - start < seconds * 1e9);
}
]]

local values = gx.buffer("f32", 1 << 22, { fill = 21 })
local twice = gx.kernel { source = source, name = "twice" }

local function doubling(offset)
  return twice:configure {
    grid = #values // 256, block = 256, args = { values, offset },
    check = function(read) return read(values):compare(42) end,
  }
end

local good = { "good", doubling(0) }
local faulting = { "faulting", doubling(1 << 38) }
local dawdle = gx.kernel { source = source, name = "dawdle" }
local slow = { "too slow", dawdle:configure { grid = 1, block = 1, args = { 3 } } }

for _, step in ipairs { good, faulting, good, slow, good } do
  local label, run = table.unpack(step)
  local ok, result = pcall(run.measure, run, { isolate = true, timeout = 0.5 })
  if ok then
    print(("%-9s %.2f us on %s, results checked"):format(label, result.seconds * 1e6, result.device))
  else
    local status, message = failure.status(result)
    print(("%-9s %s: %s"):format(label, status or error(result, 0), message))
  end
end
