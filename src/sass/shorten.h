/* Caps what a simulation costs: very long loops are cut by one factor, and the time is scaled back afterwards. */
#ifndef GX_SASS_SHORTEN_H
#define GX_SASS_SHORTEN_H

#include "model/sim.h"
#include "sass/sample.h"

/* Executions of one instruction in the whole grid. */
typedef struct {
  double full, cut;
} gx_executions;

typedef struct {
  gx_executions all, critical; /* the latter by each block's long warps, which decide when it ends */
} gx_stretch;

/* Cuts the trips in the sample's steps, if `concurrent_blocks` of them are long enough for that to be worth it, and
   returns whether it did. `stretches` has a zeroed entry for each instruction. */
bool gx_shorten_loops(gx_sample *sample, double concurrent_blocks, gx_stretch *stretches);

/* Scales each instruction's cycles back, so that code outside the loops keeps its own. Returns by how much the time
   grows. */
double gx_stretch_cycles(double (*origins)[GX_STATE_COUNT], const gx_stretch *stretches, size_t instruction_count);

#endif
