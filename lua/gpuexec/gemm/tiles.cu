// Where a block's tile lies in global and in shared memory, and how it moves between them.

typedef unsigned short half_bits;

constexpr __device__ int ceil_div(int a, int b) {
  return (a + b - 1) / b;
}
constexpr __device__ int smaller(int a, int b) {
  return a < b ? a : b;
}
// The largest power of two that divides `count`, up to `most`.
constexpr __device__ int alignment(int count, int most) {
  return smaller(count & -count, most);
}

template <typename T, int COUNT> struct alignas(sizeof(T) * COUNT) Vector { T at[COUNT]; };
template <typename T> DEVICE T &as(char *place) {
  return *reinterpret_cast<T *>(place);
}

// MAIN_M x MAIN_N is cut into tiles. What a hybrid leaves over lies past the end of the last tile, on chip as well.
constexpr int EXTRA_M = M - MAIN_M, EXTRA_N = N - MAIN_N;
constexpr int TILES_M = ceil_div(MAIN_M, TILE_M), TILES_N = ceil_div(MAIN_N, TILE_N), STEPS = ceil_div(K, TILE_K);
constexpr int LIVE_M = EXTRA_M ? TILE_M + EXTRA_M : smaller(TILE_M, M);
constexpr int LIVE_N = EXTRA_N ? TILE_N + EXTRA_N : smaller(TILE_N, N);
constexpr int STAGE_BYTES = GROUP * (A_BYTES + B_BYTES);

// Leads from a tile's rows or columns to the matrix's. Throughout, a position is given as a thread's own index
// and a constant distance from it, kept apart so that the distance becomes an instruction's immediate offset.
template <int SIZE, int MAIN, int TILE> struct Axis {
  static constexpr bool STRAIGHT = SIZE == MAIN || TILE == MAIN;
  unsigned origin;

  // SIZE or more where the matrix has nothing.
  DEVICE unsigned at(unsigned index) const {
    if (STRAIGHT) return origin + index;
    if (index < TILE) return origin + index < MAIN ? origin + index : SIZE;
    return origin + TILE >= MAIN ? MAIN + index - TILE : SIZE;
  }
  DEVICE int distance(unsigned index, int by) const {
    return STRAIGHT ? by : at(index + by) - at(index);
  }
  DEVICE bool has(unsigned index) const {
    return (SIZE == MAIN && SIZE % TILE == 0 && index < TILE) || at(index) < SIZE;
  }
};

// One unit of a block's work: the same tile of GROUP consecutive products.
struct Tile {
  unsigned product, members;
  Axis<M, MAIN_M, TILE_M> rows;
  Axis<N, MAIN_N, TILE_N> columns;

  // clang-format off
  DEVICE Tile(unsigned index, unsigned batch)
      : product(index / (TILES_M * TILES_N) * GROUP), members(GROUP == 1 ? 1 : batch - product),
        rows{index / TILES_N % TILES_M * TILE_M}, columns{index % TILES_N * TILE_N} {}
  // clang-format on
};

struct Spot {
  unsigned member, y, x;
};

// How the block's threads share the pieces of GROUP arrays of HEIGHT x WIDTH. A turn moves a thread down by a
// multiple of 8 rows where there are threads enough, so that its swizzle stays the same.
template <int HEIGHT, int WIDTH, int PIECE> struct Sharing {
  static constexpr int ACROSS = ceil_div(WIDTH, PIECE), X = smaller(ACROSS, THREADS), LINES = THREADS / X;
  static constexpr int Y = LINES >= 8 * GROUP ? smaller(LINES / GROUP, HEIGHT + 7) / 8 * 8 : smaller(LINES, 8);
  static constexpr int MEMBERS = smaller(LINES / Y, GROUP);
  static constexpr int TURNS_X = ceil_div(ACROSS, X), TURNS_Y = ceil_div(HEIGHT, Y);
  static constexpr int TURNS = ceil_div(GROUP, MEMBERS) * TURNS_Y * TURNS_X;
  const unsigned thread = threadIdx.x % THREADS;
  // clang-format off
  const Spot own = {thread / (X * Y) % MEMBERS, thread / X % Y, thread % X * PIECE};
  // clang-format on

  static DEVICE Spot shift(unsigned turn) {
    return {turn / (TURNS_X * TURNS_Y) * MEMBERS, turn / TURNS_X % TURNS_Y * Y, turn % TURNS_X * X * PIECE};
  }
  DEVICE bool has(Spot by) const {
    return thread < X * Y * MEMBERS && own.member + by.member < GROUP && own.y + by.y < HEIGHT && own.x + by.x < WIDTH;
  }
};

