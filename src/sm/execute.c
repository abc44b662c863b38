/* The rarer parts of an instruction's execution. */
#include "sm/ports.h"

/* Stall counts and the scheduler's own pipes stand still too, or results would be read before they exist. */
void gx_freeze(gx_sm *sm, gx_scheduler *scheduler, int cycles) {
  int64_t now = sm->now, next_wake = GX_NEVER;
  GX_EACH_BIT(slot, scheduler->sleeping | scheduler->parked) {
    gx_warp *warp = scheduler->warps[slot];
    if (warp->stalled_until > now) warp->stalled_until += cycles;
    scheduler->wakes[slot] = gx_wake_time(warp);
    next_wake = gx_earlier(next_wake, scheduler->wakes[slot]);
  }
  scheduler->next_wake = next_wake;
  gx_postpone_writes(&scheduler->ports, now, cycles);
  bool runs_wgmma = scheduler->wgmma_until > now;
  unsigned exempt = runs_wgmma ? 1U << GX_PIPE_TENSOR | 1U << GX_PIPE_FP64 : 0;
#pragma GCC unroll 8
  for (int pipe = 0; pipe < GX_PIPE_LOAD_STORE; pipe++) {
    if (scheduler->own_pipes[pipe].free > now && !(exempt >> pipe & 1)) scheduler->own_pipes[pipe].free += cycles;
  }
  if (scheduler->imma_gate > now && !runs_wgmma) scheduler->imma_gate += cycles;
  sm->counters->frozen_cycles[scheduler->index] += cycles;
}

/* Takes the unit that has been free the longest, and returns its number. */
int gx_occupy_shared(gx_units *units, int64_t until) {
  int unit = 0;
  int64_t first = until;
  for (; unit < units->units - 1 && units->unit_free[unit] != units->free; unit++)
    first = gx_earlier(first, units->unit_free[unit]);
  units->unit_free[unit] = until;
  for (int other = unit + 1; other < units->units; other++)
    first = gx_earlier(first, units->unit_free[other]);
  units->free = first;
  return unit;
}

int64_t gx_execute_without_pipe(gx_sm *sm, gx_warp *warp, int64_t dispatch) {
  const gx_machine *machine = &sm->machine;
  const gx_instruction *instruction = warp->next;
  int64_t result = dispatch + warp->class->latency;
  if (sm->has_listener) gx_report_issue(sm, warp, GX_PIPE_NONE, 0, 0);
  if (instruction->op == GX_OP_WGMMA_COMMIT) {
    gx_close_group(&warp->products);
  } else if (instruction->op == GX_OP_BRANCH) {
    warp->stalled_until = gx_later(warp->stalled_until, dispatch + machine->branch_latency);
    warp->stall_state = GX_BRANCH_RESOLVING;
  } else if (instruction->op == GX_OP_CONSTANT) {
    /* The SM has one unit for these, which takes one of the lanes' addresses at a time. */
    sm->constant_free = dispatch + (int64_t)warp->class->cycles * instruction->work;
    sm->leader = sm->schedulers[warp->scheduler].following;
    result += machine->constant_replay_cycles * gx_later(0, instruction->work - 1);
  }
  return result;
}
