#include "model/neighbours.h"

#include "model/capacity.h"
#include "model/lines.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { AXES = 3, AXIS_SETS = 1 << AXES, COMPARED_TOUCHES = 8, GRANULE_BYTES = 64, LONGEST_PHASED_STEP = 512 };

typedef struct {
  const gx_trace *sample, *witness[AXES];
  gx_lines own, witness_lines[AXES];
  unsigned axes; /* a bit for each axis that has a witness */
  int nearest_axis; /* the lowest of them */
} neighbourhood;

/* One instruction's sectors that are new to the block, by the set of axes along which a neighbour has them too. */
typedef struct {
  double by_axes[AXIS_SETS], total, everywhere;
  double requests[AXIS_SETS];              /* by the axes along which neighbours have all of their new sectors */
  uint64_t addresses[2][COMPARED_TOUCHES]; /* its first addresses in the sample and in a witness */
  unsigned address_count[2];
  int buffer;
} tally;

int gx_traffic_witnesses(const uint32_t grid[3], const uint32_t block[3], uint32_t witnesses[3][3]) {
  int count = 0;
  for (int axis = 0; axis < AXES; axis++) {
    if (grid[axis] < 2) continue;
    memcpy(witnesses[count], block, sizeof witnesses[count]);
    witnesses[count++][axis] = block[axis] ? block[axis] - 1 : 1;
  }
  return count;
}

/* The axis along which two blocks are adjacent, or -1. */
static int adjacent_axis(const gx_trace *a, const gx_trace *b) {
  int found = -1;
  for (int axis = 0; axis < AXES; axis++) {
    int64_t apart = llabs((int64_t)a->block[axis] - b->block[axis]);
    if (apart > 1 || (apart == 1 && found >= 0)) return -1;
    if (apart == 1) found = axis;
  }
  return found;
}

static neighbourhood best_neighbourhood(const gx_trace *traces, size_t count) {
  neighbourhood best = {0};
  for (size_t i = 0; i < count; i++) {
    if (traces[i].weight <= 0) continue;
    neighbourhood found = {.sample = &traces[i]};
    for (size_t j = 0; j < count; j++) {
      int axis = adjacent_axis(&traces[i], &traces[j]);
      if (axis < 0 || (found.witness[axis] && traces[j].block[axis] > traces[i].block[axis])) continue;
      found.witness[axis] = &traces[j];
      found.axes |= 1U << axis;
    }
    if (!best.sample || found.axes > best.axes || (found.axes == best.axes && traces[i].weight > best.sample->weight))
      best = found;
  }
  return best;
}

static unsigned l2_mask(const gx_touch *touch, unsigned mask) {
  return gx_touch_reads(touch) ? gx_with_partners(mask) : mask;
}

static bool gather_lines(const gx_trace *trace, gx_lines *lines) {
  for (const gx_touch *touch = trace->touches; touch < trace->touches + trace->touch_count; touch++) {
    for (gx_line_part part = {0}; touch->buffer != GX_LOCAL_MEMORY && gx_next_line(trace, touch, &part);) {
      gx_line *line = gx_lines_enter(lines, part.number);
      if (!line) return false;
      if (!line->in_l2) line->first_origin = touch->origin;
      line->in_l2 |= l2_mask(touch, part.mask);
    }
  }
  return true;
}

/* Returns the axes along which neighbours have all of the fresh sectors. */
static unsigned tally_line(const neighbourhood *near, const gx_touch *touch, uint64_t number, unsigned fresh,
                           tally *into) {
  unsigned theirs[AXES] = {0}, everywhere = near->axes ? fresh : 0;
  for (int axis = 0; axis < AXES; axis++) {
    const gx_line *line = gx_lines_find(&near->witness_lines[axis], number);
    theirs[axis] = line ? line->in_l2 : 0;
    if (near->witness[axis]) everywhere &= line && line->first_origin == touch->origin ? line->in_l2 : 0;
  }
  for (int sector = 0; sector < GX_LINE_SECTORS; sector++) {
    unsigned axes = (theirs[0] >> sector & 1) | (theirs[1] >> sector & 1) << 1 | (theirs[2] >> sector & 1) << 2;
    if (fresh >> sector & 1) into->by_axes[axes] += touch->weight;
  }
  into->total += (double)touch->weight * gx_sectors_in(fresh);
  into->everywhere += (double)touch->weight * gx_sectors_in(everywhere);
  return (fresh & ~theirs[0] ? 0 : 1) | (fresh & ~theirs[1] ? 0 : 2) | (fresh & ~theirs[2] ? 0 : 4);
}

