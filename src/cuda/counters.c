#include "cuda/counters.h"

#ifdef GX_HAVE_CUDA

bool gx_counters_collect(gx_context *context, const gx_replay *replay, gx_reader *request, gx_writer *reply,
                         gx_error *error) {
  (void)context, (void)replay, (void)request, (void)reply;
  return gx_fail(error, CUDA_ERROR_NOT_SUPPORTED, "this build reads no hardware counters");
}

#endif
