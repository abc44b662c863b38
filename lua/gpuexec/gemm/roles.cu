// What a warp can do with a tile in shared memory. A role starts at zero, adds steps of k, and delivers its sums.

// A warp that multiplies WARP_M x WARP_N outputs on the tensor cores. The instruction's tile is 16 x 8; with
// TRANSPOSED it computes the transpose of the product, so that m is padded to 8 and n to 16.
template <int HEIGHT, int WIDTH> struct TensorRole {
  static constexpr int DOWN = TILE_M / HEIGHT, ACROSS = TILE_N / WIDTH;
  static constexpr int WIDE = (TRANSPOSED ? WIDTH : HEIGHT) / 16, NARROW = (TRANSPOSED ? HEIGHT : WIDTH) / 8;
  unsigned lane, member, top, left;
  float sums[WIDE][NARROW][4] = {};

  DEVICE explicit TensorRole(unsigned thread)
      : lane(thread % 32), member(thread / 32 / (DOWN * ACROSS) % GROUP), top(thread / 32 / ACROSS % DOWN * HEIGHT),
        left(thread / 32 % ACROSS * WIDTH) {}

  // Loads BLOCKS x CHUNKS 8x8 matrices of one operand, in the order in which mma wants its registers.
  template <bool IS_WIDE, int BLOCKS, int CHUNKS>
  DEVICE void load(unsigned *to, int stage, unsigned block, unsigned chunk) const {
    const unsigned matrix = lane / 8, phase = lane % 8;
    const unsigned own_block = (IS_WIDE ? matrix : matrix / CHUNKS) % BLOCKS;
    const unsigned own_chunk = (IS_WIDE ? matrix / BLOCKS : matrix) % CHUNKS;
    if constexpr (IS_WIDE == bool(TRANSPOSED))
      load_matrices<BLOCKS * CHUNKS, true>(to, swizzled<B_CHUNKS>(b_start(stage, member), 8 * own_chunk + phase,
                                                                  8 * chunk, left / 8 + block + own_block));
    else
      load_matrices<BLOCKS * CHUNKS, false>(
          to, swizzled<A_CHUNKS>(a_start(stage, member), top + 8 * own_block + phase, 8 * block, chunk + own_chunk));
  }

  template <int CHUNKS> DEVICE void add_chunks(int stage, int chunk) {
    unsigned wide[WIDE][2 * CHUNKS], narrow[NARROW * CHUNKS];
#pragma unroll
    for (int i = 0; i < WIDE; i++)
      load<true, 2, CHUNKS>(wide[i], stage, 2 * i, chunk);
#pragma unroll
    for (int j = 0; j + 1 < NARROW; j += 2)
      load<false, 2, CHUNKS>(narrow + j * CHUNKS, stage, j, chunk);
    if constexpr (NARROW % 2) load<false, 1, CHUNKS>(narrow + (NARROW - 1) * CHUNKS, stage, NARROW - 1, chunk);
#pragma unroll
    for (int j = 0; j < NARROW; j++)
#pragma unroll
      for (int i = 0; i < WIDE; i++)
        mma<CHUNKS>(sums[i][j], wide[i], narrow + j * CHUNKS);
  }

  DEVICE void add(int stage, const Tile &) {
#pragma unroll 8
    for (int pair = 0; pair < A_CHUNKS / 2; pair++)
      add_chunks<2>(stage, 2 * pair);
    if constexpr (A_CHUNKS % 2) add_chunks<1>(stage, A_CHUNKS - 1);
  }

  template <typename Results> DEVICE void deliver(const Results &results) {
#pragma unroll
    for (int j = 0; j < NARROW; j++)
#pragma unroll
      for (int i = 0; i < 2 * WIDE; i++) {
        const float *pair = sums[i / 2][j] + i % 2 * 2;
        if constexpr (TRANSPOSED) {
          const Spot own = {member, top + lane % 4 * 2, left + lane / 4};
          results.template put<1>(own, {0, 8u * j, 8u * i}, pair);
          results.template put<1>(own, {0, 8u * j + 1, 8u * i}, pair + 1);
        } else {
          results.template put<2>({member, top + lane / 4, left + lane % 4 * 2}, {0, 8u * i, 8u * j}, pair);
        }
      }
  }
};

// Threads that multiply the HEIGHT x WIDTH outputs at (TOP, LEFT) of a tile with FP32 multiply-adds, each
// ROWS x COLUMNS of them. SPLIT neighbouring lanes share the same outputs and divide k, which shortens the chain.
template <int TOP, int LEFT, int HEIGHT, int WIDTH, int ROWS, int COLUMNS, int SPLIT> struct CudaRole {
  static constexpr int DOWN = ceil_div(HEIGHT, ROWS), ACROSS = ceil_div(WIDTH, COLUMNS), DEPTH = 8 / SPLIT;
  static constexpr int TEAM = DOWN * ACROSS * SPLIT, UNROLL = ROWS * COLUMNS * DEPTH > 128 ? 1 : 4;
  unsigned part, member, y, x;
  bool spare;
  float sums[ROWS][COLUMNS] = {};

  DEVICE explicit CudaRole(unsigned thread)
      : part(thread % SPLIT), member(thread / TEAM % GROUP), y(thread / (SPLIT * ACROSS) % DOWN),
        x(LEFT + thread / SPLIT % ACROSS * COLUMNS), spare(GROUP * TEAM % 32 && thread >= GROUP * TEAM) {}

  DEVICE void add(int stage, const Tile &tile) {
    if ((TOP && !tile.rows.has(TOP)) || (LEFT && !tile.columns.has(LEFT))) return;
    // Where rows of B are narrower than the banks, half of the parts take each pair of rows in the other order.
    const unsigned swap = B_CHUNKS % 8 ? (part ^ part / 2) % 2 : 0;
#pragma unroll UNROLL
    for (int chunk = 0; chunk < A_CHUNKS; chunk++) {
      Vector<unsigned, DEPTH / 2> a[ROWS];
#pragma unroll
      for (int i = 0; i < ROWS; i++)
        a[i] = as<Vector<unsigned, DEPTH / 2>>(
            swizzled<A_CHUNKS>(a_start(stage, member) + part * DEPTH * 2, TOP + y, i * DOWN, chunk));
#pragma unroll
      for (int d = 0; d < DEPTH; d++) {
        const auto b = as<Vector<unsigned, COLUMNS / 2>>(
            swizzled<B_CHUNKS>(b_start(stage, member) + x % 8 * 2, part * DEPTH + (d ^ swap), 8 * chunk, x / 8));
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
          const unsigned pair = a[i].at[d / 2];
          const float factor = half_to_float(SPLIT > 1 ? __funnelshift_r(pair, pair, 16 * swap) : pair, d % 2);
#pragma unroll
          for (int j = 0; j < COLUMNS; j++)
            sums[i][j] = fmaf(factor, half_to_float(b.at[j / 2], j % 2), sums[i][j]);
        }
      }
    }
  }

  template <typename Results> DEVICE void deliver(const Results &results) {
#pragma unroll
    for (int distance = 1; distance < SPLIT; distance *= 2)
#pragma unroll
      for (int i = 0; i < ROWS; i++)
#pragma unroll
        for (int j = 0; j < COLUMNS; j++)
          sums[i][j] += __shfl_xor_sync(~0u, sums[i][j], distance);
#pragma unroll
    for (int i = 0; i < ROWS; i++)
      if (!spare && part == 0 && y + i * DOWN < HEIGHT)
        results.template put<COLUMNS>({member, TOP + y, x}, {0, unsigned(i * DOWN), 0}, sums[i]);
  }
};
