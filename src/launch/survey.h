/* Runs the whole chip's blocks for their addresses alone, through a sample of L2's tags, to learn what L2 will do for
   each instruction. Time is counted in rounds: in each, every resident warp goes on until it waits for a miss. Long
   loops are thinned out, with stand-ins for what their other trips would bring into L2, and the survey stops once
   further waves would only repeat what it has seen. */
#ifndef GX_LAUNCH_SURVEY_H
#define GX_LAUNCH_SURVEY_H

#include "launch/census.h"
#include "memory/forecast.h"

/* `forecast` starts zeroed, and needs gx_free_forecast whatever the outcome. `blocks` is how many were started. */
bool gx_survey_traffic(const gx_census *census, gx_forecast *forecast, uint64_t *blocks);
/* Leaves in L2 what one whole run of the launch would. */
bool gx_warm_l2(const gx_census *census, gx_l2 *l2);

#endif
