// C = A B for square row-major matrices. A block makes a BM x BN tile of C from slices BK deep, which pass through
// shared memory; each thread keeps TM x TN results in registers.
constexpr int THREADS = (BM / TM) * (BN / TN);

__global__ void __launch_bounds__(THREADS)
    product(const float *__restrict__ a, const float *__restrict__ b, float *__restrict__ c, int n) {
  // A's slice is stored transposed, and padded so that the transposing stores spread over the banks.
  __shared__ __align__(16) float a_slice[BK][BM + 4];
  __shared__ __align__(16) float b_slice[BK][BN];
  const int row = threadIdx.x / (BN / TN) * TM;
  const int column = threadIdx.x % (BN / TN) * TN;
  a += blockIdx.y * BM * n;
  b += blockIdx.x * BN;
  float sums[TM][TN] = {};

  for (int start = 0; start < n; start += BK) {
    for (unsigned i = threadIdx.x; i < BM * BK / 4; i += THREADS) {
      const int m = i / (BK / 4);
      const int k = i % (BK / 4) * 4;
      const float4 four = *reinterpret_cast<const float4 *>(&a[m * n + start + k]);
      a_slice[k][m] = four.x;
      a_slice[k + 1][m] = four.y;
      a_slice[k + 2][m] = four.z;
      a_slice[k + 3][m] = four.w;
    }
    for (unsigned i = threadIdx.x; i < BK * BN / 4; i += THREADS) {
      const int k = i / (BN / 4);
      const int j = i % (BN / 4) * 4;
      *reinterpret_cast<float4 *>(&b_slice[k][j]) = *reinterpret_cast<const float4 *>(&b[(start + k) * n + j]);
    }
    __syncthreads();
#pragma unroll 8
    for (int k = 0; k < BK; k++) {
#pragma unroll
      for (int i = 0; i < TM; i++) {
#pragma unroll
        for (int j = 0; j < TN; j++)
          sums[i][j] += a_slice[k][row + i] * b_slice[k][column + j];
      }
    }
    __syncthreads();
  }

#pragma unroll
  for (int i = 0; i < TM; i++) {
#pragma unroll
    for (int j = 0; j < TN; j++)
      c[(blockIdx.y * BM + row + i) * n + blockIdx.x * BN + column + j] = sums[i][j];
  }
}
