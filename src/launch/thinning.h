/* How far a survey thins out long loops, chosen by trying windows on one typical block. */
#ifndef GX_LAUNCH_THINNING_H
#define GX_LAUNCH_THINNING_H

#include "launch/census.h"

/* That it takes to see what one wave leaves for the next. */
#define GX_SURVEYED_WAVES 2.5

typedef struct {
  int64_t window; /* see gx_preview */
  double most_effort;
  double rare_longest; /* instructions of a warp, from which its block is one of a few long ones */
  int64_t rare_window;
} gx_thinning;

bool gx_choose_thinning(const gx_census *census, gx_thinning *thinning);

static inline int64_t gx_window_of(const gx_thinning *thinning, const gx_census *census, uint64_t block) {
  bool is_rare = thinning->rare_window && gx_nearest_work(census, block).longest > thinning->rare_longest;
  return is_rare ? thinning->rare_window : thinning->window;
}

#endif
