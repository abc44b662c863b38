/* Skips steady stretches of loops, so that a prediction's cost doesn't grow with their trips.

   When the SM is found in the same state as at a checkpoint, what lay between repeats, and the skip is exact. When no
   state repeats, each warp is moved on at the rate that it had in a window: a short one if the window before agrees,
   else a long one. A skip is in turn an event for the next checkpoint up, which is how outer loops are found. */
#include "sm/progress.h"

#include <math.h>

/* Windows are in simulated instructions. */
enum {
  SHORT_WINDOW = 2500, /* for each scheduler */
  LONGEST_WINDOW = 6 * GX_LONG_WINDOW,
  FEWEST_EVENTS = 4,
  FEWEST_TRIPS = 6,
  FEWEST_DRAWS = 4000, /* of memory's random delays */
  GREAT_HURRY = 4,
  LONG_TRIP = 4000, /* instructions; such a trip holds inner loops */
  SPARED_TRIPS = 2, /* so that the end of each loop is simulated */
};

/* Between a warp's rates in two windows. */
static const double CLOSE_AGREEMENT = 0.001, LOOSE_AGREEMENT = 0.005;
/* Of a loop's trips: in a hurry, loops that end within this of each other are ended by one skip. */
static const double SLACK = 0.001;
/* Of a window's instructions: a block with fewer is creeping. */
static const double CREEPING = 0.02;

/* 1 at first. It grows where many warps leave long loops one after another, each time at new rates. */
static double hurry(const gx_sm *sm) {
  return fmax(1, (double)sm->simulated / GX_UNHURRIED);
}

void gx_drop_anchor(gx_sm *sm) {
  sm->anchor = NULL;
  sm->at_anchor = sm->checkpoints[0].taken = false;
}

void gx_forget_checkpoints(gx_sm *sm) {
  gx_drop_anchor(sm);
  for (int level = 0; level < GX_CHECKPOINTS; level++)
    sm->checkpoints[level].taken = false;
}

static double rate_since(const gx_sm *sm, const gx_checkpoint *checkpoint, int slot) {
  return (double)(sm->warps[slot].executed - checkpoint->warps[slot].executed) /
         gx_cycles_since(sm, &checkpoint->tally);
}

static void take_checkpoint(const gx_sm *sm, gx_checkpoint *checkpoint) {
  for (int i = 0; i < sm->warp_slots; i++) {
    const gx_warp *warp = &sm->warps[i];
    gx_warp_mark *mark = &checkpoint->warps[i];
    if (!warp->live) continue;
    mark->rate = checkpoint->taken ? rate_since(sm, checkpoint, i) : -1;
    mark->next = warp->next;
    mark->executed = warp->executed;
    memcpy(mark->states, warp->states, sizeof warp->states);
    memcpy(mark->skipped_states, warp->skipped_states, sizeof warp->skipped_states);
  }
  checkpoint->patience = checkpoint->taken ? 2 * checkpoint->patience : 1;
  checkpoint->taken = true;
  checkpoint->events = 0;
  checkpoint->fingerprint = gx_fingerprint(sm);
  gx_take_tally(sm, &checkpoint->tally);
}

static bool has_repeated(const gx_sm *sm, const gx_checkpoint *checkpoint) {
  for (int i = 0; i < sm->warp_slots; i++) {
    if (sm->warps[i].live && sm->warps[i].next != checkpoint->warps[i].next) return false;
  }
  return gx_fingerprint(sm) == checkpoint->fingerprint;
}

/* Shares the skipped cycles among the states as the window's were. */
static void skip_states(gx_warp *warp, const gx_warp_mark *mark, double cycles) {
  /* Cycles are given a state only when a wait ends, so the window's may not add up to its length. */
  double window[GX_STATE_COUNT], counted = 0, given = 0;
  for (int state = 0; state < GX_STATE_COUNT; state++) {
    window[state] = (double)(warp->states[state] - mark->states[state]) +
                    (warp->skipped_states[state] - mark->skipped_states[state]);
    counted += window[state];
  }
  int largest = warp->blocked_until == GX_NEVER ? (int)warp->block_state : GX_NOT_SELECTED;
  for (int state = 0; state < GX_STATE_COUNT && counted > 0; state++) {
    double share = floor(window[state] * cycles / counted);
    warp->skipped_states[state] += share;
    given += share;
    if (window[state] > window[largest]) largest = state;
  }
  warp->skipped_states[largest] += cycles - given;
}

