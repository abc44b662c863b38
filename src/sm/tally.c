/* Notes everything that grows with time, so that a stretch can be counted again without simulating it. */
#include "sm/state.h"

void gx_take_tally(const gx_sm *sm, gx_tally *tally) {
  tally->now = sm->now;
  tally->simulated = sm->simulated;
  tally->skipped = sm->skipped;
  tally->skipped_instructions = sm->skipped_instructions;
  tally->draws = sm->memory.draws;
  tally->counters = *sm->counters;
  if (tally->origins) memcpy(tally->origins, sm->origins, sm->input->origin_count * sizeof *tally->origins);
}

double gx_cycles_since(const gx_sm *sm, const gx_tally *tally) {
  return (double)(sm->now - tally->now) + (sm->skipped - tally->skipped);
}

static void repeat_amounts(double *amounts, const double *before, size_t count, double times) {
  for (size_t i = 0; i < count; i++)
    amounts[i] += (amounts[i] - before[i]) * times;
}

void gx_repeat_since(gx_sm *sm, const gx_tally *tally, double times) {
  repeat_amounts((double *)sm->counters, (const double *)&tally->counters, sizeof tally->counters / sizeof(double),
                 times);
  for (size_t i = 0; tally->origins && i < sm->input->origin_count; i++) {
    repeat_amounts(sm->origins[i], tally->origins[i], GX_STATE_COUNT, times);
  }
}
