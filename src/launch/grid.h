/* The time of a whole launch, from a simulation of its busiest SM. */
#ifndef GX_LAUNCH_GRID_H
#define GX_LAUNCH_GRID_H

#include "sm/sim.h"

/* Blocks that do about the same. */
typedef struct {
  const gx_stream *streams; /* one for each warp */
  double weight;            /* how many there are */
  double position;          /* of one of them in launch order */
} gx_block_kind;

typedef struct {
  const gx_block_kind *kinds;
  int kind_count, warps_per_block;
  int resident_blocks;    /* on one SM */
  double hottest_atomics; /* cycles, as gx_traffic_totals has them */
  bool exact;
  double (*origins)[GX_STATE_COUNT]; /* optional, as for gx_simulate */
  size_t origin_count;
} gx_grid;

/* What the launch ends with. */
typedef enum { GX_ENDS_WITH_SM, GX_ENDS_WITH_LONGEST_BLOCK, GX_ENDS_WITH_MEMORY, GX_ENDS_WITH_ATOMICS } gx_grid_end;

typedef struct {
  gx_sim_result sm;
  int64_t blocks; /* that the busiest SM runs */
  double cycles;  /* from the first block's start until all is done */
  double seconds; /* with the cost of launching */
  gx_grid_end end;
} gx_grid_result;

/* Returns NULL, or why the grid can't be simulated. */
const char *gx_simulate_grid(const gx_machine *machine, const gx_grid *grid, gx_grid_result *result);

#endif
