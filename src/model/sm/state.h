/* The state of a simulated SM, which the files of this folder share. Times are cycles of simulation: an extrapolated
   stretch adds to `skipped` and leaves them as they are. */
#ifndef GX_MODEL_SM_STATE_H
#define GX_MODEL_SM_STATE_H

#include "model/sim.h"

#define GX_NEVER (INT64_MAX / 2)

enum { GX_BANKS = 2, GX_WRITE_HISTORY = 16, GX_PENDING_GROUPS = 16, GX_CHECKPOINTS = 4 };

typedef struct {
  const gx_instruction *body;
  int64_t trips_left; /* the current one among them */
  int64_t entered;    /* the warp's `executed` when it began */
} gx_loop;

/* Asynchronous work that is waited for a group at a time. */
typedef struct {
  int64_t open;                    /* when the open group's work is done */
  int64_t done[GX_PENDING_GROUPS]; /* of closed groups, the latest first */
} gx_groups;

typedef struct gx_warp {
  const gx_instruction *next, *end;
  int64_t accounted;     /* its cycles before this one have a state */
  int64_t stalled_until; /* by the stall count of its last instruction */
  int64_t blocked_until; /* by a scoreboard, a barrier or a group */
  int64_t scoreboards[GX_SCOREBOARDS];
  int64_t executed;
  int64_t priority;                       /* the lowest goes first */
  int64_t throttled_since, passed_since; /* its scheduler's counts when it became ready */
  int64_t states[GX_STATE_COUNT];
  uint8_t stall_state, block_state;
  uint8_t long_scoreboards;
  uint8_t slot, scheduler, id, depth;
  int8_t barrier; /* where it waits, or -1 */
  bool live, timed;
  int number;
  struct gx_block *block;
  int64_t started, last_load;
  double owed; /* instructions that rounding kept out of earlier extrapolations */
  gx_loop loops[GX_LOOP_DEPTH];
  gx_groups copies, products;
} gx_warp;

typedef struct gx_block {
  gx_warp *warps;
  int64_t index;
  int live_warps;
  int arrived[GX_BARRIERS], expected[GX_BARRIERS];
  int64_t last_arrival[GX_BARRIERS];
} gx_block;

typedef struct {
  int64_t free; /* when the first unit is */
  int units;
  int64_t unit_free[GX_MAX_UNITS];
} gx_units;

/* Operands wait in a buffer for each bank and slot, which is also the reuse cache. */
typedef struct {
  int64_t free[GX_BANKS][GX_OPERANDS];
  int32_t holds[GX_BANKS][GX_OPERANDS];
} gx_collector;

typedef struct {
  int64_t origin;           /* the cycle that bit 0 of the masks stands for */
  uint64_t busy[GX_BANKS];  /* read ports */
  uint64_t taken;           /* cycles in which a dispatch would collide with a longer instruction's result */
  int64_t written[GX_WRITE_HISTORY]; /* by the cycle in which a result arrives: that cycle and the register's name */
  gx_collector narrow, wide; /* FP64 and tensor instructions have their own */
} gx_ports;

/* Instructions that have been issued and not yet served: a ring of the times at which their places come free. */
typedef struct {
  int64_t free[GX_MAX_QUEUE];
  int head;
} gx_queue;

typedef struct {
  int64_t next; /* the cycle of its next step */
  int64_t held_until, last_step, next_wake;
  uint64_t sleeping;              /* slots */
  uint64_t wanting[GX_OP_COUNT];  /* ready slots, by their next instruction's class */
  uint32_t wanted, throttled_ops; /* classes */
  int greedy;                     /* the slot that goes on if it can, or -1 */
  int64_t priorities;
  int64_t throttled_until[GX_OP_COUNT];
  int64_t throttled[GX_OP_COUNT], passed[GX_OP_COUNT]; /* cycles in which a class couldn't issue, and could */
  const int64_t *gates[GX_OP_COUNT][2];                /* a class can issue from the earlier of these times */
  gx_units *pipes[GX_PIPE_COUNT];
  gx_ports ports;
  int64_t memory_gate, wgmma_gate;
  gx_queue memory_queue, wgmma_queue;
  int64_t memory_free, last_served;
  int64_t wgmma_until, wgmma_phase;
  int wgmma_unstarted; /* the newest entries of wgmma_queue, whose operands haven't been read */
  float wgmma_wavefronts[GX_MAX_QUEUE];
  int64_t next_wgmma;
  int index;
  uint64_t occupied;
  gx_warp *warps[GX_MAX_SCHEDULER_WARPS];
  gx_units own_pipes[GX_PIPE_COUNT];
} gx_scheduler;

