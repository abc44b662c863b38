#ifndef GX_CUDA_METRICS_H
#define GX_CUDA_METRICS_H

/* Hardware counters through CUPTI's range profiler, by the metric names that Nsight Compute uses. */

#include "cuda/library.h"

enum {
  GX_MAX_METRICS = 512,
  GX_COUNTERS_REFUSED = 801, /* the error code, which is the driver's CUDA_ERROR_NOT_SUPPORTED */
};

typedef struct {
  size_t count;
  size_t required; /* the first so many are an error if the chip lacks them; the others become NaN */
  const char *names[GX_MAX_METRICS];
  double values[GX_MAX_METRICS];
  size_t passes;
} gx_metrics;

/* The work to count. It runs once for each pass, with the context current. */
typedef struct {
  void *context; /* a CUcontext */
  int device;
  bool by_library; /* it may be several kernels, or none */
  void *state;
  bool (*prepare)(void *state, gx_error *error); /* restores the inputs and the cache, and waits for that */
  bool (*launch)(void *state, gx_error *error);  /* and waits for the kernel */
} gx_counted_work;

/* Reads names that each end in a zero byte, the required ones first and an empty name after those. They stay in `list`.
 */
bool gx_metrics_parse(gx_metrics *metrics, const char *list, size_t size, gx_error *error);

/* Without a GPU: the passes that a chip such as "GH100" needs, and a value of 0 for each metric that it has. */
bool gx_metrics_plan(gx_metrics *metrics, const char *chip, gx_error *error);

bool gx_metrics_collect(gx_metrics *metrics, const gx_counted_work *work, gx_error *error);

#endif
