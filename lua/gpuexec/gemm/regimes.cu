// The loop that every warp runs in each regime, and the kernel that hands out the roles.

struct Problem {
  const half_bits *a, *b;
  float *c;
  unsigned batch;

  DEVICE unsigned tiles() const {
    return (batch + GROUP - 1) / GROUP * (TILES_M * TILES_N);
  }
};

// Walks through a block's tiles and their steps of k, ahead of the arithmetic.
struct Fetcher {
  unsigned index = blockIdx.x, step = 0, stage = 0;

  DEVICE void fetch_next(const Problem &problem) {
    if (index < problem.tiles()) {
      const Tile tile(index, problem.batch);
      const Axis<K, K, TILE_K> depth = {STEPS == 1 ? 0 : step * TILE_K};
      fetch_operand<true>(problem.a, tile, tile.rows, depth, a_start(stage, 0));
      fetch_operand<false>(problem.b, tile, depth, tile.columns, b_start(stage, 0));
    }
    commit_copies();
    stage = stage + 1 >= STAGES ? 0 : stage + 1;
    step = step + 1 >= STEPS ? 0 : step + 1;
    if (step == 0) index = PERSISTENT ? index + gridDim.x : ~0u;
  }
};

// Every product comes from global memory and goes back there, through a ring of STAGES buffers. A PERSISTENT
// block goes on to further tiles; any other has one, and lets the results take its operands' place.
template <typename Role> DEVICE void stream_products(const Problem &problem, unsigned thread) {
  Fetcher fetcher;
#pragma unroll 1
  for (int i = 1; i < STAGES; i++)
    fetcher.fetch_next(problem);
  int stage = 0;
#pragma unroll 1
  for (unsigned index = blockIdx.x; index < problem.tiles(); index += gridDim.x) {
    const Tile tile(index, problem.batch);
    Role role(thread);
#pragma unroll 1
    for (int step = 0; step < STEPS; step++) {
      if constexpr (STAGES == 1) {
        if (step > 0 || index != blockIdx.x) block_barrier();
        fetcher.fetch_next(problem);
        await_copies<0>();
        block_barrier();
      } else {
        await_copies<STAGES - 2>();
        block_barrier();
        fetcher.fetch_next(problem);
      }
      role.add(stage, tile);
      stage = stage + 1 >= STAGES ? 0 : stage + 1;
    }
    if constexpr (STAGED) {
      if constexpr (!PERSISTENT) block_barrier();
      role.deliver(SharedResults());
      block_barrier();
      write_back(GlobalResults{problem.c, tile});
    } else {
      role.deliver(GlobalResults{problem.c, tile});
    }
    if constexpr (!PERSISTENT) break;
  }
}

// The block fetches its operands once, then multiplies them from shared memory to shared memory again and again.
// With SERIAL a product starts only when the whole of the last one is stored.
template <typename Role> DEVICE void repeat_products(const Problem &problem, unsigned thread) {
  const Tile tile(blockIdx.x, problem.batch);
  Fetcher().fetch_next(problem);
  await_copies<0>();
  block_barrier();
#pragma unroll 1
  for (unsigned index = blockIdx.x; index < problem.tiles(); index += gridDim.x) {
    Role role(thread);
    role.add(0, tile);
    role.deliver(SharedResults());
    if constexpr (SERIAL)
      block_barrier();
    else
      __syncwarp();
  }
  block_barrier();
  write_back(GlobalResults{problem.c, tile});
}

// Runs a role if this warp is one of the WARPS from FIRST on.
template <int FIRST, int WARPS, typename Role> DEVICE bool play(const Problem &problem) {
  if constexpr (WARPS > 0) {
    const unsigned thread = threadIdx.x - 32 * FIRST;
    if (32 * (FIRST + WARPS) < THREADS && __shfl_sync(~0u, thread, 0) >= 32 * WARPS) return false;
    if constexpr (RESIDENT)
      repeat_products<Role>(problem, thread);
    else
      stream_products<Role>(problem, thread);
  }
  return WARPS > 0;
}

// CUDA cores take the whole tile where no tensor warp does, else the rows below it and the columns to its right.
using Tensor = TensorRole<WARP_M, WARP_N>;
using Below = CudaRole<TENSOR_WARPS ? TILE_M : 0, 0, TENSOR_WARPS ? EXTRA_M : LIVE_M, LIVE_N, BELOW_ROWS, BELOW_COLUMNS,
                       BELOW_SPLIT>;
using Beside = CudaRole<0, TILE_N, TILE_M, EXTRA_N, BESIDE_ROWS, BESIDE_COLUMNS, BESIDE_SPLIT>;

extern "C" __global__ void __launch_bounds__(THREADS, MIN_BLOCKS)
    gemm(const half_bits *__restrict__ a, const half_bits *__restrict__ b, float *__restrict__ c, unsigned batch) {
  const Problem problem = {a, b, c, batch};
  play<0, TENSOR_WARPS, Tensor>(problem) || play<TENSOR_WARPS, BELOW_WARPS, Below>(problem) ||
      play<TENSOR_WARPS + BELOW_WARPS, BESIDE_WARPS, Beside>(problem);
}
