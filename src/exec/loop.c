/* Skips most iterations of a counted loop. Two iterations show each counter's step and so how many remain; a few
   windows of consecutive iterations are then executed, each standing for a stretch, and the counters jump the rest. */
#include "exec/state.h"

enum {
  WINDOW_INSTRUCTIONS = 1024, /* about what the windows of one loop execute */
  MAX_WINDOW = 32,
  UNEVEN_WINDOWS = 4,
  BUILDING_INSTRUCTIONS = 16384, /* a loop that builds values for later runs whole up to this */
  POLLS_BEFORE_BREAKING = 2,
  POLLS_BEFORE_LEAVING = 6,
};

typedef enum { LEARNING, WAITING, LEADING_IN, IN_WINDOW } phase;

typedef struct {
  uint64_t latest[GX_LANES], step[GX_LANES];
  uint32_t uneven; /* the lanes whose last two steps differ */
} progression;

struct gx_loop_state {
  phase phase;
  uint32_t lanes;
  uint64_t left;     /* iterations before the phase ends */
  unsigned seen;     /* iterations observed in a row, up to 3 */
  unsigned patience; /* iterations to wait after failing to learn */
  unsigned windows, window, lead_in;
  uint64_t trips_left, trips, jump_after;
  double weight_outside;
  uint64_t changes;
  unsigned futile_polls;
  progression compared[GX_MAX_WATCHES][2];
  gx_vector low_halves[GX_MAX_WATCHES][2];
  uint8_t compared_bits[GX_MAX_WATCHES];
  bool compared_signed[GX_MAX_WATCHES];
  progression counters[];
};

typedef struct {
  gx_executor *executor;
  gx_warp *warp;
  const gx_loop *loop;
  gx_loop_state *state;
  int32_t index;
} visit;

static void extend(progression *p, int lane, uint64_t value, uint64_t mask) {
  uint64_t step = (value - p->latest[lane]) & mask;
  p->uneven = (p->uneven & ~(1U << lane)) | (uint32_t)(step != p->step[lane]) << lane;
  p->latest[lane] = value;
  p->step[lane] = step;
}

void gx_watch(const gx_issue *issue, const gx_operation *comparison) {
  const gx_note *note = &issue->executor->analysis.notes[issue->index];
  gx_loop_state *state = issue->warp->loops[note->loop];
  if (!state || state->phase != LEARNING) return;
  gx_vector *low_halves = state->low_halves[note->watch];
  for (int side = 0; side < 2 && !note->watches_high_half; side++)
    memcpy(&low_halves[side], comparison->low[side], sizeof *low_halves);
  if (note->watches_low_half) return;
  const uint32_t *const *high_halves = note->watches_high_half ? comparison->low : comparison->high;
  state->compared_bits[note->watch] = note->watches_high_half || issue->code->sources[0].width == 2 ? 64 : 32;
  state->compared_signed[note->watch] = gx_is_signed(issue->code->type);
  for (int side = 0; side < 2; side++) {
    progression *operand = &state->compared[note->watch][side];
    GX_EACH_LANE {
      uint64_t value = (uint64_t)high_halves[side][lane] << 32 | low_halves[side].lanes[lane];
      extend(operand, lane, value, state->compared_bits[note->watch] == 64 ? UINT64_MAX : UINT32_MAX);
    }
  }
}

static uint64_t counter_value(const gx_warp *warp, gx_counter counter, int lane) {
  return (uint64_t)warp->registers[counter.high].lanes[lane] << 32 | warp->registers[counter.low].lanes[lane];
}

/* Returns whether every counter took the same step as the time before. */
static bool observe(const visit *v) {
  uint32_t uneven = 0;
  for (unsigned i = 0; i < v->loop->counter_count; i++) {
    gx_counter counter = v->loop->counters[i];
    progression *seen = &v->state->counters[i];
    uint64_t mask = counter.high == GX_ZERO ? UINT32_MAX : UINT64_MAX;
    GX_EACH_LANE extend(seen, lane, counter_value(v->warp, counter, lane), mask);
    uneven |= seen->uneven;
  }
  return !(uneven & v->state->lanes);
}

static void jump(const visit *v, uint64_t iterations) {
  for (unsigned i = 0; i < v->loop->counter_count; i++) {
    gx_counter counter = v->loop->counters[i];
    if (v->state->counters[i].uneven & v->state->lanes) continue;
    GX_EACH_OF(counter.low >= GX_FIRST_UNIFORM && counter.low < GX_FIRST_CONVERGENCE ? GX_ALL_LANES : v->state->lanes) {
      uint64_t value = counter_value(v->warp, counter, (int)lane) + iterations * v->state->counters[i].step[lane];
      v->warp->registers[counter.low].lanes[lane] = (uint32_t)value;
      if (counter.high != GX_ZERO) v->warp->registers[counter.high].lanes[lane] = (uint32_t)(value >> 32);
    }
  }
}

