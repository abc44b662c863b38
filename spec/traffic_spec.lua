-- The default prediction for an H200, on kernels whose traffic can be worked out on paper.
local gx = require "gpuexec"
local support = require "spec.support"

local assert_close = require("spec.support.launches").assert_close

local source = [=[
__device__ int thread() { return blockIdx.x * blockDim.x + threadIdx.x; }
__global__ void load(const float *in, float *out, int stride) { if (in[(size_t)thread() * stride] < 0) *out = 1; }
__global__ void store(float *out, int stride) { out[(size_t)thread() * stride] = 1; }
template <int words> __global__ void records(float *out) {
  for (int i = 0; i < 3; i++) out[thread() * words + i] = i;
}
__global__ void grouped(const float *in, float *out, int group) {
  if (in[blockIdx.x / group * blockDim.x + threadIdx.x] < 0) *out = 1;
}
__global__ void columns(const float *in, float *out, int pitch) {
  if (in[threadIdx.x * pitch + blockIdx.x] < 0) *out = 1;
}
__global__ void cross(const float *in, float *out, int n) {
  int i = (blockIdx.y * blockDim.y + threadIdx.y + 1) * n + thread();
  if (in[i - 1] + in[i + 1] + in[i - n] + in[i + n] < 0) *out = 1;
}
__global__ void window(const float *in, float *out, int first, int step) {
  float sum = 0;
  for (int i = 0; i < 4; i++) sum += in[thread() + first + i * step];
  if (sum < 0) *out = 1;
}
__global__ void quads(float *out, int step, int rounds) {
  __shared__ float4 tile[2048];
  tile[threadIdx.x] = make_float4(1, 2, 3, 4);
  __syncthreads();
  float sum = 0;
  #pragma unroll 1
  for (int round = 0; round < rounds; round++) {
    float4 got[8];
    for (int i = 0; i < 8; i++) got[i] = tile[threadIdx.x * step + 64 * i + round];
    __syncwarp();
    for (float4 quad : got) sum += quad.x * quad.y + quad.z * quad.w;
  }
  if (sum < 0) *out = 1;
}
__global__ void look_up(const int *index, const float *table, float *out) { if (table[index[thread()]] < 0) *out = 1; }
__global__ void twice(const float *in, float *out, int length) {
  float sum = 0;
  in += (size_t)blockIdx.x * length;
  for (int i = threadIdx.x; i < length; i += blockDim.x) sum += in[i];
  __syncthreads();
  for (int i = threadIdx.x; i < length; i += blockDim.x) sum *= in[i];
  if (sum < 0) *out = 1;
}
__global__ void count(float *totals, int stride) { if (threadIdx.x == 0) atomicAdd(totals + blockIdx.x * stride, 1); }
__global__ void work(float *out, int steps, int first_steps) {
  float x = threadIdx.x;
  for (int i = blockIdx.x ? steps : first_steps; i > 0; i--) x = x * x + 1;
  if (x == 3.5f) *out = x;
}
]=]

local MIB = 1 << 20
local kernels = {}

local function predict(name, grid, block, args, options, device)
  support.need("toolkit", "nvdisasm")
  kernels[name] = kernels[name] or gx.kernel { source = source, name = name }
  return kernels[name]:configure { grid = grid, block = block, args = args }:predict(device or "H200", options)
end