typedef struct {
  const gx_instruction *next;
  int64_t executed;
  int64_t states[GX_STATE_COUNT];
} gx_warp_mark;

/* Everything that grows with time, as it was at one moment. */
typedef struct {
  int64_t time, simulated;
  gx_sim_counters counters;
  double (*origins)[GX_STATE_COUNT];
} gx_tally;

typedef struct {
  bool taken;
  int64_t events, patience; /* it is taken anew after `patience` events, which then doubles */
  uint64_t fingerprint;
  gx_tally tally;
  gx_warp_mark *warps;
} gx_checkpoint;

typedef struct {
  const gx_machine *machine;
  const gx_sim_input *input;
  gx_sim_result *result;
  gx_sim_counters *counters;
  int64_t now, skipped, simulated, always;
  int first_scheduler, scheduler_limit; /* those being simulated */
  gx_scheduler schedulers[GX_MAX_SCHEDULERS];
  gx_units shared_pipes[GX_PIPE_COUNT];
  double l1_free;
  int64_t barrier_free;
  gx_memory_system memory;

  gx_block *blocks;
  gx_warp *warps;
  int warp_slots, live_warps, started_warps, rotation;
  int64_t next_block;
  double next_dispatch;
  int64_t first_start, last_end, last_exit;

  const gx_warp *anchor; /* whose trips round one loop are the moments at which states are compared */
  const gx_instruction *anchor_body;
  int64_t anchor_seen;
  bool at_anchor;
  gx_checkpoint checkpoints[GX_CHECKPOINTS];
  gx_tally wave_tally;
  int64_t wave_block;
} gx_sm;

static inline int64_t gx_later(int64_t a, int64_t b) {
  return a > b ? a : b;
}

static inline int64_t gx_earlier(int64_t a, int64_t b) {
  return a < b ? a : b;
}

/* The first whole cycle at or after `time`, which isn't negative. */
static inline int64_t gx_cycle_of(double time) {
  int64_t whole = (int64_t)time;
  return whole + ((double)whole < time);
}

static inline int64_t gx_wake_time(const gx_warp *warp) {
  return gx_later(warp->stalled_until, warp->blocked_until);
}

/* scheduler.c */
void gx_start_scheduler(gx_sm *sm, int index);
void gx_run_schedulers(gx_sm *sm, int64_t limit);
/* Lets a new warp, or one that a barrier held, go on at `time`. */
void gx_wake_at(gx_sm *sm, gx_warp *warp, int64_t time);

/* units.c: these return when the instruction's result is ready. */
int64_t gx_issue_memory(gx_sm *sm, gx_scheduler *scheduler, gx_warp *warp, const gx_instruction *instruction,
                        int64_t now, int64_t *operands_read);
void gx_issue_wgmma(gx_sm *sm, gx_scheduler *scheduler, gx_warp *warp, const gx_instruction *instruction, int64_t now);
void gx_start_wgmmas(gx_sm *sm, gx_scheduler *scheduler);
void gx_close_group(gx_groups *groups);

/* blocks.c */
void gx_start_block(gx_sm *sm, gx_block *block, int64_t earliest);
void gx_reach_barrier(gx_sm *sm, gx_scheduler *scheduler, gx_warp *warp, const gx_instruction *instruction, int64_t now);
void gx_start_clock(gx_sm *sm, gx_warp *warp, int64_t time);
void gx_stop_clock(gx_sm *sm, gx_warp *warp, int64_t time);
void gx_exit_warp(gx_sm *sm, gx_warp *warp);

/* steady.c */
void gx_forget_checkpoints(gx_sm *sm);
void gx_skip_iterations(gx_sm *sm);
void gx_skip_waves(gx_sm *sm);

/* fingerprint.c: equal for two moments from which the SM goes on in the same way. */
uint64_t gx_fingerprint(const gx_sm *sm);

/* listener.c */
void gx_report_issue(const gx_sm *sm, const gx_warp *warp, gx_pipe pipe, int unit, int unit_cycles);
void gx_report_waiting(const gx_sm *sm);

static inline gx_state gx_throttle_state(gx_op op) {
  switch (op) {
  case GX_OP_SHUFFLE:
  case GX_OP_SHARED_LOAD:
  case GX_OP_SHARED_STORE: return GX_MIO_THROTTLE;
  case GX_OP_GLOBAL_LOAD:
  case GX_OP_GLOBAL_STORE:
  case GX_OP_ASYNC_COPY: return GX_LG_THROTTLE;
  case GX_OP_WGMMA: return GX_GMMA;
  default: return GX_MATH_PIPE_THROTTLE;
  }
}

static inline bool gx_is_memory(gx_op op) {
  return op >= GX_OP_SHUFFLE && op <= GX_OP_ASYNC_COPY;
}

#endif
