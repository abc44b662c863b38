-- Kernels that pass over their arrays once, in order.
local data = require "spec.kernels.data"
local floats, output, blocks = data.floats, data.output, data.blocks

return {
  {
    name = "saxpy",
    source = [[
__global__ void saxpy(float a, const float *x, float *y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}]],
    shapes = { { n = 1 << 24, block = 256 }, { n = 3000000, block = 1024 }, { n = 1 << 23, block = 64 } },
    launch = function(s)
      return { grid = blocks(s.n, s.block), block = s.block, args = { 2, floats(s.n), floats(s.n, 2), s.n } }
    end,
  },
  {
    name = "copy_vectors",
    source = [[
__global__ void copy_vectors(const float4 *__restrict__ in, float4 *__restrict__ out, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) out[i] = in[i];
}]],
    shapes = { { n = 1 << 23, grid = 1056, block = 256 }, { n = 1 << 21, grid = 132, block = 128 } },
    launch = function(s)
      return { grid = s.grid, block = s.block, args = { floats(4 * s.n), output(4 * s.n), s.n } }
    end,
  },
  {
    name = "triad_doubles",
    source = [[
__global__ void triad_doubles(double *a, const double *b, const double *c, double scale, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) a[i] = b[i] + scale * c[i];
}]],
    shapes = { { n = 1 << 24, block = 512 }, { n = 2000000, block = 128 } },
    launch = function(s)
      local args = { output(s.n, "f64"), data.random("f64", s.n, 1), data.random("f64", s.n, 2), 3, s.n }
      return { grid = blocks(s.n, s.block), block = s.block, args = args }
    end,
  },
  {
    name = "fill",
    source = [[
__global__ void fill(float *out, float value, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) out[i] = value + i;
}]],
    shapes = { { n = 1 << 26, grid = 4096, block = 256 }, { n = 1 << 22, grid = 16384, block = 256 } },
    launch = function(s)
      return { grid = s.grid, block = s.block, args = { output(s.n), 1, s.n } }
    end,
  },
  {
    name = "adam_step",
    source = [[
__global__ void adam_step(float *w, float *m, float *v, const float *g, float rate, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float gradient = g[i];
  float mean = 0.9f * m[i] + 0.1f * gradient, square = 0.999f * v[i] + 0.001f * gradient * gradient;
  m[i] = mean, v[i] = square;
  w[i] -= rate * mean / (sqrtf(square) + 1e-8f);
}]],
    shapes = { { n = 1 << 24, block = 256 }, { n = 1500000, block = 512 } },
    launch = function(s)
      local args = { floats(s.n, 1), floats(s.n, 2), floats(s.n, 3), floats(s.n, 4), 0.001, s.n }
      return { grid = blocks(s.n, s.block), block = s.block, args = args }
    end,
  },
  {
    name = "bias_relu_halves",
    source = [[
#include <cuda_fp16.h>
__global__ void bias_relu_halves(const __half2 *in, const __half2 *bias, __half2 *out, int columns) {
  for (int c = threadIdx.x; c < columns; c += blockDim.x) {
    size_t i = (size_t)blockIdx.x * columns + c;
    out[i] = __hmax2(__hadd2(in[i], bias[c]), __float2half2_rn(0));
  }
}]],
    shapes = { { rows = 8192, columns = 2048, block = 256 }, { rows = 16384, columns = 384, block = 128 } },
    launch = function(s)
      local n = 2 * s.rows * s.columns
      local args = { data.halves(n), data.halves(2 * s.columns, 2), output(n, "f16"), s.columns }
      return { grid = s.rows, block = s.block, args = args }
    end,
  },
  {
    name = "grey_from_rgb",
    source = [[
__global__ void grey_from_rgb(const unsigned char *rgb, unsigned char *grey, int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  const unsigned char *p = rgb + 3 * (y * width + x);
  grey[y * width + x] = 0.299f * p[0] + 0.587f * p[1] + 0.114f * p[2];
}]],
    shapes = { { width = 7680, height = 4320, bx = 32, by = 8 }, { width = 3840, height = 2160, bx = 16, by = 16 } },
    launch = function(s)
      local n = s.width * s.height
      return {
        grid = { blocks(s.width, s.bx), blocks(s.height, s.by) }, block = { s.bx, s.by },
        args = { data.random("u8", 3 * n, 1, 0, 255), output(n, "u8"), s.width, s.height },
      }
    end,
  },
}
