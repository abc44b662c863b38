/* Three kinds of reuse take sectors off the way to DRAM, in turn: within a block, between neighbouring blocks, and
   the rest, which shows as more new sectors than a buffer has. */
#include "model/traffic.h"

#include "model/capacity.h"
#include "model/lines.h"
#include "model/reuse.h"

#include <math.h>
#include <stdlib.h>

/* The part of a miss that a block waits for when the nearest and luckiest of many has asked first. */
static const double FOLLOWING = 0.8;
/* Of L1's data stage, for each sector of a large fill. */
static const double FILL_CYCLES = 0.14;
/* How often a row of a tile finds its DRAM page closed, when blocks that run together are far apart. */
static const double TILE_SPARSENESS = 0.35;

/* One buffer over the whole grid, in sectors. */
typedef struct {
  double scattered, dirtied_lines, bytes_stored, stored_blind;              /* blind: stored to while absent from L2 */
  double cached_sectors, cached_lines;                                      /* of its loads through L1 */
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

/* L2's cycles for each sector, beyond those of a plain load or store of whole lines. */
static double l2_extra(const gx_memory_timing *c, const gx_touch *touch, double a_line) {
  bool whole = 4 * touch->bytes > 3 * touch->count * GX_SECTOR_BYTES;
  switch (touch->kind) {
  case GX_TOUCH_STORE:
    return fmax(whole ? c->l2_write_sector : c->l2_partial_sector, c->l2_write_line / a_line) - c->l2_write_sector;
  case GX_TOUCH_ATOMIC: return fmax(c->l2_atomic_sector, c->l2_atomic_line / a_line) - c->l2_read_sector;
  case GX_TOUCH_REDUCTION: return fmax(c->l2_reduction_sector, c->l2_reduction_line / a_line) - c->l2_write_sector;
  case GX_TOUCH_LOAD_L2:
    /* With no L1 to gather them, each wavefront's lanes make a request of their own. */
    return fmax(0, c->l2_read_line * fmax(1 / a_line, (double)touch->traffic.wavefronts / touch->count) -
                       c->l2_read_sector);
  default: return fmax(0, c->l2_read_line / a_line - c->l2_read_sector);
  }
}

/* The chance that a request waits for the next level. Random lines miss one by one; regular ones miss together. */
static double waiting_chance(double line_misses, unsigned lines, bool scattered) {
  line_misses = fmin(1, line_misses);
  return scattered ? 1 - pow(1 - line_misses, lines) : line_misses;
}

/* Sectors' worth of DRAM time for each sector moved. Opening a page overlaps with longer transfers, and costs nothing
   where a regular pattern comes for the rest of the page too. */
static double dram_effort(double opening, double probed_sectors, double sectors_a_line, double sparseness) {
  double overlapped = (8 - sectors_a_line) / (8 - probed_sectors);
  return 1 + opening * overlapped * sparseness / sectors_a_line;
}

static void settle(const analysis *a, const gx_trace *trace, gx_touch *touch, const gx_reuse *reuse,
                   gx_traffic_totals *totals) {
  if (!reuse->lines) return;
  const gx_memory_timing *costs = a->launch->costs;
  buffer_use use = in_a_buffer(a, touch) ? a->uses[touch->buffer] : (buffer_use){.l1_misses = 1};
  double l2 = reuse->new_to_l1 * use.l1_misses + reuse->lost_by_l1;
  double lost = reuse->lost_by_l2 * use.l2_losses;
  double absent = reuse->new_to_l2 * use.l2_misses + lost;
  double written = reuse->dirtied * use.written_back;
  double read = gx_touch_reads(touch) ? absent : written * use.filled;

  double a_line = (double)touch->count / reuse->lines, read_a_line = fmax(a_line, gx_touch_reads(touch) ? 2 : 1);
  const gx_sharing *sharing = &a->sharing[touch->origin];
  double sparseness = fmax(use.sparseness, sharing->leaps ? TILE_SPARSENESS : 0) * reuse->isolated_lines / reuse->lines;
  /* L2 gathers a dense pattern's stores into lines before it writes them back. */
  double written_a_line = use.sparseness < TILE_SPARSENESS ? GX_LINE_SECTORS : a_line;
  double reading = read * dram_effort(costs->dram_read_opening, 2, read_a_line, sparseness);
  double writing = written * dram_effort(costs->dram_write_opening, 1, written_a_line, sparseness);

  double l1_misses = reuse->lost_by_l1 / touch->count, l2_misses = lost / (read_a_line * reuse->lines);
  if (sharing->scattered) {
    l1_misses = l2 / touch->count;
    l2_misses = absent / (read_a_line * reuse->lines);
  } else {
    /* The first wave waits even for what another block has already asked for. */
    l1_misses += reuse->first_in_l1 * fmax(a->first_wave, sharing->new_to_l1 * use.l1_misses);
    l2_misses += reuse->first_in_l2 *
                 fmax(a->launch->warm ? 0 : FOLLOWING * fmax(a->first_wave, sharing->new_to_wave * use.l2_misses),
                      sharing->waits * use.l2_misses);
  }
  unsigned pages = reuse->pages > 1 ? reuse->pages : reuse->isolated_lines > 0;
  double extra = l2_extra(costs, touch, a_line);
  if (sharing->scattered && in_a_buffer(a, touch) && !gx_touch_is_atomic(touch)) {
    bool stores = gx_touch_writes(touch);
    double plain = stores ? costs->l2_write_sector : costs->l2_read_sector;
    extra = (plain + extra) * gx_slice_imbalance((double)a->launch->buffer_bytes[touch->buffer], stores) - plain;
  }
  /* What a load brings is written to L1 through the stage that serves hits. */
  bool fills = touch->kind == GX_TOUCH_LOAD;
  double filling = fills ? fmax(fmin(1, l2 / GX_LINE_SECTORS), l2 * FILL_CYCLES) : 0;
  touch->traffic = (gx_traffic){
      .wavefronts = (float)(touch->traffic.wavefronts + filling),
      .l2_sectors = (float)l2,
      .dram_sectors = (float)(reading + writing),
      .extra_cycles = (float)(l2 * extra),
      .dram_opposed = (float)(touch->kind == GX_TOUCH_STORE || touch->kind == GX_TOUCH_REDUCTION ? reading : writing),
      .dram_pages = (float)(pages * (sharing->scattered ? fmin(1, l2_misses) : 1)),
      .l1_hits = (float)(1 - waiting_chance(l1_misses, reuse->lines, sharing->scattered)),
      .l2_hits = (float)(1 - waiting_chance(l2_misses, reuse->lines, sharing->scattered)),
  };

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
