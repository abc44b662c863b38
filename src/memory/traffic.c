/* Three kinds of reuse take sectors off the way to DRAM, in turn: within a block, between neighbouring blocks, and
   the rest, which shows as more new sectors than a buffer has. */
#include "memory/traffic.h"

#include "memory/capacity.h"
#include "memory/lines.h"
#include "memory/touch_cost.h"

#include <math.h>
#include <stdlib.h>

/* The part of a miss that a block waits for when the nearest and luckiest of many has asked first. */
static const double FOLLOWING = 0.8;
/* How often a row of a tile finds its DRAM page closed, when blocks that run together are far apart. */
static const double TILE_SPARSENESS = 0.35;

/* One buffer over the whole grid, in sectors. */
typedef struct {
  double scattered, dirtied_lines, bytes_stored, stored_blind; /* blind: stored to while absent from L2 */
  double atomic_cycles;
  double unshared;                     /* read by blocks that each have their own part */
  double cached_sectors, cached_lines; /* of its loads through L1 */
  double l1_misses, l2_misses, l2_losses, written_back, filled, sparseness; /* fractions */
} buffer_use;

typedef struct {
  const gx_traffic_launch *launch;
  gx_trace *traces;
  size_t trace_count, origins;
  double first_wave; /* its share of the blocks */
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
  bool alone_in_line = a->sharing[touch->origin].scattered && reuse->lines;
  use->dirtied_lines +=
      times * reuse->dirtied * (alone_in_line ? (double)reuse->lines / touch->count : 1.0 / GX_LINE_SECTORS);
  if (a->sharing[touch->origin].everywhere < 0.5) use->unshared += times * reuse->new_to_l2;
  use->atomic_cycles += times * reuse->atomic_cycles;
  if (touch->kind == GX_TOUCH_LOAD) {
    use->cached_sectors += times * touch->count;
    use->cached_lines += times * reuse->lines;
  }
  if (touch->kind == GX_TOUCH_STORE) {
    use->bytes_stored += times * touch->bytes;
    use->stored_blind += times * reuse->new_to_l2;
  }
}

/* L1 gives a whole line to a lone sector. A line that comes and goes is therefore mostly empty, and finding it is
   not yet a hit. */
static double l1_miss_ratio(const gx_demand *demand, const buffer_use *use, double lifetime) {
  double misses = gx_miss_ratio(demand, lifetime, false);
  if (!demand->scattered || lifetime >= 1 || use->cached_lines <= 0) return misses;
  double found = 1 - misses, part = use->cached_sectors / use->cached_lines / GX_LINE_SECTORS;
  return 1 - found * part / (1 - found * (1 - part));
}

static void share_caches(analysis *a) {
  const gx_traffic_launch *launch = a->launch;
  for (size_t i = 0; i < launch->buffer_count; i++) {
    a->l1[i].size = a->l2[i].size = ceil((double)launch->buffer_bytes[i] / GX_SECTOR_BYTES);
    a->l1[i].scattered = a->l2[i].scattered = 2 * a->uses[i].scattered > a->l2[i].requests;
  }
  double l1_life = gx_cache_lifetime(a->l1, launch->buffer_count, launch->l1_bytes / GX_SECTOR_BYTES);
  double l2_sectors = launch->l2_bytes * launch->costs->l2_usable / GX_SECTOR_BYTES;
  double l2_life = gx_cache_lifetime(a->l2, launch->buffer_count, l2_sectors);
  double dirty = 0;
  for (size_t i = 0; i < launch->buffer_count; i++)
    dirty += a->uses[i].dirtied_lines * GX_LINE_SECTORS * gx_miss_ratio(&a->l2[i], l2_life, false);
  double lingering = dirty > 0 ? fmin(l2_life, l2_sectors * launch->costs->l2_dirty / dirty) : 0;
  for (size_t i = 0; i < launch->buffer_count; i++) {
    buffer_use *use = &a->uses[i];
    use->l1_misses = l1_miss_ratio(&a->l1[i], use, l1_life);
    use->l2_misses = gx_miss_ratio(&a->l2[i], l2_life, launch->warm);
    /* A block's share of L2 is too small a measure where blocks have their data in common. */
    use->l2_losses = use->l2_misses * (1 - gx_survival(1 / l2_life));
    /* What is written last is still in L2 when the launch ends; a warm launch inherits as much. */
    use->written_back = use->l2_misses * (launch->warm ? 1 : fmax(0, 1 - lingering));
    double density = a->l2[i].scattered ? 0 : fmin(1, a->l2[i].requests / fmax(1, a->l2[i].size));
    use->sparseness = (1 - density) * (1 - density);
    /* A sector that leaves L2 partly written must first be read. */
    double blind_bytes = use->stored_blind * use->l2_misses * GX_SECTOR_BYTES;
    use->filled = blind_bytes > 0 ? fmin(1, 2 * fmax(0, 1 - use->bytes_stored / blind_bytes)) : 0;
  }
}

