-- Kernels bound by arithmetic: n-body, hashing, FP64 and transcendental functions.
local data = require "spec.kernels.data"
local floats, output, blocks = data.floats, data.output, data.blocks

local function words(count)
  return data.random("u32", count, 1, 0, 0x7fffffff)
end

return {
  {
    name = "n_body",
    source = [[
__global__ void n_body(const float4 *bodies, float4 *pull, int n) {
  extern __shared__ float4 tile[];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float4 me = bodies[i], a = {};
  for (int first = 0; first < n; first += blockDim.x) {
    tile[threadIdx.x] = bodies[first + threadIdx.x];
    __syncthreads();
#pragma unroll 8
    for (int j = 0; j < blockDim.x; j++) {
      float4 other = tile[j];
      float x = other.x - me.x, y = other.y - me.y, z = other.z - me.z;
      float inverse = rsqrtf(x * x + y * y + z * z + 0.01f), strength = other.w * inverse * inverse * inverse;
      a.x += x * strength, a.y += y * strength, a.z += z * strength;
    }
    __syncthreads();
  }
  pull[i] = a;
}]],
    shapes = { { n = 32768, block = 256 }, { n = 8192, block = 64 } },
    launch = function(s)
      local args = { floats(4 * s.n), output(4 * s.n), s.n }
      return { grid = s.n // s.block, block = s.block, shared = 16 * s.block, args = args }
    end,
  },
  {
    name = "potential_doubles",
    source = [[
__global__ void potential_doubles(const double *x, const double *y, double *potential, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  double sum = 0;
  for (int j = 0; j < n; j++) {
    double dx = x[j] - x[i], dy = y[j] - y[i];
    sum += 1 / sqrt(dx * dx + dy * dy + 0.01);
  }
  potential[i] = sum;
}]],
    shapes = { { n = 131072, sources = 512, block = 256 }, { n = 8192, sources = 1024, block = 128 } },
    launch = function(s)
      local args = { data.random("f64", s.n, 1), data.random("f64", s.n, 2), output(s.n, "f64"), s.sources }
      return { grid = s.n // s.block, block = s.block, args = args }
    end,
  },
  {
    name = "hash_multiplying",
    source = [[
__global__ void hash_multiplying(const unsigned *in, unsigned *out, int rounds) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned long long h = in[i];
  for (int r = 0; r < rounds; r++) {
    h = (h ^ h >> 31) * 0x9e3779b97f4a7c15ull + r;
    h = (h ^ h >> 29) * 0xd6e8feb86659fd93ull;
  }
  out[i] = h >> 32;
}]],
    shapes = { { n = 1 << 22, rounds = 32, block = 256 }, { n = 1 << 15, rounds = 1000, block = 64 } },
    launch = function(s)
      return { grid = s.n // s.block, block = s.block, args = { words(s.n), output(s.n, "u32"), s.rounds } }
    end,
  },
  {
    name = "hash_rotating",
    source = [[
__device__ void mix(unsigned &a, unsigned &b, unsigned &c, unsigned &d) {
  a += b, d = __funnelshift_l(d ^ a, d ^ a, 16), c += d, b = __funnelshift_l(b ^ c, b ^ c, 12);
  a += b, d = __funnelshift_l(d ^ a, d ^ a, 8), c += d, b = __funnelshift_l(b ^ c, b ^ c, 7);
}
__global__ void hash_rotating(const unsigned *key, unsigned *out, int rounds) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x, s[16], digest = 0;
  for (int j = 0; j < 16; j++) s[j] = key[j] + i;
  for (int r = 0; r < rounds; r++) {
    for (int j = 0; j < 4; j++) mix(s[j], s[4 + j], s[8 + j], s[12 + j]);
    for (int j = 0; j < 4; j++) mix(s[j], s[4 + (j + 1) % 4], s[8 + (j + 2) % 4], s[12 + (j + 3) % 4]);
  }
  for (int j = 0; j < 16; j++) digest ^= s[j];
  out[i] = digest;
}]],
    shapes = { { n = 1 << 22, rounds = 10, block = 256 }, { n = 1 << 16, rounds = 200, block = 128 } },
    launch = function(s)
      return { grid = s.n // s.block, block = s.block, args = { words(16), output(s.n, "u32"), s.rounds } }
    end,
  },
  {
    name = "checksum_by_table",
    source = [[
__global__ void checksum_by_table(const unsigned *in, const unsigned *table, unsigned *out, int words) {
  __shared__ unsigned entries[256];
  for (int j = threadIdx.x; j < 256; j += blockDim.x) entries[j] = table[j];
  __syncthreads();
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x, sum = ~0u;
  for (int w = 0; w < words; w++) {
    sum ^= in[w * gridDim.x * blockDim.x + i];
    for (int b = 0; b < 4; b++) sum = entries[sum & 255] ^ sum >> 8;
  }
  out[i] = sum;
}]],
    shapes = { { n = 1 << 19, words = 32, block = 256 }, { n = 1 << 15, words = 128, block = 128 } },
    launch = function(s)
      local args = { words(s.n * s.words), words(256), output(s.n, "u32"), s.words }
      return { grid = s.n // s.block, block = s.block, args = args }
    end,
  },
  {
    name = "power_modulo",
    source = [[
__global__ void power_modulo(const unsigned *in, unsigned *out, unsigned exponent, unsigned modulus) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned long long base = in[i], result = 1;
  for (; exponent; exponent /= 2, base = base * base % modulus)
    if (exponent & 1) result = result * base % modulus;
  out[i] = result;
}]],
    shapes = { { n = 1 << 21, exponent = 65537, block = 256 }, { n = 1 << 16, exponent = 999999937, block = 64 } },
    launch = function(s)
      local args = { words(s.n), output(s.n, "u32"), s.exponent, 2147483629 }
      return { grid = s.n // s.block, block = s.block, args = args }
    end,
  },
  {
    name = "oscillator_doubles",
    source = [[
__global__ void oscillator_doubles(double *position, double dt, int steps) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  double x = position[i], v = 0;
  for (int s = 0; s < steps; s++) {
    double xm = x + 0.5 * dt * v, vm = v + 0.5 * dt * ((1 - x * x) * v - x);
    x += dt * vm, v += dt * ((1 - xm * xm) * vm - xm);
  }
  position[i] = x;
}]],
    shapes = { { n = 1 << 20, steps = 200, block = 256 }, { n = 12800, steps = 3000, block = 128 } },
    launch = function(s)
      return { grid = s.n // s.block, block = s.block, args = { data.random("f64", s.n, 1), 0.01, s.steps } }
    end,
  },
  {
    name = "option_prices",
    source = [[
__global__ void option_prices(const float *spot, const float *strike, const float *years, float *call, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    float spread = 0.3f * sqrtf(years[i]), d = (logf(spot[i] / strike[i]) + 0.065f * years[i]) / spread;
    call[i] = spot[i] * normcdff(d) - strike[i] * expf(-0.02f * years[i]) * normcdff(d - spread);
  }
}]],
    shapes = { { n = 1 << 23, grid = 32768, block = 256 }, { n = 2000000, grid = 480, block = 128 } },
    launch = function(s)
      local spot, strike = data.random("f32", s.n, 1, 5, 30), data.random("f32", s.n, 2, 5, 50)
      local years = data.random("f32", s.n, 3, 0.25, 10)
      return { grid = s.grid, block = s.block, args = { spot, strike, years, output(s.n), s.n } }
    end,
  },
  {
    name = "fourier_fast_math",
    source = [[
__global__ void fourier_fast_math(const float *signal, float2 *spectrum, int samples) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float2 sum = {};
  for (int t = 0; t < samples; t++) {
    float angle = 1e-5f * i * t;
    sum.x += signal[t] * __cosf(angle), sum.y += signal[t] * __sinf(angle);
  }
  spectrum[i] = sum;
}]],
    shapes = { { n = 1 << 19, samples = 512, block = 256 }, { n = 1 << 14, samples = 4096, block = 128 } },
    launch = function(s)
      return { grid = s.n // s.block, block = s.block, args = { floats(s.samples), output(2 * s.n), s.samples } }
    end,
  },
  {
    name = "great_circles",
    source = [[
__global__ void great_circles(const double *latitude, const double *longitude, double *distance, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  double north = sin((latitude[i] - 0.7) / 2), east = sin((longitude[i] - 0.2) / 2);
  distance[i] = 12742 * asin(sqrt(north * north + 0.76 * cos(latitude[i]) * east * east));
}]],
    shapes = { { n = 1 << 23, block = 256 }, { n = 1000000, block = 96 } },
    launch = function(s)
      local args = { data.random("f64", s.n, 1, -1.5, 1.5), data.random("f64", s.n, 2, -3, 3), output(s.n, "f64"), s.n }
      return { grid = blocks(s.n, s.block), block = s.block, args = args }
    end,
  },
  {
    name = "random_walks",
    source = [[
__global__ void random_walks(float *out, int steps) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x, state = i * 2654435761u + 1;
  float price = 1;
  for (int s = 0; s < steps; s++) {
    float u = ((state = state * 1664525 + 1013904223) | 1) * 0x1p-32f;
    float v = (state = state * 1664525 + 1013904223) * 0x1p-32f;
    price *= expf(0.01f * sqrtf(-2 * logf(u)) * cosf(6.2831853f * v));
  }
  out[i] = price;
}]],
    shapes = { { n = 1 << 20, steps = 64, block = 256 }, { n = 1 << 15, steps = 365, block = 128 } },
    launch = function(s)
      return { grid = s.n // s.block, block = s.block, args = { output(s.n), s.steps } }
    end,
  },
}
