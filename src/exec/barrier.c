/* A block's barriers as far as its warps' values depend on them, and whether it has come to a halt. */
#include "exec/state.h"

/* Enough for each group of a split warp to have had its turn. */
enum { FUTILE_POLLS = 4 };

static void open_if_complete(gx_block_state *block, int id) {
  gx_vote *vote = &block->barriers[id];
  if (vote->warps == 0 || vote->warps < (vote->expected ? vote->expected : block->running)) return;
  for (int index = 0; index < block->kernel->front_end.warps; index++) {
    gx_warp_state *warp = gx_warp_of(block, (unsigned)index);
    if (warp->barrier != id) continue;
    warp->barrier = GX_NONE;
    const gx_code *code = &block->kernel->program->codes.items[warp->barrier_code];
    if (!gx_has(code, GX_MOD_RED)) continue;
    gx_vector results;
    GX_EACH_LANE results.lanes[lane] = gx_has(code, GX_MOD_AND) ? vote->count == vote->threads : vote->count;
    gx_write(warp, GX_BARRIER_RESULT, &results, GX_ALL_LANES,
             (gx_unknown){.lanes = vote->cause ? GX_ALL_LANES : 0, .cause = vote->cause});
  }
  *vote = (gx_vote){0};
  block->kernel->changes++;
}

/* With no timing, barriers matter only where warps hand each other values that the slice needs. */
static bool counts_barriers(const gx_execution *execution) {
  return execution->issue || (execution->warp->block->slice->analysis.shares_values && !execution->warp->is_copy);
}

/* The lanes of a split warp come one group at a time, and the last arrives for all. */
void gx_gather_for_barrier(const gx_execution *execution, uint32_t number) {
  gx_warp_state *warp = execution->warp;
  gx_vote *vote = &warp->block->barriers[number % 256];
  warp->barrier_code = execution->index;
  warp->barrier_number = number;
  if (execution->issue) execution->issue->instruction.op = GX_OP_NOP;
  if (!gx_has(execution->code, GX_MOD_RED) || !counts_barriers(execution)) return;
  gx_unknown unknown = *gx_unknown_of(warp, execution->code->conditions[0].slot);
  vote->threads += (uint32_t)__builtin_popcount(execution->lanes);
  vote->count += (uint32_t)__builtin_popcount(execution->lanes & gx_lanes_where(warp, execution->step->conditions[0]));
  if (unknown.lanes & execution->lanes) vote->cause = gx_worse(vote->cause, unknown.cause);
}

void gx_arrive(gx_execution *execution) {
  gx_warp_state *warp = execution->warp;
  const gx_code *code = &execution->kernel->program->codes.items[warp->barrier_code];
  int id = (int)(warp->barrier_number % 256);
  gx_vote *vote = &warp->block->barriers[id];
  warp->arrivals++;
  if (!counts_barriers(execution)) return;
  vote->warps++;
  vote->expected = warp->barrier_number / 256;
  if (execution->issue) {
    execution->issue->instruction.op = code->scheduling.op;
    execution->issue->instruction.barrier = (uint8_t)id;
    execution->issue->instruction.work = (uint16_t)vote->expected;
  }
  if (!gx_has(code, GX_MOD_ARV)) warp->barrier = id;
  open_if_complete(warp->block, id);
}

void gx_leave_block(gx_warp_state *warp) {
  gx_block_state *block = warp->block;
  if (warp->is_copy) return;
  block->kernel->changes++;
  block->running--;
  for (int id = 0; id < GX_NAMED_BARRIERS; id++) {
    if (block->barriers[id].warps) open_if_complete(block, id);
  }
}

static bool polls_in_vain(const gx_warp_state *warp) {
  return warp->changes == warp->block->kernel->changes &&
         warp->futile_polls >= FUTILE_POLLS * (unsigned)warp->group_count;
}

bool gx_is_stuck(const gx_resident *resident) {
  const gx_block_state *block = (const gx_block_state *)resident;
  for (int index = 0; index < block->kernel->front_end.warps; index++) {
    const gx_warp_state *warp = gx_warp_of(block, (unsigned)index);
    if (warp->group_count > 0 && warp->barrier == GX_NONE && !polls_in_vain(warp)) return false;
  }
  return block->running > 0;
}

/* Blames a warp that waits for memory before one at a barrier, which only waits for the first. */
void gx_report_deadlock(gx_resident *resident, bool are_all_resident) {
  gx_block_state *block = (gx_block_state *)resident;
  gx_warp_state *culprit = NULL;
  for (int index = 0; index < block->kernel->front_end.warps; index++) {
    gx_warp_state *warp = gx_warp_of(block, (unsigned)index);
    if (warp->group_count > 0 && (!culprit || (culprit->barrier != GX_NONE && warp->barrier == GX_NONE)))
      culprit = warp;
  }
  if (!culprit) return;
  const gx_group *group = gx_running_group(culprit);
  const char *why = culprit->barrier != GX_NONE ? "waits at a barrier that the rest of its block never reaches"
                    : culprit->waits_for_phase  ? "waits for a phase of an mbarrier that never ends"
                    : are_all_resident          ? "waits for a write that never comes"
                                                : "waits for blocks that can't start until it has ended";
  gx_report(block->kernel->problem, GX_PROBLEM_DEADLOCK, "%s", why);
  int32_t index = culprit->barrier != GX_NONE ? culprit->barrier_code : (int32_t)gx_later(0, group->previous);
  gx_blame(&(gx_execution){block->kernel, culprit, .index = index}, (unsigned)__builtin_ctz(group->lanes));
}
