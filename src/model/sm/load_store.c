/* The load/store path. Each scheduler queues its requests and reads their operands. The SM takes one a cycle, from
   the schedulers in turn, into a second queue in front of the data stage of L1 and shared memory. */
#include "model/sm/state.h"

#include <math.h>

/* Cycles from an operand's reading until its register may be overwritten. */
enum { OPERAND_RELEASE = 4 };

static void count_unserved(gx_warp *warp, unsigned board, int change) {
  if (board >= GX_SCOREBOARDS) return;
  warp->unserved[board] = (uint8_t)(warp->unserved[board] + change);
  warp->unserved_mask =
      (uint8_t)((warp->unserved_mask & ~(1U << board)) | (unsigned)(warp->unserved[board] > 0) << board);
}

static double stage_cycles(const gx_machine *machine, const gx_instruction *instruction) {
  float wavefronts = instruction->traffic.wavefronts;
  return (wavefronts > 1 ? wavefronts : 1) * machine->routes[instruction->op].cycles;
}

void gx_queue_request(gx_sm *sm, gx_scheduler *scheduler, gx_warp *warp) {
  const gx_instruction *instruction = warp->next;
  scheduler->requests[(scheduler->first_request + scheduler->request_count) % GX_MAX_QUEUE] =
      (gx_request){warp, instruction};
  if ((int)++scheduler->request_count == sm->machine->memory_queue) scheduler->memory_gate = GX_NEVER;
  if (scheduler->request_count == 1) sm->next_request = sm->now;
  warp->queued++;
  count_unserved(warp, instruction->write_scoreboard, 1);
  count_unserved(warp, instruction->read_scoreboard, 1);
  if (!sm->input->listener) return;
  gx_pipe pipe = gx_is_memory(instruction->op) ? GX_PIPE_LOAD_STORE : GX_PIPE_NONE;
  gx_report_issue(sm, warp, pipe, 0, (int)gx_cycle_of(stage_cycles(sm->machine, instruction)));
}

static int64_t first_request_time(const gx_sm *sm, const gx_scheduler *scheduler) {
  if (scheduler->request_count == 0) return GX_NEVER;
  if (!gx_is_memory(scheduler->requests[scheduler->first_request].instruction->op)) return scheduler->operands_free;
  return gx_later(gx_later(scheduler->operands_free, scheduler->mma_reads_until), sm->accesses.free[sm->accesses.head]);
}

/* The operands leave at half a register a cycle, and matrix products wait while they are read. Returns when. */
static int64_t read_operands(const gx_sm *sm, gx_scheduler *scheduler, const gx_instruction *instruction) {
  int64_t registers = 0;
  for (int slot = 0; slot < GX_OPERANDS; slot++) {
    if (instruction->source[slot] != GX_NO_REGISTER) registers += instruction->width[slot];
  }
  if (instruction->op == GX_OP_GLOBAL_STORE || instruction->op == GX_OP_ASYNC_COPY) registers--;
  scheduler->operands_free = sm->now + registers * sm->machine->register_read_cycles;
  int64_t *tensor_free = &scheduler->own_pipes[GX_PIPE_TENSOR].free;
  *tensor_free = gx_later(*tensor_free, sm->now + registers);
  scheduler->imma_gate = gx_later(scheduler->imma_gate, sm->now + registers);
  return scheduler->operands_free;
}