// Rows of CHUNKS 16-byte chunks, permuted so that the same chunk of 8 consecutive rows covers all the banks.
template <int CHUNKS> DEVICE char *swizzled(char *start, unsigned row, unsigned rows_on, unsigned chunk) {
  constexpr int SPAN = alignment(CHUNKS, 8);
  const unsigned phase = (row + rows_on % 8) % 8;
  return start + (row * CHUNKS + (chunk ^ phase / (8 / SPAN))) * 16 + rows_on * CHUNKS * 16;
}
constexpr int A_CHUNKS = TILE_K / 8;
DEVICE char *a_start(int stage, int member) {
  return pool + stage * STAGE_BYTES + member * A_BYTES;
}
DEVICE char *b_start(int stage, int member) {
  return pool + stage * STAGE_BYTES + member * B_BYTES + GROUP * A_BYTES;
}

// Up to 8 elements from any 2-byte boundary, read as aligned words; zeros follow them.
DEVICE Vector<unsigned, 4> load_unaligned(const half_bits *from, int count) {
  const int odd = (unsigned long long)from / 2 % 2;
  const unsigned *aligned = reinterpret_cast<const unsigned *>(from - odd);
  unsigned words[5];
#pragma unroll
  for (int i = 0; i < 5; i++)
    words[i] = count > 0 && 2 * i < count + odd ? aligned[i] : 0;
  Vector<unsigned, 4> chunk;
#pragma unroll
  for (int i = 0; i < 4; i++) {
    const unsigned pair = __funnelshift_r(words[i], words[i + 1], 16 * odd);
    chunk.at[i] = 2 * i + 1 < count ? pair : 2 * i < count ? pair & 0xffff : 0;
  }
  return chunk;
}

// Copies one operand's share of a step to shared memory, in the widest pieces that its rows' alignment allows.
// Past the end of k it writes zeros. Other padding stays as it is: it reaches only outputs that nobody stores.
template <bool IS_A, typename Rows, typename Columns>
DEVICE void fetch_operand(const half_bits *matrices, const Tile &tile, Rows rows, Columns columns, char *start) {
  constexpr int HEIGHT = IS_A ? M : K, WIDTH = IS_A ? K : N, ALIGNED = alignment(WIDTH, 8);
  constexpr int BYTES = IS_A ? A_BYTES : B_BYTES, CHUNKS = IS_A ? A_CHUNKS : B_CHUNKS;
  constexpr bool ASYNC = HAS_ASYNC_COPY && ALIGNED > 1;
  constexpr int PIECE = ASYNC ? ALIGNED : 8;
  using Shares = Sharing<IS_A ? LIVE_M : TILE_K, IS_A ? TILE_K : LIVE_N, PIECE>;
  constexpr int AT_ONCE = smaller(Shares::TURNS, ASYNC ? 20 : 5);
  const Shares shares;
  const Spot own = shares.own;
  const half_bits *first = matrices + (unsigned long long)(tile.product + own.member) * (HEIGHT * WIDTH) +
                           (rows.at(own.y) * WIDTH + columns.at(own.x));
#pragma unroll 1
  for (int turn = 0; turn < Shares::TURNS; turn += AT_ONCE) {
    Vector<unsigned, 4> held[AT_ONCE];
    char *places[AT_ONCE];
    bool wanted[AT_ONCE];
#pragma unroll
    for (int i = 0; i < AT_ONCE; i++) {
      const Spot by = Shares::shift(turn + i);
      const unsigned y = own.y + by.y, x = own.x + by.x;
      wanted[i] = shares.has(by) && own.member + by.member < tile.members && (IS_A ? rows.has(y) : columns.has(x));
      const bool exists = wanted[i] && (K % TILE_K == 0 || (IS_A ? columns.has(x) : rows.has(y)));
      const half_bits *from = first + ((long long)by.member * (HEIGHT * WIDTH) + rows.distance(own.y, by.y) * WIDTH +
                                       columns.distance(own.x, by.x));
      places[i] = swizzled<CHUNKS>(start + own.member * BYTES + x % 8 * 2, own.y, by.y, x / 8) + by.member * BYTES;
      if constexpr (ASYNC) {
        if (exists) copy_async<2 * PIECE>(places[i], from);
        if (wanted[i] && !exists) as<Vector<half_bits, PIECE>>(places[i]) = {};
      } else if constexpr (ALIGNED == 8) {
        held[i] = exists ? *reinterpret_cast<const Vector<unsigned, 4> *>(from) : Vector<unsigned, 4>{};
      } else {
        held[i] = load_unaligned(from, exists ? WIDTH - columns.at(x) : 0);
      }
    }
#pragma unroll
    for (int i = 0; i < AT_ONCE; i++)
      if (!ASYNC && wanted[i]) as<Vector<unsigned, 4>>(places[i]) = held[i];
  }
}

