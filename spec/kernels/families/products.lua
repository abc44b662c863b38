-- Matrix products on the CUDA cores.
local data = require "spec.kernels.data"
local floats, output = data.floats, data.output

local function square_product(s, tile_x, tile_y, block, type)
  local n = s.n * s.n
  local args = { data.random(type or "f32", n, 1), data.random(type or "f32", n, 2), output(n, type), s.n }
  return { grid = { s.n // tile_x, s.n // tile_y }, block = block, args = args }
end

local function matrix_vector(s, threads)
  local args = { floats(s.rows * s.columns), floats(s.columns, 2), output(s.rows), s.columns }
  return { grid = threads // s.block, block = s.block, args = args }
end

return {
  {
    name = "product_plain",
    source = [[
__global__ void product_plain(const float *a, const float *b, float *c, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  float sum = 0;
  for (int k = 0; k < n; k++) sum += a[y * n + k] * b[k * n + x];
  c[y * n + x] = sum;
}]],
    shapes = { { n = 1024, bx = 16, by = 16 }, { n = 768, bx = 32, by = 4 } },
    launch = function(s)
      return square_product(s, s.bx, s.by, { s.bx, s.by })
    end,
  },
  {
    name = "product_tiled",
    source = [[
__global__ void product_tiled(const float *a, const float *b, float *c, int n) {
  __shared__ float as[TILE][TILE], bs[TILE][TILE];
  int tx = threadIdx.x, ty = threadIdx.y, x = blockIdx.x * TILE + tx, y = blockIdx.y * TILE + ty;
  float sum = 0;
  for (int k0 = 0; k0 < n; k0 += TILE) {
    as[ty][tx] = a[y * n + k0 + tx], bs[ty][tx] = b[(k0 + ty) * n + x];
    __syncthreads();
    for (int k = 0; k < TILE; k++) sum += as[ty][k] * bs[k][tx];
    __syncthreads();
  }
  c[y * n + x] = sum;
}]],
    shapes = { { n = 1024, TILE = 16 }, { n = 2048, TILE = 32 } },
    launch = function(s)
      return square_product(s, s.TILE, s.TILE, { s.TILE, s.TILE })
    end,
  },
  {
    name = "product_registers",
    source = [[
__global__ void __launch_bounds__(256) product_registers(const float *a, const float *b, float *c, int n) {
  const int tile = 16 * R;
  __shared__ __align__(16) float as[8][tile + 4], bs[8][tile];
  int t = threadIdx.x, tx = t % 16, ty = t / 16;
  float sum[R][R] = {};
  a += blockIdx.y * tile * n, b += blockIdx.x * tile;
  for (int k0 = 0; k0 < n; k0 += 8) {
    for (int j = 0; j < R / 2; j++) {
      int i = t + 256 * j;
      as[i % 8][i / 8] = a[i / 8 * n + k0 + i % 8], bs[i / tile][i % tile] = b[(k0 + i / tile) * n + i % tile];
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < 8; k++)
      for (int i = 0; i < R; i++)
        for (int j = 0; j < R; j++) sum[i][j] += as[k][ty * R + i] * bs[k][j / 4 * 64 + tx * 4 + j % 4];
    __syncthreads();
  }
  c += (blockIdx.y * tile + ty * R) * n + blockIdx.x * tile + tx * 4;
  for (int i = 0; i < R; i++)
    for (int j = 0; j < R; j += 4)
      *(float4 *)(c + i * n + 16 * j) = make_float4(sum[i][j], sum[i][j + 1], sum[i][j + 2], sum[i][j + 3]);
}]],
    shapes = { { n = 2048, R = 8 }, { n = 1536, R = 4 }, { n = 4096, R = 8 } },
    launch = function(s)
      return square_product(s, 16 * s.R, 16 * s.R, 256)
    end,
  },
  {
    name = "product_doubles",
    source = [[
__global__ void product_doubles(const double *a, const double *b, double *c, int n) {
  __shared__ double as[32][17], bs[16][32];
  int tx = threadIdx.x, ty = threadIdx.y, x = blockIdx.x * 32 + tx, y = blockIdx.y * 32 + ty;
  double sum[2][2] = {};
  for (int k0 = 0; k0 < n; k0 += 16) {
    for (int h = 0; h < 32; h += 16)
      as[ty + h][tx] = a[(y + h) * n + k0 + tx], bs[ty][tx + h] = b[(k0 + ty) * n + x + h];
    __syncthreads();
    for (int k = 0; k < 16; k++)
      for (int j = 0; j < 4; j++) sum[j / 2][j % 2] += as[ty + j / 2 * 16][k] * bs[k][tx + j % 2 * 16];
    __syncthreads();
  }
  for (int j = 0; j < 4; j++) c[(y + j / 2 * 16) * n + x + j % 2 * 16] = sum[j / 2][j % 2];
}]],
    shapes = { { n = 1536 }, { n = 512 } },
    launch = function(s)
      return square_product(s, 32, 32, { 16, 16 }, "f64")
    end,
  },
  {
    name = "matrix_vector_by_warp",
    source = [[
__global__ void matrix_vector_by_warp(const float *a, const float *x, float *y, int columns) {
  size_t row = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
  float sum = 0;
  for (int c = threadIdx.x % 32; c < columns; c += 32) sum += a[row * columns + c] * x[c];
  for (int step = 16; step; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (threadIdx.x % 32 == 0) y[row] = sum;
}]],
    shapes = { { rows = 11008, columns = 4096, block = 256 }, { rows = 2048, columns = 8192, block = 128 } },
    launch = function(s)
      return matrix_vector(s, 32 * s.rows)
    end,
  },
  {
    name = "matrix_vector_by_thread",
    source = [[
__global__ void matrix_vector_by_thread(const float *a, const float *x, float *y, int columns) {
  size_t row = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int c = 0; c < columns; c++) sum += a[row * columns + c] * x[c];
  y[row] = sum;
}]],
    shapes = { { rows = 8192, columns = 2000, block = 64 }, { rows = 131072, columns = 100, block = 256 } },
    launch = function(s)
      return matrix_vector(s, s.rows)
    end,
  },
  {
    name = "nearest_centre",
    source = [[
__global__ void nearest_centre(const float *points, const float *centres, int *nearest, int n, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, best = 0;
  float p[FEATURES], least = 1e30f;
  for (int f = 0; f < FEATURES; f++) p[f] = points[f * n + i];
  for (int c = 0; c < count; c++) {
    float distance = 0;
    for (int f = 0; f < FEATURES; f++) {
      float d = p[f] - centres[c * FEATURES + f];
      distance += d * d;
    }
    if (distance < least) least = distance, best = c;
  }
  nearest[i] = best;
}]],
    shapes = { { n = 1 << 19, FEATURES = 16, centres = 64 }, { n = 1 << 21, FEATURES = 4, centres = 10 } },
    launch = function(s)
      local args = { floats(s.n * s.FEATURES), floats(s.centres * s.FEATURES, 2), output(s.n, "i32"), s.n, s.centres }
      return { grid = s.n // 256, block = 256, args = args }
    end,
  },
}
