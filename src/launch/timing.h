/* Hands the sampled blocks to the simulator. */
#ifndef GX_LAUNCH_TIMING_H
#define GX_LAUNCH_TIMING_H

#include "launch/grid.h"
#include "launch/shorten.h"

typedef struct {
  const gx_analysis *analysis;
  const gx_sass_launch *launch;
  const gx_machine *machine;
  const gx_sample *sample; /* with its touches resolved */
  uint32_t resident_blocks;
  double hottest_atomics;
} gx_timing_input;

typedef struct {
  gx_stream *streams; /* one for each warp of each of the sample's kinds */
  size_t stream_count;
  gx_stretch *stretches;
  gx_grid grid;
  gx_grid_result
      result; /* its simulation may be of shortened loops, but its cycles and seconds are the whole launch's */
  int active_sms;
} gx_timing;

/* `timing` starts zeroed, and needs gx_free_timing whatever the outcome. */
bool gx_time_sample(gx_timing *timing, const gx_timing_input *input, gx_problem *problem);
void gx_free_timing(gx_timing *timing);

#endif
