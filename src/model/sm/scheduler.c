/* The warp schedulers. Each stays with its warp while that can issue and doesn't yield; otherwise it takes the ready
   warp whose turn comes first. */
#include "model/sm/ports.h"
#include "model/sm/state.h"

/* A warp that hasn't come round its loop in this many of the SM's instructions no longer serves as the anchor. */
enum { ANCHOR_PATIENCE = 20000 };
/* Cycles until the source registers of an instruction with a scoreboard may be overwritten. */
enum { OPERAND_RELEASE = 8 };
enum { LONGEST_TURN = 16 };

#define EACH_BIT(bit, mask)                                                                                            \
  for (uint64_t left_ = (mask), bit = 0; left_ && (bit = __builtin_ctzll(left_), 1); left_ &= left_ - 1)

void gx_start_scheduler(gx_sm *sm, int index) {
  const gx_machine *machine = sm->machine;
  gx_scheduler *scheduler = &sm->schedulers[index];
  scheduler->index = index;
  scheduler->next = scheduler->next_wake = scheduler->next_wgmma = GX_NEVER;
  scheduler->greedy = -1;
  scheduler->ports.origin = -GX_READ_AHEAD;
  for (int pipe = 0; pipe < GX_PIPE_COUNT; pipe++) {
    bool shared = machine->pipes[pipe].shared;
    scheduler->pipes[pipe] = shared ? &sm->shared_pipes[pipe] : &scheduler->own_pipes[pipe];
    scheduler->pipes[pipe]->units = shared ? machine->pipes[pipe].units : 1;
  }
  for (int op = 0; op < GX_OP_COUNT; op++) {
    const gx_route *route = &machine->routes[op];
    const int64_t *gate = route->pipe == GX_PIPE_NONE ? &sm->always : &scheduler->pipes[route->pipe]->free;
    if (gx_is_request(op)) gate = &scheduler->memory_gate;
    if (op == GX_OP_IMMA) gate = &scheduler->imma_gate;
    if (op == GX_OP_WGMMA) gate = &scheduler->wgmma_gate;
    scheduler->gates[op][0] = gate;
    scheduler->gates[op][1] = route->alternate == GX_PIPE_NONE ? gate : &scheduler->pipes[route->alternate]->free;
  }
}

static inline int64_t gate_time(const gx_scheduler *scheduler, unsigned op) {
  return gx_earlier(*scheduler->gates[op][0], *scheduler->gates[op][1]);
}

static inline void charge(const gx_sm *sm, gx_warp *warp, gx_state state, int64_t cycles) {
  warp->states[state] += cycles;
  if (sm->input->origins) sm->input->origins[warp->next->origin][state] += (double)cycles;
}

static inline void block_until(gx_warp *warp, int64_t time, gx_state state) {
  if (time <= warp->blocked_until) return;
  warp->blocked_until = time;
  warp->block_state = (uint8_t)state;
}

static void note_trip(gx_sm *sm, const gx_warp *warp, const gx_instruction *body) {
  if (sm->anchor && sm->simulated - sm->anchor_seen > ANCHOR_PATIENCE) sm->anchor = NULL;
  if (!sm->anchor) {
    sm->anchor = warp;
    sm->anchor_body = body;
  }
  if (sm->anchor == warp && sm->anchor_body == body) {
    sm->anchor_seen = sm->simulated;
    sm->at_anchor = true;
  }
}

static void pass_loop_marks(gx_sm *sm, gx_warp *warp) {
  while (warp->next != warp->end && warp->next->op >= GX_OP_LOOP_BEGIN) {
    const gx_instruction *mark = warp->next++;
    if (mark->op == GX_OP_LOOP_BEGIN) {
      warp->loops[warp->depth++] = (gx_loop){warp->next, mark->trips, warp->executed};
    } else if (--warp->loops[warp->depth - 1].trips_left > 0) {
      warp->next = warp->loops[warp->depth - 1].body;
      if (!sm->input->exact) note_trip(sm, warp, warp->next);
    } else {
      warp->depth--;
    }
  }
}

