#include "launch/retries.h"

#include <math.h>

/* In instructions: up to this, more SMs are tried; and for this long the whole chip is watched. */
static const double RETRYING_EFFORT = 1.5e6;
enum { GLIMPSE_EFFORT = 4000000, FEWEST_SUCCESSES = 16 /* that show a rate */ };
/* About what a retry takes, and the shares of the work from which retries matter, and may congest L2. */
static const double RETRY_INSTRUCTIONS = 10, MATTERS = 0.02, CONGESTS = 0.3;

/* Of the whole launch, going by a run on so many SMs. */
typedef struct {
  int sms;
  double cycles, instructions, swaps;
  double retries;  /* of a warp that has any */
  double retrying; /* their share of the work */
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
                 front_end->retries * RETRY_INSTRUCTIONS / prediction->simulated_instructions};
}

/* The time goes on growing as it did: by a round trip for each further retry of the unluckiest warp, or as a whole once
   retries are much of the work. */
static void extrapolate(const gx_plan *p, trial fewer, trial last, gx_prediction *prediction) {
  const double unlucky = 2, chance = 1.25;
  /* Retries that fill the time and hardly grow have a limit of their own, such as a sum that stops changing. */
  if (last.retrying > 0.5 && last.cycles < chance * fewer.cycles) {
    prediction->ending = GX_ENDS_WITH_RETRIES;
    return;
  }
  const gx_memory_constants *memory = &p->machine.memory;
  double further = (double)(p->active_sms - last.sms) / (last.sms - fewer.sms);
  double more = unlucky * gx_larger(0, last.retries - fewer.retries) *
                (memory->l2_latency + memory->l2_far_latency / 2 + memory->atomic_latency);
  if (last.retrying > MATTERS) {
    more = gx_larger(more, last.cycles - fewer.cycles);
    double growth = 1 + gx_larger(0, last.instructions - fewer.instructions) * further / last.instructions;
    prediction->scale *= growth;
    /* Retries find their lines in L2. */
    prediction->counters.memory.dram_read_sectors /= growth;
    prediction->counters.memory.dram_write_sectors /= growth;
  }
  if (more * further > 0.25 * prediction->cycles) prediction->ending = GX_ENDS_WITH_RETRIES;
  prediction->cycles += round(more * further);
}

/* By the line on which lanes succeed slowest. The last wave has on average half as many rivals. 0 if the glimpse has
   seen no steady rate. */
static double time_by_successes(const gx_plan *p, const gx_glimpse *glimpse, double all) {
  const gx_swaps *swaps = &p->launch.front_end->swaps;
  if (!glimpse->has_stopped) return glimpse->cycles;
  if (3 * sum_of(glimpse->halfway.successes) <= sum_of(swaps->successes)) return 0;
  double last_wave = (double)gx_wave(&p->launch) / (double)p->launch.front_end->blocks, longest = 0;
  for (int line = 0; line < GX_SWAP_LINES; line++) {
    double wanted = all * swaps->first_tries[line] / sum_of(swaps->first_tries);
    double left = gx_larger(0, wanted - swaps->successes[line]);
    left -= gx_smaller(left, wanted * last_wave) / 2;
    double lately = swaps->successes[line] - glimpse->halfway.successes[line];
    longest = gx_larger(longest, left / gx_larger(FEWEST_SUCCESSES, lately));
  }
  return round(glimpse->cycles + longest * (glimpse->cycles - glimpse->halfway_cycles));
}

/* Retries that saturate L2 breed more retries, which only the whole chip shows. */
static bool allow_for_congestion(gx_plan *p, trial last, gx_prediction *prediction) {
  gx_glimpse glimpse = {.effort = GLIMPSE_EFFORT};
  gx_part part = gx_part_of(p, p->active_sms);
  part.glimpse = &glimpse;
  gx_prediction own = {.origins = gx_zeroed(p->launch.problem, p->launch.front_end->origins, sizeof *own.origins)};
  bool has_run = own.origins && gx_run_planned(p, &part, &own);
  if (has_run) prediction->cycles = gx_larger(prediction->cycles, time_by_successes(p, &glimpse, last.swaps));
  prediction->simulated_instructions += own.simulated_instructions;
  gx_free_prediction(&own);
  return has_run;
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
    bool may_congest = all_succeed && last.retrying > CONGESTS && front_end->blocks >= 2 * gx_wave(&p->launch);
    if ((*is_done = fewer.sms && prediction->simulated_instructions > RETRYING_EFFORT / (may_congest ? 2 : 1))) {
      extrapolate(p, fewer, last, prediction);
      return !may_congest || allow_for_congestion(p, last, prediction);
    }
    fewer = last;
  }
}
