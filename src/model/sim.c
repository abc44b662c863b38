/* Checks a simulation's input, sets up an SM for it and gathers the result. */
#include "model/sm/state.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Beyond this, counts would no longer be exact as floating-point numbers, and cycles could overflow. */
static const double MOST_WORK = 0x1p60;

typedef struct {
  bool schedulers_meet; /* in a unit that they share, or at a barrier */
  double most_cycles;   /* a generous bound for one block of each kind */
} survey;

static double generous_cycles(const gx_machine *machine, const gx_instruction *instruction) {
  double cycles = 64 + instruction->stall + machine->routes[instruction->op].cycles * instruction->work;
  if (!gx_is_memory(instruction->op) && instruction->op != GX_OP_WGMMA) return cycles;
  const gx_traffic *traffic = &instruction->traffic;
  return cycles + 4096 +
         64.0 * (traffic->wavefronts + traffic->l2_sectors + traffic->dram_sectors + traffic->extra_cycles);
}

static const char *survey_stream(const gx_machine *machine, const gx_sim_input *input, gx_stream stream,
                                 survey *found) {
  double trips[GX_LOOP_DEPTH + 1] = {1};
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
      found->most_cycles += trips[depth] * generous_cycles(machine, instruction);
    }
  }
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
  double rounds = ceil((double)input->blocks / input->block_kinds);
  return found->most_cycles * rounds < MOST_WORK
             ? NULL
             : "the run is too long to count: the limit is about 10^16 instructions on an SM";
}

static void free_sm(gx_sm *sm) {
  for (int level = 0; level < GX_CHECKPOINTS; level++) {
    free(sm->checkpoints[level].warps);
    free(sm->checkpoints[level].tally.origins);
  }
  free(sm->wave_tally.origins);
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
  sm->first_start = sm->soonest = sm->next_request = GX_NEVER;
  sm->warp_slots = input->resident_blocks * input->warps_per_block;
  sm->blocks = calloc((size_t)input->resident_blocks, sizeof *sm->blocks);
  sm->warps = calloc((size_t)sm->warp_slots, sizeof *sm->warps);
  bool allocated = sm->blocks && sm->warps && allocate_tally(input, &sm->wave_tally);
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
  int64_t first_start, last_end, last_exit;
} extent;

static void listen(gx_sm *sm) {
  for (int64_t cycle = 0; cycle < sm->input->listen_cycles && sm->live_warps > 0; cycle++) {
    gx_run_schedulers(sm, cycle + 1);
    sm->now = cycle;
    gx_report_waiting(sm);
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
  bool is_stuck = sm->live_warps > 0 && !input->listener;
  result->simulated_instructions += (double)sm->simulated;
  result->counters.instructions += (double)sm->simulated + sm->skipped_instructions;
  span->first_start = gx_earlier(span->first_start, sm->first_start);
  span->last_end = gx_later(span->last_end, sm->last_end);
  span->last_exit = gx_later(span->last_exit, sm->last_exit);
  free_sm(sm);
  return is_stuck ? "warps wait at a barrier that the others never reach" : NULL;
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

  /* Schedulers that never meet are simulated one by one: each alone falls into a rhythm much sooner. */
  bool together = found.schedulers_meet || input.blocks > input.resident_blocks || input.listener;
  int width = together ? machine->schedulers : 1;
  extent span = {.first_start = GX_NEVER};
  memset(result, 0, sizeof *result);
  for (int first = 0; first < machine->schedulers && !problem; first += width) {
    problem = run(machine, &input, first, first + width, result, &span);
  }
  result->cycles = (double)gx_later(0, span.last_end - span.first_start);
  result->total_cycles = (double)span.last_exit;
  qsort(result->warps, (size_t)result->warp_count, sizeof result->warps[0], by_block_and_id);
  return problem;
}
