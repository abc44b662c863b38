/* What can make a launch end later than the SMs that were simulated do. */
#ifndef GX_LAUNCH_ENDINGS_H
#define GX_LAUNCH_ENDINGS_H

#include "launch/plan.h"

bool gx_run_straggler(gx_plan *p, gx_prediction *prediction);
bool gx_run_last_block(gx_plan *p, gx_prediction *prediction);

#endif
