/* Each SM's compare-and-swaps make the others' fail, so their time grows with the SMs that are simulated. */
#ifndef GX_LAUNCH_RETRIES_H
#define GX_LAUNCH_RETRIES_H

#include "launch/plan.h"

/* Sets `is_done` if any fails. */
bool gx_run_with_retries(gx_plan *p, gx_prediction *prediction, bool *is_done);

#endif
