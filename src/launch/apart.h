/* Schedulers that never meet are simulated one by one: each alone falls into a rhythm much sooner. */
#ifndef GX_LAUNCH_APART_H
#define GX_LAUNCH_APART_H

#include "launch/chip.h"

bool gx_run_apart(const gx_launch_model *launch, gx_census *census, gx_part part, gx_prediction *prediction);

#endif
