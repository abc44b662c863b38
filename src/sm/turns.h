/* The order in which a scheduler's warps get their turns, kept as a list: the oldest block's first, and within a block
   by priority. */
#ifndef GX_SM_TURNS_H
#define GX_SM_TURNS_H

#include "sm/state.h"

GX_HOT void gx_link_after(gx_scheduler *scheduler, gx_warp *warp, gx_warp *before) {
  gx_warp **link = before ? &before->behind : &scheduler->first;
  warp->ahead = before;
  warp->behind = *link;
  *(*link ? &(*link)->ahead : &scheduler->last) = warp;
  *link = warp;
}

GX_HOT void gx_unlink(gx_scheduler *scheduler, const gx_warp *warp) {
  *(warp->ahead ? &warp->ahead->behind : &scheduler->first) = warp->behind;
  *(warp->behind ? &warp->behind->ahead : &scheduler->last) = warp->ahead;
}

/* For a warp of the newest block. */
static inline void gx_join_turns(gx_scheduler *scheduler, gx_warp *warp) {
  warp->priority = ++scheduler->priorities;
  gx_link_after(scheduler, warp, scheduler->last);
  warp->block->last[scheduler->index] = warp;
}

static inline void gx_leave_turns(gx_scheduler *scheduler, const gx_warp *warp) {
  gx_warp **last = &warp->block->last[scheduler->index];
  if (*last == warp) *last = warp->ahead;
  gx_unlink(scheduler, warp);
}

/* Fair queueing: the more a warp issued in its turn, the later its next one comes. */
GX_HOT void gx_give_way(gx_scheduler *scheduler, gx_warp *warp) {
  scheduler->greedy = NULL;
  scheduler->priorities = gx_later(scheduler->priorities, warp->priority);
  int64_t priority = warp->priority = scheduler->priorities + GX_MAX_SCHEDULER_WARPS * warp->burst;
  warp->burst = 0;
  gx_warp **last = &warp->block->last[scheduler->index], *before = *last;
  while (before != warp && before->priority >= priority && (before->priority > priority || before->slot > warp->slot))
    before = before->ahead;
  if (before == warp) return;
  if (before == *last) *last = warp;
  gx_unlink(scheduler, warp);
  gx_link_after(scheduler, warp, before);
}

GX_HOT gx_warp *gx_first_in_turn(const gx_scheduler *scheduler, uint64_t slots) {
  if (!(slots & (slots - 1))) return scheduler->warps[__builtin_ctzll(slots)];
  gx_warp *warp = scheduler->first;
  while (!(warp->bit & slots))
    warp = warp->behind;
  return warp;
}

#endif
