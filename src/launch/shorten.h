/* Caps what a simulation costs: very long loops are cut by one factor, and the time is scaled back afterwards. */
#ifndef GX_LAUNCH_SHORTEN_H
#define GX_LAUNCH_SHORTEN_H

#include "launch/sample.h"
#include "sm/sim.h"

/* An amount in the whole grid, with the loops at full length and cut. */
typedef struct {
  double full, cut;
} gx_executions;

/* What one instruction comes to. */
typedef struct {
  gx_executions executions, sectors; /* the latter between the SM and L2 */
} gx_stretch;

typedef struct {
  gx_executions instructions, sectors;
  /* The shares that the code outside the cut loops has. */
  double outside_instructions, outside_sectors, outside_waiting;
} gx_growth;

/* A factor of at most `wanted` that leaves every block's warps in step and in proportion; 1 if none is worth it. */
double gx_safe_factor(const gx_sample *sample, double wanted);

/* Cuts the trips in each warp's instructions, which still match its steps one to one, and adds to `stretches`. */
void gx_cut_block(const gx_block_run *run, double factor, gx_instruction *const instructions[GX_MAX_WARPS],
                  gx_stretch *stretches);

/* Scales each instruction's cycles back, and says what the cut run stands for.
 */
gx_growth gx_stretch_cycles(double (*origins)[GX_STATE_COUNT], const gx_stretch *stretches, size_t instruction_count);

#endif
