/* Checks a simulation's input, sets up an SM for it and gathers the result. */
#include "sm/progress.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Of one warp, so that they can be counted in an integer. */
static const double MOST_INSTRUCTIONS = 1e18;

typedef struct {
  bool schedulers_meet; /* in a unit that they share, or at a barrier */
  double instructions;  /* of one block of each kind */
} survey;

static const char *survey_stream(const gx_machine *machine, const gx_sim_input *input, gx_stream stream,
                                 survey *found) {
  double trips[GX_LOOP_DEPTH + 1] = {1};
  double instructions = 0;
  int depth = 0;
  for (size_t i = 0; i < stream.length; i++) {
    const gx_instruction *instruction = &stream.instructions[i];
    gx_op op = instruction->op;
    if (op >= GX_OP_COUNT || instruction->barrier >= GX_BARRIERS) return "an instruction is malformed";
    if (op == GX_OP_LOOP_BEGIN) {
      if (depth == GX_LOOP_DEPTH) return "loops are nested too deeply";
      if (instruction->trips < 1) return "a loop has no trips";
      trips[depth + 1] = trips[depth] * (double)instruction->trips;
      depth++;
    } else if (op == GX_OP_LOOP_END) {
      if (depth-- == 0 || instruction[-1].op == GX_OP_LOOP_BEGIN) return "a loop is empty or has no beginning";
    } else {
      gx_pipe pipe = machine->routes[op].pipe;
      if (op <= GX_OP_WGMMA && pipe == GX_PIPE_NONE) return "the device has no unit for one of the instructions";
      if (input->origins && instruction->origin >= input->origin_count) return "an instruction's origin is too large";
      found->schedulers_meet |= gx_is_request(op) || op == GX_OP_CONSTANT || op >= GX_OP_BARRIER_SYNC ||
                                (pipe != GX_PIPE_NONE && machine->pipes[pipe].shared);
      instructions += trips[depth];
    }
  }
  found->instructions += instructions;
  if (instructions > MOST_INSTRUCTIONS)
    return "the run is too long to count: the limit is 10^18 instructions of one warp";
  return depth == 0 ? NULL : "a loop has no end";
}

static const char *survey_input(const gx_machine *machine, const gx_sim_input *input, survey *found) {
  int64_t warps = (int64_t)input->resident_blocks * input->warps_per_block;
  if (input->blocks < 1 || input->block_kinds < 1 || input->resident_blocks < 1 || input->warps_per_block < 1 ||
      input->active_sms < 1) {
    return "there is nothing to run";
  }
  if (warps > GX_MAX_RESIDENT_WARPS || warps > (int64_t)machine->schedulers * GX_MAX_SCHEDULER_WARPS) {
    return "the simulator holds at most 256 resident warps, and 64 for each scheduler";
  }
  for (int kind = 0; kind < input->block_kinds; kind++) {
    const gx_stream *streams = input->streams + (size_t)kind * input->warps_per_block;
    size_t length = 0;
    for (int id = 0; id < input->warps_per_block; id++) {
      const char *problem = survey_stream(machine, input, streams[id], found);
      if (problem) return problem;
      length += streams[id].length;
    }
    if (length == 0) return "a block has no instructions";
  }
  if (input->exact && !input->listener &&
      found->instructions * (double)input->blocks / input->block_kinds > GX_MOST_SIMULATED) {
    return "an exact run is limited to 1.5 billion warp instructions on an SM, which take about a minute; "
           "leave `exact` out to extrapolate";
  }
  return NULL;
}

static void free_sm(gx_sm *sm) {
  for (int level = 0; level < GX_CHECKPOINTS; level++) {
    free(sm->checkpoints[level].warps);
    free(sm->checkpoints[level].tally.origins);
  }
  free(sm->wave_tally.origins);
  free(sm->progress);
  free(sm->blocks);
  free(sm->warps);
  free(sm);
}

static bool allocate_tally(const gx_sim_input *input, gx_tally *tally) {
  if (input->origins) tally->origins = calloc(input->origin_count, sizeof *tally->origins);
  return !input->origins || tally->origins;
}

static gx_sm *new_sm(const gx_machine *machine, const gx_sim_input *input, gx_sim_result *result) {
  gx_sm *sm = calloc(1, sizeof *sm);
  if (!sm) return NULL;
  sm->machine = *machine;
  sm->origins = input->origins;
  sm->has_listener = input->listener != NULL;
  sm->input = input;
  sm->result = result;
  sm->counters = &result->counters;
  sm->first_start = INFINITY;
  sm->soonest = sm->next_request = GX_NEVER;
  sm->warp_slots = input->resident_blocks * input->warps_per_block;
  sm->blocks = calloc((size_t)input->resident_blocks, sizeof *sm->blocks);
  sm->warps = calloc((size_t)sm->warp_slots, sizeof *sm->warps);
  sm->progress = calloc((size_t)sm->warp_slots, sizeof *sm->progress);
  bool allocated = sm->blocks && sm->progress && sm->warps && allocate_tally(input, &sm->wave_tally);
  for (int level = 0; level < GX_CHECKPOINTS && allocated; level++) {
    gx_checkpoint *checkpoint = &sm->checkpoints[level];
    checkpoint->warps = calloc((size_t)sm->warp_slots, sizeof *checkpoint->warps);
    allocated = checkpoint->warps && allocate_tally(input, &checkpoint->tally);
  }
  if (allocated) return sm;
  free_sm(sm);
  return NULL;
}

typedef struct {
  double first_start, last_end, last_exit;
} extent;

