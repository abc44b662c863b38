#ifndef GX_CUDA_HELPERS_H
#define GX_CUDA_HELPERS_H

#include "cuda/context.h"
#include "util/recipe.h"

#ifdef GX_HAVE_CUDA

/* Our own small kernels. They are PTX that the driver compiles when one is first needed, so they need no NVRTC. */

bool gx_helpers_load(gx_context *context, gx_error *error);
/* Enqueues one, with enough threads to stride over `items`; 1 gives a single thread. */
bool gx_helper_launch(gx_context *context, gx_helper helper, uint64_t items, void **arguments, gx_error *error);

bool gx_fill_on_card(gx_context *context, CUdeviceptr address, uint64_t count, const gx_fill *fill, gx_error *error);
/* Of 8-byte words, in a way that depends on their order. Waits. */
bool gx_checksum_on_card(gx_context *context, CUdeviceptr address, uint64_t words, uint64_t *sum, gx_error *error);

#endif
#endif