static inline void make_ready(const gx_sm *sm, gx_scheduler *scheduler, gx_warp *warp) {
  int64_t wake = gx_wake_time(warp);
  if (wake > warp->accounted) {
    charge(sm, warp, warp->stall_state, warp->stalled_until - warp->accounted);
    charge(sm, warp, warp->block_state, wake - warp->stalled_until);
    warp->accounted = wake;
  }
  unsigned op = warp->next->op;
  warp->throttled_since = scheduler->throttled[op];
  warp->passed_since = scheduler->passed[op];
  scheduler->wanting[op] |= UINT64_C(1) << warp->slot;
  scheduler->wanted |= 1U << op;
}

static inline bool park(gx_warp *warp, gx_state state) {
  warp->parked = true;
  block_until(warp, GX_NEVER, state);
  return true;
}

/* Finds the warp's next instruction and what that waits for. Returns false if the warp has exited. */
static inline bool fetch(gx_sm *sm, gx_warp *warp) {
  if (warp->next == warp->end || warp->next->op >= GX_OP_LOOP_BEGIN) {
    pass_loop_marks(sm, warp);
    if (warp->next == warp->end) {
      if (warp->queued > 0) return park(warp, GX_SHORT_SCOREBOARD);
      gx_exit_warp(sm, warp);
      return false;
    }
  }
  const gx_instruction *instruction = warp->next;
  if (instruction->wait_mask & warp->unserved_mask) return park(warp, GX_SHORT_SCOREBOARD);
  EACH_BIT(board, instruction->wait_mask & ((1U << GX_SCOREBOARDS) - 1)) {
    bool is_long = warp->long_scoreboards >> board & 1;
    block_until(warp, warp->scoreboards[board], is_long ? GX_LONG_SCOREBOARD : GX_SHORT_SCOREBOARD);
  }
  if (gx_is_replayed(instruction)) {
    if (warp->queued) return park(warp, GX_MIO_THROTTLE);
    block_until(warp, warp->replay_gate, GX_MIO_THROTTLE);
  }
  if (instruction->op == GX_OP_COPY_WAIT && instruction->work < GX_PENDING_GROUPS) {
    if (warp->queued > 0) return park(warp, GX_LONG_SCOREBOARD);
    block_until(warp, warp->copies.done[instruction->work], GX_LONG_SCOREBOARD);
  } else if (instruction->op == GX_OP_WGMMA_WAIT && instruction->work < GX_PENDING_GROUPS) {
    block_until(warp, warp->products.done[instruction->work], GX_GMMA);
  }
  return true;
}

static inline void put_to_sleep(gx_scheduler *scheduler, const gx_warp *warp) {
  scheduler->sleeping |= UINT64_C(1) << warp->slot;
  scheduler->next_wake = gx_earlier(scheduler->next_wake, gx_wake_time(warp));
}

void gx_wake_at(gx_sm *sm, gx_warp *warp, int64_t time) {
  gx_scheduler *scheduler = &sm->schedulers[warp->scheduler];
  scheduler->sleeping &= ~(UINT64_C(1) << warp->slot);
  warp->barrier = -1;
  warp->parked = false;
  warp->blocked_until = time;
  if (!fetch(sm, warp)) return;
  put_to_sleep(scheduler, warp);
  scheduler->next = gx_earlier(scheduler->next, gx_later(scheduler->held_until, scheduler->next_wake));
}

static inline void wake_warps(const gx_sm *sm, gx_scheduler *scheduler) {
  scheduler->next_wake = GX_NEVER;
  EACH_BIT(slot, scheduler->sleeping) {
    gx_warp *warp = scheduler->warps[slot];
    int64_t wake = gx_wake_time(warp);
    if (wake <= sm->now) {
      scheduler->sleeping &= ~(UINT64_C(1) << slot);
      make_ready(sm, scheduler, warp);
    } else {
      scheduler->next_wake = gx_earlier(scheduler->next_wake, wake);
    }
  }
}

/* Stall counts and the scheduler's own pipes stand still too, or results would be read before they exist. */
static void freeze(gx_sm *sm, gx_scheduler *scheduler, int cycles) {
  scheduler->next_wake = GX_NEVER;
  EACH_BIT(slot, scheduler->sleeping) {
    gx_warp *warp = scheduler->warps[slot];
    if (warp->stalled_until > sm->now) warp->stalled_until += cycles;
    scheduler->next_wake = gx_earlier(scheduler->next_wake, gx_wake_time(warp));
  }
  for (int pipe = 0; pipe < GX_PIPE_COUNT; pipe++) {
    bool waits_for_wgmma = scheduler->wgmma_until > sm->now && (pipe == GX_PIPE_TENSOR || pipe == GX_PIPE_FP64);
    if (scheduler->own_pipes[pipe].free > sm->now && !waits_for_wgmma) scheduler->own_pipes[pipe].free += cycles;
  }
  if (scheduler->imma_gate > sm->now && scheduler->wgmma_until <= sm->now) scheduler->imma_gate += cycles;
  sm->counters->frozen_cycles[scheduler->index] += cycles;
}

