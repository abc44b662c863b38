-- Tensor-core products, and the asynchronous copies and matrix loads that feed them. B is stored transposed.
local data = require "spec.kernels.data"
local halves, output = data.halves, data.output

local primitives = [[
#include <cuda_fp16.h>
__device__ unsigned shared_address(const void *p) { return __cvta_generic_to_shared(p); }
__device__ void copy_async(void *to, const void *from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(to)), "l"(from));
}
__device__ void commit() { asm volatile("cp.async.commit_group;"); }
template <int pending> __device__ void wait() { asm volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory"); }
__device__ void load_matrices(unsigned *r, const void *p) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(shared_address(p)) : "memory");
}
__device__ void mma(float *d, const unsigned *a, const unsigned *b) {
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
               : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}
]]

-- Tiles of 32 columns in rows of 40 halves, shared by 2 by 4 warps that each hold 64 by 32 results.
local warp_tiles = primitives .. [[
typedef __half Tile[128][40];
__device__ void multiply(float (&sum)[4][4][4], const Tile &as, const Tile &bs) {
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  for (int k = 0; k < 32; k += 16) {
    unsigned a[4][4], b[2][4];
    for (int i = 0; i < 4; i++) load_matrices(a[i], &as[warp / 4 * 64 + 16 * i + lane % 16][k + lane / 16 * 8]);
    for (int j = 0; j < 2; j++)
      load_matrices(b[j], &bs[warp % 4 * 32 + 16 * j + lane % 8 + lane / 16 * 8][k + lane / 8 % 2 * 8]);
    for (int i = 0; i < 4; i++)
      for (int j = 0; j < 4; j++) mma(sum[i][j], a[i], b[j / 2] + j % 2 * 2);
  }
}
__device__ void store(float (&sum)[4][4][4], float *c, int n) {
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  c += (blockIdx.y * 128 + warp / 4 * 64 + lane / 4) * n + blockIdx.x * 128 + warp % 4 * 32 + lane % 4 * 2;
  for (int i = 0; i < 8; i++)
    for (int j = 0; j < 4; j++)
      *(float2 *)(c + 8 * i * n + 8 * j) = make_float2(sum[i / 2][j][i % 2 * 2], sum[i / 2][j][i % 2 * 2 + 1]);
}
]]

local warp_groups = primitives .. [[
#define FOUR(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
// Core matrices of 8 rows by 16 bytes: 128 bytes apart along k, 1024 apart along the rows.
__device__ unsigned long long describe(const void *p) { return shared_address(p) >> 4 | 8ull << 16 | 64ull << 32; }
__device__ int place(int row, int chunk) { return row / 8 * 512 + chunk * 64 + row % 8 * 8; }
__device__ void wgmma(float (&d)[32], const void *a, const void *b) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,"
               "%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31}, %32, %33, 1, 1, 1, 0, 0;"
               : FOUR(0), FOUR(4), FOUR(8), FOUR(12), FOUR(16), FOUR(20), FOUR(24), FOUR(28)
               : "l"(describe(a)), "l"(describe(b)));
}
__device__ void multiply(float (&d)[32], const __half *a, const __half *b) {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
  for (int k = 0; k < 4; k++) wgmma(d, a + 128 * k, b + 128 * k);
  asm volatile("wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 0;" ::: "memory");
}
__device__ void fetch(__half *tile, const __half *from, int rows, int stride) {
  for (int i = threadIdx.x; i < 8 * rows; i += blockDim.x) {
    int row = i / 64 * 8 + i % 8, chunk = i / 8 % 8;
    copy_async(tile + place(row, chunk), from + row * stride + 8 * chunk);
  }
}
__device__ void publish() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();
}
__device__ void store(float (&d)[32], float *c, int stride) {
  c += (threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4) * stride + threadIdx.x % 4 * 2;
  for (int i = 0; i < 16; i++) *(float2 *)(c + i % 2 * 8 * stride + i / 2 * 8) = make_float2(d[2 * i], d[2 * i + 1]);
}
]]

