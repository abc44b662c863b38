/* How far a survey thins out long loops, chosen by trying windows on one typical block. */
#ifndef GX_LAUNCH_THINNING_H
#define GX_LAUNCH_THINNING_H

#include "launch/census.h"

/* That it takes to see what one wave leaves for the next. */
#define GX_SURVEYED_WAVES 2.5

typedef struct {
  int64_t window; /* see gx_preview */
  double most_effort;
  bool streams; /* no line is needed twice, so blocks can run one after another, and any few show what all do */
  int64_t outlier_window;
} gx_thinning;

bool gx_choose_thinning(const gx_census *census, double extent_lines, gx_thinning *thinning);

#endif