/* While wgmma runs it leaves the other instructions one dispatch in every few cycles. */
static uint64_t wgmma_dispatches(const gx_sm *sm, const gx_scheduler *scheduler) {
  int64_t origin = scheduler->ports.origin, period = sm->machine->wgmma_slot_cycles;
  int64_t length = gx_earlier(scheduler->wgmma_until - origin, GX_LATEST_BIT);
  int64_t first_free = GX_READ_AHEAD + ((scheduler->wgmma_phase - sm->now) % period + period) % period;
  return ((UINT64_C(1) << length) - 1) & ~(UINT64_C(1) << first_free | UINT64_C(1) << (first_free + period));
}

static inline int read_operands(const gx_sm *sm, gx_scheduler *scheduler, const gx_warp *warp) {
  const gx_instruction *instruction = warp->next;
  gx_ports *ports = &scheduler->ports;
  gx_advance_ports(ports, sm->now);
  switch (instruction->op) {
  case GX_OP_FP32:
  case GX_OP_INT32:
  case GX_OP_FP16:
  case GX_OP_ALU: {
    uint64_t forbidden = ports->taken | (scheduler->wgmma_until > sm->now ? wgmma_dispatches(sm, scheduler) : 0);
    return gx_collect(ports, &ports->narrow, instruction, warp->slot, forbidden);
  }
  case GX_OP_FP64: {
    if (sm->machine->pipes[GX_PIPE_FP64].shared) break;
    int cycles = gx_collect(ports, &ports->wide, instruction, warp->slot, 0);
    if (cycles < GX_LATEST_BIT / 2) ports->taken |= (uint64_t)GX_FP64_RESULT << (GX_READ_AHEAD + cycles);
    return cycles;
  }
  case GX_OP_MMA:
  case GX_OP_IMMA: return gx_collect_mma(ports, instruction, warp->slot, &scheduler->mma_reads_until);
  default: break;
  }
  gx_collect_later(ports, instruction);
  return 0;
}

static inline int occupy(gx_units *units, int64_t until) {
  if (units->units == 1) {
    units->free = until;
    return 0;
  }
  int unit = 0;
  while (units->unit_free[unit] != units->free)
    unit++;
  units->unit_free[unit] = units->free = until;
  for (int other = 0; other < units->units; other++)
    units->free = gx_earlier(units->free, units->unit_free[other]);
  return unit;
}

static inline void delay(int64_t *gate, int64_t time) {
  *gate = gx_later(*gate, time);
}

/* Tensor instructions of each kind, and on some cards FP64, take turns on one path and let it drain in between. */
static inline void hold_wide_path(const gx_machine *machine, gx_scheduler *scheduler, gx_op op, int64_t until) {
  int64_t *mma_gate = &scheduler->own_pipes[GX_PIPE_TENSOR].free;
  if (op == GX_OP_FP64 && !machine->tensor_shares_fp64) return;
  delay(mma_gate, until + (op == GX_OP_IMMA ? machine->mma_switch_cycles : 0));
  delay(&scheduler->imma_gate, until + (op == GX_OP_MMA ? machine->mma_switch_cycles : 0));
  if (op != GX_OP_FP64 && machine->tensor_shares_fp64) {
    delay(&scheduler->own_pipes[GX_PIPE_FP64].free, until + machine->fp64_after_mma);
  }
  scheduler->wgmma_free = until;
}

