-- How long predicting a kernel takes once it is compiled and disassembled, and how that grows with the grid and with
-- trip counts. Needs no card.
local format = require "gpuexec.format"
local gx = require "gpuexec"
local missing = require("spec.support").missing("toolkit", "nvdisasm")

if missing then
  print("skipped: " .. missing)
  return
end

local MEDIAN_SECONDS, SLOWEST_SECONDS, MEGABYTES, GROWTH = 0.1, 3, 300, 2

local function seconds_to_predict(run, repeats)
  local least = math.huge
  for _ = 1, repeats do
    local start = os.clock()
    run:predict "H200"
    least = math.min(least, os.clock() - start)
  end
  return least
end

local function peak_megabytes()
  local status <close> = assert(io.open "/proc/self/status")
  return status:read "a":match "VmHWM:%s*(%d+)" / 1024
end

-- The first process fills the disk cache, so that the compiler's memory isn't counted in the second.
local cases = require("spec.kernels").cases()
if arg[1] ~= "--timed" then
  for _, case in ipairs(cases) do
    local plan = case.build():plan "H200"
    require("gpuexec.sass.program").listing(plan.cubin)
  end
  local timed = require("spec.support").lua({ arg[0], "--timed" }, { timeout = 3600 })
  io.write(timed.output)
  os.exit(timed.ok, true)
end

local times, slowest = {}, nil
for i, case in ipairs(cases) do
  times[i] = seconds_to_predict(case.build(), 1)
  slowest = slowest and slowest.time > times[i] and slowest or { time = times[i], id = case.id }
  collectgarbage()
end
table.sort(times)
local median, megabytes = times[#times // 2 + 1], peak_megabytes()
print(("%d rows: median %s, slowest %s (%s), peak memory %.0f MB\n"):format(#times, format.seconds(median),
  format.seconds(slowest.time), slowest.id, megabytes))

local function floats(count)
  return gx.buffer("f32", count, { fill = "random" })
end

local stream = gx.kernel { source = [[
__global__ void stream(const float *x, float *y, long long n) {
  for (long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x; i < n; i += (long long)gridDim.x * blockDim.x)
    y[i] += 2 * x[i];
}]] }
local iterate = gx.kernel { source = [[
__global__ void iterate(float *x, int n) {
  float v = x[threadIdx.x];
  for (int i = 0; i < n; i++) v = v * v + 0.25f;
  x[blockIdx.x * blockDim.x + threadIdx.x] = v;
}]] }
local product = gx.kernel { source = [[
__global__ void product(const float *a, const float *b, float *c, int k) {
  __shared__ float left[16][16], right[16][16];
  long long x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
  int n = gridDim.x * 16;
  float sum = 0;
  for (int at = 0; at < k; at += 16) {
    left[y][x] = a[row * k + at + x], right[y][x] = b[(at + y) * n + column];
    __syncthreads();
    for (int i = 0; i < 16; i++) sum += left[y][i] * right[i][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}]] }
local chase = gx.kernel { source = [[
__global__ void chase(const int *links, int *ends, int hops) {
  int at = blockIdx.x * blockDim.x + threadIdx.x;
  for (int i = 0; i < hops; i++) at = links[at];
  ends[blockIdx.x * blockDim.x + threadIdx.x] = at;
}]] }

local function streaming(grid, trips)
  local n = grid * 256 * trips
  return stream:configure { grid = grid, block = 256, args = { floats(n), floats(n), n } }
end

local function iterating(grid, trips)
  return iterate:configure { grid = grid, block = 256, args = { floats(grid * 256), trips } }
end

local function multiplying(rows, k)
  return product:configure { grid = { 64, rows }, block = { 16, 16 },
    args = { floats(rows * 16 * k), floats(k * 1024), floats(rows * 16 * 1024), k } }
end

local function chasing(hops)
  local links = gx.buffer("i32", 1 << 24, { fill = "random", min = 0, max = (1 << 24) - 1 })
  return chase:configure { grid = 264, block = 128, args = { links, gx.buffer("i32", 264 * 128), hops } }
end

local rows, worst = {}, 0
for _, series in ipairs {
  { "streaming, blocks", 10000, function(size) return streaming(size, 1) end },
  { "arithmetic, blocks", 10000, function(size) return iterating(size, 1000) end },
  { "tiled product, rows of blocks", 64, function(size) return multiplying(size, 1024) end },
  { "streaming, trips", 100, function(size) return streaming(1056, size) end },
  { "arithmetic, trips", 1000, function(size) return iterating(1056, size) end },
  { "tiled product, depth", 1024, function(size) return multiplying(64, size) end },
  { "pointer chase, hops", 1000, chasing },
} do
  local row, before = { series[1], format.count(series[2]) }, nil
  for step = 0, 3 do
    local time = seconds_to_predict(series[3](series[2] * math.tointeger(10 ^ step)), 3)
    row[#row + 1], worst, before = format.seconds(time), math.max(worst, time / (before or time)), time
  end
  rows[#rows + 1] = row
end
print(format.table(rows, { header = { "what grows", "from", "x1", "x10", "x100", "x1000" }, align = "lrrrrr" }))
print(("\nten times the size takes at most %.2f times as long"):format(worst))

assert(median <= MEDIAN_SECONDS and slowest.time <= SLOWEST_SECONDS, "predictions are slower than their targets")
assert(megabytes <= MEGABYTES, "predictions need more memory than their target")
assert(worst <= GROWTH, "a prediction's cost grows faster than its target")
