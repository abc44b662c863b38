-- Stencils and convolutions, whose blocks share their edges.
local data = require "spec.kernels.data"
local floats, output, blocks = data.floats, data.output, data.blocks

return {
  {
    name = "jacobi_2d",
    source = [[
__global__ void jacobi_2d(const float *in, float *out, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, i = y * n + x;
  if (x > 0 && y > 0 && x < n - 1 && y < n - 1) out[i] = 0.25f * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}]],
    shapes = { { n = 4096, bx = 32, by = 8 }, { n = 3000, bx = 16, by = 16 }, { n = 6144, bx = 256, by = 1 } },
    launch = function(s)
      local args = { floats(s.n * s.n), output(s.n * s.n), s.n }
      return { grid = { blocks(s.n, s.bx), blocks(s.n, s.by) }, block = { s.bx, s.by }, args = args }
    end,
  },
  {
    name = "heat_3d",
    source = [[
__global__ void heat_3d(const float *in, float *out, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  int z = blockIdx.z * blockDim.z + threadIdx.z, i = (z * n + y) * n + x;
  if (min(x, min(y, z)) == 0 || max(x, max(y, z)) >= n - 1) return;
  out[i] = 0.4f * in[i] + 0.1f * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n] + in[i - n * n] + in[i + n * n]);
}]],
    shapes = { { n = 320, bx = 32, by = 4, bz = 2 }, { n = 192, bx = 8, by = 8, bz = 8 } },
    launch = function(s)
      local cells = s.n * s.n * s.n
      return {
        grid = { s.n // s.bx, s.n // s.by, s.n // s.bz }, block = { s.bx, s.by, s.bz },
        args = { floats(cells), output(cells), s.n },
      }
    end,
  },
  {
    name = "laplace_marching",
    source = [[
__global__ void laplace_marching(const double *__restrict__ in, double *__restrict__ out, int n, int depth) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, i = y * n + x;
  if (x == 0 || y == 0 || x >= n - 1 || y >= n - 1) return;
  double below = in[i], here = in[i += n * n];
  for (int z = 1; z < depth - 1; z++, i += n * n) {
    double above = in[i + n * n];
    out[i] = below + above + in[i - 1] + in[i + 1] + in[i - n] + in[i + n] - 6 * here;
    below = here, here = above;
  }
}]],
    shapes = { { n = 512, depth = 64, by = 8 }, { n = 256, depth = 200, by = 4 } },
    launch = function(s)
      local cells = s.n * s.n * s.depth
      local args = { data.random("f64", cells, 1), output(cells, "f64"), s.n, s.depth }
      return { grid = { s.n // 32, s.n // s.by }, block = { 32, s.by }, args = args }
    end,
  },
  {
    name = "convolve_tiled",
    source = [[
__global__ void convolve_tiled(const float *in, const float *__restrict__ weights, float *out, int n) {
  const int side = TILE + 2 * RADIUS, width = 2 * RADIUS + 1;
  __shared__ float tile[side][side];
  for (int y = threadIdx.y; y < side; y += TILE)
    for (int x = threadIdx.x; x < side; x += TILE) {
      int gx = blockIdx.x * TILE + x - RADIUS, gy = blockIdx.y * TILE + y - RADIUS;
      tile[y][x] = gx >= 0 && gy >= 0 && gx < n && gy < n ? in[gy * n + gx] : 0;
    }
  __syncthreads();
  float sum = 0;
  for (int y = 0; y < width; y++)
    for (int x = 0; x < width; x++) sum += weights[y * width + x] * tile[threadIdx.y + y][threadIdx.x + x];
  out[(blockIdx.y * TILE + threadIdx.y) * n + blockIdx.x * TILE + threadIdx.x] = sum;
}]],
    shapes = { { n = 4096, TILE = 16, RADIUS = 2 }, { n = 2048, TILE = 32, RADIUS = 4 } },
    launch = function(s)
      local args = { floats(s.n * s.n), floats(81, 2), output(s.n * s.n), s.n }
      return { grid = { s.n // s.TILE, s.n // s.TILE }, block = { s.TILE, s.TILE }, args = args }
    end,
  },
  {
    name = "fir_filter",
    source = [[
__global__ void fir_filter(const float *in, const float *weights, float *out, int taps) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int t = 0; t < taps; t++) sum += weights[t] * in[i + t];
  out[i] = sum;
}]],
    shapes = { { n = 1 << 22, taps = 63, block = 256 }, { n = 1 << 23, taps = 9, block = 512 } },
    launch = function(s)
      local args = { floats(s.n + s.taps), floats(s.taps, 2), output(s.n), s.taps }
      return { grid = s.n // s.block, block = s.block, args = args }
    end,
  },
  {
    name = "median_3x3",
    source = [[
__global__ void median_3x3(const unsigned char *in, unsigned char *out, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, v[9];
  for (int j = 0; j < 9; j++) v[j] = in[min(max(y + j / 3 - 1, 0), n - 1) * n + min(max(x + j % 3 - 1, 0), n - 1)];
  for (int a = 0; a < 5; a++)
    for (int b = a + 1; b < 9; b++) {
      int low = min(v[a], v[b]);
      v[b] = max(v[a], v[b]), v[a] = low;
    }
  out[y * n + x] = v[4];
}]],
    shapes = { { n = 4096, bx = 32, by = 8 }, { n = 2048, bx = 8, by = 8 } },
    launch = function(s)
      local args = { data.random("u8", s.n * s.n, 1, 0, 255), output(s.n * s.n, "u8"), s.n }
      return { grid = { s.n // s.bx, s.n // s.by }, block = { s.bx, s.by }, args = args }
    end,
  },
}
