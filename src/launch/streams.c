#include "launch/streams.h"

enum { FENCE_SCOREBOARD = GX_SCOREBOARDS - 1 };

static void apply_step(const gx_code *code, const gx_block_run *run, gx_step step, gx_instruction *instruction) {
  switch (step.kind) {
  case GX_STEP_IDLE:
    /* An access with no active lane still goes down the path to L1. */
    instruction->op =
        instruction->op >= GX_OP_SHUFFLE && instruction->op <= GX_OP_ASYNC_COPY ? GX_OP_SHARED_STORE : GX_OP_NOP;
    break;
  case GX_STEP_TAKEN: instruction->op = GX_OP_BRANCH; break;
  case GX_STEP_TOUCH:
    instruction->traffic = run->touches.items[step.detail].traffic;
    if (code->action == GX_DO_COPY) instruction->traffic.l2_sectors += (float)run->touches.items[step.detail].repeats;
    break;
  case GX_STEP_CONSTANT: instruction->work = (uint16_t)step.detail; break;
  case GX_STEP_SHARED:
    if (instruction->op == GX_OP_GLOBAL_LOAD) instruction->op = GX_OP_SHARED_LOAD;
    if (instruction->op == GX_OP_GLOBAL_STORE) instruction->op = GX_OP_SHARED_STORE;
    if (code->result.width == 4) instruction->flags |= GX_FOUR_WORDS;
    instruction->traffic.wavefronts = (float)step.detail;
    break;
  case GX_STEP_BARRIER:
    instruction->barrier = (uint8_t)(step.detail % 256);
    instruction->work = (uint16_t)(step.detail / 256);
    break;
  case GX_STEP_COPY_COMMIT: instruction->op = GX_OP_COPY_COMMIT; break;
  case GX_STEP_COPY_WAIT:
    instruction->op = GX_OP_COPY_WAIT;
    instruction->work = (uint16_t)step.detail;
    break;
  case GX_STEP_LOOP:
    *instruction = gx_plain_instruction(GX_OP_LOOP_BEGIN);
    instruction->trips = step.detail;
    break;
  case GX_STEP_LOOP_END: *instruction = gx_plain_instruction(GX_OP_LOOP_END); break;
  default:
    if (instruction->op == GX_OP_SHUFFLE) instruction->traffic.wavefronts = code->action == GX_DO_REDUCE ? 2 : 1;
    if (!code->fence) break;
    /* A fence is timed as a round trip to L2 that the next instruction waits for. */
    instruction->op = GX_OP_GLOBAL_LOAD;
    instruction->write_scoreboard = FENCE_SCOREBOARD;
    instruction->traffic = (gx_traffic){.wavefronts = 1, .l2_sectors = 1};
  }
}

gx_instruction *gx_build_stream(const gx_program *program, const gx_block_run *run, uint32_t warp,
                                gx_problem *problem) {
  const gx_steps *steps = &run->warps[warp];
  gx_instruction *instructions = gx_zeroed(problem, steps->count, sizeof *instructions);
  if (!instructions) return NULL;
  bool after_fence = false;
  for (size_t i = 0; i < steps->count; i++) {
    gx_step step = steps->items[i];
    const gx_code *code = &program->codes.items[step.instruction];
    instructions[i] = code->scheduling;
    apply_step(code, run, step, &instructions[i]);
    if (step.kind >= GX_STEP_LOOP) continue;
    if (after_fence) instructions[i].wait_mask |= 1U << FENCE_SCOREBOARD;
    after_fence = code->fence && step.kind == GX_STEP_PLAIN;
  }
  return instructions;
}
