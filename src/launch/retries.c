#include "launch/retries.h"

#include <math.h>

/* In instructions: up to this, more SMs are tried; and for this long the whole chip is watched. */
static const double RETRYING_EFFORT = 1.5e6;
enum { GLIMPSE_EFFORT = 4000000, FEWEST_SUCCESSES = 16 /* that show a rate */ };
/* About what a retry takes, and the share of the work from which retries matter. */
static const double RETRY_INSTRUCTIONS = 10, MATTERS = 0.02;

/* Of the whole launch, going by a run on so many SMs. */
typedef struct {
  int sms;
  double cycles, instructions, swaps;
  double retries; /* of a warp that has any */
  bool retries_matter;
} trial;

static double sum_of(const double lines[GX_SWAP_LINES]) {
  double sum = 0;
  for (int line = 0; line < GX_SWAP_LINES; line++)
    sum += lines[line];
  return sum;
}

static trial trial_of(const gx_front_end *front_end, const gx_prediction *prediction) {
  return (trial){prediction->sms,
                 prediction->cycles,
                 prediction->counters.instructions * prediction->scale,
                 sum_of(front_end->swaps.successes) * (double)front_end->blocks / (double)prediction->blocks,
                 front_end->retries / front_end->retrying_warps,
                 front_end->retries * RETRY_INSTRUCTIONS > MATTERS * prediction->simulated_instructions};
}

/* The time goes on growing as it did: by a round trip for each further retry of the unluckiest warp, or as a whole once
   retries are much of the work. */
static void extrapolate(const gx_plan *p, trial fewer, trial last, gx_prediction *prediction) {
  const double unlucky = 2;
  const gx_memory_constants *memory = &p->machine.memory;
  double further = (double)(p->active_sms - last.sms) / (last.sms - fewer.sms);
  double more = unlucky * gx_larger(0, last.retries - fewer.retries) *
                (memory->l2_latency + memory->l2_far_latency / 2 + memory->atomic_latency);
  if (last.retries_matter) {
    more = gx_larger(more, last.cycles - fewer.cycles);
    prediction->scale *= 1 + gx_larger(0, last.instructions - fewer.instructions) * further / last.instructions;
  }
  if (more * further > 0.25 * prediction->cycles) prediction->ending = GX_ENDS_WITH_RETRIES;
  prediction->cycles += round(more * further);
}

/* Where every lane has to succeed, the line on which they do so slowest on the whole chip tells the time. The last wave
   has on average half as many rivals. */
static bool time_by_successes(gx_plan *p, trial last, gx_prediction *prediction) {
  gx_glimpse glimpse = {.effort = GLIMPSE_EFFORT};
  gx_part part = gx_part_of(p, p->active_sms);
  part.glimpse = &glimpse;
  if (!gx_run_planned(p, &part, prediction)) return false;
  if (!glimpse.has_stopped) return true;
  const gx_swaps *swaps = &p->launch.front_end->swaps;
  double last_wave = (double)gx_wave(&p->launch) / (double)p->launch.front_end->blocks, longest = 0;
  for (int line = 0; line < GX_SWAP_LINES; line++) {
    double wanted = last.swaps * swaps->first_tries[line] / sum_of(swaps->first_tries);
    double left = gx_larger(0, wanted - swaps->successes[line]);
    left -= gx_smaller(left, wanted * last_wave) / 2;
    longest = gx_larger(longest,
                        left / gx_larger(FEWEST_SUCCESSES, swaps->successes[line] - glimpse.halfway.successes[line]));
  }
  prediction->cycles =
      gx_larger(last.cycles, round(glimpse.cycles + longest * (glimpse.cycles - glimpse.halfway_cycles)));
  prediction->scale = prediction->cycles / glimpse.cycles;
  prediction->ending = GX_ENDS_WITH_RETRIES;
  return true;
}

bool gx_run_with_retries(gx_plan *p, gx_prediction *prediction, bool *is_done) {
  const gx_front_end *front_end = p->launch.front_end;
  trial fewer = {0};
  for (int count = (int)gx_earlier(2, p->active_sms);; count = (int)gx_earlier(2 * count, p->active_sms)) {
    if (!gx_run_sms(p, count, prediction)) return false;
    if (front_end->retries == 0) return true;
    if ((*is_done = count == p->active_sms)) return true;
    trial last = trial_of(front_end, prediction);
    bool all_succeed = fabs(last.swaps - fewer.swaps) < 0.02 * last.swaps;
    if ((*is_done = all_succeed && last.retries_matter)) return time_by_successes(p, last, prediction);
    if ((*is_done = fewer.sms && prediction->simulated_instructions > RETRYING_EFFORT)) {
      extrapolate(p, fewer, last, prediction);
      return true;
    }
    fewer = last;
  }
}
