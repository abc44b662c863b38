/* What Lua and the docs call the simulator's pipes, instruction classes and warp states. */
#include "sm/sim.h"

const char *const gx_pipe_names[GX_PIPE_COUNT + 2] = {"fp32",   "int32",   "alu",        "fp64", "sfu",
                                                      "tensor", "uniform", "load_store", "none", NULL};

const char *const gx_op_names[GX_OP_COUNT + 1] = {"fp32",           "int32",        "fp16",        "alu",
                                                  "fp64",           "sfu",          "uniform",     "mma",
                                                  "imma",           "wgmma",        "nop",         "branch",
                                                  "constant",       "shuffle",      "shared_load", "shared_store",
                                                  "global_load",    "global_store", "async_copy",  "copy_commit",
                                                  "copy_wait",      "wgmma_commit", "wgmma_wait",  "barrier",
                                                  "barrier_arrive", "loop_begin",   "loop_end",    NULL};

const char *const gx_state_names[GX_STATE_COUNT] = {
    "selected", "not_selected", "wait",        "math_pipe_throttle", "short_scoreboard", "long_scoreboard",
    "barrier",  "mio_throttle", "lg_throttle", "dispatch_stall",     "branch_resolving", "gmma"};