static uint64_t least(uint64_t a, uint64_t b) {
  return a < b ? a : b;
}

static uint64_t magnitude(int64_t value) {
  return value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
}

/* The coming iterations in which a comparison's two sides stay in the same order, and neither wraps around. */
static uint64_t steady_iterations(const gx_loop_state *state, unsigned watch, unsigned lane) {
  unsigned unused_bits = 64U - state->compared_bits[watch];
  uint64_t top = UINT64_MAX >> unused_bits, sign = state->compared_signed[watch] ? top / 2 + 1 : 0;
  uint64_t values[2], iterations = UINT64_MAX;
  int64_t steps[2];
  for (int side = 0; side < 2; side++) {
    const progression *operand = &state->compared[watch][side];
    values[side] = (operand->latest[lane] ^ sign) & top;
    steps[side] = unused_bits ? (int32_t)operand->step[lane] : (int64_t)operand->step[lane];
    if (steps[side] == 0) continue;
    iterations = least(iterations, (steps[side] > 0 ? top - values[side] : values[side]) / magnitude(steps[side]));
  }
  if (steps[0] == steps[1]) return iterations;
  if (values[0] == values[1]) return 0;
  int lower = values[1] < values[0], upper = !lower;
  if (steps[lower] < steps[upper]) return iterations;
  return least(iterations, (values[upper] - values[lower] - 1) / ((uint64_t)steps[lower] - (uint64_t)steps[upper]));
}

static uint64_t remaining_iterations(const visit *v) {
  uint64_t iterations = UINT64_MAX;
  for (unsigned watch = 0; watch < v->loop->watch_count; watch++) {
    if (v->state->compared_bits[watch] == 0) continue;
    GX_EACH_OF(v->state->lanes) iterations = least(iterations, steady_iterations(v->state, watch, lane));
  }
  return iterations;
}

static void wait(gx_loop_state *state, uint64_t iterations) {
  state->phase = WAITING;
  state->left = iterations;
  state->windows = 0;
}

/* Only the loop's shape and trip count decide the plan, so warps that meet at barriers skip the same iterations. */
static void plan(const visit *v, uint64_t iterations, bool drops_counters) {
  const gx_loop *loop = v->loop;
  gx_loop_state *state = v->state;
  unsigned windows = loop->straight ? 1 : UNEVEN_WINDOWS, window = MAX_WINDOW / windows;
  /* In a nest of three or more, the costs multiply. */
  double allowance = loop->depth >= 2 ? WINDOW_INSTRUCTIONS / 4.0 : WINDOW_INSTRUCTIONS;
  while (window > 2 && window * windows * loop->weight > allowance)
    window /= 2;
  if (loop->height >= 2) {
    windows = UNEVEN_WINDOWS - 1;
    window = 1;
  }
  /* A window that follows a jump needs the iterations before it to have filled the caches. */
  unsigned lead_in = loop->straight ? 0 : window > 2 ? 2 : 1;
  bool is_short = iterations < windows * (lead_in + 2ULL * window);
  bool is_worth_building =
      (loop->builds || drops_counters) && (double)iterations * loop->weight <= BUILDING_INSTRUCTIONS;
  if (is_short || is_worth_building || iterations == UINT64_MAX || v->warp->open_loop_count == GX_LOOP_DEPTH) {
    wait(state, iterations == UINT64_MAX ? iterations : iterations + 1);
    return;
  }
  iterations = least(iterations, UINT32_MAX) - (uint64_t)windows * lead_in;
  wait(state, iterations % window);
  state->windows = windows;
  state->window = window;
  state->lead_in = lead_in;
  state->trips_left = iterations / window;
  v->executor->skipped = true;
  v->executor->went_stale |= loop->carries || drops_counters;
  if (loop->typical || drops_counters)
    gx_assume(v->executor, loop->head, loop->builds ? GX_ASSUME_SKIPPED_VALUES : GX_ASSUME_TYPICAL_ITERATIONS);
}

static void learn(const visit *v) {
  gx_loop_state *state = v->state;
  bool even = observe(v);
  if (++state->seen < 3) return;
  if (!even && state->seen < 5) return;
  /* A linear recurrence, such as a random generator's, looks like a counter until it runs. It is left behind. */
  uint32_t uneven_bounds = 0;
  for (unsigned watch = 0; !even && watch < v->loop->watch_count; watch++) {
    uneven_bounds |= state->compared[watch][0].uneven | state->compared[watch][1].uneven;
  }
  if (uneven_bounds & state->lanes) {
    wait(state, state->patience = 2 * state->patience + 1);
  } else {
    plan(v, remaining_iterations(v), !even);
  }
}

static void approach_window(const visit *v) {
  gx_loop_state *state = v->state;
  state->trips = state->trips_left / state->windows--;
  state->trips_left -= state->trips;
  uint64_t skipped = (state->trips - 1) * state->window, before = v->loop->straight ? 0 : skipped / 2;
  jump(v, before);
  state->jump_after = skipped - before;
  state->phase = LEADING_IN;
  state->left = state->lead_in;
}

