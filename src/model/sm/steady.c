/* Skips steady stretches of loops, so that a prediction's cost doesn't grow with their trips.

   When the SM is found in the same state as at a checkpoint, what lay between repeats, and the skip is exact. When no
   state repeats, each warp is moved on at the rate that it had in a window: a short one if the window before agrees,
   else a long one. A skip is in turn an event for the next checkpoint up, which is how outer loops are found. */
#include "model/sm/state.h"

#include <math.h>

/* Windows are in simulated instructions. */
enum {
  SHORT_WINDOW = 2500, /* for each scheduler */
  LONGEST_WINDOW = 6 * GX_LONG_WINDOW,
  FEWEST_EVENTS = 4,
  FEWEST_TRIPS = 6,
  FEWEST_DRAWS = 4000, /* of memory's random delays */
  SPARED_TRIPS = 2,    /* so that the end of each loop is simulated */
};

/* Between a warp's rates in two windows. */
static const double CLOSE_AGREEMENT = 0.001, LOOSE_AGREEMENT = 0.005;
/* Of a loop's trips: in a hurry, loops that end within this of each other are ended by one skip. */
static const double SLACK = 0.001;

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

static bool rates_agree(const gx_sm *sm, const gx_checkpoint *checkpoint, double tolerance) {
  for (int i = 0; i < sm->warp_slots; i++) {
    double before = checkpoint->warps[i].rate;
    if (sm->warps[i].live && fabs(rate_since(sm, checkpoint, i) - before) > tolerance * before) return false;
  }
  return true;
}

static bool has_repeated(const gx_sm *sm, const gx_checkpoint *checkpoint) {
  for (int i = 0; i < sm->warp_slots; i++) {
    if (sm->warps[i].live && sm->warps[i].next != checkpoint->warps[i].next) return false;
  }
  return gx_fingerprint(sm) == checkpoint->fingerprint;
}

/* Finds the innermost loop that the warp has been in since the mark. False if it has moved and there is none. */
static bool find_progress(const gx_sm *sm, gx_warp *warp, const gx_warp_mark *mark, gx_progress *p) {
  *p = (gx_progress){0};
  if (!warp->live) return true;
  for (int depth = warp->depth - 1; depth >= 0 && !p->loop; depth--) {
    if (warp->loops[depth].entered <= mark->executed) p->loop = &warp->loops[depth];
  }
  if (!p->loop) return warp->executed == mark->executed;
  p->trip = gx_demand_of(&sm->machine, p->loop->body, warp->end);
  p->trips = (double)(warp->executed - mark->executed) / p->trip.instructions;
  return true;
}

/* Whether a trip is nearly all of one class, so that a part of it shows the rate of the whole. */
static bool is_even(const gx_progress *p) {
  double sum = 0, largest = 0;
  for (int op = 0; op < GX_OP_COUNT; op++) {
    sum += p->trip.cycles[op];
    largest = fmax(largest, p->trip.cycles[op]);
  }
  return largest > 0.95 * sum;
}

/* Gives every warp that barriers tie to warps[known] the step at which it arrives as often. */
static void spread_step(gx_progress *warps, int count, int known) {
  for (int other = 0; other < count; other++) {
    for (int barrier = 0; barrier < GX_BARRIERS && warps[other].step == 0; barrier++) {
      int64_t arrivals = warps[known].step * warps[known].trip.arrivals[barrier],
              own = warps[other].trip.arrivals[barrier];
      if (arrivals == 0 || own == 0) continue;
      int64_t divisor = gx_common_divisor(arrivals, own);
      for (int i = 0; i < count; i++) {
        if (warps[i].step && warps[i].leader == warps[known].leader) warps[i].step *= own / divisor;
      }
      warps[other].step = arrivals / divisor;
      warps[other].leader = warps[known].leader;
      spread_step(warps, count, other);
    }
  }
}

/* False if warps that meet at barriers have moved, but too little for a rate. */
static bool tie_by_barriers(gx_progress *warps, int count) {
  for (int i = 0; i < count; i++) {
    for (int barrier = 0; barrier < GX_BARRIERS && warps[i].step == 0; barrier++) {
      if (warps[i].trip.arrivals[barrier] == 0) continue;
      warps[i].step = 1;
      warps[i].leader = i;
      spread_step(warps, count, i);
    }
  }
  for (gx_progress *p = warps; p < warps + count; p++) {
    if (p->step == 0) continue;
    const gx_progress *leader = &warps[p->leader];
    if (p->trips > 0 ? p->trips < (double)(2 * p->step) || leader->trips == 0 : leader->trips > 0) return false;
    p->trips = leader->trips / (double)leader->step * (double)p->step;
  }
  return true;
}

