/* The life of a block: its warps' places on the schedulers, its barriers, and its successor. */
#include "sm/turns.h"

#include <math.h>

/* How far the quickest SM is ahead of the typical one. */
static const double SM_LEAD = 1.005, SM_LEAD_CYCLES = 500;

void gx_start_clock(gx_sm *sm, gx_warp *warp, int64_t time) {
  memset(warp->states, 0, sizeof warp->states);
  memset(warp->skipped_states, 0, sizeof warp->skipped_states);
  warp->started = (double)time + sm->skipped;
  warp->timed = true;
  gx_forget_checkpoints(sm);
}

void gx_stop_clock(gx_sm *sm, gx_warp *warp, int64_t time) {
  if (!warp->timed) return;
  double end = (double)time + sm->skipped;
  warp->timed = false;
  for (int state = 0; state < GX_STATE_COUNT; state++)
    sm->counters->states[state] += (double)warp->states[state] + warp->skipped_states[state];
  sm->counters->warp_cycles += end - warp->started;
  if (warp->started < sm->first_start) sm->first_start = warp->started;
  sm->last_end = gx_larger(sm->last_end, end);
  if (warp->block->index < sm->input->resident_blocks && sm->result->warp_count < GX_MAX_RESIDENT_WARPS) {
    sm->result->warps[sm->result->warp_count++] =
        (gx_warp_span){(int)warp->block->index, warp->id, warp->scheduler, warp->started, end};
  }
  gx_forget_checkpoints(sm);
}

static void place_warp(gx_sm *sm, gx_warp *warp, int64_t start) {
  /* A full scheduler passes the warp on; one has room, since the input was checked. */
  while (sm->schedulers[warp->scheduler].occupied == UINT64_MAX) {
    warp->scheduler = (uint8_t)((warp->scheduler + 1) % sm->machine.schedulers);
  }
  gx_scheduler *scheduler = &sm->schedulers[warp->scheduler];
  warp->slot = (uint8_t)__builtin_ctzll(~scheduler->occupied);
  warp->bit = UINT64_C(1) << warp->slot;
  warp->registers = (warp->slot + 1) << 8;
  scheduler->occupied |= warp->bit;
  scheduler->warps[warp->slot] = warp;
  gx_join_turns(scheduler, warp);
  warp->accounted = warp->stalled_until = start;
  warp->started = (double)start + sm->skipped;
  warp->live = warp->timed = true;
  warp->block->live_warps++;
  sm->live_warps++;
}

/* Warps go to the schedulers in turn, and a block begins where the last one ended. If that would be where the last
   one began, it begins one further on. */
void gx_start_block(gx_sm *sm, gx_block *block, int64_t earliest) {
  const gx_sim_input *input = sm->input;
  const gx_machine *machine = &sm->machine;
  int count = input->warps_per_block;
  /* The first blocks all wait for the same code and constants, so those that are dispatched meanwhile start together.
   */
  double dispatch = sm->next_block == 0 ? -machine->first_block_delay : sm->next_dispatch;
  if (earliest > 0) dispatch = fmax(dispatch, (double)earliest);
  int64_t start = gx_cycle_of(fmax(0, dispatch));
  sm->next_dispatch = dispatch + machine->block_interval_ns * machine->clock_mhz * 1e-3 * input->active_sms;
  *block = (gx_block){.warps = block->warps, .index = sm->next_block++};
  const gx_stream *streams = input->streams + block->index % input->block_kinds * count;
  for (int id = count - 1; id >= 0; id--) {
    gx_warp *warp = &block->warps[id];
    int scheduler = (sm->rotation + id) % machine->schedulers;
    *warp = (gx_warp){.id = (uint8_t)id, .scheduler = (uint8_t)scheduler, .block = block, .barrier = -1};
    warp->number = sm->started_warps + id;
    if (streams[id].length == 0 || scheduler < sm->first_scheduler || scheduler >= sm->scheduler_limit) continue;
    warp->next = streams[id].instructions;
    warp->end = warp->next + streams[id].length;
    place_warp(sm, warp, start);
  }
  sm->started_warps = (sm->started_warps + count) % (1 << 30);
  sm->rotation = (sm->rotation + count + (count % machine->schedulers == 0)) % machine->schedulers;
  for (int id = 0; id < count; id++) {
    if (block->warps[id].live) gx_wake_at(sm, &block->warps[id], start);
  }
  gx_forget_checkpoints(sm);
}

