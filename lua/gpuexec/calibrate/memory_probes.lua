-- CUDA source of the memory system's and the block dispatcher's probes. Their data is never 0, so a test for 0 keeps a
-- load alive, or makes the next address wait for it, and changes nothing.
return [[
__device__ unsigned thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ unsigned all_of(uint4 v) { return v.x | v.y | v.z | v.w; }
__device__ unsigned scramble(unsigned x) {
  x *= 0x9e3779b1u, x = (x ^ x >> 15) * 0x85ebca6bu;
  return (x ^ x >> 13) * 0xc2b2ae35u;
}
__device__ unsigned advance(unsigned x) { return x * 1664525 + 1013904223; }

__global__ void nothing() {}

__global__ void copy_once(const unsigned *in, unsigned *out) { out[thread_index()] = in[thread_index()]; }

// One pass with enough in flight to saturate DRAM.
template <bool reads, bool writes> __global__ void stream(const uint4 *in, uint4 *out) {
  size_t i = blockIdx.x * 1024 + threadIdx.x;
  uint4 v[4];
  for (int j = 0; j < 4; j++) v[j] = reads ? in[i + 256 * j] : make_uint4(i * 77777, i, 1, j);
  for (int j = 0; j < 4; j++)
    if (writes || !all_of(v[j])) out[i + 256 * j] = v[j];
}

// Each warp has one line in flight.
template <bool writes> __global__ void stream_in_step(const unsigned *in, unsigned *out, int steps) {
  size_t i = thread_index();
#pragma unroll 1
  for (int step = 0; step < steps; step++) {
    unsigned v = in[i];
    if (writes) out[i] = v;
    i += gridDim.x * blockDim.x + !v;
  }
  if (!i) *out = 1;
}

// Each group of `lanes` lanes has one random access in flight. The L1 variant times the loop itself, to be taken off.
template <bool through_l1> __global__ void chase(unsigned *data, unsigned groups, int lanes, int steps) {
  unsigned x = scramble(thread_index() / lanes + 1);
  data += threadIdx.x % lanes;
#pragma unroll 1
  for (int step = 0; step < steps; step++) {
    const unsigned *p = data + __umulhi(x = advance(x), groups) * lanes;
    x += !(through_l1 ? __ldca(p) : __ldcg(p));
  }
  if (x == 1) *data = 1;
}

enum Access { load, store, reduce, exchange, store_half };

// Groups of `lanes` lanes touch adjacent words at random places, with many in flight.
template <int access, int lanes> __global__ void scattered(unsigned *data, unsigned groups, int steps) {
  unsigned x = scramble(thread_index() / lanes + 1), seen = 0;
  data += threadIdx.x % lanes;
#pragma unroll 8
  for (int step = 0; step < steps; step++) {
    unsigned *p = data + (size_t)__umulhi(x = advance(x), groups) * lanes;
    if (access == load) seen |= __ldcg(p);
    if (access == store || (access == store_half && threadIdx.x % 2)) *p = x | 1;
    if (access == reduce) atomicAdd(p, 2);
    if (access == exchange) seen |= atomicAdd(p, 2);
  }
  if ((access == load || access == exchange) && !seen) *data = 1;
}

// Every lane adds to one word. The compiler can't know that `zero` is, so it can't merge the lanes.
template <class T> __global__ void one_address(T *total, int zero) { atomicAdd(total + threadIdx.x * zero, T(1)); }
]]