static gx_journey journey_of(const analysis *a, const gx_touch *touch, const gx_reuse *reuse) {
  const gx_sharing *sharing = &a->sharing[touch->origin];
  buffer_use use = in_a_buffer(a, touch) ? a->uses[touch->buffer] : (buffer_use){.l1_misses = 1};
  double lost = reuse->lost_by_l2 * use.l2_losses, absent = reuse->new_to_l2 * use.l2_misses + lost;
  double written = reuse->dirtied * use.written_back;
  gx_journey journey = {
      .l2_sectors = reuse->new_to_l1 * use.l1_misses + reuse->lost_by_l1,
      .dram_reads = gx_touch_reads(touch) ? absent : written * use.filled,
      .dram_writes = written,
      .sparseness = fmax(use.sparseness, sharing->leaps ? TILE_SPARSENESS : 0),
      .dense = use.sparseness < TILE_SPARSENESS,
      .buffer_bytes = in_a_buffer(a, touch) ? (double)a->launch->buffer_bytes[touch->buffer] : 0,
  };
  double fetched = fmax(touch->count, 2 * reuse->lines);
  if (sharing->scattered) {
    journey.l1_misses = journey.l2_sectors / touch->count;
    journey.l2_misses = absent / fetched;
    return journey;
  }
  /* Blocks that run together wait even for what one of them has already asked for. */
  double following = a->launch->warm ? 0 : FOLLOWING * fmax(a->first_wave, sharing->new_to_wave * use.l2_misses);
  /* Not so for an array that they all go through after each has fetched its own part, as in n-body. */
  if (sharing->everywhere >= 0.5 && 2 * use.unshared * GX_SECTOR_BYTES >= journey.buffer_bytes) following = 0;
  journey.l1_misses = reuse->lost_by_l1 / (double)touch->count +
                      reuse->first_in_l1 * fmax(a->first_wave, sharing->new_to_l1 * use.l1_misses);
  journey.l2_misses = lost / fetched + reuse->first_in_l2 * fmax(following, sharing->waits * use.l2_misses);
  return journey;
}

static void settle(const analysis *a, const gx_trace *trace, gx_touch *touch, const gx_reuse *reuse,
                   gx_traffic_totals *totals) {
  if (!reuse->lines) return;
  gx_journey journey = journey_of(a, touch, reuse);
  touch->traffic = gx_touch_cost(a->launch->costs, touch, reuse, a->sharing[touch->origin].scattered, &journey);
  double times = trace->weight * touch->weight;
  *(gx_touch_writes(touch) ? &totals->l2_write_sectors : &totals->l2_read_sectors) += times * journey.l2_sectors;
  totals->dram_read_sectors += times * journey.dram_reads;
  totals->dram_write_sectors += times * journey.dram_writes;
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
  /* However evenly its atomics are spread, a small buffer has few units to serve them. */
  for (size_t i = 0; i < a->launch->buffer_count; i++) {
    double bytes = (double)a->launch->buffer_bytes[i], units = fmax(fmin(4, ceil(bytes / 256)), bytes / 512);
    if (units > 0) totals->hottest_atomics = fmax(totals->hottest_atomics, a->uses[i].atomic_cycles / units);
  }
  reuse = a->reuse;
  for (const gx_trace *trace = a->traces; trace < a->traces + a->trace_count; trace++)
    for (size_t i = 0; trace->weight > 0 && i < trace->touch_count; i++)
      settle(a, trace, &trace->touches[i], reuse++, totals);
  return true;
}

bool gx_traffic_resolve(const gx_traffic_launch *launch, gx_trace *traces, size_t trace_count,
                        gx_traffic_totals *totals) {
  analysis a = {.launch = launch, .traces = traces, .trace_count = trace_count};
  double blocks = (double)launch->grid[0] * launch->grid[1] * launch->grid[2];
  a.first_wave = fmin(1, (double)launch->sms * launch->resident_blocks / blocks);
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
