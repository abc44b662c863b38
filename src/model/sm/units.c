/* The units that work from a queue: the load/store path, and the tensor core under wgmma. */
#include "model/sm/state.h"

#include <math.h>
#include <string.h>

/* Takes the queue's oldest place until `time`, and returns when the next one is free. */
static int64_t enqueue(gx_queue *queue, int size, int64_t time) {
  queue->free[queue->head] = time;
  queue->head = queue->head + 1 == size ? 0 : queue->head + 1;
  return queue->free[queue->head];
}

void gx_close_group(gx_groups *groups) {
  memmove(groups->done + 1, groups->done, sizeof groups->done - sizeof groups->done[0]);
  groups->done[0] = groups->open;
}

static int registers_read(const gx_instruction *instruction) {
  int count = 0;
  for (int slot = 0; slot < GX_OPERANDS; slot++) {
    if (instruction->source[slot] != GX_NO_REGISTER) count += instruction->width[slot];
  }
  return count;
}

/* An access passes its scheduler's own path, which moves half a register a cycle, and the SM's data stage. */
int64_t gx_issue_memory(gx_sm *sm, gx_scheduler *scheduler, gx_warp *warp, const gx_instruction *instruction,
                        int64_t now, int64_t *operands_read) {
  const gx_machine *machine = sm->machine;
  const gx_traffic *traffic = &instruction->traffic;
  gx_op op = instruction->op;
  double wavefronts = traffic->wavefronts > 1 ? traffic->wavefronts : 1;
  double stage_cycles = wavefronts * machine->routes[op].cycles;
  double stage_start = fmax(sm->l1_free, (double)now);
  sm->l1_free = stage_start + stage_cycles;
  sm->counters->l1_cycles += stage_cycles;
  sm->counters->pipe_cycles[scheduler->index][GX_PIPE_LOAD_STORE] += stage_cycles;
  if (sm->input->listener) gx_report_issue(sm, warp, GX_PIPE_LOAD_STORE, 0, (int)gx_cycle_of(stage_cycles));

  int64_t path_start = gx_later(scheduler->memory_free, now);
  int64_t data_cycles = gx_cycle_of(wavefronts * machine->scheduler_wavefront_cycles);
  int registers = registers_read(instruction);
  if (op == GX_OP_GLOBAL_STORE || op == GX_OP_ASYNC_COPY) registers--;
  scheduler->memory_free = path_start + gx_later(data_cycles, (int64_t)registers * machine->register_read_cycles);

  int64_t served = gx_later(path_start, gx_cycle_of(stage_start));
  int64_t replays = gx_later(data_cycles - machine->scheduler_wavefront_cycles,
                             gx_cycle_of(stage_cycles - machine->routes[op].cycles));
  int64_t result = served + replays + machine->routes[op].latency;
  if (op >= GX_OP_GLOBAL_LOAD) {
    if (traffic->l2_sectors > 0 || traffic->extra_cycles > 0) {
      double l2_before = sm->memory.l2_busy, dram_before = sm->memory.dram_busy;
      gx_memory_times times = gx_request_memory(&sm->memory, traffic, op == GX_OP_GLOBAL_STORE, (double)now);
      sm->counters->l2_cycles += sm->memory.l2_busy - l2_before;
      sm->counters->dram_cycles += sm->memory.dram_busy - dram_before;
      result += gx_later(0, gx_cycle_of(times.done) - served);
      if (times.accepted > (double)served) served = gx_cycle_of(times.accepted);
    }
    /* A warp's loads come back in order. */
    if (op != GX_OP_GLOBAL_STORE) result = warp->last_load = gx_later(result, warp->last_load + data_cycles);
    if (op == GX_OP_ASYNC_COPY) warp->copies.open = result;
  }
  scheduler->last_served = served;
  scheduler->memory_gate = enqueue(&scheduler->memory_queue, machine->memory_queue, served);
  *operands_read = served + 4 + (int64_t)registers * machine->register_read_cycles;
  return result;
}

void gx_issue_wgmma(gx_sm *sm, gx_scheduler *scheduler, gx_warp *warp, const gx_instruction *instruction, int64_t now) {
  const gx_machine *machine = sm->machine;
  gx_units *tensor = scheduler->pipes[GX_PIPE_TENSOR];
  int64_t math_cycles = gx_cycle_of(machine->routes[GX_OP_WGMMA].cycles * instruction->work);
  /* The warps of a group each take a share of shared memory's bandwidth. */
  int64_t operand_cycles = gx_cycle_of(instruction->traffic.wavefronts * machine->wavefront_cycles * machine->schedulers);
  int64_t start = gx_later(now, tensor->free), end = start + gx_later(math_cycles, operand_cycles);
  if (start > scheduler->wgmma_until) scheduler->wgmma_phase = start;
  tensor->free = scheduler->wgmma_until = end;
  if (machine->tensor_shares_fp64) scheduler->own_pipes[GX_PIPE_FP64].free = end + machine->fp64_after_mma;
  sm->counters->pipe_cycles[scheduler->index][GX_PIPE_TENSOR] += (double)math_cycles;
  if (sm->input->listener) gx_report_issue(sm, warp, GX_PIPE_TENSOR, 0, (int)(end - start));

  scheduler->wgmma_wavefronts[scheduler->wgmma_queue.head] = instruction->traffic.wavefronts;
  scheduler->wgmma_gate = enqueue(&scheduler->wgmma_queue, machine->wgmma_queue, start);
  scheduler->wgmma_unstarted++;
  gx_start_wgmmas(sm, scheduler);

  warp->products.open = gx_later(warp->products.open, start + math_cycles + machine->wgmma_latency);
  if (instruction->flags & GX_COMMITS) gx_close_group(&warp->products);
}

/* A wgmma reads its operands from shared memory as it starts, ahead of any load or store that comes later. */
void gx_start_wgmmas(gx_sm *sm, gx_scheduler *scheduler) {
  int size = sm->machine->wgmma_queue;
  scheduler->next_wgmma = GX_NEVER;
  for (; scheduler->wgmma_unstarted > 0; scheduler->wgmma_unstarted--) {
    int place = (scheduler->wgmma_queue.head + size - scheduler->wgmma_unstarted) % size;
    if (scheduler->wgmma_queue.free[place] > sm->now) {
      scheduler->next_wgmma = scheduler->wgmma_queue.free[place];
      return;
    }
    double cycles = scheduler->wgmma_wavefronts[place] * sm->machine->wavefront_cycles;
    sm->l1_free = fmax(sm->l1_free, (double)sm->now) + cycles;
    sm->counters->l1_cycles += cycles;
  }
}
