/* The cycle simulator of one SM. */
#ifndef GX_SM_SIM_H
#define GX_SM_SIM_H

#include "sm/machine.h"

enum { GX_MAX_RESIDENT_WARPS = 256, GX_MAX_SCHEDULER_WARPS = 64 };

/* What a warp does in a cycle, in Nsight Compute's names. Every cycle of every warp has exactly one. */
typedef enum {
  GX_SELECTED,
  GX_NOT_SELECTED,
  GX_WAIT,
  GX_MATH_PIPE_THROTTLE,
  GX_SHORT_SCOREBOARD,
  GX_LONG_SCOREBOARD,
  GX_BARRIER,
  GX_MIO_THROTTLE,
  GX_LG_THROTTLE,
  GX_DISPATCH_STALL,
  GX_BRANCH_RESOLVING,
  GX_GMMA,
  GX_STATE_COUNT
} gx_state;

extern const char *const gx_state_names[GX_STATE_COUNT];

/* A warp was in one state for the cycles [from, to). Events of one warp come in order. */
typedef struct {
  int warp; /* counts the warps that the SM has started */
  int64_t block;
  int id, scheduler;
  int64_t from, to;
  gx_state state;
  const gx_instruction *instruction; /* the one that it issued or was waiting to issue */
  gx_pipe pipe;                      /* these three say where an issued instruction ran */
  int unit, unit_cycles;
} gx_event;

typedef struct {
  const gx_stream *streams; /* warps_per_block for each kind of block */
  int warps_per_block;
  int block_kinds; /* block i is of kind i % block_kinds */
  int64_t blocks;  /* that this SM runs */
  /* More that it takes if it has room when the grid's last blocks are handed out. Blocks that end together free their
     places together, and the SM that is a little ahead gets them all. */
  int spare_blocks;
  int resident_blocks;
  int active_sms; /* that share L2, DRAM and the block dispatcher */
  bool exact;     /* simulate every cycle rather than extrapolate steady states */

  double (*origins)[GX_STATE_COUNT]; /* optional: cycles in each state are added to the instruction's origin */
  size_t origin_count;

  /* Optional. With a listener the run is exact and ends after `listen_cycles`. */
  void (*listener)(void *context, const gx_event *event);
  void *context;
  int64_t listen_cycles;
} gx_sim_input;

typedef struct {
  int block, id, scheduler;
  double start, end;
} gx_warp_span;

typedef struct {
  double states[GX_STATE_COUNT];                        /* cycles of all warps */
  double pipe_cycles[GX_MAX_SCHEDULERS][GX_PIPE_COUNT]; /* that each scheduler's instructions held a unit */
  double issue_cycles[GX_MAX_SCHEDULERS];               /* in which it issued */
  double frozen_cycles[GX_MAX_SCHEDULERS];              /* in which it waited for register ports */
  double instructions;
  double warp_cycles;                       /* the sum of the warps' spans, and so of `states` */
  double l1_cycles, l2_cycles, dram_cycles; /* that the SM, or its share, was busy */
} gx_sim_counters;

typedef struct {
  double cycles;       /* from the first warp's start to the last warp's end */
  double total_cycles; /* with what warps run before GX_STARTS_CLOCK and after GX_STOPS_CLOCK */
  gx_sim_counters counters;
  double simulated_instructions; /* fewer than counters.instructions where steady states were extrapolated */
  int warp_count;                /* of the blocks that are resident at first */
  gx_warp_span warps[GX_MAX_RESIDENT_WARPS];
} gx_sim_result;

/* Returns NULL, or why the input can't be simulated. */
const char *gx_simulate(const gx_machine *machine, const gx_sim_input *given, gx_sim_result *result);

#endif
