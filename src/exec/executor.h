/* Runs whole blocks far enough to know what each warp issues and where it reads and writes. */
#ifndef GX_EXEC_EXECUTOR_H
#define GX_EXEC_EXECUTOR_H

#include "exec/analysis.h"
#include "memory/traffic.h"
#include "util/recipe.h"

enum { GX_LANES = 32, GX_MAX_WARPS = 32 };

typedef struct {
  uint32_t parameter_offset, buffer; /* counting the launch's own buffers from 0 */
  uint64_t byte_offset;
} gx_pointer;

typedef struct {
  uint64_t offset; /* in constant bank 3 */
  gx_text bytes;
} gx_constant;

typedef struct {
  uint32_t grid[3], block[3];
  uint32_t shared_base, static_shared, dynamic_shared;
  uint32_t parameter_base;
  gx_text parameters;
  const gx_recipe *buffers;
  const gx_pointer *pointers;
  const gx_constant *constants;
  size_t buffer_count, pointer_count, constant_count;
  uint32_t sms;
  uint64_t concurrent_blocks; /* on the whole card */
  double clock_mhz;
  uint64_t budget; /* warp instructions that one block may execute */
  bool exact;      /* skip no loop iteration */
} gx_sass_launch;

/* What a prediction rests on, noted at the instruction concerned. In the order of the names in bind/sass.c. */
typedef enum {
  GX_ASSUME_UNKNOWN_OPCODE,
  GX_ASSUME_TYPICAL_ITERATIONS,
  GX_ASSUME_SKIPPED_VALUES,
  GX_ASSUME_OTHER_BLOCK,
  GX_ASSUME_OWN_WRITES,
  GX_ASSUME_TICKETS,
  GX_ASSUME_EARLIER_BLOCKS,
  GX_ASSUME_UNINITIALISED,
  GX_ASSUME_FAST_PATH,
  GX_ASSUME_CLOCK,
  GX_ASSUME_PLACEMENT,
  GX_ASSUME_PRINTF,
  GX_ASSUME_SLEEP,
  GX_ASSUME_MBARRIER,
  GX_ASSUME_COUNT
} gx_assumption;

typedef enum {
  GX_STEP_PLAIN,
  GX_STEP_IDLE,        /* no lane is enabled, so it only takes an issue slot */
  GX_STEP_TAKEN,       /* a branch */
  GX_STEP_SHARED,      /* detail: wavefronts */
  GX_STEP_TOUCH,       /* detail: index of its gx_touch */
  GX_STEP_CONSTANT,    /* detail: distinct addresses */
  GX_STEP_BARRIER,     /* detail: the barrier, plus 256 times the warps expected */
  GX_STEP_COPY_COMMIT, /* earlier copies will arrive at an mbarrier */
  GX_STEP_COPY_WAIT,   /* a wait on that mbarrier; detail: the groups of copies made since */
  GX_STEP_LOOP,        /* detail: trips */
  GX_STEP_LOOP_END,
} gx_step_kind;

typedef struct {
  uint32_t instruction : 28, kind : 4;
  uint32_t detail;
} gx_step;

typedef GX_LIST(gx_step) gx_steps;

/* Counted as the hardware would, so with the iterations that were skipped. */
typedef struct {
  double instructions, thread_instructions;
  double global_requests, global_sectors, global_bytes, local_sectors, shared_wavefronts, bank_conflicts;
} gx_counts;

typedef struct {
  uint32_t block[3];
  double weight; /* blocks of the grid that it stands for */
  gx_steps warps[GX_MAX_WARPS];
  GX_LIST(gx_touch) touches;
  GX_LIST(uint64_t) sectors;
  gx_counts counts;
  uint64_t executed; /* the steps really taken */
} gx_block_run;

typedef struct gx_executor gx_executor;

/* The program, the launch and the problem must outlive it. */
gx_executor *gx_open_executor(const gx_program *program, const gx_sass_launch *launch, gx_problem *problem);
void gx_close_executor(gx_executor *executor);
/* `run` starts zeroed but for its block, and needs gx_free_block_run whatever the outcome. */
bool gx_run_block(gx_executor *executor, gx_block_run *run);
void gx_free_block_run(gx_block_run *run);
const gx_analysis *gx_analysis_of(const gx_executor *executor);
/* For each instruction, a bit for each gx_assumption made so far. */
const uint16_t *gx_assumptions(const gx_executor *executor);
/* Buffer 0 holds the __device__ variables, and the launch's own follow. */
uint64_t gx_buffer_bytes(const gx_executor *executor, size_t buffer);

static inline uint64_t gx_blocks_in_grid(const gx_sass_launch *launch) {
  return (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
}

static inline uint32_t gx_warps_per_block(const gx_sass_launch *launch) {
  return (launch->block[0] * launch->block[1] * launch->block[2] + GX_LANES - 1) / GX_LANES;
}

#endif