static bool tally_sample(neighbourhood *near, tally *tallies) {
  const gx_trace *trace = near->sample;
  bool ok = true;
  for (const gx_touch *touch = trace->touches; ok && touch < trace->touches + trace->touch_count; touch++) {
    tallies[touch->origin].buffer = touch->buffer;
    unsigned axes = AXIS_SETS - 1, any_fresh = 0;
    for (gx_line_part part = {0}; touch->buffer != GX_LOCAL_MEMORY && gx_next_line(trace, touch, &part);) {
      gx_line *line = gx_lines_enter(&near->own, part.number);
      ok = line != NULL;
      if (!ok) break;
      unsigned fresh = l2_mask(touch, part.mask) & ~line->in_l2;
      if (!line->in_l2) *line = (gx_line){.key = line->key, .weight = touch->weight, .first_origin = touch->origin};
      line->in_l2 |= fresh;
      any_fresh |= fresh;
      if (fresh) axes &= tally_line(near, touch, part.number, fresh, &tallies[touch->origin]);
    }
    if (any_fresh) tallies[touch->origin].requests[axes] += touch->weight;
  }
  return ok;
}

static void note_addresses(const gx_trace *trace, int side, tally *tallies) {
  for (const gx_touch *touch = trace->touches; touch < trace->touches + trace->touch_count; touch++) {
    tally *of = &tallies[touch->origin];
    if (touch->count && of->address_count[side] < COMPARED_TOUCHES)
      of->addresses[side][of->address_count[side]++] = trace->sectors[touch->first + touch->count / 2] * GX_SECTOR_BYTES + touch->offset;
  }
}

/* A regular pattern moves by one offset from block to block; a random one by offsets as varied as its buffer is big. */
static bool is_scattered(const gx_traffic_launch *launch, const tally *of) {
  if (of->buffer < 0 || (size_t)of->buffer >= launch->buffer_count) return false;
  double least = INFINITY, most = -INFINITY;
  for (unsigned i = 0; i < of->address_count[0] && i < of->address_count[1]; i++) {
    double offset = (double)of->addresses[0][i] - (double)of->addresses[1][i];
    least = fmin(least, offset);
    most = fmax(most, offset);
  }
  return most - least > fmax(GX_LINE_BYTES, (double)launch->buffer_bytes[of->buffer] / 16);
}

/* For each set of axes, the chance that no neighbour along them has left a sector in L2. */
static void miss_chances(const gx_traffic_launch *launch, double bytes_a_block, double chances[AXIS_SETS]) {
  double wave = (double)launch->sms * launch->resident_blocks, apart = 1, missed[AXES];
  double capacity = launch->l2_bytes * launch->costs->l2_usable;
  for (int axis = 0; axis < AXES; axis++) {
    double together = fmax(0, 1 - apart / wave);
    double kept = together + (1 - together) * gx_survival(fmax(apart, wave) * bytes_a_block / capacity);
    missed[axis] = 1 - kept * (1 - 1.0 / launch->grid[axis]);
    apart *= launch->grid[axis];
  }
  for (unsigned set = 0; set < AXIS_SETS; set++)
    chances[set] = (set & 1 ? missed[0] : 1) * (set & 2 ? missed[1] : 1) * (set & 4 ? missed[2] : 1);
}

static double missed_sectors(const tally *of, const double chances[AXIS_SETS]) {
  double sum = 0;
  for (int set = 0; set < AXIS_SETS; set++)
    sum += of->by_axes[set] * chances[set];
  return sum;
}

static unsigned axes_having(const neighbourhood *near, uint64_t number, unsigned mask) {
  unsigned axes = 0;
  for (int axis = 0; axis < AXES; axis++) {
    const gx_line *line = gx_lines_find(&near->witness_lines[axis], number);
    if (line && line->in_l2 & mask) axes |= 1U << axis;
  }
  return axes;
}

/* Where blocks step by a part of DRAM's 64 bytes, what the sample shares with its nearest neighbour depends on its
   place in the grid. On average, each run of consecutive bytes brings one step of new ones. Returns the fraction of the
   block's sectors in the buffer that miss. */
static double average_over_phases(const neighbourhood *near, const tally *tallies, int buffer, double step_bytes,
                                  const double chances[AXIS_SETS]) {
  unsigned along = 1U << near->nearest_axis;
  double all = 0, unshared = 0, runs = 0;
  for (const gx_line *line = near->own.slots; line < near->own.slots + near->own.capacity; line++) {
    if (!line->key || tallies[line->first_origin].buffer != buffer) continue;
    const gx_line *before = gx_lines_find(&near->own, line->key - 2);
    unsigned preceded = (unsigned)line->in_l2 << 1 | (before ? before->in_l2 >> (GX_LINE_SECTORS - 1) : 0);
    for (unsigned sector = 1; sector < 1U << GX_LINE_SECTORS; sector <<= 1) {
      if (!(line->in_l2 & sector)) continue;
      double missed = line->weight * chances[axes_having(near, line->key - 1, sector) & ~along];
      all += line->weight;
      unshared += missed;
      if (!(preceded & sector)) runs += missed;
    }
  }
  double stepped = fmin(unshared, runs * step_bytes / GX_SECTOR_BYTES);
  return all > 0 ? (stepped + (unshared - stepped) * chances[along]) / all : 1;
}

