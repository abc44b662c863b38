#include "memory/touch_cost.h"

#include "memory/lines.h"

#include <math.h>

/* Of L1's data stage, for each sector of a large fill. */
static const double FILL_CYCLES = 0.14;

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

static double crowded_extra(const gx_memory_timing *costs, const gx_touch *touch, double extra, double bytes) {
  bool stores = gx_touch_writes(touch);
  double plain = stores ? costs->l2_write_sector : costs->l2_read_sector;
  return (plain + extra) * gx_slice_imbalance(bytes, stores) - plain;
}

gx_traffic gx_touch_cost(const gx_memory_timing *costs, const gx_touch *touch, const gx_reuse *reuse, bool scattered,
                         const gx_journey *journey) {
  double l2 = journey->l2_sectors, a_line = (double)touch->count / reuse->lines;
  double extra = l2_extra(costs, touch, a_line);
  if (scattered && !gx_touch_is_atomic(touch)) extra = crowded_extra(costs, touch, extra, journey->buffer_bytes);

  /* L2 gathers a dense pattern's stores into lines before it writes them back. */
  double read_a_line = fmax(a_line, gx_touch_reads(touch) ? 2 : 1);
  double written_a_line = journey->dense ? GX_LINE_SECTORS : a_line;
  double opened = journey->sparseness * reuse->isolated_lines / reuse->lines;
  double reading = journey->dram_reads * dram_effort(costs->dram_read_opening, 2, read_a_line, opened);
  double writing = journey->dram_writes * dram_effort(costs->dram_write_opening, 1, written_a_line, opened);
  double pages = reuse->pages > 1 ? reuse->pages : reuse->isolated_lines > 0;

  /* What a load brings is written to L1 through the stage that serves hits. */
  double filling = touch->kind == GX_TOUCH_LOAD ? fmax(fmin(1, l2 / GX_LINE_SECTORS), l2 * FILL_CYCLES) : 0;
  /* A load that waits for an earlier one's miss is served four sectors at a time, so a misaligned one takes two passes.
   */
  double passes = ceil((double)touch->count / GX_LINE_SECTORS);
  double replays = reuse->pending * fmax(0, passes - touch->traffic.wavefronts);
  return (gx_traffic){
      .wavefronts = (float)(touch->traffic.wavefronts + filling + replays),
      .l2_sectors = (float)l2,
      .dram_sectors = (float)(reading + writing),
      .extra_cycles = (float)(l2 * extra),
      .dram_opposed = (float)(touch->kind == GX_TOUCH_STORE || touch->kind == GX_TOUCH_REDUCTION ? reading : writing),
      .dram_pages = (float)(pages * (scattered ? fmin(1, journey->l2_misses) : 1)),
      .l1_hits = (float)(1 - waiting_chance(journey->l1_misses, reuse->lines, scattered)),
      .l2_hits = (float)(1 - waiting_chance(journey->l2_misses, reuse->lines, scattered)),
  };
}
