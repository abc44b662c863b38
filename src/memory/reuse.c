#include "memory/reuse.h"

#include "memory/capacity.h"
#include "memory/lines.h"

#include <math.h>
#include <stdlib.h>

enum {
  PAGE_LINES = 8,            /* that DRAM delays alike */
  MERGING_INSTRUCTIONS = 32, /* the most between two stores that L1 merges */
  PENDING_INSTRUCTIONS = 64, /* after a miss, within which a load finds that line's data still on its way */
};

typedef struct {
  const gx_sharing *sharing;
  const uint32_t *loop; /* for each instruction, a number that its outermost loop shares */
  const gx_memory_timing *costs;
  gx_lines lines;
  gx_lines stretches; /* of lines that share an atomic unit */
  double hottest;
  const gx_touch *latest[UINT8_MAX + 1]; /* of each warp */
  uint8_t latest_lines[UINT8_MAX + 1];
  gx_fill l1, l2;
  double l1_share, l2_share; /* bytes that one resident block can count on */
} replay;

/* A warp that comes back to an earlier instruction has closed a loop over everything between the two. */
static void number_loops(const gx_touch *const *touches, uint32_t *loop, size_t origins) {
  uint32_t last[UINT8_MAX + 1] = {0};
  for (; *touches; touches++) {
    const gx_touch *touch = *touches;
    if (last[touch->warp] > loop[touch->origin]) loop[touch->origin] = last[touch->warp];
    last[touch->warp] = touch->origin;
  }
  uint32_t number = 0, end = 0;
  for (uint32_t origin = 0; origin < origins; origin++) {
    number += origin > end;
    if (loop[origin] > end) end = loop[origin];
    loop[origin] = number;
  }
}

static void bring(gx_fill *fill, const gx_touch *touch, double bytes) {
  fill->traced += bytes;
  fill->whole += bytes * touch->weight;
}

/* The iterations traced from a loop are consecutive, so the skipped ones don't come between two of them. */
static double lost(const replay *r, const gx_touch *touch, const gx_line *line, gx_fill now, gx_fill then,
                   double share) {
  bool same_window = line->weight == touch->weight && r->loop[line->last_origin] == r->loop[touch->origin];
  return 1 - gx_survival((same_window ? now.traced - then.traced : now.whole - then.whole) / share);
}

/* How many of the wanted sectors the block has had and lost. A line that comes back has only those that were asked for.
 */
static double refetch(gx_stay *stay, unsigned had, unsigned wanted, double gone) {
  if (gone > 0 && (gone >= stay->doubt || !stay->doubtful)) {
    stay->doubt = (float)gone;
    stay->doubtful = (uint8_t)had;
  }
  double sectors = gx_sectors_in(wanted & stay->doubtful) * (double)stay->doubt;
  sectors += gx_sectors_in(wanted & had & ~stay->doubtful) * gone;
  stay->doubtful &= (uint8_t)~wanted;
  return sectors;
}

/* L1 holds a few lines of stores back, and merges into them a warp's next ones, as for the x, y and z of a point. That
   nearly always works for four lines a warp, and never for eight. Returns the chance. */
static double merging_chance(const replay *r, const gx_touch *touch, const gx_line *line) {
  const gx_touch *before = r->latest[touch->warp];
  if (touch->kind != GX_TOUCH_STORE || touch->buffer == GX_LOCAL_MEMORY || !before || line->last_store != before ||
      touch->order - before->order > MERGING_INSTRUCTIONS) {
    return 0;
  }
  return fmin(1, fmax(0, (7.7 - r->latest_lines[touch->warp]) / 4));
}

/* Returns the fraction of the part's sectors that go on to L2. */
static double pass_l1(replay *r, const gx_touch *touch, gx_line *line, unsigned mask, gx_reuse *out) {
  bool local = touch->buffer == GX_LOCAL_MEMORY;
  double gone = line->in_l1 ? lost(r, touch, line, r->l1, line->l1.filled, r->l1_share) : 1;
  double fresh = 0;
  double refetched = gx_sectors_in(mask) - gx_sectors_in(mask & line->written) * merging_chance(r, touch, line);
  if (touch->kind == GX_TOUCH_LOAD) {
    fresh = (double)gx_sectors_in(mask & ~line->in_l1) * r->sharing[touch->origin].new_to_l1;
    refetched = refetch(&line->l1, line->in_l1, mask, gone);
    out->first_in_l1 |= (mask & ~line->in_l1) != 0;
    if (touch->order - line->fetched <= PENDING_INSTRUCTIONS) out->pending = fmaxf(out->pending, line->pending);
    if (fresh + refetched > 0) {
      line->fetched = touch->order;
      line->pending = (float)fmin(1, (fresh + refetched) / fmax(1, gx_sectors_in(mask & ~line->in_l1)));
    }
  }
  if (touch->kind == GX_TOUCH_LOAD || (local && touch->kind == GX_TOUCH_STORE)) {
    bring(&r->l1, touch, gone * GX_LINE_BYTES * r->sharing[touch->origin].new_to_l1);
    line->in_l1 |= mask;
    line->l1.filled = r->l1;
  }
  out->new_to_l1 += (float)fresh;
  out->lost_by_l1 += (float)refetched;
  return (fresh + refetched) / gx_sectors_in(mask);
}

