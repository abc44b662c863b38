/* Three kinds of reuse take sectors off the way to DRAM, in turn: within a block, between neighbouring blocks, and
   the rest, which shows as more new sectors than a buffer has. */
#include "model/traffic.h"

#include "model/capacity.h"
#include "model/lines.h"
#include "model/reuse.h"

#include <math.h>
#include <stdlib.h>

/* One buffer over the whole grid, in sectors. */
typedef struct {
  double scattered, dirtied, bytes_stored, stored_blind; /* blind: stored to while absent from L2 */
  double l1_misses, l2_misses, written_back, filled;     /* fractions */
} buffer_use;

typedef struct {
  const gx_traffic_launch *launch;
  gx_trace *traces;
  size_t trace_count, origins;
  gx_sharing *sharing;
  gx_reuse *reuse; /* of all sampled traces, end to end */
  buffer_use *uses;
  gx_demand *l1, *l2;
} analysis;

static bool in_a_buffer(const analysis *a, const gx_touch *touch) {
  return touch->buffer >= 0 && (size_t)touch->buffer < a->launch->buffer_count;
}

static void add_demand(analysis *a, const gx_touch *touch, const gx_reuse *reuse, double blocks) {
  if (!in_a_buffer(a, touch)) return;
  double times = blocks * touch->weight;
  buffer_use *use = &a->uses[touch->buffer];
  a->l1[touch->buffer].requests += times * reuse->new_to_l1 / a->launch->sms;
  a->l2[touch->buffer].requests += times * reuse->new_to_l2;
  if (a->sharing[touch->origin].scattered) use->scattered += times * reuse->new_to_l2;
  use->dirtied += times * reuse->dirtied;
  if (touch->kind == GX_TOUCH_STORE) {
    use->bytes_stored += times * touch->bytes;
    use->stored_blind += times * reuse->new_to_l2;
  }
}

static void share_caches(analysis *a) {
  const gx_traffic_launch *launch = a->launch;
  for (size_t i = 0; i < launch->buffer_count; i++) {
    a->l1[i].size = a->l2[i].size = ceil((double)launch->buffer_bytes[i] / GX_SECTOR_BYTES);
    a->l1[i].scattered = a->l2[i].scattered = 2 * a->uses[i].scattered > a->l2[i].requests;
  }
  double l1_life = gx_cache_lifetime(a->l1, launch->buffer_count, launch->l1_bytes / GX_SECTOR_BYTES);
  double l2_life = gx_cache_lifetime(a->l2, launch->buffer_count, launch->l2_bytes / GX_SECTOR_BYTES);
  for (size_t i = 0; i < launch->buffer_count; i++) {
    buffer_use *use = &a->uses[i];
    use->l1_misses = gx_miss_ratio(&a->l1[i], l1_life, false);
    use->l2_misses = gx_miss_ratio(&a->l2[i], l2_life, launch->warm);
    /* What is written last is still in L2 when the launch ends; a warm launch inherits as much. */
    use->written_back = use->l2_misses * (launch->warm ? 1 : fmax(0, 1 - l2_life));
    /* A sector that leaves L2 partly written must first be read. */
    double blind_bytes = use->stored_blind * use->l2_misses * GX_SECTOR_BYTES;
    use->filled = blind_bytes > 0 ? fmin(1, 2 * fmax(0, 1 - use->bytes_stored / blind_bytes)) : 0;
  }
}

static float wavefronts_of(const gx_trace *trace, const gx_touch *touch) {
  unsigned lines = 0;
  for (gx_line_part part = {0}; gx_next_line(trace, touch, &part);)
    lines++;
  return (float)(lines ? lines : 1);
}

static void settle(const analysis *a, const gx_trace *trace, gx_touch *touch, const gx_reuse *reuse,
                   gx_traffic_totals *totals) {
  buffer_use use = in_a_buffer(a, touch) ? a->uses[touch->buffer] : (buffer_use){.l1_misses = 1};
  double l2 = reuse->new_to_l1 * use.l1_misses + reuse->lost_by_l1;
  double absent = reuse->new_to_l2 * use.l2_misses + reuse->lost_by_l2;
  double written = reuse->dirtied * use.written_back;
  double read = gx_touch_reads(touch) ? absent : written * use.filled;
  touch->traffic = (gx_traffic){wavefronts_of(trace, touch), (float)l2, (float)(read + written), 0};

  double times = trace->weight * touch->weight;
  totals->requests += times;
  totals->l1_sectors += times * touch->count;
  *(gx_touch_writes(touch) ? &totals->l2_write_sectors : &totals->l2_read_sectors) += times * l2;
  totals->dram_read_sectors += times * read;
  totals->dram_write_sectors += times * written;
  if (gx_touch_is_atomic(touch)) totals->atomic_sectors += times * touch->count;
}

static bool analyse(analysis *a, gx_traffic_totals *totals) {
  if (!gx_find_sharing(a->launch, a->traces, a->trace_count, a->sharing, a->origins)) return false;
  gx_reuse *reuse = a->reuse;
  for (const gx_trace *trace = a->traces; trace < a->traces + a->trace_count; trace++) {
    if (trace->weight <= 0) continue;
    if (!gx_find_reuse(a->launch, trace, a->sharing, a->origins, reuse, &totals->hottest_atomics)) return false;
    for (size_t i = 0; i < trace->touch_count; i++)
      add_demand(a, &trace->touches[i], reuse++, trace->weight);
  }
  share_caches(a);
  reuse = a->reuse;
  for (const gx_trace *trace = a->traces; trace < a->traces + a->trace_count; trace++)
    for (size_t i = 0; trace->weight > 0 && i < trace->touch_count; i++)
      settle(a, trace, &trace->touches[i], reuse++, totals);
  return true;
}

bool gx_traffic_resolve(const gx_traffic_launch *launch, gx_trace *traces, size_t trace_count,
                        gx_traffic_totals *totals) {
  analysis a = {.launch = launch, .traces = traces, .trace_count = trace_count};
  size_t touches = 0;
  for (const gx_trace *trace = traces; trace < traces + trace_count; trace++) {
    if (trace->weight > 0) touches += trace->touch_count;
    for (size_t i = 0; i < trace->touch_count; i++)
      if (trace->touches[i].origin >= a.origins) a.origins = (size_t)trace->touches[i].origin + 1;
  }
  *totals = (gx_traffic_totals){0};
  if (!touches || !a.origins) return true;

  a.sharing = calloc(a.origins, sizeof *a.sharing);
  a.reuse = calloc(touches, sizeof *a.reuse);
  a.uses = calloc(launch->buffer_count + 1, sizeof *a.uses);
  a.l1 = calloc(launch->buffer_count + 1, sizeof *a.l1);
  a.l2 = calloc(launch->buffer_count + 1, sizeof *a.l2);
  bool ok = a.sharing && a.reuse && a.uses && a.l1 && a.l2 && analyse(&a, totals);
  free(a.l2);
  free(a.l1);
  free(a.uses);
  free(a.reuse);
  free(a.sharing);
  return ok;
}
