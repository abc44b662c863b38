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

typedef struct {
  double of_time;        /* judged by the long warps, without their waits at barriers */
  double of_warp_cycles; /* of all warps, in all states */
  gx_executions instructions;
} gx_growth;

/* A factor of at most `wanted` that leaves every block's warps in step and in proportion; 1 if none is worth it. */
double gx_safe_factor(const gx_sample *sample, double wanted);

/* Cuts the trips in each warp's instructions, which still match its steps one to one, and adds to `stretches`. */
void gx_cut_block(const gx_block_run *run, double factor, gx_instruction *const instructions[GX_MAX_WARPS],
                  gx_stretch *stretches);

/* Scales each instruction's cycles back, so that code outside the loops keeps its own, and says by how much they grew.
 */
gx_growth gx_stretch_cycles(double (*origins)[GX_STATE_COUNT], const gx_stretch *stretches, size_t instruction_count);

#endif
