/* Runs one block: starts its warps, and takes them in turn from barrier to barrier. */
#include "exec/state.h"

#include <stdlib.h>

static void open_barrier(gx_executor *executor, int id) {
  gx_barrier_state *barrier = &executor->barriers[id];
  for (uint32_t w = 0; w < executor->warp_count; w++) {
    gx_warp *warp = &executor->warps[w];
    if (warp->barrier != id) continue;
    warp->barrier = GX_NONE;
    const gx_code *code = &executor->program->codes.items[warp->groups[warp->group_count - 1].previous];
    if (!gx_has(code, GX_MOD_RED)) continue;
    uint32_t result = gx_has(code, GX_MOD_AND) ? barrier->count == barrier->threads : barrier->count;
    gx_vector results;
    GX_EACH_LANE results.lanes[lane] = result;
    gx_write(warp, GX_BARRIER_RESULT, &results, GX_ALL_LANES, barrier->doubt ? GX_ALL_LANES : 0, barrier->doubt);
  }
  *barrier = (gx_barrier_state){0};
}

static uint32_t running_warps(const gx_executor *executor) {
  uint32_t count = 0;
  for (uint32_t w = 0; w < executor->warp_count; w++)
    count += executor->warps[w].group_count > 0;
  return count;
}

static void open_if_complete(gx_executor *executor, int id) {
  const gx_barrier_state *barrier = &executor->barriers[id];
  if (barrier->warps == 0) return;
  if (barrier->warps >= (barrier->expected ? barrier->expected : running_warps(executor))) open_barrier(executor, id);
}

void gx_arrive(const gx_issue *issue, unsigned id, uint32_t expected_warps) {
  gx_barrier_state *barrier = &issue->executor->barriers[id];
  gx_warp *warp = issue->warp;
  const gx_operand *vote = &issue->code->conditions[0];
  barrier->warps++;
  barrier->expected = expected_warps;
  barrier->threads += (uint32_t)__builtin_popcount(issue->lanes);
  barrier->count += (uint32_t)__builtin_popcount(issue->lanes & gx_predicate_lanes(warp, vote));
  if (warp->unknown[vote->slot] & issue->lanes) barrier->doubt = gx_worse(barrier->doubt, warp->doubts[vote->slot]);
  if (!gx_has(issue->code, GX_MOD_ARV)) warp->barrier = (int)id;
  if (expected_warps) open_if_complete(issue->executor, (int)id);
}

static void start_warp(gx_executor *executor, uint32_t index) {
  const uint32_t *shape = executor->launch->block;
  gx_warp *warp = &executor->warps[index];
  uint32_t threads = shape[0] * shape[1] * shape[2] - index * GX_LANES;
  memset(warp->registers, 0, executor->program->registers * sizeof *warp->registers);
  memset(&warp->registers[GX_ZERO], 0, (GX_SLOTS - GX_ZERO) * sizeof *warp->registers);
  memset(warp->unknown, 0, sizeof warp->unknown);
  memset(warp->predicates, 0, sizeof warp->predicates);
  GX_EACH_LANE warp->registers[GX_TRUE].lanes[lane] = 1;
  warp->predicates[GX_TRUE - GX_FIRST_PREDICATE] = GX_ALL_LANES;
  warp->index = index;
  warp->live = threads >= GX_LANES ? GX_ALL_LANES : (1U << threads) - 1;
  warp->groups[0] = (gx_group){.previous = GX_NONE, .lanes = warp->live};
  warp->group_count = 1;
  warp->barrier = warp->abandoned_loop = GX_NONE;
  warp->has_doubts = warp->stops_waiting = false;
  warp->steps = &executor->run->warps[index];
  warp->open_loop_count = 0;
  memset(warp->copy_barriers, 0, sizeof warp->copy_barriers);
  warp->weight = 1;
  warp->clock = 0;
  warp->order = 0;
  warp->stack.count = warp->stack_doubts.count = 0;
}

void gx_forget_loops(gx_executor *executor) {
  for (uint32_t w = 0; w < executor->warp_count; w++) {
    gx_loop_state **loops = executor->warps[w].loops;
    for (size_t i = 0; loops && i < executor->analysis.loops.count; i++) {
      free(loops[i]);
      loops[i] = NULL;
    }
  }
}