/* Decides how many trips each warp of a block skips. False if one has too few left. */
static bool plan_skips(gx_progress *p, int count, int64_t times, bool is_exact) {
  for (int i = 0; i < count; i++) {
    if (p[i].trips == 0) continue;
    double trips = p[i].trips * (double)times + (is_exact ? 0 : p[i].loop->owed);
    if (is_exact || p[i].step == 0) {
      p[i].skip = gx_later(0, llround(trips));
    } else if (p[i].leader == i) {
      p[i].skip = gx_later(0, llround(trips / (double)p[i].step)) * p[i].step;
    } else {
      p[i].skip = p[p[i].leader].skip / p[p[i].leader].step * p[i].step;
    }
    if (p[i].may_idle) p[i].skip = gx_earlier(p[i].skip, p[i].loop->trips_left - 1);
    if (p[i].skip >= p[i].loop->trips_left) return false;
  }
  return true;
}

static void skip_warp(gx_warp *warp, const gx_warp_mark *mark, const gx_progress *p, int64_t times, double cycles) {
  if (p->loop) {
    int64_t instructions = p->skip * (int64_t)p->trip.instructions;
    p->loop->owed = fmax(-1, fmin(1, p->loop->owed + p->trips * (double)times - (double)p->skip));
    warp->executed += instructions;
    p->loop->trips_left -= p->skip;
    for (gx_loop *inner = p->loop + 1; inner < warp->loops + warp->depth; inner++)
      inner->entered += instructions;
  }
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

/* A window's edges can make its rates a little better than the units allow, which a skip must not multiply. */
static void skip(gx_sm *sm, const gx_checkpoint *checkpoint, const gx_progress *all, int64_t times) {
  gx_demand demands[GX_MAX_SCHEDULERS] = {0};
  for (int i = 0; i < sm->warp_slots; i++) {
    if (all[i].loop) gx_add_demand(&demands[sm->warps[i].scheduler], &all[i].trip, (double)all[i].skip);
    sm->skipped_instructions += (double)all[i].skip * all[i].trip.instructions;
  }
  double cycles =
      fmax(gx_cycles_since(sm, &checkpoint->tally) * (double)times, ceil(gx_least_cycles(&sm->machine, demands)));
  gx_repeat_since(sm, &checkpoint->tally, (double)times);
  sm->skipped += cycles;
  for (int i = 0; i < sm->warp_slots; i++) {
    if (sm->warps[i].live) skip_warp(&sm->warps[i], &checkpoint->warps[i], &all[i], times, cycles);
  }
}

/* How many more windows fit before a loop ends. */
static double windows_left(const gx_sm *sm, gx_progress *all, bool is_exact) {
  double most = INFINITY, last = 0, slack = is_exact ? 0 : SLACK * fmin(hurry(sm) - 1, 20);
  for (gx_progress *p = all; p < all + sm->warp_slots; p++) {
    if (p->trips == 0) continue;
    double left = (double)(p->loop->trips_left - SPARED_TRIPS);
    p->may_idle = slack > 0 && p->step == 0;
    last = fmax(last, left / p->trips);
    most = fmin(most, fmax(left, p->may_idle ? slack * (double)p->loop->trips : 0) / p->trips);
  }
  return fmin(most, last);
}

static bool try_to_skip(gx_sm *sm, const gx_checkpoint *checkpoint, bool is_exact, double fewest_trips) {
  gx_progress *all = sm->progress;
  int per_block = sm->input->warps_per_block;
  for (int i = 0; i < sm->warp_slots; i++) {
    if (!find_progress(sm, &sm->warps[i], &checkpoint->warps[i], &all[i])) return false;
    if (is_exact && all[i].trips != floor(all[i].trips)) return false;
    if (all[i].trips > 0 && all[i].trips < fewest_trips && !is_even(&all[i])) return false;
  }
  for (int first = 0; first < sm->warp_slots && !is_exact; first += per_block) {
    if (!tie_by_barriers(all + first, per_block)) return false;
  }
  double most = fmin(windows_left(sm, all, is_exact), 0x1p60);
  if (most < 1) return false;
  int64_t times = (int64_t)most;
  for (int first = 0; first < sm->warp_slots;) {
    if (plan_skips(all + first, per_block, times, is_exact)) {
      first += per_block;
    } else if ((times -= 1 + times / 16) > 0) {
      first = 0;
    } else {
      return false;
    }
  }
  skip(sm, checkpoint, all, times);
  return true;
}

static bool try_to_skip_by_rates(gx_sm *sm, const gx_checkpoint *checkpoint) {
  double haste = hurry(sm), window = (double)(sm->simulated - checkpoint->tally.simulated) * haste;
  double draws = (sm->memory.draws - checkpoint->tally.draws) * haste;
  if ((double)checkpoint->events * fmin(haste, 2) < FEWEST_EVENTS) return false;
  bool is_inner = checkpoint == sm->checkpoints;
  if (window >= LONGEST_WINDOW) return try_to_skip(sm, checkpoint, false, is_inner ? 0 : FEWEST_TRIPS / sqrt(haste));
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