/* Returns when the result is there. */
static int64_t access(gx_sm *sm, gx_scheduler *scheduler, gx_warp *warp, const gx_instruction *instruction) {
  const gx_machine *machine = sm->machine;
  const gx_traffic *traffic = &instruction->traffic;
  const gx_route *route = &machine->routes[instruction->op];
  double cycles = stage_cycles(machine, instruction), start = fmax(sm->l1_free, (double)sm->now);
  sm->l1_free = start + cycles;
  sm->counters->l1_cycles += cycles;
  sm->counters->pipe_cycles[scheduler->index][GX_PIPE_LOAD_STORE] += cycles;

  /* The stage works in order, and on one warp's accesses only every other cycle. */
  int64_t data_cycles = gx_cycle_of(cycles / route->cycles * machine->warp_wavefront_cycles);
  int64_t data_start = gx_later(warp->data_free, sm->now);
  int64_t served = gx_later(gx_later(data_start, sm->last_served), gx_cycle_of(start));
  if (gx_is_replayed(instruction)) {
    warp->replay_gate = warp->last_replayed;
    warp->last_replayed = served;
  }
  warp->data_free = data_start + data_cycles;
  sm->last_served = served;
  int64_t replays = gx_later(data_cycles - machine->warp_wavefront_cycles, gx_cycle_of(cycles - route->cycles));
  int64_t result = served + replays + route->latency;
  if (instruction->op >= GX_OP_GLOBAL_LOAD) {
    bool is_store = instruction->op == GX_OP_GLOBAL_STORE;
    if (traffic->l2_sectors > 0 || traffic->extra_cycles > 0) {
      double l2_before = sm->memory.l2_busy, dram_before = sm->memory.dram_busy;
      gx_memory_times times = gx_request_memory(&sm->memory, traffic, is_store, (double)sm->now);
      sm->counters->l2_cycles += sm->memory.l2_busy - l2_before;
      sm->counters->dram_cycles += sm->memory.dram_busy - dram_before;
      result += gx_later(0, gx_cycle_of(times.done) - served);
      if (times.accepted > (double)served) served = gx_cycle_of(times.accepted);
    }
    /* A warp's loads come back in order. */
    if (!is_store) result = warp->last_load = gx_later(result, warp->last_load + data_cycles);
    if (instruction->op == GX_OP_ASYNC_COPY) warp->copies.open = result;
  }
  gx_enqueue(&sm->accesses, machine->access_queue, served);
  return result;
}

static void free_place(const gx_sm *sm, gx_scheduler *scheduler) {
  scheduler->first_request = (scheduler->first_request + 1) % GX_MAX_QUEUE;
  scheduler->request_count--;
  if (scheduler->memory_gate != GX_NEVER) return;
  scheduler->memory_gate = sm->now + 1;
  for (uint32_t ops = scheduler->throttled_ops; ops; ops &= ops - 1) {
    int64_t *until = &scheduler->throttled_until[__builtin_ctz(ops)];
    if (*until != GX_NEVER) continue;
    *until = scheduler->memory_gate;
    scheduler->next = gx_earlier(scheduler->next, gx_later(scheduler->held_until, *until));
  }
}

static void serve(gx_sm *sm, gx_scheduler *scheduler) {
  gx_warp *warp = scheduler->requests[scheduler->first_request].warp;
  const gx_instruction *instruction = scheduler->requests[scheduler->first_request].instruction;
  gx_op op = instruction->op;
  free_place(sm, scheduler);
  warp->queued--;
  count_unserved(warp, instruction->write_scoreboard, -1);
  count_unserved(warp, instruction->read_scoreboard, -1);
  if (gx_is_memory(op)) {
    gx_set_scoreboard(warp, instruction->read_scoreboard, read_operands(sm, scheduler, instruction) + OPERAND_RELEASE,
                      false);
    gx_set_scoreboard(warp, instruction->write_scoreboard, access(sm, scheduler, warp, instruction),
                      op >= GX_OP_GLOBAL_LOAD);
  } else if (op == GX_OP_COPY_COMMIT) {
    gx_close_group(&warp->copies);
    gx_set_scoreboard(warp, instruction->write_scoreboard, warp->copies.done[0], true);
  }
  if (warp->parked) gx_wake_at(sm, warp, sm->now + 1);
}

void gx_take_request(gx_sm *sm) {
  int count = sm->machine->schedulers;
  for (int i = 0, index = sm->turn; i < count; i++) {
    gx_scheduler *scheduler = &sm->schedulers[index];
    index = index + 1 == count ? 0 : index + 1;
    if (first_request_time(sm, scheduler) > sm->now) continue;
    sm->turn = index;
    serve(sm, scheduler);
    break;
  }
  int64_t next = GX_NEVER;
  for (int index = 0; index < count; index++)
    next = gx_earlier(next, first_request_time(sm, &sm->schedulers[index]));
  sm->next_request = gx_later(next, sm->now + 1);
}
