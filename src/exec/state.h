/* The executor's state, and what its parts ask of one another. */
#ifndef GX_EXEC_STATE_H
#define GX_EXEC_STATE_H

#include "exec/executor.h"
#include "exec/pattern.h"

#define GX_ALL_LANES UINT32_MAX
#define GX_EACH_LANE for (int lane = 0; lane < GX_LANES; lane++)
#define GX_EACH_OF(lanes)                                                                                              \
  for (uint32_t rest = (lanes), lane; rest && (lane = (uint32_t)__builtin_ctz(rest), true); rest &= rest - 1)

enum { GX_COPY_GROUPS = 8, GX_STACK_TOP = 0xfffc00, GX_MAX_STACK_BYTES = 512 * 1024 };

/* Why a value isn't known: 0 if it is, else 1 + the instruction to blame. Without GX_DOUBT_FATAL the value has a
 * stand-in, such as 0 for uninitialised memory, whose use is an assumption. Where two doubts meet, the greater is kept.
 */
typedef uint32_t gx_doubt;
#define GX_DOUBT_FATAL 0x80000000U

static inline gx_doubt gx_worse(gx_doubt a, gx_doubt b) {
  return a > b ? a : b;
}

/* A uniform register holds the same in every lane, and a predicate 0 or 1. */
typedef struct {
  uint32_t lanes[GX_LANES];
} gx_vector;

typedef enum { GX_RUNS, GX_AT_CONVERGE, GX_AT_WARP_SYNC, GX_AT_LOOP, GX_AT_BARRIER } gx_wait;

/* Lanes of a warp that run together. */
typedef struct {
  int32_t next, previous; /* instructions */
  uint32_t lanes;
  gx_wait wait;
  uint32_t awaited; /* the convergence barrier's slot, or the lanes */
  bool admitted;    /* it has passed the head of the loop at `next` */
} gx_group;

typedef struct gx_loop_state gx_loop_state;

typedef struct {
  gx_vector registers[GX_SLOTS];
  uint32_t unknown[GX_SLOTS]; /* lanes */
  gx_doubt doubts[GX_SLOTS];
  uint32_t predicates[GX_SLOTS - GX_FIRST_PREDICATE]; /* again, as sets of lanes */
  bool has_doubts;                                    /* or ever had */
  uint32_t index, live;
  gx_group groups[GX_LANES]; /* a stack: the latest split runs first */
  int group_count;
  int barrier; /* the one that it waits at, or GX_NONE */
  gx_steps *steps;
  gx_loop_state **loops;
  int32_t open_loops[GX_LOOP_DEPTH];
  int open_loop_count;
  int32_t abandoned_loop; /* a wait that nothing in this block will end, or GX_NONE */
  bool stops_waiting;     /* for an mbarrier, whose arrival was in a skipped iteration */
  uint32_t
      copy_barriers[GX_COPY_GROUPS]; /* 1 + the mbarriers that its latest groups of copies arrive at, latest first */
  double weight, clock;
  uint64_t order;
  GX_LIST(gx_vector) stack, stack_doubts; /* local memory, from the top down */
} gx_warp;

typedef struct {
  uint64_t address; /* of a word of global memory; 0 marks a free entry */
  uint32_t value;
  gx_doubt doubt;
} gx_written_word;

typedef struct {
  gx_recipe recipe;
  uint64_t unkept_from, unkept_to; /* where this block's stores weren't carried out */
  int32_t steering_load;           /* an instruction that reads it and is needed, or GX_NONE */
  bool written;
} gx_buffer_state;

typedef struct {
  uint32_t warps, expected, count, threads;
  gx_doubt doubt;
} gx_barrier_state;

struct gx_executor {
  const gx_program *program;
  const gx_sass_launch *launch;
  gx_problem *problem;
  gx_analysis analysis;
  uint16_t *assumed;
  gx_pattern **patterns;
  gx_data banks[GX_CONSTANT_BANKS];
  uint8_t *driver_word_known; /* for the words of bank 0 before the parameters */
  gx_buffer_state *buffers;
  gx_patch variable_patches[3];
  bool keeps_global_stores, reread_own_store;

  uint64_t products; /* matrix products that were needed */

  gx_block_run *run;
  gx_warp *warps;
  uint32_t warp_count;
  gx_barrier_state barriers[GX_BARRIERS];
  uint32_t *shared;
  gx_doubt *shared_doubts;
  uint32_t shared_bytes;
  gx_written_word *written;
  size_t written_count, written_capacity;
  uint64_t changes;  /* to memory, so that a wait can tell whether anything happened */
  bool skips;        /* loop iterations, in this run */
  bool skipped;      /* some iteration */
  bool guesses;      /* what earlier blocks did to a counter, in this run */
  int32_t left_wait; /* the loop head of a wait for another block that was given up, or GX_NONE */
  bool went_stale;   /* skipping or guessing has given values that a card might not have */
};