/* A window's edges can make its rates a little better than the units allow, which a skip must not multiply. Creeping
   blocks stand still, and their `held_share` of the work takes no time until they do it. */
static void skip(gx_sm *sm, const gx_checkpoint *checkpoint, double times, double held_share) {
  gx_demand demands[GX_MAX_SCHEDULERS] = {0};
  for (int i = 0; i < sm->warp_slots; i++)
    gx_move_on(&sm->warps[i], &sm->progress[i], times, &demands[sm->warps[i].scheduler]);
  for (int index = 0; index < GX_MAX_SCHEDULERS; index++)
    sm->skipped_instructions += demands[index].instructions;
  double windows = times * (1 - held_share);
  double cycles = ceil(fmax(gx_cycles_since(sm, &checkpoint->tally) * windows, gx_least_cycles(&sm->machine, demands)));
  gx_repeat_since(sm, &checkpoint->tally, windows);
  sm->skipped += cycles;
  for (int i = 0; i < sm->warp_slots; i++) {
    if (sm->warps[i].live) skip_states(&sm->warps[i], &checkpoint->warps[i], cycles);
  }
}

/* How many more windows fit before a loop ends. */
static double windows_left(const gx_sm *sm, gx_progress *all, bool is_exact) {
  double most = INFINITY, last = 0, slack = is_exact ? 0 : SLACK * fmin(hurry(sm) - 1, 20);
  for (gx_progress *p = all; p < all + sm->warp_slots; p++) {
    if (!p->loop || p->trips == 0) continue;
    double left = gx_trips_left(p) - SPARED_TRIPS;
    double trips = (double)p->loop->trips * (p->outer ? (double)p->outer->trips : 1);
    p->may_idle = slack > 0 && p->step == 0;
    last = fmax(last, left / p->trips);
    most = fmin(most, fmax(left, p->may_idle ? slack * trips : 0) / p->trips);
  }
  return fmin(most, last);
}

static double executed_since(const gx_sm *sm, const gx_checkpoint *checkpoint, int first, int count) {
  double executed = 0;
  for (int i = first; i < first + count; i++) {
    if (sm->warps[i].live) executed += (double)(sm->warps[i].executed - checkpoint->warps[i].executed);
  }
  return executed;
}

/* A starved block creeps, too slowly for a rate. Returns its share of the window's `instructions`, or else 0. */
static double creeping_share(const gx_sm *sm, const gx_checkpoint *checkpoint, int first, double instructions) {
  double own = executed_since(sm, checkpoint, first, sm->input->warps_per_block);
  return own < CREEPING * instructions ? own / instructions : 0;
}

static bool rates_agree(const gx_sm *sm, const gx_checkpoint *checkpoint, double tolerance) {
  int per_block = sm->input->warps_per_block;
  double instructions = executed_since(sm, checkpoint, 0, sm->warp_slots);
  for (int first = 0; first < sm->warp_slots; first += per_block) {
    if (creeping_share(sm, checkpoint, first, instructions) > 0) continue;
    for (int i = first; i < first + per_block; i++) {
      double before = checkpoint->warps[i].rate;
      if (sm->warps[i].live && fabs(rate_since(sm, checkpoint, i) - before) > tolerance * before) return false;
    }
  }
  return true;
}