static void start_block(gx_executor *executor) {
  gx_forget_loops(executor);
  for (uint32_t w = 0; w < executor->warp_count; w++)
    start_warp(executor, w);
  memset(executor->barriers, 0, sizeof executor->barriers);
  if (executor->analysis.kept & GX_SPACE_SHARED) {
    memset(executor->shared, 0, executor->shared_bytes);
    memset(executor->shared_doubts, 0, executor->shared_bytes);
  }
  if (executor->written_count > 0) memset(executor->written, 0, executor->written_capacity * sizeof *executor->written);
  executor->written_count = 0;
  for (size_t i = 0; i <= executor->launch->buffer_count; i++) {
    executor->buffers[i].unkept_from = UINT64_MAX;
    executor->buffers[i].unkept_to = 0;
  }
  executor->left_wait = GX_NONE;
  executor->skipped = executor->went_stale = executor->reread_own_store = false;
}

/* Warps that skipped different iterations have lost count of one another, which says nothing about the kernel. */
static bool break_deadlock(gx_executor *executor) {
  for (uint32_t w = 0; w < executor->warp_count; w++) {
    gx_warp *warp = &executor->warps[w];
    if (warp->group_count == 0) continue;
    if (!executor->skipped || warp->stops_waiting) {
      gx_issue issue = {.executor = executor, .warp = warp, .index = warp->groups[warp->group_count - 1].previous};
      gx_report(executor->problem, GX_PROBLEM_FAULT, "waits at a barrier that the rest of its block never reaches");
      return gx_blame(&issue, 0);
    }
    warp->stops_waiting = warp->barrier == GX_NONE;
    if (warp->barrier != GX_NONE) open_barrier(executor, warp->barrier);
  }
  return true;
}

static bool run_warps(gx_executor *executor) {
  /* A warp yields once for each of its groups before all have had their turn. */
  for (int idle_rounds = 0; running_warps(executor) > 0 && !executor->reread_own_store;) {
    uint64_t before = executor->run->executed;
    for (uint32_t w = 0; w < executor->warp_count && !executor->reread_own_store; w++) {
      gx_warp *warp = &executor->warps[w];
      if (warp->group_count > 0 && warp->barrier == GX_NONE && !gx_run_warp(executor, warp)) return false;
    }
    for (int id = 0; id < GX_BARRIERS; id++)
      open_if_complete(executor, id);
    idle_rounds = executor->run->executed == before ? idle_rounds + 1 : 0;
    if (idle_rounds > 2 * GX_LANES) {
      if (!break_deadlock(executor)) return false;
      idle_rounds = 0;
    }
  }
  return true;
}

void gx_free_block_run(gx_block_run *run) {
  for (int w = 0; w < GX_MAX_WARPS; w++)
    free(run->warps[w].items);
  free(run->touches.items);
  free(run->sectors.items);
  *run = (gx_block_run){.block = {run->block[0], run->block[1], run->block[2]}, .weight = run->weight};
}

static bool attempt(gx_executor *executor, bool is_first) {
  executor->problem->kind = GX_PROBLEM_NONE;
  executor->guesses = is_first;
  executor->skips = is_first && !executor->launch->exact;
  gx_free_block_run(executor->run);
  start_block(executor);
  bool finished = run_warps(executor);
  if (!executor->reread_own_store || executor->keeps_global_stores) return finished;
  /* The block steered by a place that it had written, so it starts again with its stores carried out. */
  executor->keeps_global_stores = true;
  if (!gx_find_slice(&executor->analysis, true, executor->problem)) return false;
  gx_find_counters(&executor->analysis);
  return attempt(executor, is_first);
}

static bool blame_wait(gx_executor *executor) {
  executor->problem->kind = GX_PROBLEM_NONE;
  gx_report(executor->problem, GX_PROBLEM_UNSUPPORTED,
            "waits there for another block, without whose writes it goes astray");
  executor->problem->instruction = executor->left_wait;
  return false;
}

/* A fault or an endless wait that stale values may have caused stands only if a run without skipping doesn't clear it.
 */
static bool run_carefully(gx_executor *executor) {
  if (attempt(executor, true)) return true;
  gx_problem first = *executor->problem;
  if (first.kind != GX_PROBLEM_FAULT && first.kind != GX_PROBLEM_BUDGET) return false;
  if (executor->left_wait != GX_NONE) return blame_wait(executor);
  if (!executor->went_stale) return false;
  if (attempt(executor, false)) return true;
  if (executor->problem->kind == GX_PROBLEM_BUDGET) *executor->problem = first;
  return false;
}

bool gx_run_block(gx_executor *executor, gx_block_run *run) {
  executor->run = run;
  bool finished = run_carefully(executor);
  for (size_t i = 0; gx_blocks_in_grid(executor->launch) > 1 && i <= executor->launch->buffer_count; i++) {
    const gx_buffer_state *buffer = &executor->buffers[i];
    if (buffer->written && buffer->steering_load != GX_NONE)
      gx_assume(executor, buffer->steering_load, GX_ASSUME_OWN_WRITES);
  }
  return finished;
}
