#include "memory/neighbours.h"

#include "memory/capacity.h"
#include "memory/lines.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
  AXES = 3,
  AXIS_SETS = 1 << AXES,
  COMPARED_TOUCHES = 8,
  GRANULE_BYTES = 64,
  PAGE_BYTES = 4096,
  LONGEST_PHASED_STEP = 512,
  FEWEST_FOR_DISTANT = 12
};

enum { SAMPLE, NEAREST, DISTANT, SIDES };

typedef struct {
  const gx_trace *sample, *witness[AXES];
  const gx_trace *distant; /* far along the nearest axis, or NULL */
  gx_lines own, witness_lines[AXES];
  unsigned axes;    /* a bit for each axis that has a witness */
  int nearest_axis; /* the lowest of them */
} neighbourhood;

/* One instruction's sectors that are new to the block, by the set of axes along which a neighbour has them too. */
typedef struct {
  double by_axes[AXIS_SETS], total, everywhere;
  double requests[AXIS_SETS];                  /* by the axes along which neighbours have all of their new sectors */
  uint64_t addresses[SIDES][COMPARED_TOUCHES]; /* its first ones */
  unsigned address_count[SIDES];
  int buffer;
} tally;

int gx_traffic_witnesses(const uint32_t grid[3], const uint32_t block[3], uint32_t witnesses[3][3]) {
  int count = 0;
  for (int axis = 0; axis < AXES; axis++) {
    if (grid[axis] < 2) continue;
    memcpy(witnesses[count], block, sizeof witnesses[count]);
    witnesses[count++][axis] = block[axis] ? block[axis] - 1 : 1;
  }
  int nearest = grid[0] > 1 ? 0 : grid[1] > 1 ? 1 : 2;
  if (count < AXES && grid[nearest] >= FEWEST_FOR_DISTANT) {
    uint32_t apart = grid[nearest] / 3 | 1;
    memcpy(witnesses[count], block, sizeof witnesses[count]);
    witnesses[count++][nearest] = block[nearest] > apart ? block[nearest] - apart : block[nearest] + apart;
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
  const gx_touch **touches = gx_in_time_order(trace);
  bool ok = touches != NULL;
  for (size_t i = 0; ok && i < trace->touch_count; i++) {
    const gx_touch *touch = touches[i];
    for (gx_line_part part = {0}; touch->buffer != GX_LOCAL_MEMORY && gx_next_line(trace, touch, &part);) {
      gx_line *line = gx_lines_enter(lines, part.number);
      ok = line != NULL;
      if (!ok) break;
      if (!line->in_l2) line->first_origin = touch->origin;
      line->in_l2 |= l2_mask(touch, part.mask);
    }
  }
  free(touches);
  return ok;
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
  const gx_touch **touches = gx_in_time_order(trace);
  bool ok = touches != NULL;
  for (size_t i = 0; ok && i < trace->touch_count; i++) {
    const gx_touch *touch = touches[i];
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
  free(touches);
  return ok;
}

static void note_addresses(const gx_trace *trace, int side, tally *tallies) {
  for (const gx_touch *touch = trace->touches; touch < trace->touches + trace->touch_count; touch++) {
    tally *of = &tallies[touch->origin];
    if (touch->count && of->address_count[side] < COMPARED_TOUCHES)
      of->addresses[side][of->address_count[side]++] =
          trace->sectors[touch->first + touch->count / 2] * GX_SECTOR_BYTES + touch->offset;
  }
}

/* A regular pattern moves by one offset from block to block; a random one by offsets as varied as its buffer is big. */
static bool is_scattered(const gx_traffic_launch *launch, const tally *of) {
  if (of->buffer < 0 || (size_t)of->buffer >= launch->buffer_count) return false;
  double least = INFINITY, most = -INFINITY;
  for (unsigned i = 0; i < of->address_count[SAMPLE] && i < of->address_count[NEAREST]; i++) {
    double offset = (double)of->addresses[SAMPLE][i] - (double)of->addresses[NEAREST][i];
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

/* The chance that no earlier wave has left in L2 what the blocks along a set of axes share. */
static double first_wave_chance(const gx_traffic_launch *launch, unsigned axes, const double chances[AXIS_SETS]) {
  double wave = (double)launch->sms * launch->resident_blocks, apart = 1, chance = 1;
  for (int axis = 0; axis < AXES; axis++) {
    double together = fmin(launch->grid[axis], fmax(1, wave / apart));
    if (axes >> axis & 1) chance *= fmin(1, together * chances[1U << axis]);
    apart *= launch->grid[axis];
  }
  return chance;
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

/* A block's sectors in one buffer: all, those that neighbours along the other axes don't bring, and how many of the
   latter begin a run of consecutive ones. */
typedef struct {
  double all, unshared, runs;
} footprint;

static footprint footprint_in(const neighbourhood *near, const tally *tallies, int buffer,
                              const double chances[AXIS_SETS]) {
  footprint found = {0};
  for (const gx_line *line = near->own.slots; line < near->own.slots + near->own.capacity; line++) {
    if (!line->key || tallies[line->first_origin].buffer != buffer) continue;
    const gx_line *before = gx_lines_find(&near->own, line->key - 2);
    unsigned preceded = (unsigned)line->in_l2 << 1 | (before ? before->in_l2 >> (GX_LINE_SECTORS - 1) : 0);
    for (unsigned sector = 1; sector < 1U << GX_LINE_SECTORS; sector <<= 1) {
      if (!(line->in_l2 & sector)) continue;
      double missed = line->weight * chances[axes_having(near, line->key - 1, sector) & ~(1U << near->nearest_axis)];
      found.all += line->weight;
      found.unshared += missed;
      if (!(preceded & sector)) found.runs += missed;
    }
  }
  return found;
}

/* Bytes by which an instruction's first address moves for each block between the sample and another. */
static double step_to(const neighbourhood *near, const tally *of, int side) {
  const gx_trace *other = side == DISTANT ? near->distant : near->witness[near->nearest_axis];
  double blocks = (double)near->sample->block[near->nearest_axis] - other->block[near->nearest_axis];
  return fabs((double)(int64_t)(of->addresses[SAMPLE][0] - of->addresses[side][0]) / blocks);
}

/* What the sample shares with its nearest neighbour may depend on its place: blocks may step by a part of DRAM's 64
   bytes, or move on through a buffer only a group at a time. Returns the fraction of the block's sectors in the
   instruction's buffer that miss on average, or -1 where the neighbour is typical. */
static double mean_misses(const gx_traffic_launch *launch, const neighbourhood *near, const tally *tallies,
                          const tally *of, const double chances[AXIS_SETS]) {
  if (!of->address_count[NEAREST] || of->buffer < 0 || (size_t)of->buffer >= launch->buffer_count) return -1;
  double step = step_to(near, of, NEAREST), mean_step = of->address_count[DISTANT] ? step_to(near, of, DISTANT) : step;
  double blocks = (double)launch->grid[0] * launch->grid[1] * launch->grid[2];
  bool sweeps = 4 * mean_step * blocks >= (double)launch->buffer_bytes[of->buffer];
  bool in_groups = sweeps && (step < 0.75 * mean_step || step > 1.5 * mean_step);
  bool in_parts = fmod(step, GRANULE_BYTES) != 0 && step <= LONGEST_PHASED_STEP;
  if (!in_groups && !in_parts) return -1;

  footprint own = footprint_in(near, tallies, of->buffer, chances);
  double bytes = in_parts ? own.runs * step : mean_step * own.unshared / own.all;
  if (in_groups) {
    double share = (double)launch->buffer_bytes[of->buffer] / blocks;
    bytes = in_parts ? fmin(bytes, fmax(mean_step, share)) : fmax(bytes, step > 0 ? share : 0);
  }
  double stepped = fmin(own.unshared, bytes / GX_SECTOR_BYTES);
  return (stepped + (own.unshared - stepped) * chances[1U << near->nearest_axis]) / own.all;
}

static void average_over_places(const gx_traffic_launch *launch, const neighbourhood *near, const tally *tallies,
                                const double chances[AXIS_SETS], gx_sharing *sharing, size_t origins) {
  for (size_t i = 0; i < origins; i++) {
    if (tallies[i].total <= 0 || sharing[i].scattered || sharing[i].averaged) continue;
    float missed = (float)mean_misses(launch, near, tallies, &tallies[i], chances);
    for (size_t j = 0; missed >= 0 && j < origins; j++) {
      if (tallies[j].buffer != tallies[i].buffer || tallies[j].total <= 0 || sharing[j].scattered) continue;
      sharing[j].new_to_l1 = sharing[j].new_to_wave = 1;
      sharing[j].new_to_l2 = sharing[j].waits = missed;
      sharing[j].everywhere = 0;
      sharing[j].averaged = true;
    }
  }
}

static void conclude(const gx_traffic_launch *launch, const neighbourhood *near, const tally *tallies,
                     gx_sharing *sharing, size_t origins) {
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
    double requests = 0, waits = 0, new_to_wave = 0;
    for (int set = 0; set < AXIS_SETS; set++) {
      requests += of->requests[set];
      waits += of->requests[set] * chances[set];
      new_to_wave += of->requests[set] * fmax(chances[set], first_wave_chance(launch, set, chances));
    }
    sharing[i].waits = (float)(waits / requests);
    sharing[i].new_to_wave = (float)(new_to_wave / requests);
    sharing[i].leaps = of->address_count[NEAREST] && step_to(near, of, NEAREST) > PAGE_BYTES;
    sharing[i].scattered = is_scattered(launch, of);
    sharing[i].everywhere = (float)(of->everywhere / of->total);
    sharing[i].new_to_l1 = (float)(1 - sharing[i].everywhere * (1 - fetched));
    if (!sharing[i].scattered) sharing[i].new_to_l2 = (float)(missed_sectors(of, chances) / of->total);
  }
  average_over_places(launch, near, tallies, chances, sharing, origins);
}

bool gx_find_sharing(const gx_traffic_launch *launch, const gx_trace *traces, size_t trace_count, gx_sharing *sharing,
                     size_t origins) {
  for (size_t i = 0; i < origins; i++)
    sharing[i] = (gx_sharing){.new_to_l1 = 1, .new_to_l2 = 1, .waits = 1};
  neighbourhood near = best_neighbourhood(traces, trace_count);
  if (!near.axes || !origins) return true;

  near.nearest_axis = __builtin_ctz(near.axes);
  for (const gx_trace *trace = traces; trace < traces + trace_count; trace++)
    if (trace->weight <= 0 && adjacent_axis(near.sample, trace) < 0) near.distant = trace;
  tally *tallies = calloc(origins, sizeof *tallies);
  bool ok = tallies != NULL;
  for (int axis = 0; ok && axis < AXES; axis++) {
    if (!near.witness[axis]) continue;
    ok = gather_lines(near.witness[axis], &near.witness_lines[axis]);
    if (axis == near.nearest_axis) note_addresses(near.witness[axis], NEAREST, tallies);
  }
  ok = ok && tally_sample(&near, tallies);
  if (ok) {
    note_addresses(near.sample, SAMPLE, tallies);
    if (near.distant) note_addresses(near.distant, DISTANT, tallies);
    conclude(launch, &near, tallies, sharing, origins);
  }
  for (int axis = 0; axis < AXES; axis++)
    gx_lines_free(&near.witness_lines[axis]);
  gx_lines_free(&near.own);
  free(tallies);
  return ok;
}
