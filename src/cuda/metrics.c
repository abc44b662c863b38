#include "cuda/metrics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cuda/cupti.h"

bool gx_metrics_parse(gx_metrics *metrics, const char *list, size_t size, gx_error *error) {
  if (size == 0 || list[size - 1] != '\0') return gx_fail(error, 0, "the list of metrics is cut short");
  metrics->count = metrics->required = metrics->passes = 0;
  for (const char *name = list; name < list + size; name += strlen(name) + 1) {
    if (!*name) {
      metrics->required = metrics->count;
    } else if (metrics->count == GX_MAX_METRICS) {
      return gx_fail(error, 0, "at most %d metrics can be read at once", GX_MAX_METRICS);
    } else {
      metrics->names[metrics->count++] = name;
    }
  }
  return true;
}

#ifdef GX_HAVE_CUPTI

typedef struct {
  uint8_t *bytes;
  size_t size;
} image;

/* Starts zeroed; close_session releases whatever has been acquired. */
typedef struct {
  gx_cupti cupti;
  gx_error *error;
  bool initialized;
  CUpti_Profiler_Host_Object *host;
  CUpti_RangeProfiler_Object *profiler;
  image availability, config, data;
  size_t count; /* of the metrics that the chip has */
  const char *names[GX_MAX_METRICS];
} session;

#define PARAMS GX_CUPTI_PARAMS
#define CALL(s, function, params) GX_CUPTI_CALL(&(s)->cupti, function, params, (s)->error)

static bool allocate(session *s, image *target, size_t size) {
  *target = (image){calloc(size + 1, 1), size};
  return target->bytes || gx_fail(s->error, 0, "not enough memory for the hardware counters");
}

static void close_session(session *s) {
  if (s->profiler) {
    s->cupti.cuptiRangeProfilerDisable(
        &PARAMS(CUpti_RangeProfiler_Disable_Params, .pRangeProfilerObject = s->profiler));
  }
  if (s->host) {
    s->cupti.cuptiProfilerHostDeinitialize(&PARAMS(CUpti_Profiler_Host_Deinitialize_Params, .pHostObject = s->host));
  }
  if (s->initialized) s->cupti.cuptiProfilerDeInitialize(&PARAMS(CUpti_Profiler_DeInitialize_Params, .pPriv = NULL));
  free(s->availability.bytes);
  free(s->config.bytes);
  free(s->data.bytes);
}

/* All go in at once, since each addition gets passes of its own and a failed one spoils the configuration. */
static bool add_metrics(session *s, gx_metrics *metrics, const char *chip) {
  for (size_t i = 0; i < metrics->count; i++) {
    const char *name = metrics->names[i];
    CUpti_Profiler_Host_GetMetricProperties_Params query =
        PARAMS(CUpti_Profiler_Host_GetMetricProperties_Params, .pHostObject = s->host, .pMetricName = name);
    bool known = s->cupti.cuptiProfilerHostGetMetricProperties(&query) == CUPTI_SUCCESS;
    if (!known && i < metrics->required) {
      return gx_fail(s->error, 0, "%s does not have the metric %s; `ncu --query-metrics-mode all` lists those it has",
                     chip, name);
    }
    metrics->values[i] = known ? 0 : NAN;
    if (known) s->names[s->count++] = name;
  }
  CUpti_Profiler_Host_ConfigAddMetrics_Params addition =
      PARAMS(CUpti_Profiler_Host_ConfigAddMetrics_Params, .pHostObject = s->host, .ppMetricNames = s->names,
             .numMetrics = s->count);
  return s->cupti.cuptiProfilerHostConfigAddMetrics(&addition) == CUPTI_SUCCESS ||
         gx_fail(s->error, GX_COUNTERS_REFUSED,
                 "CUPTI cannot schedule these metrics on %s: check their endings, such as .sum", chip);
}

