// Kernels whose control flow and addresses the executor must get right. Those that compute a value compare it with the
// expected one, and store outside their buffer if it differs.
#include <cassert>
#include <cstdio>
#include <cuda_pipeline.h>

#define KERNEL extern "C" __global__ void
#define EXPECT(value)                                                                                                  \
  if ((value) != expected[threadIdx.x]) expected[-1] = 0
#define ROLLED _Pragma("unroll 1")

KERNEL upwards(float *x, int n) {
  ROLLED for (int i = 0; i < n; i++) x[i * 32 + threadIdx.x] = i;
}

KERNEL unrolled(float *x, int n) {
  for (int i = 0; i < n; i++)
    x[i * 32 + threadIdx.x] = i;
}

KERNEL downwards(float *x, int n) {
  ROLLED for (int i = 3 * n - 3; i >= 0; i -= 3) x[i / 3 * 32 + threadIdx.x] = i;
}

KERNEL by_pointer(float *x, int n) {
  for (float *p = x + threadIdx.x, *end = p + 32LL * n; p != end; p += 32)
    *p = 1;
}

KERNEL wide_index(float *x, int n) {
  for (long long i = threadIdx.x; i < 32LL * n; i += blockDim.x)
    x[i] = 1;
}

KERNEL wrapping(float *x, int n) {
  int slot = 0;
  ROLLED for (int i = 0; i < n; i++) {
    ((volatile float *)x)[slot * 32 + threadIdx.x] = i;
    slot = slot == 99 ? 0 : slot + 1;
  }
}

KERNEL nested(float *x, int n) {
  ROLLED for (int i = 0; i < n; i++) {
    ROLLED for (int j = 0; j < n; j++) x[(i * n + j) * 32LL + threadIdx.x] = i;
    __syncthreads();
  }
}

KERNEL cube(float *x, int n) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        ((volatile float *)x)[(i + j + k) * 32 + threadIdx.x] = i;
}

KERNEL scattering(float *x, int n) {
  unsigned state = threadIdx.x;
  for (int i = 0; i < n; i++)
    x[(state = state * 1664525 + 1013904223) >> 12] = i;
}

KERNEL triangle(float *x, int n) {
  ROLLED for (int i = 0; i < n; i++) {
    ROLLED for (int j = 0; j < i; j++) x[(i * n + j) * 32LL + threadIdx.x] = i;
  }
}

KERNEL ragged(float *x, int n) {
  ROLLED for (int i = 0; i < n * (threadIdx.x % 4); i++) x[i * 32 + threadIdx.x] = i;
}

KERNEL rows(const int *lengths, float *x) {
  ROLLED for (int i = 0; i < lengths[blockIdx.x]; i++) x[i * 32 + threadIdx.x] = i;
}

KERNEL growing(float *x, int n) {
  ROLLED for (int i = 0; i < n * blockIdx.x; i++) x[i * 32 + threadIdx.x] = i;
}

KERNEL image(float *x, int width, int height) {
  int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (column < width && row < height) x[(long long)row * width + column] = 1;
}

KERNEL alternating(float *x) {
  ROLLED for (int i = 0; i < 10 + blockIdx.x % 2 * 30; i++) x[i * 32 + threadIdx.x] = i;
}

