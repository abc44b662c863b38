// A warp-specialized kernel, written by gpuexec from a workload, which gives it its parameters and its roles.

struct Record {
  unsigned long long start, end;
  unsigned sm, slot;
};

#define EACH(i, n) _Pragma("unroll") for (int i = 0; i < (n); i++)
#define INLINE static __device__ __forceinline__

// The compiler moves no instruction across a profiling event, which keeps the entries of a body in order.
INLINE void keep_order() {
  asm volatile("pmevent 0;" ::: "memory");
}
INLINE void wait_for(unsigned result) {
  asm volatile("{ .reg .pred p; setp.eq.u32 p, %0, 0xdeadbeef; @p pmevent 0; }" ::"r"(result) : "memory");
}

// Adds a zero that the compiler can't see through. With the clock as a factor it can't compute the sum again inside
// the loop either, and has to keep it in a register.
template <bool kept> struct Hider {
  unsigned zero;
  __device__ unsigned operator()(unsigned x) const {
    return x + zero * (kept ? unsigned(clock()) : 1);
  }
  __device__ float operator()(float x) const {
    return __uint_as_float((*this)(__float_as_uint(x)));
  }
  __device__ unsigned long long wide(unsigned long long x) const {
    asm volatile("mov.b64 %0, {%1, %2};" : "=l"(x) : "r"((*this)(unsigned(x))), "r"((*this)(unsigned(x >> 32))));
    return x;
  }
  __device__ double operator()(double x) const {
    return __longlong_as_double(wide(__double_as_longlong(x)));
  }
  __device__ char *operator()(char *x) const {
    return (char *)wide((unsigned long long)x);
  }
};

INLINE unsigned exact_bits(float x) {
  return __float_as_uint(fminf(x, 8388608.0f));
}
INLINE unsigned exact_bits(unsigned x) {
  return x;
}
INLINE unsigned next_lane(unsigned lane) {
  return lane == 30 ? 0 : min(lane + 1, 31u);
}
INLINE unsigned wrap(unsigned offset, unsigned size) {
  return min(offset, offset - size);
}
INLINE unsigned load_ca(char *at) {
  unsigned x;
  asm volatile("ld.global.ca.u32 %0, [%1];" : "=r"(x) : "l"(at) : "memory");
  return x;
}
INLINE unsigned load_cg(char *at) {
  unsigned x;
  asm volatile("ld.global.cg.u32 %0, [%1];" : "=r"(x) : "l"(at) : "memory");
  return x;
}
// Unswizzled 8x8 core matrices: 128 bytes apart along k, 256 along m or n.
INLINE unsigned long long tile_descriptor(unsigned address) {
  return __shfl_sync(~0u, (address + threadIdx.x % 2) >> 4 & 0x3fff | 8 << 16, 0) | 16ull << 32;
}

extern "C" __global__ void workload($parameters) {
  extern __shared__ __align__(128) unsigned words[];
  const unsigned shared = __cvta_generic_to_shared(words), lane = threadIdx.x % 32;
  const unsigned warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  const Hider<false> hidden = {threadIdx.x & zero};
  const Hider<true> held = {threadIdx.x & zero};
  unsigned checksum = 0;
  unsigned long long start, end;
  $roles;
  checksums[blockIdx.x * (unsigned long long)blockDim.x + threadIdx.x] = checksum;
  if (lane == 0) {
    Record record = {start, end};
    asm volatile("mov.u32 %0, %%smid; mov.u32 %1, %%warpid;" : "=r"(record.sm), "=r"(record.slot));
    ((Record *)records)[blockIdx.x * (unsigned long long)(blockDim.x / 32) + warp] = record;
  }
}
