// The probe of the instruction cache: a loop over so many pieces of straight code, each of 8 KiB.

enum { MOST_PIECES = 12, PIECE_INSTRUCTIONS = 512, CHAINS = 4 };

__global__ void loop_over_code(float *out, int pieces, int trips, float factor) {
  float x[CHAINS] = {1, 2, 3, float(threadIdx.x)};
#pragma unroll 1
  for (int trip = 0; trip < trips; trip++) {
#pragma unroll
    for (int piece = 0; piece < MOST_PIECES; piece++) {
      if (piece == pieces) break;
#pragma unroll
      for (int i = 0; i < PIECE_INSTRUCTIONS; i++)
        x[i % CHAINS] = fmaf(x[i % CHAINS], factor, factor);
    }
  }
  out[threadIdx.x] = x[0] + x[1] + x[2] + x[3];
}