static void listen(gx_sm *sm) {
  for (int64_t cycle = 0; cycle < sm->input->listen_cycles && sm->live_warps > 0; cycle++) {
    gx_run_schedulers(sm, cycle + 1);
    sm->now = cycle;
    gx_report_waiting(sm, cycle + 1 == sm->input->listen_cycles);
  }
}

/* Simulates the schedulers from `first` up to `limit`, and adds what they did to the result. */
static const char *run(const gx_machine *machine, const gx_sim_input *input, int first, int limit,
                       gx_sim_result *result, extent *span) {
  gx_sm *sm = new_sm(machine, input, result);
  if (!sm) return "not enough memory";
  sm->first_scheduler = first;
  sm->scheduler_limit = limit;
  gx_start_memory_system(&sm->memory, &machine->memory, machine->clock_mhz, input->active_sms);
  for (int index = first; index < limit; index++)
    gx_start_scheduler(sm, index);
  for (int i = 0; i < input->resident_blocks; i++) {
    sm->blocks[i].warps = sm->warps + (size_t)i * input->warps_per_block;
    gx_start_block(sm, &sm->blocks[i], 0);
  }
  if (input->listener) {
    listen(sm);
  } else {
    gx_run_schedulers(sm, GX_NEVER);
  }
  const char *problem =
      sm->live_warps > 0 && !input->listener ? "warps wait at a barrier that the others never reach" : NULL;
  if (sm->has_given_up)
    problem = "the warps find no steady rhythm within 1.5 billion instructions, the most that are simulated";
  result->simulated_instructions += (double)sm->simulated;
  result->counters.instructions += (double)sm->simulated + sm->skipped_instructions;
  span->first_start = fmin(span->first_start, sm->first_start);
  span->last_end = fmax(span->last_end, sm->last_end);
  span->last_exit = fmax(span->last_exit, sm->last_exit);
  free_sm(sm);
  return problem;
}

/* Whether two schedulers that run by themselves are given the same warps, at the same times. */
static bool are_twins(const gx_machine *machine, const gx_sim_input *input, int one, int other) {
  if (input->resident_blocks > 1) return false;
  for (; one < input->warps_per_block; one += machine->schedulers, other += machine->schedulers) {
    gx_stream a = input->streams[one], b = other < input->warps_per_block ? input->streams[other] : (gx_stream){0};
    if (a.length != b.length || (a.length > 0 && a.instructions != b.instructions)) return false;
  }
  return true;
}

/* Gives the scheduler `twin` the results of `original`, which added `gained` to the counters. */
static void copy_run(gx_sim_result *result, const gx_sim_counters *gained, int original, int twin) {
  gx_sim_counters *counters = &result->counters;
  for (int state = 0; state < GX_STATE_COUNT; state++)
    counters->states[state] += gained->states[state];
  counters->instructions += gained->instructions;
  counters->warp_cycles += gained->warp_cycles;
  counters->l1_cycles += gained->l1_cycles;
  memcpy(counters->pipe_cycles[twin], counters->pipe_cycles[original], sizeof counters->pipe_cycles[twin]);
  counters->issue_cycles[twin] = counters->issue_cycles[original];
  counters->frozen_cycles[twin] = counters->frozen_cycles[original];
  for (int i = 0, count = result->warp_count; i < count && result->warp_count < GX_MAX_RESIDENT_WARPS; i++) {
    gx_warp_span span = result->warps[i];
    if (span.scheduler != original) continue;
    span.id += twin - original;
    span.scheduler = twin;
    result->warps[result->warp_count++] = span;
  }
}

/* Schedulers that never meet are simulated one by one: each alone falls into a rhythm much sooner. */
static const char *run_apart(const gx_machine *machine, const gx_sim_input *input, gx_sim_result *result,
                             extent *span) {
  bool is_done[GX_MAX_SCHEDULERS] = {0};
  for (int index = 0; index < machine->schedulers; index++) {
    if (is_done[index]) continue;
    gx_sim_counters gained = result->counters;
    const char *problem = run(machine, input, index, index + 1, result, span);
    if (problem) return problem;
    for (size_t i = 0; i < sizeof gained / sizeof(double); i++)
      ((double *)&gained)[i] = ((const double *)&result->counters)[i] - ((double *)&gained)[i];
    for (int twin = index + 1; twin < machine->schedulers && !input->exact && !input->origins; twin++) {
      if (!are_twins(machine, input, index, twin)) continue;
      copy_run(result, &gained, index, twin);
      is_done[twin] = true;
    }
  }
  return NULL;
}

static int by_block_and_id(const void *left, const void *right) {
  const gx_warp_span *a = left, *b = right;
  return a->block != b->block ? a->block - b->block : a->id - b->id;
}

const char *gx_simulate(const gx_machine *machine, const gx_sim_input *given, gx_sim_result *result) {
  gx_sim_input input = *given;
  if (input.blocks < input.resident_blocks) input.resident_blocks = (int)input.blocks;
  input.exact |= input.listener != NULL;
  survey found = {0};
  const char *problem = survey_input(machine, &input, &found);
  if (problem) return problem;

  bool together = found.schedulers_meet || input.blocks > input.resident_blocks || input.listener;
  extent span = {.first_start = INFINITY};
  memset(result, 0, sizeof *result);
  problem = together ? run(machine, &input, 0, machine->schedulers, result, &span)
                     : run_apart(machine, &input, result, &span);
  result->cycles = fmax(0, span.last_end - span.first_start);
  result->total_cycles = span.last_exit;
  qsort(result->warps, (size_t)result->warp_count, sizeof result->warps[0], by_block_and_id);
  return problem;
}
