-- Reductions, scans, histograms, sorting and normalizations.
local data = require "spec.kernels.data"
local floats, indices, output = data.floats, data.indices, data.output

local warp_sum = [[
__device__ float warp_sum(float v) {
  for (int step = 16; step; step /= 2) v += __shfl_xor_sync(~0u, v, step);
  return v;
}
]]

local block_sum = warp_sum .. [[
__device__ float block_sum(float v) {
  __shared__ float partial[32];
  v = warp_sum(v);
  __syncthreads();
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = v;
  __syncthreads();
  return warp_sum(threadIdx.x % 32 < blockDim.x / 32 ? partial[threadIdx.x % 32] : 0);
}
]]

local function one_element_each(s)
  return { grid = s.n // s.block, block = s.block, shared = 8 * s.block, args = { floats(s.n), output(s.n) } }
end

local function one_result_a_block(s)
  local grid = s.n // s.block
  return { grid = grid, block = s.block, shared = 4 * s.block, args = { floats(s.n), output(grid) } }
end

return {
  {
    name = "sum_tree",
    source = [[
__global__ void sum_tree(const float *in, float *out) {
  extern __shared__ float s[];
  s[threadIdx.x] = in[blockIdx.x * blockDim.x + threadIdx.x];
  __syncthreads();
  for (int half = blockDim.x / 2; half; half /= 2) {
    if (threadIdx.x < half) s[threadIdx.x] += s[threadIdx.x + half];
    __syncthreads();
  }
  if (threadIdx.x == 0) out[blockIdx.x] = s[0];
}]],
    shapes = { { n = 1 << 24, block = 256 }, { n = 1 << 22, block = 1024 } },
    launch = one_result_a_block,
  },
  {
    name = "dot_product",
    source = block_sum .. [[
__global__ void dot_product(const float *a, const float *b, float *total, int n) {
  float sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) sum += a[i] * b[i];
  sum = block_sum(sum);
  if (threadIdx.x == 0) atomicAdd(total, sum);
}]],
    shapes = { { n = 1 << 25, grid = 1024, block = 256 }, { n = 1 << 23, grid = 132, block = 512 } },
    launch = function(s)
      return { grid = s.grid, block = s.block, args = { floats(s.n), floats(s.n, 2), output(1), s.n } }
    end,
  },
  {
    name = "sum_by_warp_atomics",
    source = warp_sum .. [[
__global__ void sum_by_warp_atomics(const float *in, float *total) {
  float sum = warp_sum(in[blockIdx.x * blockDim.x + threadIdx.x]);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}]],
    shapes = { { n = 1 << 22, block = 256 }, { n = 1 << 20, block = 64 } },
    launch = function(s)
      return { grid = s.n // s.block, block = s.block, args = { floats(s.n), output(1) } }
    end,
  },
  {
    name = "max_interleaved",
    source = [[
__global__ void max_interleaved(const float *in, float *out) {
  extern __shared__ float s[];
  s[threadIdx.x] = in[blockIdx.x * blockDim.x + threadIdx.x];
  __syncthreads();
  for (unsigned step = 1; step < blockDim.x; step *= 2) {
    if (threadIdx.x % (2 * step) == 0) s[threadIdx.x] = fmaxf(s[threadIdx.x], s[threadIdx.x + step]);
    __syncthreads();
  }
  if (threadIdx.x == 0) out[blockIdx.x] = s[0];
}]],
    shapes = { { n = 1 << 23, block = 128 }, { n = 1 << 22, block = 512 } },
    launch = one_result_a_block,
  },
  {
    name = "column_sums",
    source = [[
__global__ void column_sums(const float *in, float *out, int rows, int columns) {
  int c = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int r = 0; r < rows; r++) sum += in[(size_t)r * columns + c];
  out[c] = sum;
}]],
    shapes = { { rows = 2048, columns = 8192, block = 128 }, { rows = 256, columns = 131072, block = 256 } },
    launch = function(s)
      local args = { floats(s.rows * s.columns), output(s.columns), s.rows, s.columns }
      return { grid = s.columns // s.block, block = s.block, args = args }
    end,
  },
  {
    name = "scan_doubling",
    source = [[
__global__ void scan_doubling(const float *in, float *out) {
  extern __shared__ float s[];
  int t = threadIdx.x, n = blockDim.x, side = 0;
  s[t] = in[blockIdx.x * n + t];
  __syncthreads();
  for (int step = 1; step < n; step *= 2, side = n - side) {
    s[n - side + t] = s[side + t] + (t >= step ? s[side + t - step] : 0);
    __syncthreads();
  }
  out[blockIdx.x * n + t] = s[side + t];
}]],
    shapes = { { n = 1 << 23, block = 256 }, { n = 1 << 22, block = 1024 } },
    launch = one_element_each,
  },
  {
    name = "scan_shuffles",
    source = [[
__device__ float warp_scan(float v) {
  for (int step = 1; step < 32; step *= 2) {
    float below = __shfl_up_sync(~0u, v, step);
    if (threadIdx.x % 32 >= step) v += below;
  }
  return v;
}
__global__ void scan_shuffles(const float *in, float *out) {
  extern __shared__ float totals[];
  int i = blockIdx.x * blockDim.x + threadIdx.x, warp = threadIdx.x / 32;
  float v = warp_scan(in[i]);
  if (threadIdx.x % 32 == 31) totals[warp] = v;
  __syncthreads();
  if (warp == 0) totals[threadIdx.x] = warp_scan(threadIdx.x < blockDim.x / 32 ? totals[threadIdx.x] : 0);
  __syncthreads();
  out[i] = v + (warp ? totals[warp - 1] : 0);
}]],
    shapes = { { n = 1 << 24, block = 256 }, { n = 1 << 23, block = 1024 } },
    launch = one_element_each,
  },
  {
    name = "scan_up_and_down",
    source = [[
__global__ void scan_up_and_down(const float *in, float *out) {
  extern __shared__ float s[];
  int t = threadIdx.x, n = 2 * blockDim.x, base = blockIdx.x * n, step = 1;
  s[t] = in[base + t], s[t + n / 2] = in[base + t + n / 2];
  for (int active = n / 2; active; active /= 2, step *= 2) {
    __syncthreads();
    if (t < active) s[step * (2 * t + 2) - 1] += s[step * (2 * t + 1) - 1];
  }
  if (t == 0) s[n - 1] = 0;
  for (int active = 1; active < n; active *= 2) {
    step /= 2;
    __syncthreads();
    if (t < active) {
      int left = step * (2 * t + 1) - 1, right = left + step;
      float carried = s[left];
      s[left] = s[right], s[right] += carried;
    }
  }
  __syncthreads();
  out[base + t] = s[t], out[base + t + n / 2] = s[t + n / 2];
}]],
    shapes = { { n = 1 << 23, block = 128 }, { n = 1 << 22, block = 512 } },
    launch = function(s)
      return { grid = s.n // s.block // 2, block = s.block, shared = 8 * s.block, args = { floats(s.n), output(s.n) } }
    end,
  },
  {
    name = "histogram_global",
    source = [[
__global__ void histogram_global(const int *in, int *bins) {
  atomicAdd(bins + in[blockIdx.x * blockDim.x + threadIdx.x], 1);
}]],
    shapes = { { n = 1 << 21, bins = 256, block = 256 }, { n = 1 << 23, bins = 1 << 18, block = 512 } },
    launch = function(s)
      return { grid = s.n // s.block, block = s.block, args = { indices(s.n, s.bins), output(s.bins, "i32") } }
    end,
  },
  {
    name = "histogram_shared",
    source = [[
__global__ void histogram_shared(const int *in, int *out, int bins, int n) {
  extern __shared__ int counts[];
  for (int b = threadIdx.x; b < bins; b += blockDim.x) counts[b] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) atomicAdd(counts + in[i], 1);
  __syncthreads();
  for (int b = threadIdx.x; b < bins; b += blockDim.x) atomicAdd(out + b, counts[b]);
}]],
    shapes = {
      { n = 1 << 25, bins = 256, grid = 1056, block = 256 }, { n = 1 << 23, bins = 4096, grid = 264, block = 1024 },
    },
    launch = function(s)
      local args = { indices(s.n, s.bins), output(s.bins, "i32"), s.bins, s.n }
      return { grid = s.grid, block = s.block, shared = 4 * s.bins, args = args }
    end,
  },
  {
    name = "bitonic_blocks",
    source = [[
__global__ void bitonic_blocks(const float *in, float *out) {
  extern __shared__ float s[];
  int t = threadIdx.x;
  s[t] = in[blockIdx.x * blockDim.x + t];
  for (int size = 2; size <= blockDim.x; size *= 2)
    for (int step = size / 2; step; step /= 2) {
      __syncthreads();
      int other = t ^ step;
      if (other < t) continue;
      float a = s[t], b = s[other];
      if ((a > b) == !(t & size)) s[t] = b, s[other] = a;
    }
  __syncthreads();
  out[blockIdx.x * blockDim.x + t] = s[t];
}]],
    shapes = { { n = 1 << 22, block = 256 }, { n = 1 << 20, block = 1024 } },
    launch = one_element_each,
  },
  {
    name = "softmax_by_block",
    source = block_sum .. [[
__global__ void softmax_by_block(const float *in, float *out, int columns) {
  in += (size_t)blockIdx.x * columns, out += (size_t)blockIdx.x * columns;
  float sum = 0;
  for (int c = threadIdx.x; c < columns; c += blockDim.x) sum += expf(in[c]);
  sum = block_sum(sum);
  for (int c = threadIdx.x; c < columns; c += blockDim.x) out[c] = expf(in[c]) / sum;
}]],
    shapes = { { rows = 8192, columns = 2048, block = 256 }, { rows = 512, columns = 50257, block = 1024 } },
    launch = function(s)
      local n = s.rows * s.columns
      return { grid = s.rows, block = s.block, args = { floats(n), output(n), s.columns } }
    end,
  },
  {
    name = "softmax_by_warp",
    source = warp_sum .. [[
__global__ void softmax_by_warp(const float *in, float *out) {
  size_t base = (size_t)(blockIdx.x * blockDim.x + threadIdx.x) / 32 * COLUMNS + threadIdx.x % 32;
  float v[COLUMNS / 32], top = -1e30f, sum = 0;
  for (int j = 0; j < COLUMNS / 32; j++) v[j] = in[base + 32 * j], top = fmaxf(top, v[j]);
  for (int step = 16; step; step /= 2) top = fmaxf(top, __shfl_xor_sync(~0u, top, step));
  for (int j = 0; j < COLUMNS / 32; j++) sum += v[j] = __expf(v[j] - top);
  sum = 1 / warp_sum(sum);
  for (int j = 0; j < COLUMNS / 32; j++) out[base + 32 * j] = v[j] * sum;
}]],
    shapes = { { rows = 32768, COLUMNS = 512, block = 128 }, { rows = 65536, COLUMNS = 64, block = 256 } },
    launch = function(s)
      local n = s.rows * s.COLUMNS
      return { grid = s.rows * 32 // s.block, block = s.block, args = { floats(n), output(n) } }
    end,
  },
  {
    name = "layer_norm",
    source = block_sum .. [[
__global__ void layer_norm(const float *in, const float *gain, const float *bias, float *out, int columns) {
  in += (size_t)blockIdx.x * columns, out += (size_t)blockIdx.x * columns;
  float sum = 0, squares = 0;
  for (int c = threadIdx.x; c < columns; c += blockDim.x) sum += in[c];
  float mean = block_sum(sum) / columns;
  for (int c = threadIdx.x; c < columns; c += blockDim.x) squares += (in[c] - mean) * (in[c] - mean);
  float scale = rsqrtf(block_sum(squares) / columns + 1e-5f);
  for (int c = threadIdx.x; c < columns; c += blockDim.x) out[c] = (in[c] - mean) * scale * gain[c] + bias[c];
}]],
    shapes = { { rows = 16384, columns = 768, block = 256 }, { rows = 4096, columns = 4096, block = 512 } },
    launch = function(s)
      local n = s.rows * s.columns
      local args = { floats(n), floats(s.columns, 2), floats(s.columns, 3), output(n), s.columns }
      return { grid = s.rows, block = s.block, args = args }
    end,
  },
}
