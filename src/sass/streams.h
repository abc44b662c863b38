/* Turns what a warp executed into what the simulator runs. */
#ifndef GX_SASS_STREAMS_H
#define GX_SASS_STREAMS_H

#include "sass/executor.h"

/* The run's touches must have been resolved. The caller frees the instructions, whatever the outcome. */
bool gx_build_stream(const gx_program *program, const gx_block_run *run, uint32_t warp, gx_stream *stream,
                     gx_problem *problem);

#endif
