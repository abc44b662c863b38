#include "sass/timing.h"

#include "sass/streams.h"

#include <math.h>
#include <stdlib.h>

/* Warp instructions that the blocks on an SM keep between them: enough to reach a steady state many times over. */
static const double kept_instructions = 150000;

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

/* Where one shortened run leaves a doubt, a longer one gives the slope. */
static bool simulate_longer(gx_timing *timing, const gx_timing_input *input, double factor, gx_growth first,
                            gx_problem *problem) {
  double first_cycles = timing->result.cycles;
  if (!simulate(timing, input, factor, problem)) return false;
  if (factor == 1) return true;
  gx_growth second = stretch(timing);
  double cycles = timing->result.cycles, gained = second.instructions.cut - first.instructions.cut;
  bool has_slope = cycles > first_cycles && gained > first.instructions.cut / 4;
  double left = second.instructions.full - second.instructions.cut;
  set_cycles(timing, input, has_slope ? cycles + (cycles - first_cycles) * left / gained : cycles * second.of_time);
  return true;
}

bool gx_time_sample(gx_timing *timing, const gx_timing_input *input, gx_problem *problem) {
  const gx_sass_launch *launch = input->launch;
  double blocks = (double)gx_blocks_in_grid(launch);
  double on_one_sm =
      input->sample->counts.instructions / blocks * ceil((double)launch->concurrent_blocks / launch->sms);
  double factor = launch->exact ? 1 : gx_safe_factor(input->sample, on_one_sm / kept_instructions);
  if (!simulate(timing, input, factor, problem)) return false;
  if (factor == 1) return true;
  gx_growth growth = stretch(timing);
  if (fabs(growth.of_time / growth.of_warp_cycles - 1) > 0.03) {
    double kept = growth.instructions.cut / growth.instructions.full;
    return simulate_longer(timing, input, gx_safe_factor(input->sample, fmin(factor, 1 / kept) / 2), growth, problem);
  }
  set_cycles(timing, input, timing->result.cycles * sqrt(growth.of_time * growth.of_warp_cycles));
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