static bool try_to_skip(gx_sm *sm, const gx_checkpoint *checkpoint, bool is_exact, double fewest_trips) {
  gx_progress *all = sm->progress;
  int per_block = sm->input->warps_per_block;
  double instructions = executed_since(sm, checkpoint, 0, sm->warp_slots), held_share = 0, creeping = 0;
  for (int i = 0; i < sm->warp_slots; i++) {
    if (i % per_block == 0 && !is_exact) {
      creeping = creeping_share(sm, checkpoint, i, instructions);
      held_share += creeping;
    }
    if (creeping > 0) {
      all[i] = (gx_progress){0};
      continue;
    }
    if (!gx_find_progress(sm, &sm->warps[i], &checkpoint->warps[i], &all[i])) return false;
    if (is_exact && all[i].trips != floor(all[i].trips)) return false;
    if (all[i].trips > 0 && all[i].trips < fewest_trips && !gx_is_even(&all[i])) return false;
  }
  for (int first = 0; first < sm->warp_slots && !is_exact; first += per_block) {
    if (!gx_tie_by_barriers(all + first, per_block)) return false;
  }
  double most = fmin(windows_left(sm, all, is_exact), 0x1p60);
  if (most < 1) return false;
  int64_t times = (int64_t)most;
  for (int first = 0; first < sm->warp_slots;) {
    if (gx_plan_skips(all + first, per_block, (double)times, is_exact)) {
      first += per_block;
    } else if ((times -= 1 + times / 16) > 0) {
      first = 0;
    } else {
      return false;
    }
  }
  skip(sm, checkpoint, (double)times, held_share);
  return true;
}

/* The fewest long and uneven trips that a warp has made in the window. */
static double fewest_long_trips(gx_sm *sm, const gx_checkpoint *checkpoint) {
  double fewest = INFINITY;
  for (int i = 0; i < sm->warp_slots; i++) {
    gx_progress p;
    gx_find_progress(sm, &sm->warps[i], &checkpoint->warps[i], &p);
    if (p.trips > 0 && p.trip.instructions > LONG_TRIP && !gx_is_even(&p)) fewest = fmin(fewest, p.trips);
  }
  return fewest;
}

static bool try_to_skip_by_rates(gx_sm *sm, gx_checkpoint *checkpoint) {
  double haste = hurry(sm), window = (double)(sm->simulated - checkpoint->tally.simulated) * haste;
  double draws = (sm->memory.draws - checkpoint->tally.draws) * haste;
  if ((double)checkpoint->events * fmin(haste, 2) < FEWEST_EVENTS) return false;
  bool is_outer = checkpoint != sm->checkpoints && window >= GX_LONG_WINDOW;
  if (!is_outer && window >= LONGEST_WINDOW) {
    double trips = haste < GREAT_HURRY ? fewest_long_trips(sm, checkpoint) : INFINITY;
    if (isinf(trips)) return try_to_skip(sm, checkpoint, false, 0);
    /* A warp has left an inner loop, and the outer one is out of this checkpoint's reach: start again. */
    if (trips < 0.25) checkpoint->taken = false;
    is_outer = true;
  }
  /* Warps start in step, and it takes them some trips to drift apart. */
  if (is_outer) {
    return rates_agree(sm, checkpoint, LOOSE_AGREEMENT * haste * haste) &&
           try_to_skip(sm, checkpoint, false, FEWEST_TRIPS / sqrt(haste));
  }
  if (draws > 0 && draws < FEWEST_DRAWS) return false;
  if (window < SHORT_WINDOW * (sm->scheduler_limit - sm->first_scheduler)) return false;
  double tolerance = (window < GX_LONG_WINDOW ? CLOSE_AGREEMENT : LOOSE_AGREEMENT) * haste;
  return rates_agree(sm, checkpoint, tolerance) && try_to_skip(sm, checkpoint, false, FEWEST_TRIPS / haste);
}

static bool note_event(gx_sm *sm, gx_checkpoint *checkpoint) {
  if (!checkpoint->taken) {
    take_checkpoint(sm, checkpoint);
    return false;
  }
  if (has_repeated(sm, checkpoint) && try_to_skip(sm, checkpoint, true, 0)) return true;
  if (++checkpoint->events < checkpoint->patience) return false;
  if (try_to_skip_by_rates(sm, checkpoint)) return true;
  take_checkpoint(sm, checkpoint);
  return false;
}

void gx_skip_iterations(gx_sm *sm) {
  sm->at_anchor = false;
  for (int level = 0; level < GX_CHECKPOINTS && note_event(sm, &sm->checkpoints[level]); level++) {
    sm->checkpoints[level].taken = false;
  }
  sm->has_given_up = sm->simulated > GX_MOST_SIMULATED;
  if (sm->has_given_up) sm->soonest = sm->next_request = GX_NEVER;
}
