/* Finds how a counted loop's counters advance, by running just the instructions that make them on a copy of the warp.
   That tells how many trips are left, and lets the warp jump any of them. */
#include "exec/state.h"

enum { TRIALS = 3 };

typedef struct {
  gx_vector low, high;
} value;

typedef struct {
  value sides[TRIALS][2];
  uint8_t bits; /* 0 if the comparison wasn't made */
  bool is_signed;
} comparison;

typedef struct {
  gx_warp_state *warp, *copy;
  const gx_loop *loop;
  uint32_t lanes;
  value counters[TRIALS - 1][GX_MAX_COUNTERS]; /* after each trial but the last, which the copy holds */
  comparison comparisons[GX_MAX_WATCHES];
} trial;

gx_warp_state *gx_copy_warp(gx_warp_state *warp, int which) {
  gx_warp_state *copy = warp->block->kernel->copies[which];
  memcpy(copy, warp, warp->block->warp_bytes);
  copy->is_copy = true;
  copy->barrier = GX_NONE;
  return copy;
}

static void watch(trial *t, int number, const gx_step *step, const gx_note *note) {
  comparison *seen = &t->comparisons[note->watch];
  const gx_slice *slice = t->copy->block->slice;
  for (int side = 0; side < 2; side++) {
    value *operand = &seen->sides[number][side];
    memcpy(note->watches_high_half ? &operand->high : &operand->low, gx_row_of(t->copy, slice, step->low[side]),
           sizeof operand->low);
    if (!note->watches_high_half)
      memcpy(&operand->high, gx_row_of(t->copy, slice, step->high[side]), sizeof operand->high);
  }
  seen->bits = note->watches_high_half || step->code->sources[0].width == 2 ? 64 : 32;
  seen->is_signed = step->is_signed;
}

static bool run_trial(trial *t, int number) {
  gx_kernel *kernel = t->copy->block->kernel;
  const gx_slice *slice = t->copy->block->slice;
  const int32_t *indexes = slice->analysis.recurrences.items + t->loop->first_recurrence;
  for (uint32_t i = 0; i < t->loop->recurrence_count; i++) {
    const gx_place *place = &slice->places[indexes[i]];
    const gx_step *step =
        place->event == indexes[i] ? &slice->events[indexes[i]] : &slice->steps.items[place->first_step];
    gx_execution load = {kernel,     t->copy,     step,
                         step->code, step->index, .lanes = t->lanes & gx_lanes_where(t->copy, step->guard)};
    if (place->event != indexes[i] || !gx_does(step->code->action, GX_ADDRESSES)) {
      gx_compute(t->copy, step, step + 1, t->lanes);
    } else if (load.lanes && !gx_access_memory(&load)) {
      kernel->problem->kind = GX_PROBLEM_NONE;
      return false;
    }
    const gx_note *note = &slice->analysis.notes[indexes[i]];
    if (note->watch != GX_NONE && note->loop == t->loop - slice->analysis.loops.items && load.lanes)
      watch(t, number, step, note);
  }
  return true;
}

static uint64_t lane_of(const value *v, unsigned lane) {
  return (uint64_t)v->high.lanes[lane] << 32 | v->low.lanes[lane];
}

static uint64_t magnitude(int64_t step) {
  return step < 0 ? 0 - (uint64_t)step : (uint64_t)step;
}

static uint64_t least(uint64_t a, uint64_t b) {
  return a < b ? a : b;
}

/* The coming trips in which a comparison's two sides stay in the order that they had in the last one, and neither wraps
   around. A linear recurrence, such as a random generator's, looks like a counter until it runs. */
static uint64_t steady_trips(const comparison *c, unsigned lane) {
  unsigned unused_bits = 64U - c->bits;
  uint64_t top = UINT64_MAX >> unused_bits, sign = c->is_signed ? top / 2 + 1 : 0, values[2], trips = UINT64_MAX;
  int64_t steps[2];
  for (int side = 0; side < 2; side++) {
    uint64_t first = lane_of(&c->sides[0][side], lane), second = lane_of(&c->sides[1][side], lane),
             step = second - first;
    if ((lane_of(&c->sides[2][side], lane) - second - step) & top) return 0;
    values[side] = ((first - step) ^ sign) & top;
    steps[side] = unused_bits ? (int32_t)step : (int64_t)step;
    if (steps[side] != 0)
      trips = least(trips, (steps[side] > 0 ? top - values[side] : values[side]) / magnitude(steps[side]));
  }
  if (steps[0] == steps[1]) return trips;
  if (values[0] == values[1]) return 0;
  int lower = values[1] < values[0], upper = !lower;
  if (steps[lower] < steps[upper]) return trips;
  return least(trips, (values[upper] - values[lower] - 1) / ((uint64_t)steps[lower] - (uint64_t)steps[upper]));
}