template <int COUNT> DEVICE void store_floats(float *to, const float *values) {
  Vector<float, COUNT> vector;
#pragma unroll
  for (int i = 0; i < COUNT; i++)
    vector.at[i] = values[i];
  *reinterpret_cast<Vector<float, COUNT> *>(to) = vector;
}

// The two places that results can go. `put` takes COUNT neighbours in a row, from a column that COUNT divides.
struct GlobalResults {
  float *c;
  Tile tile;

  template <int COUNT> DEVICE void put(Spot own, Spot by, const float *values) const {
    constexpr int PIECE = alignment(N, smaller(COUNT, 4));
    float *first = c + (unsigned long long)(tile.product + own.member) * (M * N) +
                   (tile.rows.at(own.y) * N + tile.columns.at(own.x));
    float *to = first + ((long long)by.member * (M * N) + tile.rows.distance(own.y, by.y) * N +
                         tile.columns.distance(own.x, by.x));
#pragma unroll
    for (int i = 0; i < COUNT; i += PIECE)
      if (own.member + by.member < tile.members && tile.rows.has(own.y + by.y) && tile.columns.has(own.x + by.x + i))
        store_floats<PIECE>(to + i, values + i);
  }
};

struct SharedResults {
  static DEVICE int offset(Spot spot) {
    return (spot.member * LIVE_M + spot.y) * C_PITCH + spot.x;
  }
  static DEVICE float *place(Spot own, Spot by) {
    return &as<float>(pool + C_START) + offset(own) + offset(by);
  }

  template <int COUNT> DEVICE void put(Spot own, Spot by, const float *values) const {
    constexpr int PIECE = smaller(COUNT, 4);
#pragma unroll
    for (int i = 0; i < COUNT; i += PIECE)
      if (own.y + by.y < LIVE_M && own.x + by.x + i < LIVE_N) store_floats<PIECE>(place(own, by) + i, values + i);
  }
};

// Copies the results from shared to global memory, consecutive threads to consecutive addresses.
DEVICE void write_back(const GlobalResults &results) {
  constexpr int PIECE = alignment(N, 4);
  using Shares = Sharing<LIVE_M, LIVE_N, PIECE>;
  constexpr int UNROLL = Shares::TURNS <= 20 ? Shares::TURNS : 4;
  const Shares shares;
#pragma unroll UNROLL
  for (int turn = 0; turn < Shares::TURNS; turn++) {
    const Spot by = Shares::shift(turn);
    if (shares.has(by)) {
      const auto values = *reinterpret_cast<Vector<float, PIECE> *>(SharedResults::place(shares.own, by));
      results.put<PIECE>(shares.own, by, values.at);
    }
  }
}
