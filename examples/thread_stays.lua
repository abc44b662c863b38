-- Does a thread stay on one core? Its block stays on one SM and its warp on one scheduler; each of its instructions
-- goes to whichever unit it needs.
local format = require "gpuexec.format"
local gx = require "gpuexec"

local WARPS = 12
local card, no_card = gx.gpu()
local here = card or gx.device "H200"

local units = {}
for _, unit in ipairs { "fp32", "int32", "fp64", "sfu", "load_store" } do
  units[#units + 1] = { unit, here.units[unit], here.lanes[unit] // here.units[unit], here:issue_cycles(unit) }
end
print(("A thread has no core of its own. An SM of %s has %d schedulers, which send instructions to these units:\n%s\n")
  :format(here.name, here.schedulers,
    format.table(units, { header = { "kind", "units", "lanes each", "cycles a warp" }, indent = "  " })))

-- Two busy warps take twice as long as one if they share a scheduler. Groups are numbered as they are found.
local function groups_by_contention(cycles_together)
  local group, groups = {}, 0
  for warp = 0, WARPS - 1 do
    for earlier = 0, warp - 1 do
      if not group[warp] and cycles_together(earlier, warp) > 1.5 * cycles_together(warp, warp) then
        group[warp] = group[earlier]
      end
    end
    if not group[warp] then
      group[warp], groups = groups, groups + 1
    end
  end
  return group
end

local function busy(warps)
  local role = { name = "busy", warps = warps, iterations = 16, body = { { "fp32", count = 256, chains = 8 } } }
  return gx.workload { blocks = 1, roles = { role } }:predict(here)
end

local map = { { "warp" }, { "modeled: scheduler" }, { "modeled: contention group" } }
local modeled = groups_by_contention(function(a, b) return busy(a == b and { a } or { a, b }).cycles end)
for _, warp in ipairs(busy(WARPS).warps) do
  map[1][warp.id + 2], map[2][warp.id + 2], map[3][warp.id + 2] = warp.id, warp.scheduler, modeled[warp.id]
end

local source = [[
__device__ unsigned sm_id() { unsigned id; asm volatile("mov.u32 %0, %%smid;" : "=r"(id)); return id; }
__device__ unsigned warp_slot() { unsigned id; asm volatile("mov.u32 %0, %%warpid;" : "=r"(id)); return id; }

// Every pair of warps in turn keeps the FP32 units busy while the others wait.
extern "C" __global__ void contend(int *cycles, int *slots, float *sink, float step) {
  int warp = threadIdx.x / 32;
  float x[8] = {1, 2, 3, 4, 5, 6, 7, 8};
  for (int pair = 0; pair < WARPS * WARPS; pair++) {
    __syncthreads();
    if (warp != pair / WARPS && warp != pair % WARPS) continue;
    long long start = clock64();
#pragma unroll 32
    for (int i = 0; i < 2048; i++)
      for (float &chain : x) chain = chain * step + 1;
    atomicMax(&cycles[pair], int(clock64() - start));
  }
  slots[warp] = warp_slot();
  for (float chain : x) atomicAdd(sink, chain);
}

// Looks where it is after each round of FP32, FP64, special-function and memory work and a barrier.
extern "C" __global__ void wander(float *data, unsigned *looks_and_moves) {
  unsigned sm = sm_id(), slot = warp_slot(), looks = 0, new_sm = 0, new_slot = 0;
  volatile float *mine = &data[blockIdx.x * blockDim.x + threadIdx.x];
  for (; looks < 50 + blockIdx.x % 100; looks++) {
    *mine = __sinf(*mine * 0.5f + 1) * 0.999;
    __syncthreads();
    new_sm += sm_id() != sm;
    new_slot += warp_slot() != slot;
  }
  if (threadIdx.x % 32 > 0) return;
  atomicAdd(&looks_and_moves[0], looks);
  atomicAdd(&looks_and_moves[1], new_sm);
  atomicAdd(&looks_and_moves[2], new_slot);
}]]

local function launch(name, grid, block, args)
  gx.kernel { source = source, name = name, defines = { WARPS = WARPS } }
    :configure { grid = grid, block = block, args = args }:launch()
end

if card then
  local times, slots = gx.buffer("i32", WARPS * WARPS), gx.buffer("i32", WARPS)
  launch("contend", 1, 32 * WARPS, { times, slots, gx.buffer("f32", 1), 0.5 })
  local cycles = times:read()
  local measured = groups_by_contention(function(a, b) return cycles[a * WARPS + b + 1] end)
  map[4] = table.move(measured, 0, WARPS - 1, 2, { "measured: contention group" })
  map[5] = { "measured: warp slot", table.unpack(slots:read()) }
end
print(("Which warps of a block share a scheduler:\n%s\n"):format(format.table(map, { indent = "  " })))

if card then
  local blocks, counts = 32 * card.sms, gx.buffer("u32", 3)
  launch("wander", blocks, 256, { gx.buffer("f32", blocks * 256, { fill = "random" }), counts })
  local looks, new_sm, new_slot = table.unpack(counts:read())
  print(("Measured: %s warps looked %s times in all, and were on another SM %d times and in another slot %d times.")
    :format(format.count(blocks * 8), format.count(looks), new_sm, new_slot))
  print "Only preemption, as when another process takes its turn on the card, moves them."
else
  print("Nothing was measured: " .. no_card)
end