static bool schedule(session *s, gx_metrics *metrics, const char *chip) {
  CUpti_Profiler_Host_Initialize_Params host =
      PARAMS(CUpti_Profiler_Host_Initialize_Params, .pChipName = chip,
             .profilerType = CUPTI_PROFILER_TYPE_RANGE_PROFILER, .pCounterAvailabilityImage = s->availability.bytes);
  if (s->cupti.cuptiProfilerHostInitialize(&host) != CUPTI_SUCCESS) {
    return gx_fail(s->error, GX_COUNTERS_REFUSED, "this toolkit's CUPTI does not know the counters of the chip %s",
                   chip);
  }
  s->host = host.pHostObject;
  CUpti_Profiler_Host_GetConfigImageSize_Params size =
      PARAMS(CUpti_Profiler_Host_GetConfigImageSize_Params, .pHostObject = s->host);
  if (!add_metrics(s, metrics, chip) || !CALL(s, cuptiProfilerHostGetConfigImageSize, &size) ||
      !allocate(s, &s->config, size.configImageSize) ||
      !CALL(s, cuptiProfilerHostGetConfigImage,
            &PARAMS(CUpti_Profiler_Host_GetConfigImage_Params, .pHostObject = s->host, .pConfigImage = s->config.bytes,
                    .configImageSize = s->config.size))) {
    return false;
  }
  CUpti_Profiler_Host_GetNumOfPasses_Params passes = PARAMS(
      CUpti_Profiler_Host_GetNumOfPasses_Params, .pConfigImage = s->config.bytes, .configImageSize = s->config.size);
  bool counted = CALL(s, cuptiProfilerHostGetNumOfPasses, &passes);
  metrics->passes = passes.numOfPasses;
  return counted;
}

bool gx_metrics_plan(gx_metrics *metrics, const char *chip, gx_error *error) {
  session s = {.error = error};
  bool planned = gx_cupti_load(&s.cupti, error) && schedule(&s, metrics, chip);
  close_session(&s);
  return planned;
}

static bool attach(session *s, const gx_counted_work *work, const char **chip) {
  s->initialized = CALL(s, cuptiProfilerInitialize, &PARAMS(CUpti_Profiler_Initialize_Params, .pPriv = NULL));
  CUpti_Device_GetChipName_Params name = PARAMS(CUpti_Device_GetChipName_Params, .deviceIndex = (size_t)work->device);
  CUpti_Profiler_GetCounterAvailability_Params available =
      PARAMS(CUpti_Profiler_GetCounterAvailability_Params, .ctx = work->context);
  if (!s->initialized || !CALL(s, cuptiDeviceGetChipName, &name) ||
      !CALL(s, cuptiProfilerGetCounterAvailability, &available) ||
      !allocate(s, &s->availability, available.counterAvailabilityImageSize)) {
    return false;
  }
  *chip = name.pChipName;
  available.pCounterAvailabilityImage = s->availability.bytes;
  return CALL(s, cuptiProfilerGetCounterAvailability, &available);
}

static bool configure(session *s, const gx_counted_work *work) {
  CUpti_RangeProfiler_Enable_Params enable = PARAMS(CUpti_RangeProfiler_Enable_Params, .ctx = work->context);
  if (!CALL(s, cuptiRangeProfilerEnable, &enable)) return false;
  s->profiler = enable.pRangeProfilerObject;
  CUpti_RangeProfiler_GetCounterDataSize_Params size =
      PARAMS(CUpti_RangeProfiler_GetCounterDataSize_Params, .pRangeProfilerObject = s->profiler,
             .pMetricNames = s->names, .numMetrics = s->count, .maxNumOfRanges = 1, .maxNumRangeTreeNodes = 1);
  return CALL(s, cuptiRangeProfilerGetCounterDataSize, &size) && allocate(s, &s->data, size.counterDataSize) &&
         CALL(s, cuptiRangeProfilerCounterDataImageInitialize,
              &PARAMS(CUpti_RangeProfiler_CounterDataImage_Initialize_Params, .pRangeProfilerObject = s->profiler,
                      .pCounterData = s->data.bytes, .counterDataSize = s->data.size)) &&
         CALL(s, cuptiRangeProfilerSetConfig,
              &PARAMS(CUpti_RangeProfiler_SetConfig_Params, .pRangeProfilerObject = s->profiler,
                      .pConfig = s->config.bytes, .configSize = s->config.size, .pCounterDataImage = s->data.bytes,
                      .counterDataImageSize = s->data.size,
                      .range = work->by_library ? CUPTI_UserRange : CUPTI_AutoRange, .replayMode = CUPTI_UserReplay,
                      .maxRangesPerPass = 1, .numNestingLevels = 1, .minNestingLevel = 1, .targetNestingLevel = 1));
}

