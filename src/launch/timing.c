#include "launch/timing.h"

#include "launch/streams.h"

#include <math.h>
#include <stdlib.h>

/* Warp instructions that the blocks on an SM keep between them: enough to reach a steady state many times over. */
static const double kept_instructions = 150000;
static const double negligible_share = 0.025;

enum { LONGER = 3 };

static bool build_streams(gx_timing *timing, const gx_timing_input *input, double factor, gx_problem *problem) {
  uint32_t warps = gx_warps_per_block(input->launch);
  timing->streams = gx_zeroed(problem, input->sample->kinds.count * warps, sizeof *timing->streams);
  timing->stretches = gx_zeroed(problem, input->analysis->program->codes.count, sizeof *timing->stretches);
  if (!timing->streams || !timing->stretches) return false;
  for (size_t kind = 0; kind < input->sample->kinds.count; kind++) {
    const gx_block_run *run = &input->sample->kinds.items[kind];
    gx_stream *streams = timing->streams + timing->stream_count;
    gx_instruction *instructions[GX_MAX_WARPS] = {NULL};
    for (uint32_t w = 0; w < warps; w++) {
      instructions[w] = gx_build_stream(input->analysis->program, run, w, problem);
      if (!instructions[w]) return false;
      timing->streams[timing->stream_count++] = (gx_stream){instructions[w], run->warps[w].count};
      if (!gx_add_delays(input->analysis, input->machine, &run->warps[w], instructions[w], problem)) return false;
    }
    if (factor > 1) gx_cut_block(run, factor, instructions, timing->stretches);
    for (uint32_t w = 0; w < warps && !input->launch->exact; w++) {
      streams[w].length = gx_fold_stream(input->analysis, instructions[w], streams[w].length);
      gx_instruction *smaller = realloc(instructions[w], (streams[w].length + 1) * sizeof *smaller);
      if (smaller) streams[w].instructions = smaller;
    }
  }
  return true;
}

static bool describe_grid(gx_timing *timing, const gx_timing_input *input, gx_problem *problem) {
  const gx_sass_launch *launch = input->launch;
  size_t warps = gx_warps_per_block(launch), origins = input->analysis->program->codes.count;
  gx_block_kind *kinds = gx_zeroed(problem, input->sample->kinds.count, sizeof *kinds);
  timing->grid = (gx_grid){.kinds = kinds,
                           .kind_count = (int)input->sample->kinds.count,
                           .warps_per_block = (int)warps,
                           .resident_blocks = (int)input->resident_blocks,
                           .exact = launch->exact,
                           .origins = gx_zeroed(problem, origins, sizeof *timing->grid.origins),
                           .origin_count = origins};
  timing->active_sms = (int)(launch->concurrent_blocks < launch->sms ? launch->concurrent_blocks : launch->sms);
  for (size_t i = 0; kinds && i < input->sample->kinds.count; i++) {
    const gx_block_run *run = &input->sample->kinds.items[i];
    double position = run->block[0] + launch->grid[0] * (run->block[1] + (double)launch->grid[1] * run->block[2]);
    kinds[i] = (gx_block_kind){timing->streams + i * warps, run->weight, position};
  }
  return kinds && timing->grid.origins;
}

static bool simulate(gx_timing *timing, const gx_timing_input *input, double factor, gx_problem *problem) {
  gx_free_timing(timing);
  if (!build_streams(timing, input, factor, problem) || !describe_grid(timing, input, problem)) return false;
  if (factor == 1) timing->grid.hottest_atomics = input->hottest_atomics;
  const char *refusal = gx_simulate_grid(input->machine, &timing->grid, &timing->result);
  if (refusal) return gx_report(problem, GX_PROBLEM_UNSUPPORTED, "%s", refusal);
  /* What outlasts the SM by only a little isn't the bottleneck. */
  if (timing->result.cycles < 1.05 * timing->result.sm.total_cycles) timing->result.end = GX_ENDS_WITH_SM;
  return true;
}

static void set_cycles(gx_timing *timing, const gx_timing_input *input, double cycles) {
  gx_grid_result *result = &timing->result;
  if (input->hottest_atomics > cycles) result->end = GX_ENDS_WITH_ATOMICS;
  cycles = round(fmax(cycles, input->hottest_atomics));
  result->seconds += (cycles - result->cycles) / input->machine->clock_mhz * 1e-6;
  result->cycles = cycles;
}

static gx_growth stretch(gx_timing *timing) {
  return gx_stretch_cycles(timing->grid.origins, timing->stretches, timing->grid.origin_count);
}

static double in_proportion(double cycles, gx_executions work) {
  return cycles * work.full / work.cut;
}

/* Where the code outside the loops matters, a longer run gives the slope. One that is nearly whole is made whole. */
static bool simulate_longer(gx_timing *timing, const gx_timing_input *input, double factor, gx_growth first,
                            gx_problem *problem) {
  double first_cycles = timing->result.cycles;
  factor = fmin(factor, first.instructions.full / first.instructions.cut) / LONGER;
  factor = factor < 1.5 ? 1 : gx_safe_factor(input->sample, factor);
  if (!simulate(timing, input, factor, problem)) return false;
  if (factor == 1) return true;
  gx_growth second = stretch(timing);
  /* While that code takes most of the time, it hides the loops' own. */
  if (fmax(first.outside_sectors, first.outside_waiting) > 0.5)
    return simulate_longer(timing, input, factor, second, problem);
  double cycles = timing->result.cycles, gained = second.instructions.cut - first.instructions.cut;
  bool has_slope = cycles > first_cycles && gained > first.instructions.cut / 4;
  double left = second.instructions.full - second.instructions.cut;
  set_cycles(timing, input,
             has_slope ? cycles + (cycles - first_cycles) * left / gained : in_proportion(cycles, second.instructions));
  return true;
}

bool gx_time_sample(gx_timing *timing, const gx_timing_input *input, gx_problem *problem) {
  const gx_sass_launch *launch = input->launch;
  double of_block = input->sample->counts.instructions / (double)gx_blocks_in_grid(launch);
  double wanted = of_block * ceil((double)launch->concurrent_blocks / launch->sms) / kept_instructions;
  double factor = launch->exact || wanted < 2 ? 1 : gx_safe_factor(input->sample, wanted);
  if (!simulate(timing, input, factor, problem)) return false;
  if (factor == 1) return true;
  gx_growth growth = stretch(timing);
  const gx_sim_result *sm = &timing->result.sm;
  bool by_memory =
      growth.sectors.cut > 0 && fmax(sm->counters.l2_cycles, sm->counters.dram_cycles) > 0.75 * sm->total_cycles;
  /* Where memory is the limit, instructions mostly hide behind it. */
  double outside =
      fmax(fmax(growth.outside_sectors, growth.outside_waiting), growth.outside_instructions / (by_memory ? 4 : 1));
  if (outside > negligible_share) return simulate_longer(timing, input, factor, growth, problem);
  set_cycles(timing, input, in_proportion(timing->result.cycles, by_memory ? growth.sectors : growth.instructions));
  return true;
}

void gx_free_timing(gx_timing *timing) {
  for (size_t i = 0; i < timing->stream_count; i++)
    free((void *)timing->streams[i].instructions);
  free(timing->streams);
  free(timing->stretches);
  free((void *)timing->grid.kinds);
  free(timing->grid.origins);
  *timing = (gx_timing){0};
}
