/* Chooses and executes the few blocks that stand for a grid. */
#ifndef GX_LAUNCH_SAMPLE_H
#define GX_LAUNCH_SAMPLE_H

#include "exec/executor.h"

typedef struct {
  GX_LIST(gx_block_run) kinds; /* blocks that differ, the commonest first; their weights add up to the grid */
  gx_counts counts;            /* of the whole grid */
  uint64_t executed_blocks, executed_instructions;
  bool uneven; /* blocks differ in more than the grid's edges, and not all were executed */
} gx_sample;

/* `sample` starts zeroed, and needs gx_free_sample whatever the outcome. */
bool gx_sample_grid(gx_executor *executor, const gx_sass_launch *launch, gx_sample *sample, gx_problem *problem);
void gx_free_sample(gx_sample *sample);

#endif