/* CUPTI's own range fits one kernel exactly. Ours holds any number, and some microseconds of idling around them. */
static bool count_range(session *s, const gx_counted_work *work) {
  if (!work->by_library) return work->launch(work->state, s->error);
  if (!CALL(s, cuptiRangeProfilerPushRange,
            &PARAMS(CUpti_RangeProfiler_PushRange_Params, .pRangeProfilerObject = s->profiler,
                    .pRangeName = "gpuexec"))) {
    return false;
  }
  bool launched = work->launch(work->state, s->error);
  CUptiResult popped = s->cupti.cuptiRangeProfilerPopRange(
      &PARAMS(CUpti_RangeProfiler_PopRange_Params, .pRangeProfilerObject = s->profiler));
  return launched && gx_cupti_check(&s->cupti, popped, "cuptiRangeProfilerPopRange", s->error);
}

static bool run_pass(session *s, const gx_counted_work *work, bool *last) {
  if (!work->prepare(work->state, s->error)) return false;
  if (!CALL(s, cuptiRangeProfilerStart, &PARAMS(CUpti_RangeProfiler_Start_Params, .pRangeProfilerObject = s->profiler)))
    return false;
  bool counted = count_range(s, work);
  CUpti_RangeProfiler_Stop_Params stop = PARAMS(CUpti_RangeProfiler_Stop_Params, .pRangeProfilerObject = s->profiler);
  CUptiResult stopped = s->cupti.cuptiRangeProfilerStop(&stop);
  *last = stop.isAllPassSubmitted;
  return counted && gx_cupti_check(&s->cupti, stopped, "cuptiRangeProfilerStop", s->error);
}

static bool run_passes(session *s, gx_metrics *metrics, const gx_counted_work *work) {
  /* Metrics that patch the kernel add passes of their own to the scheduled ones. */
  size_t limit = 2 * metrics->passes + 16;
  bool last = false;
  for (metrics->passes = 0; !last; metrics->passes++) {
    if (metrics->passes == limit)
      return gx_fail(s->error, 0, "CUPTI had not finished counting after %zu passes", limit);
    if (!run_pass(s, work, &last)) return false;
  }
  return true;
}

static bool evaluate(session *s, gx_metrics *metrics) {
  CUpti_RangeProfiler_DecodeData_Params decode =
      PARAMS(CUpti_RangeProfiler_DecodeData_Params, .pRangeProfilerObject = s->profiler);
  CUpti_RangeProfiler_GetCounterDataInfo_Params info =
      PARAMS(CUpti_RangeProfiler_GetCounterDataInfo_Params, .pCounterDataImage = s->data.bytes,
             .counterDataImageSize = s->data.size);
  if (!CALL(s, cuptiRangeProfilerDecodeData, &decode) || !CALL(s, cuptiRangeProfilerGetCounterDataInfo, &info))
    return false;
  if (decode.numOfRangeDropped > 0 || info.numTotalRanges != 1) {
    return gx_fail(s->error, 0, "CUPTI recorded %zu ranges and dropped %zu, where there was one", info.numTotalRanges,
                   decode.numOfRangeDropped);
  }
  double values[GX_MAX_METRICS];
  if (!CALL(s, cuptiProfilerHostEvaluateToGpuValues,
            &PARAMS(CUpti_Profiler_Host_EvaluateToGpuValues_Params, .pHostObject = s->host,
                    .pCounterDataImage = s->data.bytes, .counterDataImageSize = s->data.size, .ppMetricNames = s->names,
                    .numMetrics = s->count, .pMetricValues = values))) {
    return false;
  }
  for (size_t i = 0, counted = 0; i < metrics->count; i++) {
    if (!isnan(metrics->values[i])) metrics->values[i] = values[counted++];
  }
  return true;
}

bool gx_metrics_collect(gx_metrics *metrics, const gx_counted_work *work, gx_error *error) {
  session s = {.error = error};
  const char *chip = NULL;
  bool collected = gx_cupti_load(&s.cupti, error) && attach(&s, work, &chip) && schedule(&s, metrics, chip) &&
                   configure(&s, work) && run_passes(&s, metrics, work) && evaluate(&s, metrics);
  close_session(&s);
  return collected;
}

#else

bool gx_metrics_plan(gx_metrics *metrics, const char *chip, gx_error *error) {
  (void)chip;
  return gx_metrics_collect(metrics, NULL, error);
}

bool gx_metrics_collect(gx_metrics *metrics, const gx_counted_work *work, gx_error *error) {
  (void)metrics, (void)work;
  return gx_fail(
      error, GX_COUNTERS_REFUSED,
      "gpuexec was built without CUPTI, which reads hardware counters: rebuild with the toolkit, 12.6 or newer, "
      "and its CUPTI package installed");
}

#endif
