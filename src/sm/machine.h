/* One SM as the simulator needs to know it. Times are in SM cycles. docs/model.md describes each mechanism. */
#ifndef GX_SM_MACHINE_H
#define GX_SM_MACHINE_H

#include "memory/access.h"
#include "memory/memory_system.h"
#include "sm/stream.h"

enum { GX_MAX_SCHEDULERS = 8, GX_MAX_UNITS = 16, GX_MAX_QUEUE = 32 };

typedef enum {
  GX_PIPE_FP32,
  GX_PIPE_INT32,
  GX_PIPE_ALU,
  GX_PIPE_FP64,
  GX_PIPE_SFU,
  GX_PIPE_TENSOR,
  GX_PIPE_UNIFORM,
  GX_PIPE_LOAD_STORE,
  GX_PIPE_COUNT,
  GX_PIPE_NONE = GX_PIPE_COUNT
} gx_pipe;

typedef struct {
  int units;   /* of the whole SM */
  bool shared; /* any scheduler can use any unit; otherwise each has one */
} gx_pipe_shape;

/* Where a class of instructions runs. */
typedef struct {
  gx_pipe pipe;
  gx_pipe alternate; /* taken when `pipe` is busy */
  double cycles;     /* on the unit, for each unit of work */
  int latency;       /* from issue until a dependent instruction can issue */
} gx_route;

/* The constants that are whole numbers, and those that aren't, by the names that Lua gives them. */
/* clang-format off */
#define GX_MACHINE_COUNTS(X) \
  X(branch_latency) \
  X(far_branch_latency) \
  X(l0_instructions) \
  X(fp64_after_mma) \
  X(wgmma_drain) \
  X(mma_switch_cycles) \
  X(arrive_latency) \
  X(first_block_delay) \
  X(access_queue) \
  X(memory_queue) \
  X(register_read_cycles) \
  X(warp_wavefront_cycles) \
  X(barrier_latency) \
  X(barrier_arrival_cycles) \
  X(wgmma_latency) \
  X(wgmma_queue) \
  X(wgmma_slot_cycles) \
  X(wgmma_sfu_cycles) \
  X(wide_multiply_freeze) \
  X(constant_replay_cycles)
/* clang-format on */
#define GX_MACHINE_AMOUNTS(X)                                                                                          \
  X(wavefront_cycles)                                                                                                  \
  X(block_turnover)                                                                                                    \
  X(warp_turnover)                                                                                                     \
  X(block_interval_ns)

typedef struct {
  int schedulers;
  int dispatch;       /* instructions of one warp that a scheduler can issue at once */
  int issue_interval; /* from one issue of a scheduler to its next */
  bool banked;        /* registers are read through two banks with reuse caches: 7.0 on */
  bool tensor_shares_fp64;
  gx_coalescing coalescing;
  gx_banking banking;
  double clock_mhz;
  gx_pipe_shape pipes[GX_PIPE_COUNT];
  gx_route routes[GX_OP_COUNT];
#define GX_DECLARE(name) int name;
  GX_MACHINE_COUNTS(GX_DECLARE)
#undef GX_DECLARE
#define GX_DECLARE(name) double name;
  GX_MACHINE_AMOUNTS(GX_DECLARE)
#undef GX_DECLARE
  gx_memory_timing memory;
} gx_machine;

extern const char *const gx_pipe_names[GX_PIPE_COUNT + 2];
extern const char *const gx_op_names[GX_OP_COUNT + 1];

#endif
