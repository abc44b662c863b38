// A 5 x 5 weighted average over an n x n image, whose input has a border of two pixels. Each of a block's BX x BY
// threads makes TX columns, BX apart, of TY neighbouring rows. With STAGED, the block's input passes through shared
// memory.
constexpr int SIZE = 5;

__device__ constexpr float weight(int i, int j) {
  return static_cast<float>(1 + SIZE * i + j) / 325.0F;
}

__global__ void __launch_bounds__(BX *BY) stencil(const float *__restrict__ in, float *__restrict__ out, int n) {
  const int pitch = n + SIZE - 1;
  const int left = blockIdx.x * BX * TX;
  const int top = blockIdx.y * BY * TY;
  in += top * pitch + left;
#if STAGED
  constexpr int WIDTH = BX * TX + SIZE - 1;
  constexpr int HEIGHT = BY * TY + SIZE - 1;
  __shared__ float tile[HEIGHT * WIDTH];
  for (unsigned i = threadIdx.y * BX + threadIdx.x; i < HEIGHT * WIDTH; i += BX * BY) {
    tile[i] = in[i / WIDTH * pitch + i % WIDTH];
  }
  __syncthreads();
  const float *source = tile;
  const int stride = WIDTH;
#else
  const float *source = in;
  const int stride = pitch;
#endif

#pragma unroll
  for (int across = 0; across < TX; across++) {
#pragma unroll
    for (int down = 0; down < TY; down++) {
      const int x = threadIdx.x + across * BX;
      const int y = threadIdx.y * TY + down;
      float sum = 0;
#pragma unroll
      for (int i = 0; i < SIZE; i++) {
#pragma unroll
        for (int j = 0; j < SIZE; j++)
          sum += weight(i, j) * source[(y + i) * stride + x + j];
      }
      out[(top + y) * n + left + x] = sum;
    }
  }
}
