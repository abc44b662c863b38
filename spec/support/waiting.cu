// Kernels whose warps and blocks wait for each other.
#define KERNEL extern "C" __global__ void
#define ROLLED _Pragma("unroll 1")

// Takes a time in proportion to `steps`, which the compiler can neither drop nor move.
__device__ void work(int steps) {
  ROLLED for (int i = 0; i < steps; i++) asm volatile("pmevent 0;" : : : "memory");
}

KERNEL alone(int steps) {
  work(steps);
}

// Each warp in turn is the slow one.
KERNEL relay(int steps, int meets) {
  ROLLED for (int turn = 0; turn < blockDim.x / 32; turn++) {
    work(turn == threadIdx.x / 32 ? steps : 0);
    if (meets) __syncthreads();
  }
}

KERNEL short_of_a_warp() {
  asm volatile("bar.sync 1, 96;");
}

__device__ void wait_for_phase(unsigned barrier, int parity) {
  unsigned passed;
  do {
#if __CUDA_ARCH__ >= 900
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
#else
    asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
#endif
                 : "=r"(passed)
                 : "r"(barrier), "r"(parity)
                 : "memory");
  } while (!passed);
}

// Warp 0 fills a ring of stages and warp 1 empties it. A stage is full after `arrivals`, of which 32 come.
KERNEL ring(int stages, int items, int steps, int arrivals) {
  __shared__ unsigned long long barriers[16];
  unsigned full = __cvta_generic_to_shared(barriers), empty = full + 64;
  if (threadIdx.x < stages) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(full + 8 * threadIdx.x), "r"(arrivals));
    asm volatile("mbarrier.init.shared.b64 [%0], 32;" ::"r"(empty + 8 * threadIdx.x));
  }
  __syncthreads();
  bool produces = threadIdx.x < 32;
  ROLLED for (int item = 0; item < items; item++) {
    int stage = item % stages, parity = item / stages % 2;
    wait_for_phase((produces ? empty : full) + 8 * stage, parity ^ produces);
    work(steps);
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"((produces ? full : empty) + 8 * stage) : "memory");
  }
}

// The first `lanes` of each block work under the lock that is `stride` words after the last block's.
KERNEL locked(int *locks, int stride, int lanes, int steps, int releases) {
  int *lock = locks + blockIdx.x * stride;
  if (threadIdx.x >= lanes) return;
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  work(steps);
  __threadfence();
  if (releases) atomicExch(lock, 0);
}

KERNEL add_atomically(float *totals, int stride) {
  atomicAdd(totals + blockIdx.x * stride + threadIdx.x, 1);
}

KERNEL add_by_swapping(unsigned *totals, int stride) {
  unsigned *total = totals + blockIdx.x * stride + threadIdx.x, found = *total, expected;
  do {
    expected = found;
    found = atomicCAS(total, expected, __float_as_uint(__uint_as_float(expected) + 1));
  } while (found != expected);
}

// The same loop, for a maximum, which most blocks find already written.
KERNEL raise_by_swapping(int *most) {
  int own = blockIdx.x % 4, found = *(volatile int *)most;
  while (threadIdx.x == 0 && found < own) {
    int expected = found;
    found = atomicCAS(most, expected, own);
    if (found == expected) break;
  }
}

// In each round another block is the slow one.
KERNEL grid_relay(unsigned *arrived, int rounds, int steps, int meets) {
  ROLLED for (int round = 0; round < rounds; round++) {
    work(round == blockIdx.x ? steps : 0);
    __syncthreads();
    if (meets && threadIdx.x == 0) {
      atomicAdd(arrived, 1);
      while (*(volatile unsigned *)arrived < (round + 1) * gridDim.x) {
      }
    }
    __syncthreads();
  }
}

// Each block starts its work once the one before has ended its own.
KERNEL chained(volatile int *done, int steps) {
  while (blockIdx.x > 0 && !done[blockIdx.x - 1]) {
  }
  work(steps);
  done[blockIdx.x] = 1;
}

KERNEL unanswered(volatile int *flag) {
  while (!*flag) {
  }
}

// Every `period`th item takes `steps`, and the others nothing. Blocks draw items from a counter, or take every so many.
KERNEL queue(int *next, int items, int period, int steps, int draws) {
  ROLLED for (int turn = 0;; turn++) {
    int item = turn * gridDim.x + blockIdx.x;
    if (draws) item = __shfl_sync(~0, threadIdx.x == 0 ? atomicAdd(next, 1) : 0, 0);
    if (item >= items) return;
    work(item % period == 0 ? steps : 0);
  }
}

KERNEL sleeping(int naps, int nanoseconds) {
  ROLLED for (int i = 0; i < naps; i++) __nanosleep(nanoseconds);
}

KERNEL by_the_clock(int cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) {
  }
}

KERNEL fenced(volatile float *x, int stores, int fences) {
  ROLLED for (int i = 0; i < stores; i++) {
    x[i * 32 + threadIdx.x] = i;
    if (fences) __threadfence();
  }
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
// One warp is late for its group's product, and another has work to do after it.
KERNEL late_for_product(float *out, int late, int busy, int steps, long long descriptor) {
  float a = 0, b = 0, c = 0, d = 0;
  work(threadIdx.x / 32 == late ? steps : 0);
  asm volatile("wgmma.fence.sync.aligned;\n"
               "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %4, 1, 1, 1, 0, 0;\n"
               "wgmma.commit_group.sync.aligned;\n"
               "wgmma.wait_group.sync.aligned 0;"
               : "+f"(a), "+f"(b), "+f"(c), "+f"(d)
               : "l"(descriptor)
               : "memory");
  work(threadIdx.x / 32 == busy ? steps : 0);
  out[threadIdx.x] = a + b + c + d;
}
#endif