static void release_if_complete(gx_sm *sm, gx_block *block, int barrier) {
  int expected = block->expected[barrier] ? block->expected[barrier] : block->live_warps;
  if (block->arrived[barrier] == 0 || block->arrived[barrier] < expected) return;
  int64_t index = block->index;
  int64_t release = gx_later(block->last_arrival[barrier] + sm->machine.barrier_latency, sm->now + 1);
  block->arrived[barrier] = 0;
  for (int id = 0; id < sm->input->warps_per_block && block->index == index; id++) {
    gx_warp *warp = &block->warps[id];
    if (warp->live && warp->barrier == barrier) gx_wake_at(sm, warp, release);
  }
}

/* The SM counts one arrival at a time. */
void gx_reach_barrier(gx_sm *sm, gx_warp *warp, const gx_instruction *instruction) {
  gx_block *block = warp->block;
  int barrier = instruction->barrier;
  sm->barrier_free = gx_later(sm->barrier_free, sm->now) + sm->machine.barrier_arrival_cycles;
  int64_t counted = sm->barrier_free + (instruction->op == GX_OP_BARRIER_ARRIVE ? sm->machine.arrive_latency : 0);
  block->last_arrival[barrier] = gx_later(block->last_arrival[barrier], counted);
  block->expected[barrier] = instruction->work;
  block->arrived[barrier]++;
  if (instruction->op == GX_OP_BARRIER_SYNC) warp->barrier = (int8_t)barrier;
  release_if_complete(sm, block, barrier);
}

static bool has_another_block(const gx_sm *sm, double time) {
  int64_t beyond = sm->next_block - sm->input->blocks;
  return beyond < 0 || (beyond < sm->input->spare_blocks && time <= sm->grid_empties);
}

void gx_exit_warp(gx_sm *sm, gx_warp *warp) {
  gx_scheduler *scheduler = &sm->schedulers[warp->scheduler];
  gx_block *block = warp->block;
  int64_t end = gx_wake_time(warp);
  warp->states[warp->stall_state] += warp->stalled_until - warp->accounted;
  warp->states[warp->block_state] += end - warp->stalled_until;
  gx_stop_clock(sm, warp, end);
  if (sm->has_listener) gx_report_exit(sm, warp);
  sm->last_exit = gx_larger(sm->last_exit, (double)end + sm->skipped);
  warp->live = false;
  scheduler->occupied &= ~warp->bit;
  gx_leave_turns(scheduler, warp);
  if (scheduler->greedy == warp) scheduler->greedy = NULL;
  sm->live_warps--;
  gx_forget_checkpoints(sm);
  if (--block->live_warps > 0) {
    int64_t index = block->index;
    for (int barrier = 0; barrier < GX_BARRIERS && block->index == index; barrier++) {
      release_if_complete(sm, block, barrier);
    }
  } else if (has_another_block(sm, (double)end + sm->skipped)) {
    if (!sm->input->exact) gx_skip_waves(sm);
    double turnover = sm->machine.block_turnover + sm->machine.warp_turnover * sm->input->warps_per_block;
    if (sm->next_block == sm->input->blocks - 1)
      sm->grid_empties = ((double)end + sm->skipped) * SM_LEAD + SM_LEAD_CYCLES;
    gx_start_block(sm, block, end + gx_cycle_of(turnover));
  }
}
