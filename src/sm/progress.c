#include "sm/progress.h"

#include <math.h>

/* Instructions of a loop beside which the cost of leaving and entering it doesn't count. */
enum { LONG_LOOP = 30000 };

static void look_outward(const gx_sm *sm, gx_warp *warp, gx_progress *p) {
  double length = p->trip.instructions, whole = length * (double)p->loop->trips;
  if (p->loop == warp->loops || whole < LONG_LOOP || sm->simulated < GX_LONG_WINDOW) return;
  p->outer_trip = gx_demand_of(&sm->machine, p->loop[-1].body, warp->end);
  if (p->outer_trip.instructions > whole + 2 * length || p->loop->trips < 32) return;
  for (int op = 0; op < GX_OP_COUNT; op++) {
    if (p->outer_trip.cycles[op] > 0 && p->trip.cycles[op] == 0) return;
  }
  for (int barrier = 0; barrier < GX_BARRIERS; barrier++) {
    if (p->outer_trip.arrivals[barrier] > 0) return;
  }
  p->outer = p->loop - 1;
}

bool gx_find_progress(const gx_sm *sm, gx_warp *warp, const gx_warp_mark *mark, gx_progress *p) {
  *p = (gx_progress){0};
  if (!warp->live) return true;
  for (int depth = warp->depth - 1; depth >= 0 && !p->loop; depth--) {
    if (warp->loops[depth].entered <= mark->executed) p->loop = &warp->loops[depth];
  }
  if (!p->loop) return warp->executed == mark->executed;
  p->trip = gx_demand_of(&sm->machine, p->loop->body, warp->end);
  p->trips = (double)(warp->executed - mark->executed) / p->trip.instructions;
  look_outward(sm, warp, p);
  return true;
}

bool gx_is_even(const gx_progress *p) {
  double sum = 0, largest = 0;
  for (int op = 0; op < GX_OP_COUNT; op++) {
    sum += p->trip.cycles[op];
    largest = fmax(largest, p->trip.cycles[op]);
  }
  return largest > 0.95 * sum;
}

static double trips_in_outer(const gx_progress *p) {
  return p->outer_trip.instructions / p->trip.instructions;
}

double gx_trips_left(const gx_progress *p) {
  return (double)p->loop->trips_left + (p->outer ? (double)(p->outer->trips_left - 1) * trips_in_outer(p) : 0);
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

bool gx_tie_by_barriers(gx_progress *warps, int count) {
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

/* The warp lands in the same loop on a later trip of the outer one, and maybe earlier in it than it is now. */
static void plan_outer_skip(gx_progress *p, double trips) {
  double done = (double)(p->loop->trips - p->loop->trips_left);
  double outer = fmin(floor((done + trips) / trips_in_outer(p)), (double)(p->outer->trips_left - 1));
  double place = fmin(fmax(0, done + trips - outer * trips_in_outer(p)), (double)(p->loop->trips - 1));
  p->outer_skip = (int64_t)outer;
  p->skip = llround(place - done);
}

bool gx_plan_skips(gx_progress *warps, int count, double times, bool is_exact) {
  for (gx_progress *p = warps; p < warps + count; p++) {
    if (p->trips == 0) continue;
    double trips = fmax(0, p->trips * times + (is_exact ? 0 : p->loop->owed));
    const gx_progress *leader = &warps[p->leader];
    if (p->outer) {
      plan_outer_skip(p, trips);
    } else if (p->step == 0) {
      p->skip = llround(p->may_idle ? fmin(trips, (double)(p->loop->trips_left - 1)) : trips);
    } else {
      p->skip = (p == leader ? llround(trips / (double)p->step) : leader->skip / leader->step) * p->step;
    }
    if (p->skip >= p->loop->trips_left) return false;
  }
  return true;
}

void gx_move_on(gx_warp *warp, const gx_progress *p, double times, gx_demand *skipped) {
  if (p->trips == 0) return;
  int64_t instructions = p->skip * (int64_t)p->trip.instructions;
  gx_add_demand(skipped, &p->trip, (double)p->skip);
  p->loop->trips_left -= p->skip;
  if (p->outer_skip > 0) {
    instructions += p->outer_skip * (int64_t)p->outer_trip.instructions;
    gx_add_demand(skipped, &p->outer_trip, (double)p->outer_skip);
    p->outer->trips_left -= p->outer_skip;
  }
  p->loop->owed = fmax(-1, fmin(1, p->loop->owed + p->trips * times - (double)instructions / p->trip.instructions));
  warp->executed += instructions;
  for (gx_loop *inner = p->loop + (p->outer_skip == 0); inner < warp->loops + warp->depth; inner++)
    inner->entered = inner == p->loop ? warp->executed : inner->entered + instructions;
}