local function floats(bytes)
  return gx.buffer("f32", bytes // 4)
end

local hopper = gx.device "H200"
local constants = require("gpuexec.timing").constants(hopper)
local dirty_bytes = constants.l2_dirty_share * hopper.l2_bytes

describe("DRAM traffic", function()
  it("comes in pieces of 64 bytes", function()
    for stride, share in pairs { [1] = 1, [16] = 1, [32] = 0.5, [128] = 0.125 } do
      local memory = predict("load", 256 * MIB // (1024 * stride), 256, { floats(256 * MIB), floats(4), stride }).memory
      assert_close(share * 256 * MIB, memory.dram_read_bytes)
    end
  end)

  it("is absent from a warm launch that fits L2, and whole in one that doesn't", function()
    for bytes, share in pairs { [8 * MIB] = 0, [256 * MIB] = 1 } do
      local memory = predict("load", bytes // 1024, 256, { floats(bytes), floats(4), 1 }, { cache = "warm" }).memory
      assert_close(share * bytes, memory.dram_read_bytes)
    end
  end)

  it("leaves out stores that are still in L2 at the end", function()
    assert.equal(0, predict("store", 4096, 256, { floats(4 * MIB), 1 }).memory.dram_write_bytes)
    local memory = predict("store", 512 * 1024, 256, { floats(512 * MIB), 1 }).memory
    assert_close(512 * MIB - dirty_bytes, memory.dram_write_bytes)
  end)

  it("includes reading the sectors that stores fill only in part", function()
    assert.equal(0, predict("store", 512 * 1024, 256, { floats(512 * MIB), 1 }).memory.dram_read_bytes)
    local memory = predict("store", 256 * 1024, 256, { floats(512 * MIB), 2 }).memory
    assert_close(512 * MIB - dirty_bytes, memory.dram_read_bytes)
  end)

  it("counts a stencil's edges once", function()
    local bytes = 4 * 4096 * 4100
    local memory = predict("cross", { 128, 512 }, { 32, 8 }, { floats(bytes), floats(4), 4096 }).memory
    assert_close(bytes, memory.dram_read_bytes, 0.1)
    assert.is_true(32 * memory.l2_read_sectors > 1.5 * bytes)
  end)

  it("counts once what groups of blocks share", function()
    for _, group in ipairs { 2, 3, 16 } do
      local bytes = (96001 // group + 1) * 1024
      local memory = predict("grouped", 96001, 256, { floats(bytes), floats(4), group }).memory
      assert_close(bytes, memory.dram_read_bytes, 0.1)
    end
  end)

  it("counts once the sectors that neighbouring blocks each take a word of", function()
    for _, grid in ipairs { 65536, 65568 } do
      local bytes = 4 * 256 * grid
      assert_close(bytes, predict("columns", grid, 256, { floats(bytes), floats(4), grid }).memory.dram_read_bytes, 0.1)
    end
  end)
end)

describe("reuse", function()
  it("merges a warp's successive stores to a few lines, but not to many", function()
    local function sectors_a_warp(words)
      local args = { floats(4 * words * 1024 * 256) }
      return predict(("records<%d>"):format(words), 1024, 256, args).memory.l2_write_sectors / (1024 * 8)
    end
    assert_close(12, sectors_a_warp(3))
    assert_close(3 * 32, sectors_a_warp(16))
  end)

  it("serves random look-ups from the first level that holds the table", function()
    local lookups = 16 * MIB
    local function traffic(bytes)
      local index = gx.buffer("i32", lookups, { fill = "random", min = 0, max = bytes // 4 - 1 })
      local memory = predict("look_up", lookups // 256, 256, { index, floats(bytes), floats(4) }).memory
      return (memory.l2_read_sectors - lookups / 8) / lookups, (memory.dram_read_bytes - 4 * lookups) / 64 / lookups
    end
    assert.is_true(traffic(32 * 1024) < 0.05)
    local from_l2, from_dram = traffic(8 * MIB)
    assert.is_true(from_l2 > 0.95 and from_dram < 0.02)
    assert.is_true(select(2, traffic(1024 * MIB)) > 0.9)
  end)

  it("serves a block's second pass from the first level that holds all resident blocks' rows", function()
    local function passes(row_bytes)
      local bytes = 4224 * row_bytes
      local memory = predict("twice", 4224, 256, { floats(bytes), floats(4), row_bytes // 4 }).memory
      return { math.floor(32 * memory.l2_read_sectors / bytes + 0.5), math.floor(memory.dram_read_bytes / bytes + 0.5) }
    end
    assert.same({ 1, 1 }, passes(8 * 1024))
    assert.same({ 2, 2 }, passes(1024 * 1024))
  end)
end)

describe("L1", function()
  -- Of its data stage, for a warp's four loads.
  local function cycles(first, step, device)
    local predicted = predict("window", 132 * 8, 512, { floats(4 * MIB), floats(4), first, step }, nil, device)
    return predicted.pipes.load_store * predicted.cycles / (8 * 16)
  end

  it("takes longer over each load that finds its line still on the way", function()
    local function with(pending_cycles)
      return cycles(0, 1, gx.device { base = "H200", timing = { l1_pending_cycles = pending_cycles } })
    end
    assert.near(3.5, with(1.5) - with(0.5), 0.5) -- all but the first to come to a line
  end)

  it("holds back a warp's 16-byte shared loads only if they conflicted in the last trip", function()
    local function held_back(step)
      return predict("quads", 1, 32, { floats(4), step, 16 }).stalls.mio_throttle
    end
    assert.is_true(held_back(1) < 0.005)
    assert.is_true(held_back(2) > 0.03)
  end)

  it("doesn't charge every warp for a conflict among one warp's tags", function()
    -- Each load straddles two lines, and one such pair in sixteen shares a tag bank.
    local usual = cycles(8, 512)
    for _, line in ipairs { 1, 8, 15 } do
      assert_close(usual, cycles(32 * line + 8, 512), 0.1)
    end
  end)
end)

describe("the grid", function()
  it("starts no faster than the dispatcher hands blocks out", function()
    local seconds = predict("work", 1000000, 32, { floats(4), 0, 0 }).seconds
    assert_close(1000000 * constants.block_interval_ns * 1e-9, seconds)
  end)

  it("takes a whole round more for one block more", function()
    local function seconds(grid)
      return predict("work", grid, 1024, { floats(4), 20000, 20000 }).seconds
    end
    assert_close(seconds(1), seconds(132))
    assert_close(2 * seconds(132), seconds(133))
    assert_close(3 * seconds(132), seconds(265))
  end)

  it("lasts as long as one block that outlasts the rest", function()
    local alone = predict("work", 1, 256, { floats(4), 10, 1000000 }).seconds
    assert_close(alone, predict("work", 20000, 256, { floats(4), 10, 1000000 }).seconds)
  end)

  it("queues atomics on one address, but not on many", function()
    local function cycles(stride)
      return predict("count", 100000, 32, { floats(4 + 400000 * stride), stride }).cycles
    end
    assert_close(100000 * constants.atomic_serial_float, cycles(0))
    assert.is_true(cycles(64) < 0.5 * cycles(0))
  end)
end)