static inline void use_pipe(gx_sm *sm, gx_scheduler *scheduler, const gx_warp *warp, int64_t dispatch) {
  const gx_machine *machine = sm->machine;
  const gx_instruction *instruction = warp->next;
  const gx_route *route = &machine->routes[instruction->op];
  gx_pipe pipe = *scheduler->gates[instruction->op][0] <= sm->now ? route->pipe : route->alternate;
  int64_t cycles = gx_cycle_of(route->cycles * instruction->work);
  sm->counters->pipe_cycles[scheduler->index][pipe] += (double)cycles;
  if (pipe == GX_PIPE_SFU) {
    /* Its operand goes the same way as those of the loads and stores, and ahead of them. */
    scheduler->operands_free = gx_later(scheduler->operands_free, dispatch) + machine->register_read_cycles;
    if (scheduler->wgmma_until > dispatch) cycles += machine->wgmma_sfu_cycles;
  }
  int unit = occupy(scheduler->pipes[pipe], dispatch + cycles);
  if (pipe == GX_PIPE_FP64 || pipe == GX_PIPE_TENSOR)
    hold_wide_path(machine, scheduler, instruction->op, dispatch + cycles);
  if (sm->input->listener) gx_report_issue(sm, warp, pipe, unit, (int)cycles);
}

static inline void execute(gx_sm *sm, gx_scheduler *scheduler, gx_warp *warp, int64_t dispatch) {
  const gx_instruction *instruction = warp->next;
  gx_op op = instruction->op;
  int64_t result = dispatch + sm->machine->routes[op].latency;
  if (op < GX_OP_WGMMA) {
    use_pipe(sm, scheduler, warp, dispatch);
    if (op <= GX_OP_FP64)
      gx_note_write(&scheduler->ports, result, gx_register_name(warp->slot, instruction->destination));
  } else if (gx_is_request(op)) {
    gx_queue_request(sm, scheduler, warp);
    return;
  } else if (op == GX_OP_WGMMA) {
    gx_issue_wgmma(sm, scheduler, warp, instruction, dispatch);
  } else {
    if (sm->input->listener) gx_report_issue(sm, warp, GX_PIPE_NONE, 0, 0);
    if (op == GX_OP_WGMMA_COMMIT) gx_close_group(&warp->products);
    if (op == GX_OP_BRANCH) {
      warp->stalled_until = gx_later(warp->stalled_until, dispatch + sm->machine->branch_latency);
      warp->stall_state = GX_BRANCH_RESOLVING;
    }
  }
  gx_set_scoreboard(warp, instruction->write_scoreboard, result, false);
  gx_set_scoreboard(warp, instruction->read_scoreboard, gx_earlier(result, dispatch + OPERAND_RELEASE), false);
}

static inline void leave_ready(const gx_sm *sm, gx_scheduler *scheduler, gx_warp *warp) {
  unsigned op = warp->next->op;
  scheduler->wanting[op] &= ~(UINT64_C(1) << warp->slot);
  if (!scheduler->wanting[op]) scheduler->wanted &= ~(1U << op);
  if (sm->now > warp->accounted) {
    int64_t throttled = scheduler->throttled[op] - warp->throttled_since;
    int64_t passed = scheduler->passed[op] - warp->passed_since - 1;
    charge(sm, warp, gx_throttle_state(op), throttled);
    charge(sm, warp, GX_NOT_SELECTED, passed);
    charge(sm, warp, GX_DISPATCH_STALL, sm->now - warp->accounted - throttled - passed);
  }
}

/* Where a queue has no more room, the next place goes to another warp. The special-function unit has only one. */
static inline bool takes_last_place(const gx_scheduler *scheduler, gx_op op) {
  return op == GX_OP_SFU || (gx_is_request(op) && scheduler->memory_gate == GX_NEVER);
}

/* Fair queueing: the more a warp issued in its turn, the later its next one comes. */
static inline void give_way(gx_scheduler *scheduler, gx_warp *warp) {
  scheduler->greedy = -1;
  scheduler->priorities = gx_later(scheduler->priorities, warp->priority);
  warp->priority = scheduler->priorities + GX_MAX_SCHEDULER_WARPS * warp->burst;
  warp->burst = 0;
}

