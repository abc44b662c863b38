#ifndef GX_WORKER_COMPILE_H
#define GX_WORKER_COMPILE_H

#include "cuda/message.h"

/* Runs NVRTC for lua/gpuexec/parallel/nvrtc.lua. The reply starts with 0 if NVRTC failed, 1 if the source has errors,
 * or 2; then come the log, the lowered name and the code. */
void gx_serve_compilation(const char *message, size_t size, gx_writer *reply);

#endif