static void pass_l2(replay *r, const gx_touch *touch, gx_line *line, unsigned mask, double reaching, gx_reuse *out) {
  double unshared = r->sharing[touch->origin].new_to_l2;
  double gone = line->in_l2 ? reaching * lost(r, touch, line, r->l2, line->l2.filled, r->l2_share) : 0;
  unsigned needed = gx_touch_reads(touch) ? gx_with_partners(mask) : mask;
  double fresh = gx_sectors_in(needed & ~line->in_l2) * unshared;
  double refetched = reaching > 0 ? refetch(&line->l2, line->in_l2, needed, gone) * unshared : 0;
  out->first_in_l2 |= (needed & ~line->in_l2) != 0;
  out->new_to_l2 += (float)fresh;
  out->lost_by_l2 += (float)refetched;
  line->cleaned = fmaxf(line->cleaned, (float)gone);
  if (gx_touch_writes(touch)) {
    double dirtied = gx_sectors_in(mask & ~line->written) + (double)line->cleaned * gx_sectors_in(mask & line->written);
    out->dirtied += (float)dirtied * r->sharing[line->first_origin].new_to_l2;
    line->written |= mask;
    line->cleaned = 0;
  }
  bring(&r->l2, touch, (fresh + refetched) * GX_SECTOR_BYTES);
  line->in_l2 |= needed;
  line->l2.filled = r->l2;
}

static bool is_isolated(const replay *r, const gx_line *line, gx_line_part part) {
  if (line->in_l2) return false;
  const gx_line *before = part.mask & 3 ? gx_lines_find(&r->lines, part.number - 1) : NULL;
  return !before || !(before->in_l2 & 12);
}

/* Lanes on one address take turns; those on different addresses of a sector go together. */
static double atomic_cycles(const gx_memory_timing *costs, const gx_touch *touch, unsigned mask) {
  double rounds = fmax(1, touch->repeats), spare_lanes = fmax(0, touch->lanes - touch->bytes / 4.0);
  if (touch->count > 1) rounds = fmin(rounds, 1 + 2 * spare_lanes / (3 * touch->count));
  return rounds * fmax(gx_sectors_in(mask) * costs->atomic_serial, touch->floating ? costs->atomic_serial_float : 0);
}

/* Each aligned kilobyte has two units, for alternate pairs of lines. Small buffers are aligned to half of that. */
static bool queue_atomics(replay *r, uint64_t number, double cycles) {
  uint64_t line = number + 4;
  gx_line *stretch = gx_lines_enter(&r->stretches, line / 8 * 2 + line / 2 % 2);
  if (!stretch) return false;
  stretch->atomics += (float)cycles;
  r->hottest = fmax(r->hottest, stretch->atomics);
  return true;
}

static bool replay_touch(replay *r, const gx_trace *trace, const gx_touch *touch, gx_reuse *out) {
  *out = (gx_reuse){0};
  uint64_t last_page = UINT64_MAX;
  for (gx_line_part part = {0}; gx_next_line(trace, touch, &part);) {
    gx_line *line = gx_lines_enter(&r->lines, part.number);
    if (!line) return false;
    if (!line->in_l2) line->first_origin = touch->origin;
    out->lines++;
    out->isolated_lines += is_isolated(r, line, part);
    if (gx_with_partners(part.mask) & ~line->in_l2 && part.number / PAGE_LINES != last_page) {
      last_page = part.number / PAGE_LINES;
      out->pages++;
    }
    double reaching = pass_l1(r, touch, line, part.mask, out);
    /* Blocks take turns at the same local memory, which therefore stays in L2. */
    if (touch->buffer != GX_LOCAL_MEMORY) pass_l2(r, touch, line, part.mask, reaching, out);
    if (gx_touch_is_atomic(touch)) {
      double cycles = atomic_cycles(r->costs, touch, part.mask);
      out->atomic_cycles += (float)cycles;
      bool contended = r->sharing[line->first_origin].everywhere > 0.9;
      if (contended && !queue_atomics(r, part.number, cycles * touch->weight)) return false;
    }
    line->weight = touch->weight;
    line->last_origin = touch->origin;
    if (touch->kind == GX_TOUCH_STORE) line->last_store = touch;
  }
  r->latest[touch->warp] = touch;
  r->latest_lines[touch->warp] = out->lines;
  return true;
}

bool gx_find_reuse(const gx_traffic_launch *launch, const gx_trace *trace, const gx_sharing *sharing, size_t origins,
                   gx_reuse *reuse, double *hottest_atomics) {
  if (!trace->touch_count) return true;
  double blocks = (double)launch->grid[0] * launch->grid[1] * launch->grid[2];
  double wave = fmin(blocks, (double)launch->sms * launch->resident_blocks);
  const gx_touch **touches = gx_in_time_order(trace);
  uint32_t *loop = calloc(origins, sizeof *loop);
  replay r = {.sharing = sharing,
              .loop = loop,
              .costs = launch->costs,
              .l1_share = launch->l1_bytes / ceil(wave / launch->sms),
              .l2_share = launch->l2_bytes * launch->costs->l2_usable / wave};
  bool ok = touches && loop;
  if (ok) number_loops(touches, loop, origins);
  for (size_t i = 0; ok && i < trace->touch_count; i++)
    ok = replay_touch(&r, trace, touches[i], &reuse[touches[i] - trace->touches]);
  *hottest_atomics += r.hottest * trace->weight;
  gx_lines_free(&r.stretches);
  gx_lines_free(&r.lines);
  free(loop);
  free(touches);
  return ok;
}