local function product(s, tile_x, tile_y, block, shared)
  local args = { halves(s.n * s.k), halves(s.n * s.k, 2), output(s.n * s.n), s.n, s.k }
  return { grid = { s.n // tile_x, s.n // tile_y }, block = block, shared = shared, args = args }
end

return {
  {
    name = "wmma_from_memory",
    source = [[
#include <mma.h>
using namespace nvcuda::wmma;
__global__ void wmma_from_memory(const __half *a, const __half *b, float *c, int n, int depth) {
  int column = (blockIdx.x * blockDim.x + threadIdx.x) / 32 * 16, row = (blockIdx.y * blockDim.y + threadIdx.y) * 16;
  fragment<matrix_a, 16, 16, 16, __half, row_major> left;
  fragment<matrix_b, 16, 16, 16, __half, col_major> right;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0);
  for (int k = 0; k < depth; k += 16) {
    load_matrix_sync(left, a + row * depth + k, depth), load_matrix_sync(right, b + column * depth + k, depth);
    mma_sync(sum, left, right, sum);
  }
  store_matrix_sync(c + row * n + column, sum, n, mem_row_major);
}]],
    shapes = { { n = 2048, k = 1024, warps = 4 }, { n = 1024, k = 528, warps = 2 } },
    launch = function(s)
      return product(s, 16 * s.warps, 16 * s.warps, { 32 * s.warps, s.warps })
    end,
  },
  {
    name = "mma_tiled",
    source = warp_tiles .. [[
__global__ void __launch_bounds__(256) mma_tiled(const __half *a, const __half *b, float *c, int n, int depth) {
  __shared__ __align__(16) Tile as, bs;
  float sum[4][4][4] = {};
  int row = threadIdx.x / 4, column = threadIdx.x % 4 * 8;
  for (int k = column; k < depth; k += 32) {
    for (int r = 0; r < 128; r += 64) {
      *(uint4 *)&as[row + r][column] = *(const uint4 *)(a + (blockIdx.y * 128 + row + r) * depth + k);
      *(uint4 *)&bs[row + r][column] = *(const uint4 *)(b + (blockIdx.x * 128 + row + r) * depth + k);
    }
    __syncthreads();
    multiply(sum, as, bs);
    __syncthreads();
  }
  store(sum, c, n);
}]],
    shapes = { { n = 4096, k = 2048 }, { n = 1280, k = 1024 } },
    launch = function(s)
      return product(s, 128, 128, 256)
    end,
  },
  {
    name = "mma_pipelined",
    source = warp_tiles .. [[
__global__ void __launch_bounds__(256) mma_pipelined(const __half *a, const __half *b, float *c, int n, int depth) {
  extern __shared__ __align__(16) Tile tiles[];
  float sum[4][4][4] = {};
  int row = threadIdx.x / 4, column = threadIdx.x % 4 * 8, steps = depth / 32;
  auto fetch = [&](int step) {
    for (int r = 0; r < 128 && step < steps; r += 64) {
      Tile *stage = tiles + step % STAGES * 2;
      copy_async(&stage[0][row + r][column], a + (blockIdx.y * 128 + row + r) * depth + 32 * step + column);
      copy_async(&stage[1][row + r][column], b + (blockIdx.x * 128 + row + r) * depth + 32 * step + column);
    }
    commit();
  };
  for (int step = 0; step < STAGES - 1; step++) fetch(step);
  for (int step = 0; step < steps; step++) {
    wait<STAGES - 2>();
    __syncthreads();
    fetch(step + STAGES - 1);
    multiply(sum, tiles[step % STAGES * 2], tiles[step % STAGES * 2 + 1]);
  }
  store(sum, c, n);
}]],
    shapes = { { n = 4096, k = 4096, STAGES = 3 }, { n = 2048, k = 512, STAGES = 4 } },
    launch = function(s)
      return product(s, 128, 128, 256, s.STAGES * 2 * 128 * 80)
    end,
  },
  {
    name = "wgmma_pipelined",
    source = warp_groups .. [[
__global__ void __launch_bounds__(128 * GROUPS) wgmma_pipelined(const __half *a, const __half *b, float *c, int n,
                                                                int depth) {
  extern __shared__ __align__(128) __half tiles[];
  const int rows = 64 * GROUPS, stage = (rows + 64) * 64;
  float sum[32] = {};
  int steps = depth / 64;
  auto fetch_step = [&](int step) {
    if (step < steps) {
      fetch(tiles + step % 3 * stage, a + blockIdx.y * rows * depth + 64 * step, rows, depth);
      fetch(tiles + step % 3 * stage + rows * 64, b + blockIdx.x * 64 * depth + 64 * step, 64, depth);
    }
    commit();
  };
  fetch_step(0), fetch_step(1);
  for (int step = 0; step < steps; step++) {
    wait<1>();
    publish();
    fetch_step(step + 2);
    multiply(sum, tiles + step % 3 * stage + threadIdx.x / 128 * 4096, tiles + step % 3 * stage + rows * 64);
  }
  store(sum, c + blockIdx.y * rows * n + blockIdx.x * 64, n);
}]],
    shapes = { { n = 4096, k = 2048, GROUPS = 2 }, { n = 2048, k = 1024, GROUPS = 1 } },
    launch = function(s)
      return product(s, 64, 64 * s.GROUPS, 128 * s.GROUPS, 3 * (s.GROUPS + 1) * 8192)
    end,
  },
  {
    name = "wgmma_batched",
    source = warp_groups .. [[
__global__ void __launch_bounds__(128) wgmma_batched(const __half *a, const __half *b, float *c, int repeats) {
  __shared__ __align__(128) __half as[4096], bs[4096];
  float sum[32] = {};
  fetch(as, a + blockIdx.x * 4096, 64, 64), fetch(bs, b + blockIdx.x * 4096, 64, 64);
  commit(), wait<0>(), publish();
  for (int r = 0; r < repeats; r++) multiply(sum, as, bs);
  store(sum, c + blockIdx.x * 4096, 64);
}]],
    shapes = { { batch = 8192, repeats = 1 }, { batch = 2000, repeats = 100 } },
    launch = function(s)
      local n = 4096 * s.batch
      return { grid = s.batch, block = 128, args = { halves(n), halves(n, 2), output(n), s.repeats } }
    end,
  },
  {
    name = "attention_scores",
    source = primitives .. [[
// For 16 queries of 64 features a warp, the sum over all keys of the exponential of their product.
__global__ void attention_scores(const __half *queries, const __half *keys, float *out, int length) {
  __shared__ __align__(16) __half ks[64][72];
  int lane = threadIdx.x % 32, row = (blockIdx.x * blockDim.x + threadIdx.x) / 32 * 16 + lane / 4;
  unsigned q[4][4];
  for (int i = 0; i < 16; i++)
    q[i / 4][i % 4] = *(const unsigned *)(queries + (row + i % 2 * 8) * 64 + i / 2 * 8 + lane % 4 * 2);
  float total[2] = {};
  for (int first = 0; first < length; first += 64) {
    __syncthreads();
    for (int i = threadIdx.x; i < 512; i += blockDim.x) copy_async(&ks[i / 8][i % 8 * 8], keys + first * 64 + 8 * i);
    commit(), wait<0>();
    __syncthreads();
    for (int j = 0; j < 8; j++) {
      float score[4] = {};
      unsigned k[2][4];
      for (int h = 0; h < 2; h++) load_matrices(k[h], &ks[8 * j + lane % 8][32 * h + lane / 8 * 8]);
      for (int f = 0; f < 4; f++) mma(score, q[f], k[f / 2] + f % 2 * 2);
      for (int i = 0; i < 4; i++) total[i / 2] += __expf(0.125f * score[i]);
    }
  }
  for (int h = 0; h < 2; h++) out[(row + 8 * h) * 4 + lane % 4] = total[h];
}]],
    shapes = { { queries = 65536, keys = 2048, block = 128 }, { queries = 16384, keys = 1024, block = 256 } },
    launch = function(s)
      local args = { halves(64 * s.queries), halves(64 * s.keys, 2), output(4 * s.queries), s.keys }
      return { grid = 2 * s.queries // s.block, block = s.block, args = args }
    end,
  },
}
