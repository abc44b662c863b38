-- How many threads run at the same time? There are three answers: the threads that are resident, those that the
-- schedulers issue for in one cycle, and the cores.
local format = require "gpuexec.format"
local gx = require "gpuexec"

local card, no_card = gx.gpu()
local here = card or gx.device "H200"

local function show(title, header, rows)
  print(("%s\n%s\n"):format(title, format.table(rows, { header = header, indent = "  " })))
end

local counts, as_cpu = {}, {}
for i, name in ipairs { "Tegra K1", "GTX 960", "GTX 1660", "GTX 1650 Mobile", "GT 520", here } do
  local dev = gx.device(name)
  local c = dev:concurrency()
  counts[i] = { dev.name }
  for _, field in ipairs { "cuda_cores", "thread_instructions_per_cycle", "threads_issued_per_cycle",
    "resident_threads", "resident_warps", "resident_blocks" } do
    table.insert(counts[i], format.count(c[field]))
  end
  as_cpu[i] = { dev.name, dev.sms * dev.schedulers, dev.max_warps_per_sm // dev.schedulers, 32, dev.dispatch }
end
show("Cores, issue and residency, for the whole card",
  { "card", "cores", "thread instructions a cycle", "from threads", "resident threads", "warps", "blocks" }, counts)
show("The same in a CPU's terms: a scheduler is a core, and a warp one of its SMT threads",
  { "card", "cores", "SMT threads a core", "SIMD lanes", "issue width" }, as_cpu)

local image = gx.waves { device = "Tegra K1", threads = { 32, 32 }, grid = { 1024 // 32, 1024 // 32 } }
print(("The rest wait. A 1024x1024 image in blocks of 32x32 on a Tegra K1: %d blocks at a time, so %d waves.\n"):format(
  image.blocks_per_wave, image.waves))

local small = gx.device "GT 520"
local function registers_each(threads)
  return gx.max_registers { device = small, threads = threads, blocks = 1 }
end
print(("A %s holds %d threads, but not as one block: %s."):format(small.name, small.max_threads_per_sm,
  gx.occupancy { device = small, threads = small.max_threads_per_sm }.reason))
print(("A block shares one SM's barriers, shared memory and registers (%d a thread at that size), so the limit is\n"
  .. "fixed by the architecture. Several blocks fill the SM: %d of 512 threads.\n"):format(
  registers_each(small.max_threads_per_block), gx.occupancy { device = small, threads = 512 }.blocks))

local X, Y, Z = 10, 4, 2
local function thread_at(index)
  return ("(%d, %d, %d)"):format(index % X, index // X % Y, index // (X * Y))
end
local cut = {}
for first = 0, X * Y * Z - 1, 32 do
  local last = math.min(first + 31, X * Y * Z - 1)
  cut[#cut + 1] = { first // 32, thread_at(first), thread_at(last), last - first + 1 }
end
show(("A %dx%dx%d block is numbered x first, then y, then z, and cut every 32 threads"):format(X, Y, Z),
  { "warp", "first thread", "last thread", "active lanes" }, cut)

-- Each block counts itself in on its SM, stays for a fixed time, and counts itself out.
local census = card and gx.kernel { source = [[
extern "C" __global__ void census(int *present, int *most) {
  unsigned sm;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
  if (threadIdx.x == 0) atomicMax(most, atomicAdd(&present[sm], 1) + 1);
  for (long long start = clock64(); clock64() - start < 200000;) {}
  __syncthreads();
  if (threadIdx.x == 0) atomicSub(&present[sm], 1);
}]] }
local resident = {}
for i, block in ipairs { { 32, 0 }, { 96, 0 }, { 256, 0 }, { 1024, 0 }, { 32, 12288 }, { 128, 40000 } } do
  local query = { device = here, threads = block[1], shared = block[2] }
  local calculated, counted = census and census:occupancy(query) or gx.occupancy(query), nil
  if census then
    local present <close> = gx.buffer("i32", 4096)
    local most <close> = gx.buffer("i32", 1)
    census:configure { grid = here.sms * (here.max_blocks_per_sm + 4), block = block[1], shared = block[2],
      carveout = 100, args = { present, most } }:launch()
    counted = most:read()[1]
  end
  resident[i] = { block[1], block[2], table.concat(calculated.limited_by, ", "), calculated.blocks, counted or "-" }
end
show("Blocks resident on one SM of " .. here.name, { "threads", "shared", "limited by", "calculated", "counted" },
  resident)

local ITERATIONS, COUNT = 64, 128
local latency_hiding = gx.sweep {
  params = { warps = { 1, 2, 4, 8, 12, 16, 24, 32 } },
  experiment = function(p)
    return gx.workload { roles = { { name = "dependent", warps = p.warps, iterations = ITERATIONS,
      body = { { "fp32", count = COUNT, chains = 1 } } } } }
  end,
  mode = card and "compare" or "predict", device = not card and here or nil,
}
local curve = {}
for i, row in ipairs(latency_hiding.rows) do
  assert(row.status == "ok", row.reason)
  local work = 32 * row.params.warps * ITERATIONS * COUNT
  local modeled, measured = work / row.predicted.cycles, row.measured and work / row.measured.cycles
  curve[i] = { row.params.warps, ("%.1f"):format(modeled), measured and ("%.1f"):format(measured) or "-",
    ("#"):rep(math.floor(40 * (measured or modeled) / here.lanes.fp32 + 0.5)) }
end
show(("Why so many are resident: dependent FP32 results a cycle on one SM, of %d at most"):format(here.lanes.fp32),
  { "warps", "modeled", "measured", "" }, curve)

if not card then
  print("Nothing was counted or measured: " .. no_card)
end
