#ifndef GX_CUDA_TIMER_H
#define GX_CUDA_TIMER_H

#include "cuda/context.h"

#ifdef GX_HAVE_CUDA

/* Puts the work to be timed on the context's stream, without waiting for it. */
typedef bool gx_enqueue(void *state, gx_error *error);

typedef struct {
  double seconds;     /* between the two events */
  double clock_mhz;   /* of an SM, just after */
  double lost_cycles; /* how many fewer than that clock gives the SM counted across the work; 0 if unknown */
  bool gated;         /* all the work was queued before any began, so `seconds` holds no host time */
} gx_sample;

bool gx_reserve_eviction(gx_context *context, size_t bytes, gx_error *error);
/* Enqueues a read of `bytes` of scratch memory, which pushes everything else out of L2 and leaves no dirty line. */
bool gx_evict_cache(gx_context *context, size_t bytes, gx_error *error);

/* Times one call of `enqueue`, and waits. Without `gate` the stream is not held while the host enqueues. */
bool gx_take_sample(gx_context *context, gx_enqueue *enqueue, void *state, bool gate, gx_sample *sample,
                    gx_error *error);

/* NVML's mask of reasons for a lowered clock; false where NVML can't say. */
bool gx_clock_reasons(gx_context *context, unsigned long long *reasons);

#endif
#endif
