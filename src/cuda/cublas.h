#ifndef GX_CUDA_CUBLAS_H
#define GX_CUDA_CUBLAS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The parameter block of a "cublas_gemm" plan: packed row-major matrices on the card, f16 in and f32 out. */
typedef struct {
  const void *a, *b;
  void *c;
  int32_t m, n, k, batch;
} gx_cublas_product;

typedef struct gx_cublas gx_cublas;

/* All three need the card's context to be current. Open returns NULL on failure. */
gx_cublas *gx_cublas_open(void *stream, char *error, size_t error_size);
/* Queues the gx_cublas_product at `params`. The first call loads modules and allocates, so it may block. */
bool gx_cublas_gemm(gx_cublas *cublas, const void *params, char *error, size_t error_size);
void gx_cublas_close(gx_cublas *cublas);

#endif
