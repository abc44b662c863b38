#include "cuda/counters.h"

#ifdef GX_HAVE_CUDA
#include "cuda/metrics.h"

typedef struct {
  gx_context *context;
  const gx_replay *replay;
} replayer;

static bool prepare(void *state, gx_error *error) {
  const replayer *r = state;
  return r->replay->prepare(r->replay->state, error) && gx_context_wait(r->context, error);
}

static bool launch(void *state, gx_error *error) {
  const replayer *r = state;
  return r->replay->launch(r->replay->state, error) && gx_context_wait(r->context, error);
}

bool gx_counters_collect(gx_context *context, const gx_replay *replay, gx_reader *request, gx_writer *reply,
                         gx_error *error) {
  gx_metrics metrics;
  size_t size = 0;
  const char *names = gx_read_bytes(request, &size);
  gx_counted_work work = {context->handle, context->device, replay->by_library, &(replayer){context, replay},
                          prepare,         launch};
  if (!gx_metrics_parse(&metrics, names, size, error) || !gx_metrics_collect(&metrics, &work, error)) return false;
  gx_write_integer(reply, (int64_t)metrics.passes);
  for (size_t i = 0; i < metrics.count; i++)
    gx_write_number(reply, metrics.values[i]);
  return true;
}

#endif
