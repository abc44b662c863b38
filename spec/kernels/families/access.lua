-- Strided, indexed and transposing access.
local gx = require "gpuexec"
local data = require "spec.kernels.data"
local floats, indices, output, blocks = data.floats, data.indices, data.output, data.blocks

local function square_transpose(s, tile_x, tile_y, block)
  local args = { floats(s.n * s.n), output(s.n * s.n), s.n }
  return { grid = { s.n // tile_x, s.n // tile_y }, block = block, args = args }
end

-- Row starts for rows of 1 to 2 * mean - 1 entries, and the number of entries.
local function sparse_rows(rows, mean)
  local starts = { 0 }
  for row = 1, rows do
    starts[row + 1] = starts[row] + 1 + (row * 2654435761 >> 11) % (2 * mean - 1)
  end
  return gx.buffer("i32", rows + 1, { fill = starts }), starts[rows + 1]
end

local function sparse_product(s, threads)
  local starts, entries = sparse_rows(s.rows, s.mean)
  local args = { starts, indices(entries, s.rows), floats(entries), floats(s.rows, 2), output(s.rows), s.rows }
  return { grid = blocks(threads, s.block), block = s.block, args = args }
end

return {
  {
    name = "strided_read",
    source = [[
__global__ void strided_read(const float *in, float *out, int stride) {
  size_t i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = in[i * stride];
}]],
    shapes = { { n = 1 << 24, stride = 2 }, { n = 1 << 22, stride = 16 }, { n = 1 << 21, stride = 33 } },
    launch = function(s)
      return { grid = s.n // 256, block = 256, args = { floats(s.n * s.stride), output(s.n), s.stride } }
    end,
  },
  {
    name = "move_particles",
    source = [[
struct Particle { float x, y, z, vx, vy, vz, mass; };
__global__ void move_particles(float *raw, float dt, int n) {
  Particle *p = (Particle *)raw + blockIdx.x * blockDim.x + threadIdx.x;
  if (p >= (Particle *)raw + n) return;
  p->x += dt * p->vx, p->y += dt * p->vy, p->z += dt * p->vz;
}]],
    shapes = { { n = 1 << 22, block = 256 }, { n = 700000, block = 128 } },
    launch = function(s)
      return { grid = blocks(s.n, s.block), block = s.block, args = { floats(7 * s.n), 0.01, s.n } }
    end,
  },
  {
    name = "gather",
    source = [=[
__global__ void gather(const int *index, const float *table, float *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = table[index[i]];
}]=],
    shapes = { { n = 1 << 22, table = 1 << 26 }, { n = 1 << 23, table = 1 << 21 }, { n = 1 << 24, table = 1 << 13 } },
    launch = function(s)
      return { grid = s.n // 256, block = 256, args = { indices(s.n, s.table), floats(s.table), output(s.n) } }
    end,
  },
  {
    name = "scatter",
    source = [=[
__global__ void scatter(const int *index, const float *in, float *table) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  table[index[i]] = in[i];
}]=],
    shapes = { { n = 1 << 22, table = 1 << 26, block = 256 }, { n = 1 << 23, table = 1 << 20, block = 512 } },
    launch = function(s)
      return { grid = s.n // s.block, block = s.block, args = { indices(s.n, s.table), floats(s.n), output(s.table) } }
    end,
  },
  {
    name = "embedding_bags",
    source = [[
__global__ void embedding_bags(const int *ids, const float *table, float *out, int bag) {
  float sum = 0;
  for (int j = 0; j < bag; j++) sum += table[(size_t)ids[blockIdx.x * bag + j] * blockDim.x + threadIdx.x];
  out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}]],
    shapes = {
      { bags = 16384, bag = 32, rows = 500000, block = 128 }, { bags = 32768, bag = 20, rows = 30000, block = 64 },
    },
    launch = function(s)
      local args = { indices(s.bags * s.bag, s.rows), floats(s.rows * s.block), output(s.bags * s.block), s.bag }
      return { grid = s.bags, block = s.block, args = args }
    end,
  },
  {
    name = "sparse_rows_by_thread",
    source = [=[
__global__ void sparse_rows_by_thread(const int *start, const int *column, const float *value, const float *x,
                                      float *y, int rows) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  float sum = 0;
  for (int j = start[row]; j < start[row + 1]; j++) sum += value[j] * x[column[j]];
  y[row] = sum;
}]=],
    shapes = { { rows = 200000, mean = 16, block = 256 }, { rows = 60000, mean = 48, block = 128 } },
    launch = function(s)
      return sparse_product(s, s.rows)
    end,
  },
  {
    name = "sparse_rows_by_warp",
    source = [=[
__global__ void sparse_rows_by_warp(const int *start, const int *column, const float *value, const float *x,
                                    float *y, int rows) {
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  float sum = 0;
  for (int j = start[row] + lane; j < start[row + 1]; j += 32) sum += value[j] * x[column[j]];
  for (int step = 16; step; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (lane == 0) y[row] = sum;
}]=],
    shapes = { { rows = 100000, mean = 100, block = 256 }, { rows = 200000, mean = 20, block = 128 } },
    launch = function(s)
      return sparse_product(s, 32 * s.rows)
    end,
  },
  {
    name = "transpose_plain",
    source = [[
__global__ void transpose_plain(const float *in, float *out, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  out[x * n + y] = in[y * n + x];
}]],
    shapes = { { n = 4096, bx = 32, by = 8 }, { n = 2048, bx = 16, by = 16 }, { n = 4096, bx = 8, by = 32 } },
    launch = function(s)
      return square_transpose(s, s.bx, s.by, { s.bx, s.by })
    end,
  },
  {
    name = "transpose_tiled",
    source = [[
__global__ void transpose_tiled(const float *in, float *out, int n) {
  __shared__ float tile[32][32 + PAD];
  for (int r = threadIdx.y; r < 32; r += ROWS)
    tile[r][threadIdx.x] = in[(blockIdx.y * 32 + r) * n + blockIdx.x * 32 + threadIdx.x];
  __syncthreads();
  for (int r = threadIdx.y; r < 32; r += ROWS)
    out[(blockIdx.x * 32 + r) * n + blockIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][r];
}]],
    shapes = { { n = 8192, PAD = 1, ROWS = 8 }, { n = 4096, PAD = 0, ROWS = 8 }, { n = 2048, PAD = 1, ROWS = 32 } },
    launch = function(s)
      return square_transpose(s, 32, 32, { 32, s.ROWS })
    end,
  },
  {
    name = "channels_last",
    source = [[
__global__ void channels_last(const float *in, float *out, int channels, int pixels, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int channel = i % channels, pixel = i / channels % pixels, image = i / channels / pixels;
  out[i] = in[(image * channels + channel) * pixels + pixel];
}]],
    shapes = { { images = 64, channels = 64, pixels = 3136 }, { images = 32, channels = 3, pixels = 50176 } },
    launch = function(s)
      local n = s.images * s.channels * s.pixels
      return { grid = blocks(n, 256), block = 256, args = { floats(n), output(n), s.channels, s.pixels, n } }
    end,
  },
}