static void correct_phases(const neighbourhood *near, const tally *tallies, const double chances[AXIS_SETS],
                           gx_sharing *sharing, size_t origins) {
  for (size_t i = 0; i < origins; i++) {
    const tally *of = &tallies[i];
    if (of->total <= 0 || sharing[i].scattered || sharing[i].averaged || !of->address_count[1]) continue;
    int64_t step = llabs((int64_t)(of->addresses[0][0] - of->addresses[1][0]));
    if (step % GRANULE_BYTES == 0 || step > LONGEST_PHASED_STEP) continue;
    float missed = (float)average_over_phases(near, tallies, of->buffer, (double)step, chances);
    for (size_t j = 0; j < origins; j++) {
      if (tallies[j].buffer != of->buffer || tallies[j].total <= 0 || sharing[j].scattered) continue;
      sharing[j] = (gx_sharing){.new_to_l1 = 1, .new_to_l2 = missed, .waits = fmaxf(sharing[j].waits, missed), .averaged = true};
    }
  }
}

static void conclude(const gx_traffic_launch *launch, const neighbourhood *near, const tally *tallies, gx_sharing *sharing, size_t origins) {
  tally all = {0};
  for (size_t i = 0; i < origins; i++) {
    for (int set = 0; set < AXIS_SETS; set++)
      all.by_axes[set] += tallies[i].by_axes[set];
    all.total += tallies[i].total;
    all.everywhere += tallies[i].everywhere;
  }
  /* Misses push data out, which makes more misses: settle from the case of none. */
  double chances[AXIS_SETS];
  miss_chances(launch, 0, chances);
  for (int round = 0; round < 4; round++)
    miss_chances(launch, missed_sectors(&all, chances) * GX_SECTOR_BYTES, chances);

  /* Data that all blocks read comes to an SM once, or once a wave where a wave's traffic pushes it out. */
  double visitors = fmax(1, (double)launch->grid[0] * launch->grid[1] * launch->grid[2] / launch->sms);
  double together = fmin(visitors, launch->resident_blocks);
  double wave_bytes = (all.everywhere + together * (all.total - all.everywhere)) * GX_SECTOR_BYTES;
  double kept = gx_survival(wave_bytes / launch->l1_bytes);
  double fetched = kept / visitors + (1 - kept) / together;

  for (size_t i = 0; i < origins; i++) {
    const tally *of = &tallies[i];
    if (of->total <= 0) continue;
    double requests = 0, waits = 0;
    for (int set = 0; set < AXIS_SETS; set++) {
      requests += of->requests[set];
      waits += of->requests[set] * chances[set];
    }
    sharing[i].waits = (float)(waits / requests);
    sharing[i].scattered = is_scattered(launch, of);
    sharing[i].everywhere = (float)(of->everywhere / of->total);
    sharing[i].new_to_l1 = (float)(1 - sharing[i].everywhere * (1 - fetched));
    if (!sharing[i].scattered) sharing[i].new_to_l2 = (float)(missed_sectors(of, chances) / of->total);
  }
  correct_phases(near, tallies, chances, sharing, origins);
}

bool gx_find_sharing(const gx_traffic_launch *launch, const gx_trace *traces, size_t trace_count, gx_sharing *sharing,
                     size_t origins) {
  for (size_t i = 0; i < origins; i++)
    sharing[i] = (gx_sharing){.new_to_l1 = 1, .new_to_l2 = 1, .waits = 1};
  neighbourhood near = best_neighbourhood(traces, trace_count);
  if (!near.axes || !origins) return true;

  near.nearest_axis = __builtin_ctz(near.axes);
  tally *tallies = calloc(origins, sizeof *tallies);
  bool ok = tallies != NULL;
  for (int axis = 0; ok && axis < AXES; axis++) {
    if (!near.witness[axis]) continue;
    ok = gather_lines(near.witness[axis], &near.witness_lines[axis]);
    if (axis == near.nearest_axis) note_addresses(near.witness[axis], 1, tallies);
  }
  ok = ok && tally_sample(&near, tallies);
  if (ok) {
    note_addresses(near.sample, 0, tallies);
    conclude(launch, &near, tallies, sharing, origins);
  }
  for (int axis = 0; axis < AXES; axis++)
    gx_lines_free(&near.witness_lines[axis]);
  gx_lines_free(&near.own);
  free(tallies);
  return ok;
}
