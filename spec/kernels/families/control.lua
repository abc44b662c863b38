-- Divergent and latency-bound kernels, uneven blocks and tails.
local gx = require "gpuexec"
local data = require "spec.kernels.data"
local floats, indices, output, blocks = data.floats, data.indices, data.output, data.blocks

return {
  {
    name = "mandelbrot",
    source = [[
__global__ void mandelbrot(int *out, int n, int limit) {
  int px = blockIdx.x * blockDim.x + threadIdx.x, py = blockIdx.y * blockDim.y + threadIdx.y, steps = 0;
  float cx = 3.0f * px / n - 2, cy = 3.0f * py / n - 1.5f, x = 0, y = 0;
  for (; steps < limit && x * x + y * y < 4; steps++) {
    float next = x * x - y * y + cx;
    y = 2 * x * y + cy, x = next;
  }
  out[py * n + px] = steps;
}]],
    shapes = { { n = 4096, limit = 100, bx = 16, by = 16 }, { n = 2048, limit = 256, bx = 32, by = 4 } },
    launch = function(s)
      local args = { output(s.n * s.n, "i32"), s.n, s.limit }
      return { grid = { s.n // s.bx, s.n // s.by }, block = { s.bx, s.by }, args = args }
    end,
  },
  {
    name = "collatz",
    source = [[
__global__ void collatz(const int *in, int *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, steps = 0;
  for (unsigned long long v = in[i] + 1; v != 1; steps++) v = v & 1 ? 3 * v + 1 : v / 2;
  out[i] = steps;
}]],
    shapes = { { n = 1 << 21, below = 1000000, block = 256 }, { n = 1 << 19, below = 1000, block = 64 } },
    launch = function(s)
      return { grid = s.n // s.block, block = s.block, args = { indices(s.n, s.below), output(s.n, "i32") } }
    end,
  },
  {
    name = "four_materials",
    source = [[
__global__ void four_materials(const int *material, float *value, int steps) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float v = value[i];
  switch (material[i]) {
  case 0: for (int s = 0; s < steps; s++) v = 3.7f * v * (1 - v); break;
  case 1: for (int s = 0; s < steps; s++) v = __sinf(v) + 0.1f; break;
  case 2: for (int s = 0; s < steps; s++) v = sqrtf(v + 0.3f); break;
  default: for (int s = 0; s < steps; s++) v = 1 / (1 + v);
  }
  value[i] = v;
}]],
    shapes = {
      { n = 1 << 22, kinds = 4, steps = 16, block = 256 }, { n = 1 << 18, kinds = 2, steps = 200, block = 128 },
    },
    launch = function(s)
      return { grid = s.n // s.block, block = s.block, args = { indices(s.n, s.kinds), floats(s.n), s.steps } }
    end,
  },
  {
    name = "follow_links",
    source = [[
__global__ void follow_links(const int *next, int *out, int hops, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, at = i;
  for (int h = 0; h < hops; h++) at = (next[at] + i + h) & (n - 1);
  out[i] = at;
}]],
    shapes = {
      { n = 1 << 26, hops = 200, grid = 66, block = 32 }, { n = 1 << 18, hops = 500, grid = 132, block = 64 },
      { n = 1 << 25, hops = 32, grid = 1024, block = 128 },
    },
    launch = function(s)
      local args = { indices(s.n, s.n), output(s.grid * s.block, "i32"), s.hops, s.n }
      return { grid = s.grid, block = s.block, args = args }
    end,
  },
  {
    name = "binary_search",
    source = [[
__global__ void binary_search(const int *sorted, const int *keys, int *out, int size) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, key = keys[i], low = 0, high = size;
  while (low < high) {
    int middle = (low + high) / 2;
    if (sorted[middle] < key) low = middle + 1;
    else high = middle;
  }
  out[i] = low;
}]],
    shapes = { { n = 1 << 22, size = 200000, block = 256 }, { n = 1 << 21, size = 3000, block = 128 } },
    launch = function(s)
      local sorted = {}
      for i = 1, s.size do
        sorted[i] = 5 * i
      end
      local args = { gx.buffer("i32", s.size, { fill = sorted }), indices(s.n, 5 * s.size), output(s.n, "i32"), s.size }
      return { grid = s.n // s.block, block = s.block, args = args }
    end,
  },
  {
    name = "tridiagonal_solves",
    source = [[
__global__ void tridiagonal_solves(float *upper, float *right, int length) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, systems = gridDim.x * blockDim.x;
  float c = 0, d = 0;
  for (int j = 0; j < length; j++, i += systems) {
    float pivot = 1 / (4 - c);
    upper[i] = c = upper[i] * pivot;
    right[i] = d = (right[i] - d) * pivot;
  }
  for (int j = 0; j < length; j++) i -= systems, right[i] = d = right[i] - upper[i] * d;
}]],
    shapes = { { systems = 4096, length = 256, block = 64 }, { systems = 131072, length = 128, block = 128 } },
    launch = function(s)
      local n = s.systems * s.length
      return { grid = s.systems // s.block, block = s.block, args = { floats(n), floats(n, 2), s.length } }
    end,
  },
  {
    name = "triangular_sums",
    source = [[
__global__ void triangular_sums(const float *x, float *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float mine = x[i], sum = 0;
  for (int j = 0; j < blockIdx.x * 4; j++) sum += fabsf(mine - x[j]);
  out[i] = sum;
}]],
    shapes = { { grid = 2000, block = 256 }, { grid = 500, block = 128 } },
    launch = function(s)
      return { grid = s.grid, block = s.block, args = { floats(s.grid * s.block), output(s.grid * s.block) } }
    end,
  },
  {
    name = "polynomial_with_tail",
    source = [[
__global__ void polynomial_with_tail(float *x, int degree) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float v = x[i], even = 1, odd = 2;
  for (int d = 0; d < degree; d++) even = even * v + 0.5f, odd = odd * v - 0.25f;
  x[i] = even + odd;
}]],
    shapes = { { grid = 133, block = 1024 }, { grid = 270, block = 1024 }, { grid = 1100, block = 256 } },
    launch = function(s)
      return { grid = s.grid, block = s.block, args = { floats(s.grid * s.block), 4000 } }
    end,
  },
  {
    name = "sort_in_local_memory",
    source = [[
__global__ void sort_in_local_memory(const float *in, float *out, int length) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, threads = gridDim.x * blockDim.x;
  float sorted[32];
  for (int j = 0; j < length; j++) {
    float v = in[j * threads + i];
    int at = j;
    for (; at > 0 && sorted[at - 1] > v; at--) sorted[at] = sorted[at - 1];
    sorted[at] = v;
  }
  out[i] = sorted[length / 2];
}]],
    shapes = { { n = 1 << 19, length = 15, block = 128 }, { n = 1 << 16, length = 31, block = 64 } },
    launch = function(s)
      return { grid = s.n // s.block, block = s.block, args = { floats(s.n * s.length), output(s.n), s.length } }
    end,
  },
  {
    name = "keep_the_small",
    source = [[
__global__ void keep_the_small(const float *in, float *out, int *kept, float limit, int n) {
  __shared__ int count, base;
  int i = blockIdx.x * blockDim.x + threadIdx.x, place = -1;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  if (i < n && in[i] < limit) place = atomicAdd(&count, 1);
  __syncthreads();
  if (threadIdx.x == 0) base = atomicAdd(kept, count);
  __syncthreads();
  if (place >= 0) out[base + place] = in[i];
}]],
    shapes = { { n = 1 << 24, limit = 0.5, block = 512 }, { n = 5000000, limit = 0.05, block = 256 } },
    launch = function(s)
      local args = { floats(s.n), output(s.n), output(1, "i32"), s.limit, s.n }
      return { grid = blocks(s.n, s.block), block = s.block, args = args }
    end,
  },
  {
    name = "vertex_normals",
    source = [[
__global__ void vertex_normals(const float *height, float *normals, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, i = y * n + x;
  float dx = height[i] - height[x + 1 < n ? i + 1 : i], dy = height[i] - height[y + 1 < n ? i + n : i];
  float scale = rsqrtf(dx * dx + dy * dy + 1);
  normals[3 * i] = dx * scale, normals[3 * i + 1] = dy * scale, normals[3 * i + 2] = scale;
}]],
    shapes = { { n = 4096, bx = 32, by = 8 }, { n = 1536, bx = 16, by = 16 } },
    launch = function(s)
      local args = { floats(s.n * s.n), output(3 * s.n * s.n), s.n }
      return { grid = { s.n // s.bx, s.n // s.by }, block = { s.bx, s.by }, args = args }
    end,
  },
}
