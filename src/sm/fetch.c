/* The rarer things that a warp comes to: loop marks, its end, and waits for more than scoreboards. */
#include "sm/fetch.h"

/* A warp that hasn't come round its loop in this many of the SM's instructions no longer serves as the anchor. */
enum { ANCHOR_PATIENCE = 20000 };

static void note_trip(gx_sm *sm, const gx_warp *warp, const gx_instruction *body) {
  if (sm->anchor && sm->simulated - sm->anchor_seen > ANCHOR_PATIENCE) sm->anchor = NULL;
  if (!sm->anchor) {
    sm->anchor = warp;
    sm->anchor_body = body;
    sm->anchor_skipped = sm->skipped;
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
      warp->loops[warp->depth++] =
          (gx_loop){.body = warp->next, .trips_left = mark->trips, .trips = mark->trips, .entered = warp->executed};
    } else if (--warp->loops[warp->depth - 1].trips_left > 0) {
      warp->next = warp->loops[warp->depth - 1].body;
      if (!sm->input->exact) note_trip(sm, warp, warp->next);
    } else {
      warp->depth--;
      if (sm->anchor == warp && sm->anchor_body == warp->loops[warp->depth].body && sm->skipped > sm->anchor_skipped)
        gx_drop_anchor(sm);
    }
  }
}

bool gx_fetch_slowly(gx_sm *sm, gx_scheduler *scheduler, gx_warp *warp) {
  pass_loop_marks(sm, warp);
  const gx_instruction *instruction = warp->next;
  if (instruction == warp->end) {
    if (warp->queued > 0) return gx_park(scheduler, warp, GX_SHORT_SCOREBOARD);
    gx_exit_warp(sm, warp);
    return false;
  }
  warp->class = &scheduler->classes[instruction->op];
  if (!gx_wait_for_scoreboards(scheduler, warp, instruction->wait_mask)) return false;
  if (gx_is_replayed(instruction)) {
    if (warp->queued) return gx_park(scheduler, warp, GX_MIO_THROTTLE);
    gx_block_until(warp, warp->replay_gate, GX_MIO_THROTTLE);
  }
  if (instruction->op == GX_OP_COPY_WAIT && instruction->work < GX_PENDING_GROUPS) {
    if (warp->queued > 0) return gx_park(scheduler, warp, GX_LONG_SCOREBOARD);
    gx_block_until(warp, warp->copies.done[instruction->work], GX_LONG_SCOREBOARD);
  } else if (instruction->op == GX_OP_WGMMA_WAIT && instruction->work < GX_PENDING_GROUPS) {
    gx_block_until(warp, warp->products.done[instruction->work], GX_GMMA);
  }
  return true;
}
