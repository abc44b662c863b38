/* Delays of a warp's front end that the control bits don't show, added to its stall counts. The cycles are those of
   in-kernel probes on an H200. */
#include "launch/streams.h"

#include <math.h>
#include <stdlib.h>

enum {
  CONVERGE_CYCLES = 8,    /* beyond BSYNC's stall count */
  CALL_CYCLES = 24,       /* also of a return or an indirect jump */
  STORE_ACK_CYCLES = 255, /* a fence's wait for earlier stores; about 300, but a stall count holds no more */
  PREFETCHED = 8,         /* instructions */
};

/* A loop that outgrows an instruction cache streams from the next: cycles for each instruction, by the loop's size. */
static double fetch_cycles(size_t instructions) {
  return instructions <= 2300 ? 0 : instructions <= 6000 ? 2.2 : instructions <= 8400 ? 2.6 : 5.7;
}

/* For each loop, the distinct instructions that this warp runs in it. */
static size_t *measure_loops(const gx_analysis *analysis, const gx_steps *steps, gx_problem *problem) {
  bool *seen = gx_zeroed(problem, analysis->program->codes.count, sizeof *seen);
  size_t *sizes = seen ? gx_zeroed(problem, analysis->loops.count, sizeof *sizes) : NULL;
  for (size_t i = 0; sizes && i < steps->count; i++) {
    gx_step step = steps->items[i];
    if (step.kind >= GX_STEP_LOOP || seen[step.instruction]) continue;
    seen[step.instruction] = true;
    for (int32_t loop = analysis->notes[step.instruction].loop; loop != GX_NONE;
         loop = analysis->loops.items[loop].parent)
      sizes[loop]++;
  }
  free(seen);
  return sizes;
}

static void stall_at_least(gx_instruction *instruction, int cycles) {
  if (cycles > instruction->stall) instruction->stall = (uint8_t)(cycles < UINT8_MAX ? cycles : UINT8_MAX);
}

/* Reconvergence, calls and returns pass through the unit that serves constants. */
static void delay_control(const gx_machine *machine, const gx_code *code, gx_step step, gx_instruction *instruction) {
  if (code->action == GX_DO_CONVERGE && step.kind == GX_STEP_PLAIN) {
    instruction->op = GX_OP_CONSTANT;
    stall_at_least(instruction, instruction->stall + CONVERGE_CYCLES);
  } else if (step.kind == GX_STEP_TAKEN && code->action != GX_DO_BRANCH) {
    instruction->op = GX_OP_CONSTANT;
    stall_at_least(instruction, CALL_CYCLES);
  } else if (step.kind == GX_STEP_TAKEN && abs(code->target - (int)step.instruction) > machine->l0_instructions) {
    stall_at_least(instruction, machine->far_branch_latency);
  }
}

bool gx_add_delays(const gx_analysis *analysis, const gx_machine *machine, const gx_steps *steps,
                   gx_instruction *instructions, gx_problem *problem) {
  size_t *loop_sizes = measure_loops(analysis, steps, problem);
  if (!loop_sizes) return false;
  bool has_stored = false, waits_for_stores = false;
  double behind = 0; /* cycles by which fetching lags */
  for (size_t i = 0; i < steps->count; i++) {
    gx_step step = steps->items[i];
    if (step.kind >= GX_STEP_LOOP) continue;
    const gx_code *code = &analysis->program->codes.items[step.instruction];
    gx_instruction *instruction = &instructions[i];
    delay_control(machine, code, step, instruction);
    if (waits_for_stores) stall_at_least(instruction, STORE_ACK_CYCLES);
    waits_for_stores = code->fence && has_stored;
    has_stored = !code->fence && (has_stored || instruction->op == GX_OP_GLOBAL_STORE);
    int32_t loop = analysis->notes[step.instruction].loop;
    double fetch = loop == GX_NONE ? 0 : fetch_cycles(loop_sizes[loop]);
    if (fetch == 0) continue;
    behind = fmax(behind, -PREFETCHED * fetch) + fetch;
    /* Whole lines arrive at once, so the wait falls on their ends and leaves the rest of the code as it is. */
    if (step.instruction % PREFETCHED == PREFETCHED - 1) stall_at_least(instruction, (int)behind);
    behind -= instruction->stall;
  }
  free(loop_sizes);
  return true;
}