/* One instruction's inputs and outputs, for all lanes. */
typedef struct {
  const gx_code *code;
  const uint32_t *low[GX_SOURCES], *high[GX_SOURCES], *conditions[GX_CONDITIONS];
  gx_vector results[8], flags[GX_FLAGS];
  gx_vector scratch[2 * GX_SOURCES + GX_CONDITIONS];
  uint32_t unknown;
  gx_doubt doubt;
} gx_operation;

/* The instruction being executed. */
typedef struct {
  gx_executor *executor;
  gx_warp *warp;
  const gx_code *code;
  int32_t index;
  uint32_t lanes; /* those that its guard enables */
} gx_issue;

static inline uint32_t gx_predicate_lanes(const gx_warp *warp, const gx_operand *predicate) {
  uint32_t lanes = warp->predicates[predicate->slot - GX_FIRST_PREDICATE];
  return predicate->invert ? ~lanes : lanes;
}

static inline uint32_t gx_lanes_where(const uint32_t *truths) {
  uint32_t lanes = 0;
  GX_EACH_LANE lanes |= (uint32_t)(truths[lane] != 0) << lane;
  return lanes;
}

static inline void gx_assume(gx_executor *executor, int32_t instruction, gx_assumption assumption) {
  executor->assumed[instruction] |= 1U << assumption;
}

/* registers.c */
void gx_gather(const gx_issue *issue, gx_operation *operation);
void gx_commit(const gx_issue *issue, const gx_operation *operation);
void gx_write(gx_warp *warp, unsigned slot, const gx_vector *values, uint32_t lanes, uint32_t unknown, gx_doubt doubt);
gx_doubt gx_read_constant(const gx_issue *issue, unsigned bank, uint64_t offset, size_t size, void *out);
/* A register is about to decide a branch or an address: false, with a problem, if it isn't known. */
bool gx_settle_doubt(const gx_issue *issue, gx_doubt doubt);
static inline bool gx_decide(const gx_issue *issue, unsigned slot, uint32_t lanes) {
  return !(issue->warp->unknown[slot] & lanes) || gx_settle_doubt(issue, issue->warp->doubts[slot]);
}
/* Says where the latest problem arose. Returns false. */
bool gx_blame(const gx_issue *issue, unsigned lane);

/* integer.c, real.c, collective.c, tensor.c */
void gx_compute_integer(gx_operation *operation);
/* Sets a flag to a comparison's outcome, or its opposite, joined with the first condition. */
void gx_combine_condition(gx_operation *operation, const gx_vector *holds, int flag, bool opposite);
void gx_compute_real(gx_operation *operation);
void gx_compute_collective(const gx_issue *issue, gx_operation *operation);
/* One step of an integer reduction or atomic, as its modifiers say; a sum by default. */
uint64_t gx_reduce(const gx_code *code, uint64_t a, uint64_t b);
void gx_compute_product(const gx_issue *issue, gx_operation *operation);
void gx_transpose_matrix(gx_vector *matrix);

/* memory.c: places are checked before they get here. A place is an offset, or a global address. */
gx_doubt gx_load(const gx_issue *issue, gx_space space, uint64_t place, unsigned lane, unsigned bytes, uint32_t *words);
bool gx_store(const gx_issue *issue, gx_space space, uint64_t place, unsigned lane, unsigned bytes,
              const uint32_t *words, gx_doubt doubt);

bool gx_was_written(const gx_executor *executor, uint64_t address);

/* Where each lane of one access goes. */
typedef struct {
  uint64_t places[GX_LANES];
  uint32_t global, shared, local; /* lanes */
} gx_places;

/* access.c, footprint.c, transfer.c */
typedef enum { GX_FAILED, GX_DONE, GX_RETRY } gx_outcome;
gx_outcome gx_access_memory(const gx_issue *issue, gx_step *step);
bool gx_record_shared(const gx_issue *issue, const gx_places *places, gx_step *step);
bool gx_record_touch(const gx_issue *issue, gx_places *places, gx_step *step);
gx_outcome gx_transfer(const gx_issue *issue, const gx_places *places, const gx_places *copied_from);

/* control.c: runs a warp until it ends or waits. */
bool gx_run_warp(gx_executor *executor, gx_warp *warp);
/* block.c */
void gx_arrive(const gx_issue *issue, unsigned id, uint32_t expected_warps);
void gx_forget_loops(gx_executor *executor);

/* loop.c */
typedef enum { GX_LOOP_FAILED, GX_LOOP_GO, GX_LOOP_GATHER, GX_LOOP_YIELD } gx_loop_verdict;
gx_loop_verdict gx_at_loop_head(gx_executor *executor, gx_warp *warp, gx_group *group);
void gx_watch(const gx_issue *issue, const gx_operation *comparison);
bool gx_close_loops(gx_executor *executor, gx_warp *warp);

#endif