// The whole block sums its column, and then one thread goes on alone while the rest wait.
KERNEL uneven(const float *x, float *y, int together, int alone) {
  float sum = 0;
  for (int i = 0; i < together; i++)
    sum += x[(i * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x];
  if (threadIdx.x == 0)
    for (int i = 0; i < alone; i++)
      sum = sum * sum + 1;
  __syncthreads();
  y[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

KERNEL strided(const float *x, float *y, int stride) {
  __shared__ float tile[1024];
  tile[threadIdx.x * stride] = x[threadIdx.x * stride];
  __syncthreads();
  y[threadIdx.x] = tile[threadIdx.x];
}

KERNEL ending(float *x, int n) {
  float v = threadIdx.x;
  for (int i = 0; i < n; i++)
    v = v * v + 1;
  __syncthreads();
  for (int i = 0; i < 64; i++)
    x[(blockIdx.x * blockDim.x + threadIdx.x) * 64 + i] = v + i;
}

KERNEL conflicted(float *x, int n) {
  __shared__ volatile float tile[1024];
  for (int i = 0; i < n; i++)
    tile[threadIdx.x % 32 * 32] = i;
  x[threadIdx.x] = tile[threadIdx.x];
}

KERNEL collatz(int *expected) {
  int steps = 0;
  for (unsigned v = threadIdx.x + 1; v != 1; steps++)
    v = v % 2 ? 3 * v + 1 : v / 2;
  EXPECT(steps + 1000 * __popc(__ballot_sync(~0, steps > 20)));
}

__device__ __noinline__ int fibonacci(int n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}
__device__ __noinline__ int square(int n) {
  return n * n;
}
__device__ int (*functions[2])(int) = {fibonacci, square};

KERNEL calls(int *expected) {
  EXPECT(functions[threadIdx.x % 2](threadIdx.x % 12));
}

KERNEL cases(int *expected) {
  int v = threadIdx.x;
  switch (threadIdx.x % 8) {
  case 0: v = square(v); break;
  case 1: v = fibonacci(v % 5); break;
  case 2: v = square(v + 1); break;
  case 3: v = square(v) + fibonacci(6);
  case 4: v = square(v % 7); break;
  case 5: v = -square(v); break;
  case 6: v = square(square(v)); break;
  }
  EXPECT(v);
}

__constant__ int table[4] = {5, 6, 7, 8};
__device__ int variables[4] = {10, 20, 30, 40}, zeros[100], *third = variables + 2;

KERNEL tables(int *expected) {
  EXPECT(table[threadIdx.x % 4] + variables[threadIdx.x % 3] + zeros[threadIdx.x] + *third);
}

KERNEL spaces(int *expected, int *scratch) {
  __shared__ int shared[64];
  int local[40];
  ROLLED for (int i = 0; i < 40; i++) local[i] = i * threadIdx.x;
  shared[63 - threadIdx.x] = scratch[63 - threadIdx.x] = threadIdx.x;
  __syncthreads();
  int *places[3] = {shared, scratch, local};
  EXPECT(places[threadIdx.x % 3][threadIdx.x % 40] + __syncthreads_count(threadIdx.x % 5 == 0));
}

KERNEL atomics(int *expected) {
  __shared__ int counts[4];
  __shared__ float sum;
  if (threadIdx.x < 4) counts[threadIdx.x] = sum = 0;
  __syncthreads();
  atomicAdd(&counts[threadIdx.x % 3], 1);
  atomicMax(&counts[3], threadIdx.x);
  atomicAdd(&sum, 0.5f);
  __syncthreads();
  EXPECT(counts[threadIdx.x % 4] + (int)sum);
}

KERNEL matrices(int *expected, const short *numbers) {
  __shared__ __align__(16) short tile[512];
  __pipeline_memcpy_async(tile + 8 * threadIdx.x, numbers + 8 * threadIdx.x, 16);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
  unsigned first, second, row = __cvta_generic_to_shared(tile + 8 * (threadIdx.x % 16));
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];" : "=r"(first), "=r"(second) : "r"(row));
  EXPECT((first & 0xffff) + 1000 * (second >> 16));
}

KERNEL handshake(int *expected) {
  __shared__ volatile int flag;
  if (threadIdx.x == 0) flag = 0;
  __syncthreads();
  if (threadIdx.x == 63) flag = 42;
  while (flag == 0) {
  }
  EXPECT(flag);
}

#if __CUDA_ARCH__ >= 800
KERNEL phases(int *expected) {
  __shared__ unsigned long long barrier;
  __shared__ int values[2][64];
  unsigned address = __cvta_generic_to_shared(&barrier), passed;
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 64;" ::"r"(address));
  __syncthreads();
  int v = threadIdx.x;
  ROLLED for (int round = 0; round < 3; round++) {
    unsigned long long token;
    values[round % 2][threadIdx.x] = v + 1;
    asm volatile("mbarrier.arrive.shared.b64 %0, [%1];" : "=l"(token) : "r"(address) : "memory");
    do {
      asm volatile("{ .reg .pred p; mbarrier.test_wait.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                   : "=r"(passed)
                   : "r"(address), "l"(token)
                   : "memory");
    } while (!passed);
    v = values[round % 2][63 - threadIdx.x];
  }
  EXPECT(v);
}
#endif

KERNEL chained(volatile int *flags) {
  if (blockIdx.x > 0)
    while (flags[blockIdx.x - 1] == 0) {
    }
  flags[blockIdx.x] = 1;
}

KERNEL looking_back(volatile int *states) {
  for (int before = blockIdx.x - 1; blockIdx.x > 0; before--) {
    int state;
    while ((state = states[before]) == 0) {
    }
    if (state == 2) break;
  }
  states[blockIdx.x] = 2;
}

KERNEL last_finishes(unsigned *done, float *x) {
  __shared__ bool is_last;
  if (threadIdx.x == 0) is_last = atomicInc(done, gridDim.x) == gridDim.x - 1;
  __syncthreads();
  if (is_last) ROLLED for (int i = 0; i < 5000; i++) x[i * 32 + threadIdx.x] = i;
}

KERNEL queue(int *next, float *x, int n) {
  __shared__ int ticket;
  for (;;) {
    if (threadIdx.x == 0) ticket = atomicAdd(next, 1);
    __syncthreads();
    if (ticket >= n) return;
    x[ticket * 32LL + threadIdx.x] = 1;
    __syncthreads();
  }
}

KERNEL placed(float *x, int n) {
  unsigned sm;
  asm("mov.u32 %0, %%smid;" : "=r"(sm));
  float v = threadIdx.x;
  for (int i = 0; i < n + sm; i++)
    v = v * v + 1;
  if (v == 3.5f) *x = v;
}

KERNEL endless(const int *links, int *end) {
  int at = 0;
  while (at >= 0)
    at = links[at];
  *end = at;
}

KERNEL checked(int n) {
  if (n == 1) printf("one\n");
  assert(n != 2);
  if (n == 3) __trap();
}

KERNEL overflowing(float *x, int n) {
  extern __shared__ float tile[];
  tile[threadIdx.x + n] = 1;
  __syncthreads();
  x[threadIdx.x] = tile[threadIdx.x];
}

KERNEL misaligned(char *x) {
  *(int *)(x + 2) = 1;
}

KERNEL counter_steered(float *x) {
  unsigned count;
  asm volatile("mov.u32 %0, %%pm0;" : "=r"(count));
  x[count % 32] = 1;
}

KERNEL uninitialised(float *x) {
  extern __shared__ int garbage[];
  x[garbage[threadIdx.x] & 31] = 1;
}
