-- Seeded kernels that mix what a sample of a launch can miss: shared and scattered data, heavy blocks, empty grids,
-- long rows, rare iterations and wrapping indices. Each is large enough to be sampled, and small enough to run exactly.
local dice = require "spec.support.dice"
local gx = require "gpuexec"

local generated = {}

local SOURCE = [[
__device__ unsigned scramble(unsigned v) { v *= 0x9e3779b1u; return (v ^ v >> 15) * 0x85ebca6bu; }
__global__ void k(float *x, float *y, int y_start, const int *lengths, unsigned across, unsigned blocks, int n) {
  __shared__ float tile[1024];
  const unsigned block = blockIdx.y * gridDim.x + blockIdx.x, t = threadIdx.x, i = block * THREADS + t;
  const unsigned column = block %% across, row = block / across, threads = blocks * THREADS, mask = WORDS - 1;
  y += y_start;
  int trips = n;
  %s
  float s = x[i & mask];
  for (int j = 0; j < trips; j++) {
    %s
  }
  %s
}]]

-- Each with the share of `n` that a block makes on average.
local shapes = {
  { "even", "", 1 },
  { "even", "", 1 },
  { "triangle", "trips = (long long)n * (blocks - block) / blocks + 1;", 0.5 },
  { "band", "if (block - blocks / 3 > blocks / 20) trips = n / 8 + 1;", 0.17 },
  { "empty", "if (block >= blocks / 12) return;", 0.08 },
  { "edges", "if (column == across - 1 && t >= THREADS / 4) return;", 1 },
  { "long_row", "trips = lengths[i];", 1 },
  { "ragged", "trips = n / 2 + scramble(i / 32) % (n + 1);", 1 },
}

-- Each with a guess at what simulating it takes, in instructions.
local statements = {
  { "stream", "s += x[(i + j * threads) & mask];", 8 },
  { "own_rows", "s += x[((block * n + j) * THREADS + t) & mask];", 8 },
  { "shared_along_y", "s += x[((j * across + column) * THREADS + t) & mask];", 8 },
  { "product", "s += x[(row * n + j) & mask] * x[(WORDS / 2 + (j * across + column) * THREADS + t) & mask];", 14 },
  { "stencil", "{ unsigned at = i + j * threads; s += x[(at - 1) & mask] + x[(at + across * THREADS) & mask]; }", 18 },
  { "wrapping", "s += x[(block % 64 * 8192 + ((j * THREADS + t) & 8191)) & mask];", 9 },
  { "columns", "s += x[(i * 33 + j) & mask];", 30 },
  { "gather", "s += x[scramble(i / 8 + j * threads) / 8 * 8 + t % 8 & mask];", 20 },
  { "write", "y[(i + j * threads) & mask] = s;", 8 },
  { "checkpoint", "if (j % 32 == 0) for (int c = 0; c < 8; c++) y[(c * threads + i) & mask] = s;", 6 },
  { "rare", "if (j % 64 == 63) for (int c = 0; c < 100; c++) s = __sinf(s);", 8 },
  { "tile", "tile[t] = s; __syncthreads(); s += tile[t * 2 % THREADS] + tile[t ^ 1]; __syncthreads();", 10, true },
  { "arithmetic", "for (int c = 0; c < 16; c++) s = s * s + 0.5f;", 16 },
  { "doubles", "s = (float)((double)s * 1.1 + j);", 6 },
}

local endings = {
  { "store", "y[i & mask] = s;" },
  { "store", "y[i & mask] = s;" },
  { "transpose", "y[(i % 1024 * (threads / 1024) + i / 1024) & mask] = s;" },
  { "histogram", "if (t % 32 < 4) atomicAdd(y + scramble(i) % 256, s);" },
  { "sum", "for (int d = 16; d; d /= 2) s += __shfl_down_sync(__activemask(), s, d);"
  .. " if (t % 32 == 0) y[i / 32 & mask] = s;" },
}

-- A small chip makes each SM's part long enough for its loops and waves to be skipped.
local h200 = gx.device "H200"
local small = gx.device { base = h200, name = "an eleventh of an H200", sms = 12, l2_bytes = 8 << 20,
  memory_gb_per_s = 436, timing = { l2_slices = 8, l2_home_slices = 2, l2_fabric_gb_per_s = 216, leading_sms = 0 } }

local function choose(roll)
  local shape, ending = roll:pick(shapes), roll:pick(endings)
  local names, body, cost = { shape[1] }, {}, 3
  for _ = 1, roll:between(1, 3) do
    local statement = roll:pick(statements)
    local needs_equal_trips = statement[4]
    if not (needs_equal_trips and (shape[1] == "long_row" or shape[1] == "ragged")) then
      names[#names + 1], body[#body + 1], cost = statement[1], statement[2], cost + statement[3]
    end
  end
  names[#names + 1] = ending[1]
  return SOURCE:format(shape[2], table.concat(body, "\n    "), ending[2]), table.concat(names, " "), cost, shape[3]
end

-- Gives { name, device, cache, run }. `run(layout)` takes nil, "padded", "pooled" or "flat". `instructions` is about
-- how many the launch is to have.
function generated.case(seed, instructions)
  local roll = dice.new(seed)
  local source, name, cost, share = choose(roll)
  local device, threads = seed % 2 == 0 and h200 or small, roll:pick { 64, 128, 256, 256, 512, 1024 }
  local trips, words = roll:pick { 1, 3, 8, 30, 100, 400, 1500 }, 1 << roll:between(18, device == h200 and 26 or 23)
  instructions = instructions or roll:between(3, 12) * 1e6
  local blocks = math.max(4, instructions // ((trips * cost * share + 30) * threads / 32))
  local across = math.max(1, math.floor(blocks ^ (roll:between(3, 7) / 10)))
  local down, long_row = math.floor(blocks / across), roll:between(0, 1 << 30)
  local kernel = gx.kernel { source = source, defines = { THREADS = threads, WORDS = words } }
  local case = { name = ("%d: %s"):format(seed, name), device = device, cache = roll:pick { "cold", "cold", "warm" } }
  function case.run(layout)
    local lengths = gx.buffer("i32", across * down * threads, { fill = trips })
    lengths[long_row % (across * down * threads) + 1] = 20 * trips + 500
    local size = layout == "padded" and 16 * words or layout == "pooled" and 2 * words or words
    local x = gx.buffer("f32", size)
    local y = layout == "pooled" and x or gx.buffer("f32", size)
    return kernel:configure { grid = layout == "flat" and across * down or { across, down }, block = threads,
      args = { x, y, layout == "pooled" and words or 0, lengths, across, across * down, trips } }
  end

  return case
end

return generated