static bool open_window(const visit *v) {
  gx_warp *warp = v->warp;
  v->state->phase = IN_WINDOW;
  v->state->left = v->state->window;
  v->state->weight_outside = warp->weight;
  if (warp->open_loop_count == GX_LOOP_DEPTH) {
    return gx_report(v->executor->problem, GX_PROBLEM_UNSUPPORTED, "more than %d long loops are nested", GX_LOOP_DEPTH);
  }
  warp->weight *= (double)v->state->trips;
  warp->open_loops[warp->open_loop_count++] = v->index;
  gx_step step = {(uint32_t)v->loop->head, GX_STEP_LOOP, (uint32_t)v->state->trips};
  return GX_APPEND(v->executor->problem, *warp->steps, step);
}

static bool close_innermost(gx_executor *executor, gx_warp *warp) {
  gx_loop_state *state = warp->loops[warp->open_loops[--warp->open_loop_count]];
  warp->weight = state->weight_outside;
  state->phase = WAITING;
  return GX_APPEND(executor->problem, *warp->steps, (gx_step){.kind = GX_STEP_LOOP_END});
}

bool gx_close_loops(gx_executor *executor, gx_warp *warp) {
  while (warp->open_loop_count > 0) {
    if (!close_innermost(executor, warp)) return false;
  }
  return true;
}

static bool advance(const visit *v) {
  gx_loop_state *state = v->state;
  if (state->phase == LEARNING) learn(v);
  while (state->phase != LEARNING && state->left == 0) {
    if (state->phase == LEADING_IN) {
      if (!open_window(v)) return false;
    } else if (state->phase == IN_WINDOW) {
      while (state->phase == IN_WINDOW) {
        if (!close_innermost(v->executor, v->warp)) return false;
      }
      jump(v, state->jump_after);
    } else if (state->windows > 0) {
      approach_window(v);
    } else {
      state->phase = LEARNING;
      state->seen = 0;
      learn(v);
    }
  }
  if (state->phase != LEARNING) state->left--;
  return true;
}

/* A wait lets the rest of the block run. If that changes nothing, only another block could end it. */
static gx_loop_verdict poll(const visit *v, bool repeated) {
  gx_loop_state *state = v->state;
  state->futile_polls = repeated && state->changes == v->executor->changes ? state->futile_polls + 1 : 0;
  state->changes = v->executor->changes;
  if (state->futile_polls >= POLLS_BEFORE_LEAVING && v->loop->polls & GX_SPACE_GLOBAL) {
    v->warp->abandoned_loop = v->index;
    v->executor->left_wait = v->loop->head;
    gx_assume(v->executor, v->loop->head, GX_ASSUME_OTHER_BLOCK);
  }
  /* The lane that holds a lock may be waiting for the very lanes that spin on it, and the hardware lets it go. */
  for (int i = 0; v->loop->polls && state->futile_polls >= POLLS_BEFORE_BREAKING && i < v->warp->group_count; i++) {
    if (v->warp->groups[i].wait == GX_AT_CONVERGE) v->warp->groups[i].wait = GX_RUNS;
  }
  return repeated ? GX_LOOP_YIELD : GX_LOOP_GO;
}

gx_loop_verdict gx_at_loop_head(gx_executor *executor, gx_warp *warp, gx_group *group) {
  int32_t index = executor->analysis.notes[group->next].heads;
  visit v = {executor, warp, &executor->analysis.loops.items[index], warp->loops[index], index};
  bool skips = v.loop->counted && executor->skips;
  if (!skips && (v.loop->counted || !(v.loop->polls || v.loop->listens))) return GX_LOOP_GO;
  if (!v.state) {
    size_t size = sizeof *v.state + v.loop->counter_count * sizeof(progression);
    v.state = warp->loops[index] = gx_zeroed(executor->problem, 1, size);
    if (!v.state) return GX_LOOP_FAILED;
  }
  gx_loop_state *state = v.state;
  bool repeated = group->previous != GX_NONE && gx_in_loop(&executor->analysis, group->previous, index);
  if (!skips) return poll(&v, repeated);
  bool is_skipping = state->phase >= LEADING_IN || state->windows > 0;
  if (is_skipping && (group->lanes & state->lanes) == 0) return GX_LOOP_GO;
  if (is_skipping && state->lanes & warp->live & ~group->lanes && group->awaited != state->lanes) {
    group->awaited = state->lanes;
    return GX_LOOP_GATHER;
  }
  group->awaited = 0;
  if (!is_skipping && (!repeated || group->lanes != state->lanes)) {
    state->phase = LEARNING;
    state->lanes = group->lanes;
    state->seen = state->patience = 0;
    memset(state->compared_bits, 0, sizeof state->compared_bits);
  }
  return advance(&v) ? GX_LOOP_GO : GX_LOOP_FAILED;
}
