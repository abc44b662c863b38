-- Are accesses of different warps merged? No: the lanes of one warp instruction are, and nothing else is. Caches may
-- then serve another warp's request without going to memory, but it is still a request.
local format = require "gpuexec.format"
local gx = require "gpuexec"

local card, why_not = gx.gpu()
local here = card or gx.device "H200"
local generations = { "1.0", "1.3", "2.0", "5.0", here }

local reader = card and gx.kernel { source = [[
extern "C" __global__ void reader(int stride, int flip, int first, int spacing, const float *global) {
  __shared__ volatile float tile[2048];
  if (threadIdx.x % spacing > 0) return;
  int word = first + stride * (threadIdx.x / spacing ^ flip);
  if (global[word] + tile[word] == -1) __nanosleep(1);
}]] }

-- Thread t reads word first + stride * (t xor flip).
local patterns = {
  { "aligned", stride = 1 }, { "permuted", stride = 1, flip = 5 }, { "misaligned", stride = 1, first = 1 },
  { "broadcast", stride = 0 }, { "stride 2", stride = 2 }, { "stride 8", stride = 8 }, { "stride 32", stride = 32 },
  { "stride 33", stride = 33 },
}

-- The card's counters, when 32 threads that are `spacing` apart each read one word.
local function counted(p, spacing)
  if not reader or why_not then
    return {}
  end
  local run = reader:configure { grid = 1, block = 32 * spacing,
    args = { p.stride, p.flip or 0, p.first or 0, spacing, gx.buffer("f32", 2048) } }
  local ok, result = pcall(run.measure, run, { counters = "memory", cache = "warm", max_samples = 1, max_seconds = 0 })
  why_not = not ok and tostring(result) or nil -- many systems keep the counters for root
  return ok and result.counters.memory or {}
end

local global, shared = {}, {}
for i, p in ipairs(patterns) do
  local function address(lane)
    return 4 * ((p.first or 0) + p.stride * (lane ~ (p.flip or 0)))
  end
  global[i], shared[i] = { p[1] }, { p[1] }
  for _, device in ipairs(generations) do
    local access = { device = device, bytes = 4, address = address }
    local cost = gx.coalesce(access)
    table.insert(global[i], ("%d (%d B)"):format(cost.transactions, cost.bytes_moved))
    table.insert(shared[i], gx.bank_conflicts(access).wavefronts)
  end
  local counters = counted(p, 1)
  table.insert(global[i], counters.global_sectors or "-")
  table.insert(shared[i], counters.shared_wavefronts or "-")
end

local merging = {}
for i, threads_in_warp in ipairs { 32, 1 } do
  local requests, sectors = 0, 0
  for first = 0, 31, threads_in_warp do
    local cost = gx.coalesce { device = here, bytes = 4, address = function(lane)
      return lane < threads_in_warp and 4 * (first + lane) or nil
    end }
    requests, sectors = requests + cost.requests, sectors + cost.transactions
  end
  local counters = counted(patterns[1], 32 // threads_in_warp)
  merging[i] = { 32 // threads_in_warp, threads_in_warp, requests, sectors, counters.global_requests or "-",
    counters.global_sectors or "-" }
end

local function show(title, header, rows)
  print(("%s\n%s\n"):format(title, format.table(rows, { header = header, indent = "  " })))
end
local header = { "4-byte words", "1.0", "1.3", "2.0", "5.0", here.name, "counted" }
show("The same 32 consecutive words, read on " .. here.name,
  { "warps", "threads each", "requests", "sectors", "counted requests", "counted sectors" }, merging)
show("One warp's load from global memory: transactions, by compute capability", header, global)
show("One warp's load from shared memory: passes through the banks", header, shared)
if why_not then
  print("Nothing was counted: " .. why_not)
end
