/* How far each warp has come round its loops in a window, and how far a skip moves it on. */
#ifndef GX_SM_PROGRESS_H
#define GX_SM_PROGRESS_H

#include "sm/state.h"

typedef struct gx_progress {
  gx_loop *loop;
  gx_demand trip;
  double trips; /* made in the window */
  /* Where the loop around this one does little but enter it again, a skip goes on through that loop's trips. */
  gx_loop *outer;
  gx_demand outer_trip;
  int64_t step;  /* trips that keep it in phase with the warps that it meets at barriers; 0 if there are none */
  int leader;    /* the first of those warps */
  bool may_idle; /* if its loop ends before the skip does */
  int64_t skip, outer_skip;
} gx_progress;

/* Finds the innermost loop that the warp has been in since the mark. False if it has moved and there is none. */
bool gx_find_progress(const gx_sm *sm, gx_warp *warp, const gx_warp_mark *mark, gx_progress *p);

/* Whether a trip is nearly all of one class, so that a part of it shows the rate of the whole. */
bool gx_is_even(const gx_progress *p);

/* Of `loop`, counting those that `outer` has still to start. */
double gx_trips_left(const gx_progress *p);

/* For the warps of one block. False if some that meet at barriers have moved, but too little for a rate. */
bool gx_tie_by_barriers(gx_progress *warps, int count);

/* Decides how many trips each warp of a block skips in `times` windows. False if one has too few left. */
bool gx_plan_skips(gx_progress *warps, int count, double times, bool is_exact);

/* Moves the warp on as planned, and adds the instructions that it passes to `skipped`. */
void gx_move_on(gx_warp *warp, const gx_progress *p, double times, gx_demand *skipped);

#endif
