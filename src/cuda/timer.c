#include "cuda/timer.h"

#ifdef GX_HAVE_CUDA
#include "cuda/helpers.h"

/* A blocking launch (CUDA_LAUNCH_BLOCKING, a profiler) waits for the gate that only it could open, for this long. */
#define GATE_PATIENCE_NS 20000000
#define CLOCK_SPAN_NS 30000

enum { EVICTED_PER_THREAD = 16, STAMP_BYTES = 24, LAP_THREADS_PER_SM = 512 };

bool gx_reserve_eviction(gx_context *context, size_t bytes, gx_error *error) {
  if (bytes > context->eviction_bytes) {
    gx_free(context, &context->eviction);
    context->eviction_bytes = 0;
    if (!gx_allocate(context, &context->eviction, bytes, error) ||
        !GX_CALL(context, "running", error, cuMemsetD8Async(context->eviction, 0, bytes, context->stream))) {
      return false;
    }
    context->eviction_bytes = bytes;
  }
  return true;
}

bool gx_evict_cache(gx_context *context, size_t bytes, gx_error *error) {
  uint64_t items = bytes / EVICTED_PER_THREAD;
  void *arguments[] = {&context->eviction, &items};
  return gx_reserve_eviction(context, bytes, error) &&
         gx_helper_launch(context, GX_HELPER_EVICT, items, arguments, error);
}

static bool prepare(gx_context *context, gx_error *error) {
  const char *doing = "preparing the timer";
  if (!context->mailbox) {
    void *mailbox = NULL;
    if (!GX_CALL(context, doing, error, cuMemHostAlloc(&mailbox, sizeof(gx_mailbox), CU_MEMHOSTALLOC_DEVICEMAP))) {
      return false;
    }
    *(gx_mailbox *)mailbox = (gx_mailbox){0};
    context->mailbox = mailbox;
  }
  return (context->mailbox_on_card ||
          GX_CALL(context, doing, error,
                  cuMemHostGetDevicePointer(&context->mailbox_on_card, (void *)context->mailbox, 0))) &&
         (context->stamp || gx_allocate(context, &context->stamp, STAMP_BYTES, error)) &&
         (context->start || GX_CALL(context, doing, error, cuEventCreate(&context->start, CU_EVENT_DEFAULT))) &&
         (context->stop || GX_CALL(context, doing, error, cuEventCreate(&context->stop, CU_EVENT_DEFAULT)));
}

bool gx_take_sample(gx_context *context, gx_enqueue *enqueue, void *state, bool gate, gx_sample *sample,
                    gx_error *error) {
  if (!prepare(context, error)) return false;
  volatile gx_mailbox *mailbox = context->mailbox;
  uint64_t number = mailbox->opened + 1;
  uint64_t patience = GATE_PATIENCE_NS;
  uint64_t span = CLOCK_SPAN_NS;
  void *gate_arguments[] = {&context->mailbox_on_card, &number, &patience, &context->stamp};
  void *lap_arguments[] = {&context->mailbox_on_card, &context->stamp};
  uint64_t lap_threads = gate ? (uint64_t)context->sms * LAP_THREADS_PER_SM : 0;
  mailbox->lap_cycles = mailbox->lap_nanoseconds = 0;
  void *clock_arguments[] = {&context->mailbox_on_card, &span};
  bool queued = (!gate || gx_helper_launch(context, GX_HELPER_GATE, 1, gate_arguments, error)) &&
                GX_CALL(context, "running", error, cuEventRecord(context->start, context->stream)) &&
                enqueue(state, error) &&
                GX_CALL(context, "running", error, cuEventRecord(context->stop, context->stream)) &&
                gx_helper_launch(context, GX_HELPER_LAP, lap_threads, lap_arguments, error) &&
                gx_helper_launch(context, GX_HELPER_CLOCK, 1, clock_arguments, error);
  mailbox->opened = number;
  float milliseconds = 0;
  if (!queued || !gx_context_wait(context, error) ||
      !GX_CALL(context, "timing", error, cuEventElapsedTime(&milliseconds, context->start, context->stop))) {
    return false;
  }
  sample->seconds = 1e-3 * milliseconds;
  sample->clock_mhz = 1e3 * (double)mailbox->cycles / (double)mailbox->nanoseconds;
  sample->lost_cycles = 1e-3 * sample->clock_mhz * (double)mailbox->lap_nanoseconds - (double)mailbox->lap_cycles;
  sample->gated = gate && mailbox->expired != number;
  return true;
}

bool gx_clock_reasons(gx_context *context, unsigned long long *reasons) {
  if (!context->monitor_tried) {
    char bus_id[GX_BUS_ID_SIZE] = "";
    context->driver.cuDeviceGetPCIBusId(bus_id, sizeof bus_id, context->device);
    gx_monitor_open(&context->monitor, bus_id);
    context->monitor_tried = true;
  }
  return gx_monitor_clock_reasons(&context->monitor, reasons);
}

#endif
