/* The tensor core under wgmma, which works through a queue while its warps go on. */
#include "model/sm/state.h"

void gx_issue_wgmma(gx_sm *sm, gx_scheduler *scheduler, gx_warp *warp, const gx_instruction *instruction, int64_t now) {
  const gx_machine *machine = &sm->machine;
  gx_units *tensor = scheduler->pipes[GX_PIPE_TENSOR];
  int64_t math_cycles = gx_cycle_of(machine->routes[GX_OP_WGMMA].cycles * instruction->work);
  /* The warps of a group each take a share of shared memory's bandwidth. */
  int64_t operand_cycles =
      gx_cycle_of(instruction->traffic.wavefronts * machine->wavefront_cycles * machine->schedulers);
  int64_t start = gx_later(now, scheduler->wgmma_free), end = start + gx_later(math_cycles, operand_cycles);
  if (start > scheduler->wgmma_until) scheduler->wgmma_phase = start;
  scheduler->wgmma_free = scheduler->wgmma_until = end;
  tensor->free = scheduler->imma_gate = end + machine->wgmma_drain;
  if (machine->tensor_shares_fp64) scheduler->own_pipes[GX_PIPE_FP64].free = tensor->free;
  sm->counters->pipe_cycles[scheduler->index][GX_PIPE_TENSOR] += (double)math_cycles;
  if (sm->input->listener) gx_report_issue(sm, warp, GX_PIPE_TENSOR, 0, (int)(end - start));

  scheduler->wgmma_wavefronts[scheduler->wgmma_queue.head] = instruction->traffic.wavefronts;
  scheduler->wgmma_gate = gx_enqueue(&scheduler->wgmma_queue, machine->wgmma_queue, start);
  scheduler->wgmma_unstarted++;
  gx_start_wgmmas(sm, scheduler);

  warp->products.open = gx_later(warp->products.open, start + math_cycles + machine->wgmma_latency);
  if (instruction->flags & GX_COMMITS) gx_close_group(&warp->products);
}

/* A wgmma reads its operands from shared memory as it starts, ahead of any load or store that comes later. */
void gx_start_wgmmas(gx_sm *sm, gx_scheduler *scheduler) {
  int size = sm->machine.wgmma_queue;
  scheduler->next_wgmma = GX_NEVER;
  for (; scheduler->wgmma_unstarted > 0; scheduler->wgmma_unstarted--) {
    int place = (scheduler->wgmma_queue.head + size - scheduler->wgmma_unstarted) % size;
    if (scheduler->wgmma_queue.free[place] > sm->now) {
      scheduler->next_wgmma = scheduler->wgmma_queue.free[place];
      return;
    }
    double cycles = scheduler->wgmma_wavefronts[place] * sm->machine.wavefront_cycles;
    sm->l1_free = gx_larger(sm->l1_free, (double)sm->now) + cycles;
    sm->counters->l1_cycles += cycles;
  }
}
