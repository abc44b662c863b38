-- Runs an access pattern on the card as a shared load and store and a global load and store, and says what the model
-- expects of it under the same names.
local gx = require "gpuexec"
local patterns = require "spec.access.patterns"

local probe = {}

local source = [[
template <int BYTES> struct alignas(BYTES) Word { unsigned part[BYTES / 4]; };
template <> struct Word<1> { unsigned char part[1]; };
template <> struct Word<2> { unsigned short part[1]; };

template <int BYTES> __device__ unsigned load_global(const char *address) {
  Word<BYTES> word = *(const Word<BYTES> *)address;
  unsigned all = 0;
  for (unsigned part : word.part) all ^= part;
  return all;
}

// Volatile, so that each of these is one instruction of the full width.
template <int BYTES> __device__ unsigned load_shared(unsigned address) {
  unsigned x = 0, y = 0, z = 0, w = 0;
  if (BYTES == 1) asm volatile("ld.volatile.shared.u8 %0, [%1];" : "=r"(x) : "r"(address));
  if (BYTES == 2) asm volatile("ld.volatile.shared.u16 %0, [%1];" : "=r"(x) : "r"(address));
  if (BYTES == 4) asm volatile("ld.volatile.shared.u32 %0, [%1];" : "=r"(x) : "r"(address));
  if (BYTES == 8) asm volatile("ld.volatile.shared.v2.u32 {%0, %1}, [%2];" : "=r"(x), "=r"(y) : "r"(address));
  if (BYTES == 16)
    asm volatile("ld.volatile.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x), "=r"(y), "=r"(z), "=r"(w) : "r"(address));
  return x ^ y ^ z ^ w;
}

template <int BYTES> __device__ void store_shared(unsigned address, unsigned x) {
  if (BYTES == 1) asm volatile("st.volatile.shared.u8 [%0], %1;" ::"r"(address), "r"(x));
  if (BYTES == 2) asm volatile("st.volatile.shared.u16 [%0], %1;" ::"r"(address), "r"(x));
  if (BYTES == 4) asm volatile("st.volatile.shared.u32 [%0], %1;" ::"r"(address), "r"(x));
  if (BYTES == 8) asm volatile("st.volatile.shared.v2.u32 [%0], {%1, %1};" ::"r"(address), "r"(x));
  if (BYTES == 16) asm volatile("st.volatile.shared.v4.u32 [%0], {%1, %1, %1, %1};" ::"r"(address), "r"(x));
}

struct Offsets { int of[32]; };

// Picked without indexing, so that reading the parameter adds no access for the counters to see.
__device__ __forceinline__ int own(const Offsets &offsets) {
  int offset = 0;
#pragma unroll
  for (int lane = 0; lane < 32; lane++) offset += offsets.of[lane] * (threadIdx.x % 32 == lane);
  return offset;
}

extern __shared__ __align__(1024) char tile[];

__device__ char *aligned(char *memory, size_t span) { return memory + (-(size_t)memory & (span - 1)); }

template <int BYTES> __global__ void once(Offsets offsets, char *memory, size_t span) {
  int offset = own(offsets);
  if (offset < 0) return;
  char *global = aligned(memory, span) + offset;
  unsigned shared = __cvta_generic_to_shared(tile) + offset % TILE;
  store_shared<BYTES>(shared, load_global<BYTES>(global));
  Word<BYTES> word = {};
  word.part[0] = load_shared<BYTES>(shared);
  *(Word<BYTES> *)global = word;
}

// Times 8,192 warp instructions of each kind; the first round warms the caches. `zero` keeps the loads apart.
template <int BYTES>
__global__ void timed(Offsets offsets, char *memory, size_t span, size_t zero, int *cycles) {
  int offset = own(offsets);
  char *global = aligned(memory, span) + offset;
  unsigned shared = __cvta_generic_to_shared(tile) + offset % TILE, x = 0;
#pragma unroll
  for (int kind = 0; kind < 3; kind++) {
#pragma unroll 1
    for (int rounds = 1; rounds <= 16; rounds *= 16) {
      __syncthreads();
      long long start = clock64();
#pragma unroll 1
      for (int round = 0; round < rounds && offset >= 0; round++) {
#pragma unroll
        for (int i = 0; i < 16; i++) {
          if (kind == 0) x ^= load_shared<BYTES>(shared);
          if (kind == 1) store_shared<BYTES>(shared, x);
          if (kind == 2) x ^= load_global<BYTES>(global + i * zero);
        }
        global += 16 * zero;
      }
      if (__syncthreads_or(x == 0x12345)) cycles[3] = x; // waits for the last loads too
      if (threadIdx.x == 0) cycles[kind] = clock64() - start;
    }
  }
}
]]

local kernels = {}

function probe.kernel(name, bytes)
  name = ("%s<%d>"):format(name, bytes)
  kernels[name] = kernels[name] or gx.kernel { source = source, name = name, defines = { TILE = patterns.SPAN } }
  return kernels[name]
end

local metrics = {
  load_sectors = "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
  store_sectors = "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
  load_wavefronts = "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum",
  store_wavefronts = "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum",
  load_conflicts = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum",
  store_conflicts = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum",
}

local memories = {}

local function memory_for(span)
  memories[span] = memories[span] or gx.buffer("u8", 2 * span, { fill = 1 })
  return memories[span]
end

-- The card's counters for one instruction of each kind.
function probe.counted(pattern)
  local wanted, counted = {}, {}
  for _, metric in pairs(metrics) do
    wanted[#wanted + 1] = metric
  end
  table.sort(wanted)
  local values = probe.kernel("once", pattern.bytes):configure {
    grid = 1, block = 32, shared = patterns.SPAN,
    args = { { of = pattern.addresses }, memory_for(pattern.span), pattern.span },
  }:measure { counters = wanted, cache = "warm", max_samples = 1, max_seconds = 0 }.counters.metrics
  for name, metric in pairs(metrics) do
    counted[name] = math.tointeger(values[metric]) or values[metric]
  end
  return counted
end

-- Cycles for each instruction when 32 warps repeat it, in hundredths.
function probe.timed(pattern)
  local out <close> = gx.buffer("i32", 4)
  probe.kernel("timed", pattern.bytes):configure {
    grid = 1, block = 1024, shared = patterns.SPAN,
    args = { { of = pattern.addresses }, memory_for(pattern.span), pattern.span, 0, out },
  }:launch()
  local cycles = out:read()
  return {
    shared_load = cycles[1] * 100 // 8192, shared_store = cycles[2] * 100 // 8192,
    global_load = cycles[3] * 100 // 8192,
  }
end

-- What probe.counted and probe.timed should give; the latter in whole cycles.
function probe.modeled(pattern, device)
  local function ask(cost, store)
    return cost { device = device, bytes = pattern.bytes, store = store, address = function(lane)
      local address = pattern.addresses[lane + 1]
      return address >= 0 and (cost == gx.coalesce and address or address % patterns.SPAN) or nil
    end }
  end
  local global, load, store = ask(gx.coalesce), ask(gx.bank_conflicts), ask(gx.bank_conflicts, true)
  return {
    load_sectors = global.transactions, store_sectors = ask(gx.coalesce, true).transactions,
    load_wavefronts = load.wavefronts, store_wavefronts = store.wavefronts,
    load_conflicts = load.conflicts, store_conflicts = store.conflicts,
  }, { shared_load = load.cycles, shared_store = store.cycles, global_load = global.wavefronts }
end

return probe
