#include "launch/grid.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* An SM with more blocks than this repeats a pattern of so many. */
enum { PATTERN = 32, SHUFFLING_STEP = 13 };

typedef struct {
  const gx_block_kind *kind;
  double work;
} ranked_kind;

static double instructions_in(gx_stream stream) {
  double trips[GX_LOOP_DEPTH + 1] = {1}, sum = 0;
  int depth = 0;
  for (const gx_instruction *at = stream.instructions; at < stream.instructions + stream.length; at++) {
    if (at->op == GX_OP_LOOP_BEGIN && depth < GX_LOOP_DEPTH) {
      trips[depth + 1] = trips[depth] * (double)at->trips;
      depth++;
    } else if (at->op == GX_OP_LOOP_END && depth > 0) {
      depth--;
    } else {
      sum += trips[depth];
    }
  }
  return sum;
}

static int by_position(const void *left, const void *right) {
  double a = ((const ranked_kind *)left)->kind->position, b = ((const ranked_kind *)right)->kind->position;
  return (a > b) - (a < b);
}

static int by_work(const void *left, const void *right) {
  double a = ((const ranked_kind *)left)->work, b = ((const ranked_kind *)right)->work;
  return a != b ? (a > b) - (a < b) : by_position(left, right);
}

/* The kind of the block that has `below` blocks with less work. */
static ranked_kind kind_at(const ranked_kind *ranked, int count, double below) {
  int index = 0;
  for (; index < count - 1 && below >= ranked[index].kind->weight; index++)
    below -= ranked[index].kind->weight;
  return ranked[index];
}

/* The first wave is dealt out blindly, so some SM gets the longest block of each round. Later blocks go wherever there
   is room, which evens the work out. */
static void deal(const gx_grid *grid, const ranked_kind *ranked, double total, int64_t blocks, int length,
                 ranked_kind *pattern) {
  double round = total / length, offset = blocks <= grid->resident_blocks ? round - 0.5 : round / 2;
  for (int i = 0; i < length; i++) {
    int place = blocks > PATTERN ? i * SHUFFLING_STEP % length : i;
    pattern[place] = kind_at(ranked, grid->kind_count, i * round + offset);
  }
  if (blocks <= PATTERN) qsort(pattern, (size_t)length, sizeof *pattern, by_position);
}

static const char *simulate_pattern(const gx_machine *machine, gx_sim_input input, const ranked_kind *pattern,
                                    gx_sim_result *result) {
  size_t warps = (size_t)input.warps_per_block;
  gx_stream *streams = calloc((size_t)input.block_kinds * warps, sizeof *streams);
  if (!streams) return "not enough memory";
  bool all_alike = true;
  for (int i = 0; i < input.block_kinds; i++) {
    memcpy(streams + (size_t)i * warps, pattern[i].kind->streams, warps * sizeof *streams);
    all_alike = all_alike && pattern[i].kind == pattern[0].kind;
  }
  input.streams = streams;
  if (all_alike) input.block_kinds = 1;
  const char *problem = gx_simulate(machine, &input, result);
  free(streams);
  return problem;
}

static void end_no_sooner(gx_grid_result *result, double cycles, gx_grid_end end) {
  if (cycles <= result->cycles) return;
  result->cycles = cycles;
  result->end = end;
}

/* A rare block that is far longer than the rest may outlast them all. */
static const char *time_longest(const gx_machine *machine, gx_sim_input input, ranked_kind longest,
                                gx_grid_result *result) {
  gx_sim_result *alone = malloc(sizeof *alone);
  if (!alone) return "not enough memory";
  input.blocks = input.block_kinds = input.active_sms = 1;
  input.origins = NULL;
  const char *problem = simulate_pattern(machine, input, &longest, alone);
  if (!problem) end_no_sooner(result, alone->total_cycles, GX_ENDS_WITH_LONGEST_BLOCK);
  free(alone);
  return problem;
}

static const char *time_grid(const gx_machine *machine, const gx_grid *grid, const ranked_kind *ranked,
                             gx_grid_result *result) {
  double total = 0, work = 0, pattern_work = 0;
  for (int i = 0; i < grid->kind_count; i++) {
    total += ranked[i].kind->weight;
    work += ranked[i].kind->weight * ranked[i].work;
  }
  total = fmax(1, round(total));
  double fair_share = ceil(total / machine->memory.sms);
  int length = (int)fmin(fair_share, PATTERN);
  ranked_kind pattern[PATTERN], longest = ranked[grid->kind_count - 1];
  deal(grid, ranked, total, (int64_t)fair_share, length, pattern);
  for (int i = 0; i < length; i++)
    pattern_work += pattern[i].work / length;

  /* A pattern has the kinds' proportions only roughly, which the number of blocks makes up for. */
  bool repeats = fair_share > PATTERN && pattern_work > 0;
  result->blocks = (int64_t)(repeats ? fmax(1, round(fair_share * work / total / pattern_work)) : fair_share);
  gx_sim_input input = {.warps_per_block = grid->warps_per_block,
                        .block_kinds = length,
                        .blocks = result->blocks,
                        .resident_blocks = grid->resident_blocks,
                        .active_sms = (int)round(total / fair_share),
                        .exact = grid->exact,
                        .origins = grid->origins,
                        .origin_count = grid->origin_count};
  const char *problem = simulate_pattern(machine, input, pattern, &result->sm);
  if (problem) return problem;
  result->cycles = result->sm.total_cycles;
  result->end = GX_ENDS_WITH_SM;

  const gx_memory_timing *memory = &machine->memory;
  const gx_sim_counters *busy = &result->sm.counters;
  end_no_sooner(result, fmax(busy->l2_cycles, busy->dram_cycles) + memory->l2_latency, GX_ENDS_WITH_MEMORY);
  end_no_sooner(result, gx_memory_pace(memory, machine->clock_mhz) * (grid->hottest_atomics + memory->l2_latency),
                GX_ENDS_WITH_ATOMICS);
  if (fair_share > grid->resident_blocks && longest.work > 4 * work / total) {
    problem = time_longest(machine, input, longest, result);
  }
  return problem;
}

const char *gx_simulate_grid(const gx_machine *machine, const gx_grid *grid, gx_grid_result *result) {
  if (grid->kind_count < 1 || grid->warps_per_block < 1) return "there is nothing to run";
  ranked_kind *ranked = calloc((size_t)grid->kind_count, sizeof *ranked);
  if (!ranked) return "not enough memory";
  for (int i = 0; i < grid->kind_count; i++) {
    ranked[i].kind = &grid->kinds[i];
    for (int warp = 0; warp < grid->warps_per_block; warp++)
      ranked[i].work += instructions_in(grid->kinds[i].streams[warp]);
  }
  qsort(ranked, (size_t)grid->kind_count, sizeof *ranked, by_work);
  const char *problem = time_grid(machine, grid, ranked, result);
  free(ranked);
  if (!problem) result->seconds = (result->cycles / machine->clock_mhz + machine->memory.launch_us) * 1e-6;
  return problem;
}
