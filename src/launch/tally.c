/* Notes everything that grows with time, so that a stretch can be counted again without simulating it. */
#include "launch/chip.h"

#include <math.h>
#include <stdlib.h>

bool gx_open_tally(const gx_chip *chip, gx_tally *tally) {
  if (chip->prediction->origins) tally->origins = calloc(chip->launch->front_end->origins, sizeof *tally->origins);
  return !chip->prediction->origins || tally->origins;
}

void gx_take_tally(const gx_chip *chip, gx_tally *tally) {
  tally->now = chip->now;
  tally->effort = gx_chip_effort(chip);
  tally->skipped = chip->sms[0]->skipped;
  tally->counters = chip->prediction->counters;
  if (tally->origins)
    memcpy(tally->origins, chip->prediction->origins, chip->launch->front_end->origins * sizeof *tally->origins);
}

double gx_cycles_since(const gx_chip *chip, const gx_tally *tally) {
  return (double)(chip->now - tally->now) + (chip->sms[0]->skipped - tally->skipped);
}

static void repeat_amounts(double *amounts, const double *before, size_t count, double times) {
  for (size_t i = 0; i < count; i++)
    amounts[i] += (amounts[i] - before[i]) * times;
}

/* Work is counted as it begins, so a window can hold a little more of it than its units could do in that time. */
static double busiest_unit(const gx_chip *chip, const gx_sm_counters *before) {
  const gx_sm_counters *after = &chip->prediction->counters;
  const gx_machine *machine = chip->launch->machine;
  double most = gx_larger(after->l1_cycles - before->l1_cycles, after->tag_cycles - before->tag_cycles);
  for (int pipe = 0; pipe < GX_PIPE_LOAD_STORE; pipe++) {
    double all = 0;
    for (int index = 0; index < machine->schedulers; index++) {
      double own = after->pipe_cycles[index][pipe] - before->pipe_cycles[index][pipe];
      all += own;
      most = gx_larger(most, machine->pipes[pipe].shared ? all / machine->pipes[pipe].units : own);
      most = gx_larger(most, after->issue_cycles[index] - before->issue_cycles[index]);
    }
  }
  most /= chip->part->sm_count;
  for (int server = 0; server < GX_SERVER_COUNT; server++)
    most = gx_larger(most, after->memory.busy[server] - before->memory.busy[server]);
  return most;
}

double gx_repeat_since(gx_chip *chip, const gx_tally *tally, double times, double instructions) {
  gx_prediction *prediction = chip->prediction;
  double cycles = ceil(times * gx_larger(gx_cycles_since(chip, tally), busiest_unit(chip, &tally->counters)));
  gx_sm_counters *counters = &prediction->counters;
  double lanes = (counters->thread_instructions - tally->counters.thread_instructions) /
                 gx_larger(1, counters->instructions - tally->counters.instructions);
  double thread_instructions = counters->thread_instructions + instructions * lanes;
  instructions += counters->instructions;
  repeat_amounts((double *)counters, (const double *)&tally->counters, GX_COUNTER_FIGURES, times);
  counters->instructions = instructions;
  counters->thread_instructions = thread_instructions;
  for (size_t i = 0; tally->origins && i < chip->launch->front_end->origins; i++)
    repeat_amounts(prediction->origins[i], tally->origins[i], GX_STATE_COUNT, times);
  for (int i = 0; i < chip->part->sm_count; i++)
    chip->sms[i]->skipped += cycles;
  return cycles;
}