/* Returns false if the warp has exited, or if a barrier will wake it. */
static inline bool issue(gx_sm *sm, gx_scheduler *scheduler, gx_warp *warp) {
  const gx_instruction *instruction = warp->next;
  int64_t now = sm->now;
  if (instruction->flags & (GX_STARTS_CLOCK | GX_STOPS_CLOCK)) {
    (instruction->flags & GX_STARTS_CLOCK ? gx_start_clock : gx_stop_clock)(sm, warp, now);
  }
  if (warp->accounted <= now) charge(sm, warp, GX_SELECTED, 1);
  int frozen = sm->machine->banked ? read_operands(sm, scheduler, warp) : 0;
  if (frozen) freeze(sm, scheduler, frozen);
  scheduler->held_until = now + frozen + sm->machine->issue_interval;
  warp->accounted = now + 1;
  warp->stalled_until = now + frozen + gx_later(1, instruction->stall);
  warp->stall_state = GX_WAIT;
  execute(sm, scheduler, warp, now + frozen);

  scheduler->greedy = warp->slot;
  warp->burst += warp->burst < LONGEST_TURN;
  if (instruction->flags & GX_YIELDS) gx_empty_reuse_caches(&scheduler->ports);
  if (instruction->flags & GX_YIELDS || takes_last_place(scheduler, instruction->op)) give_way(scheduler, warp);
  sm->simulated++;
  sm->counters->instructions++;
  warp->executed++;
  warp->next++;
  if (instruction->op == GX_OP_BARRIER_SYNC) block_until(warp, GX_NEVER, GX_BARRIER);
  if (instruction->op >= GX_OP_BARRIER_SYNC) gx_reach_barrier(sm, warp, instruction);
  return instruction->op != GX_OP_BARRIER_SYNC && fetch(sm, warp);
}

static inline gx_warp *choose(const gx_scheduler *scheduler, uint64_t eligible) {
  if (scheduler->greedy >= 0 && eligible >> scheduler->greedy & 1) return scheduler->warps[scheduler->greedy];
  gx_warp *best = scheduler->warps[__builtin_ctzll(eligible)];
  EACH_BIT(slot, eligible & (eligible - 1)) {
    if (gx_goes_before(scheduler->warps[slot], best)) best = scheduler->warps[slot];
  }
  return best;
}

static inline void step(gx_sm *sm, gx_scheduler *scheduler) {
  int64_t now = sm->now;
  EACH_BIT(op, scheduler->throttled_ops) {
    scheduler->throttled[op] += gx_earlier(scheduler->throttled_until[op], now) - scheduler->last_step;
  }
  scheduler->last_step = now;
  scheduler->throttled_ops = 0;
  if (now >= scheduler->next_wgmma) gx_start_wgmmas(sm, scheduler);
  if (now >= scheduler->next_wake) wake_warps(sm, scheduler);

  uint64_t eligible = 0;
  int64_t next_gate = GX_NEVER;
  EACH_BIT(op, scheduler->wanted) {
    int64_t gate = gate_time(scheduler, op);
    if (gate <= now) {
      eligible |= scheduler->wanting[op];
      scheduler->passed[op]++;
    } else {
      scheduler->throttled_ops |= 1U << op;
      scheduler->throttled_until[op] = gate;
      next_gate = gx_earlier(next_gate, gate);
    }
  }
  if (eligible) {
    gx_warp *warp = choose(scheduler, eligible);
    leave_ready(sm, scheduler, warp);
    sm->counters->issue_cycles[scheduler->index] += sm->machine->issue_interval;
    for (int issued = 1;; issued++) {
      bool pairs = warp->next->stall == 0 && issued < sm->machine->dispatch;
      if (!issue(sm, scheduler, warp)) break;
      if (pairs && warp->blocked_until <= now && gate_time(scheduler, warp->next->op) <= now) continue;
      put_to_sleep(scheduler, warp);
      break;
    }
    if (scheduler->wanted) next_gate = now;
  }
  int64_t next = gx_earlier(gx_earlier(next_gate, scheduler->next_wake), scheduler->next_wgmma);
  scheduler->next = gx_later(next, scheduler->held_until);
}

void gx_run_schedulers(gx_sm *sm, int64_t limit) {
  gx_scheduler *first = &sm->schedulers[sm->first_scheduler], *end = &sm->schedulers[sm->scheduler_limit];
  while (true) {
    int64_t now = sm->next_request;
    for (const gx_scheduler *scheduler = first; scheduler != end; scheduler++)
      now = gx_earlier(now, scheduler->next);
    if (now >= limit) return;
    sm->now = now;
    for (gx_scheduler *scheduler = first; scheduler != end; scheduler++) {
      if (scheduler->next == now) step(sm, scheduler);
    }
    if (sm->next_request <= now) gx_take_request(sm);
    if (sm->at_anchor) gx_skip_iterations(sm);
  }
}
