/* Turns what a warp executed into what the simulator runs. */
#ifndef GX_LAUNCH_STREAMS_H
#define GX_LAUNCH_STREAMS_H

#include "exec/executor.h"
#include "sm/machine.h"

/* One instruction for each step, for the caller to free. The run's touches must have been resolved. */
gx_instruction *gx_build_stream(const gx_program *program, const gx_block_run *run, uint32_t warp, gx_problem *problem);

/* The instructions still match the steps one to one. */
bool gx_add_delays(const gx_analysis *analysis, const gx_machine *machine, const gx_steps *steps,
                   gx_instruction *instructions, gx_problem *problem);

/* Works in place, and returns the new length. */
size_t gx_fold_stream(const gx_analysis *analysis, gx_instruction *instructions, size_t count);

#endif