/* The lanes, among those that differ from their neighbour in anything that is compared. */
static uint32_t distinct_lanes(const comparison *c, uint32_t lanes) {
  uint32_t differ = ~(lanes << 1);
  for (const value *v = c->sides[0]; v < c->sides[0] + 4; v++) {
    for (int lane = 1; lane < GX_LANES; lane++)
      differ |= (uint32_t)(((v->low.lanes[lane] ^ v->low.lanes[lane - 1]) |
                            (v->high.lanes[lane] ^ v->high.lanes[lane - 1])) != 0)
                << lane;
  }
  return differ & lanes;
}

static int64_t run_trials(trial *t, gx_warp_state *warp, const gx_loop *loop, bool keeps_counters) {
  t->warp = warp;
  t->copy = gx_copy_warp(warp, 1);
  t->loop = loop;
  t->lanes = gx_running_group(warp)->lanes;
  for (unsigned i = 0; i < loop->watch_count; i++)
    t->comparisons[i].bits = 0;
  for (int number = 0; number < TRIALS; number++) {
    if (!run_trial(t, number)) return 0;
    for (unsigned i = 0; keeps_counters && number < TRIALS - 1 && i < loop->counter_count; i++) {
      memcpy(&t->counters[number][i].low, gx_register(t->copy, loop->counters[i].low), sizeof(gx_vector));
      memcpy(&t->counters[number][i].high, gx_register(t->copy, loop->counters[i].high), sizeof(gx_vector));
    }
  }
  uint64_t trips = UINT64_MAX;
  for (const comparison *c = t->comparisons; c < t->comparisons + loop->watch_count; c++) {
    GX_EACH_OF(c->bits ? distinct_lanes(c, t->lanes) : 0) trips = least(trips, steady_trips(c, lane));
  }
  return trips < UINT64_MAX ? (int64_t)least(trips, INT64_C(1) << 40) : 0;
}

int64_t gx_count_trips(gx_warp_state *warp, const gx_loop *loop) {
  trial t;
  return run_trials(&t, warp, loop, false);
}

/* A counter whose steps turn out to differ is left behind. */
static void advance(const trial *t, unsigned i, uint64_t trips) {
  gx_counter counter = t->loop->counters[i];
  uint32_t *low = gx_register(t->warp, counter.low), *high = gx_register(t->warp, counter.high);
  uint32_t lanes = counter.low >= GX_FIRST_UNIFORM && counter.low < GX_FIRST_CONVERGENCE ? GX_ALL_LANES : t->lanes;
  uint64_t ends[GX_LANES], uneven = 0, top = counter.high == GX_ZERO ? UINT32_MAX : UINT64_MAX;
  GX_EACH_LANE {
    uint64_t start = (uint64_t)high[lane] << 32 | low[lane], first = lane_of(&t->counters[0][i], (unsigned)lane);
    uneven |= (lane_of(&t->counters[1][i], (unsigned)lane) - first - (first - start)) & (0 - (uint64_t)GX_AMONG(lanes));
    ends[lane] = start + (GX_AMONG(lanes) ? trips * (first - start) : 0);
  }
  if (uneven & top) {
    gx_assume(t->warp, t->loop->head, GX_ASSUME_TYPICAL_ITERATIONS);
    return;
  }
  GX_EACH_LANE low[lane] = (uint32_t)ends[lane];
  if (counter.high != GX_ZERO) GX_EACH_LANE high[lane] = (uint32_t)(ends[lane] >> 32);
}

int64_t gx_jump_trips(gx_warp_state *warp, const gx_loop *loop, int64_t trips) {
  trial t;
  trips = gx_earlier(trips, run_trials(&t, warp, loop, true));
  for (unsigned i = 0; trips > 0 && i < loop->counter_count; i++)
    advance(&t, i, (uint64_t)trips);
  return trips;
}
