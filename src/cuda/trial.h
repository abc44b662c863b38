#ifndef GX_CUDA_TRIAL_H
#define GX_CUDA_TRIAL_H

#include "cuda/launch.h"
#include "cuda/region.h"

#ifdef GX_HAVE_CUDA

/* One experiment set up on the card, and driven by requests. The caller's process and the worker both go through
 * gx_trial_serve, so they measure with the same code. lua/gpuexec/measure/trial.lua writes the requests. */
typedef struct {
  gx_context *context;
  gx_region *regions; /* the buffers, then the module's variables */
  size_t region_count;
  enum { GX_WORK_NONE, GX_WORK_KERNEL, GX_WORK_COPY, GX_WORK_CUBLAS } work;
  gx_program program;
  gx_launch launch;
  struct gx_cublas *cublas;
} gx_trial;

/* A request is a name and its fields. The reply is 1 and the answer, or 0, CUDA's code and a message. Both functions
 * enter the context by themselves. A closed trial is empty, and can be used again. */
void gx_trial_serve(gx_trial *trial, const char *request, size_t size, gx_writer *reply);
void gx_trial_close(gx_trial *trial);

void gx_write_failure(gx_writer *reply, const gx_error *error);

#endif
#endif
