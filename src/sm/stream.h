/* What a warp executes, as the simulator sees it. Workloads and machine code both reduce to this. */
#ifndef GX_SM_STREAM_H
#define GX_SM_STREAM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
  GX_SCOREBOARDS = 6,
  GX_NO_SCOREBOARD = 7,
  GX_OPERANDS = 3,
  GX_NO_REGISTER = 255,
  GX_BARRIERS = 16,
  GX_LOOP_DEPTH = 6,
};

/* Instructions that share a class use the same units in the same way. */
typedef enum {
  GX_OP_FP32,     /* FFMA, FADD, FMUL */
  GX_OP_INT32,    /* IMAD and its kin; work = 2 for IMAD.WIDE and IMAD.HI */
  GX_OP_FP16,     /* HFMA2 and its kin */
  GX_OP_ALU,      /* integer add, logic, shifts, moves, comparisons, selects */
  GX_OP_FP64,     /* DFMA, DADD, DMUL, DSETP */
  GX_OP_SFU,      /* MUFU, POPC, FLO, BREV and the conversions that use a scoreboard */
  GX_OP_UNIFORM,  /* the uniform datapath */
  GX_OP_MMA,      /* work = multiply-adds, scaled to f16's rate, in units of 128: 16 for m16n8k16 */
  GX_OP_IMMA,     /* the same on integers */
  GX_OP_WGMMA,    /* work as for MMA, for this warp's 16 rows; traffic.wavefronts = its share of the operands' */
  GX_OP_NOP,      /* takes an issue slot and no unit; also a branch that falls through */
  GX_OP_BRANCH,   /* a taken branch, call or return */
  GX_OP_CONSTANT, /* LDC, S2R and the like: a short, variable latency */
  GX_OP_SHUFFLE,
  GX_OP_SHARED_LOAD,
  GX_OP_SHARED_STORE,
  GX_OP_GLOBAL_LOAD, /* also local memory, and atomics that return a value */
  GX_OP_GLOBAL_STORE,
  GX_OP_ASYNC_COPY,   /* cp.async: a global load that joins the open copy group */
  GX_OP_COPY_COMMIT,  /* closes the open copy group */
  GX_OP_COPY_WAIT,    /* until at most `work` copy groups are pending */
  GX_OP_WGMMA_COMMIT, /* closes the open wgmma group; needless after a WGMMA with GX_COMMITS */
  GX_OP_WGMMA_WAIT,   /* until at most `work` wgmma groups are pending */
  GX_OP_BARRIER_SYNC, /* work = warps expected, or 0 for every warp of the block that hasn't exited */
  GX_OP_BARRIER_ARRIVE,
  /* Loop marks take no time. A loop's own counter and branch are ordinary instructions inside it. */
  GX_OP_LOOP_BEGIN,
  GX_OP_LOOP_END,
  GX_OP_COUNT
} gx_op;

enum {
  GX_YIELDS = 1,  /* the scheduler turns to another warp after this (control bit 109 clear) */
  GX_COMMITS = 2, /* a WGMMA that closes its group */
  /* A warp's span and its cycles count from the first of these to the second; otherwise from its start to its exit. */
  GX_STARTS_CLOCK = 4,
  GX_STOPS_CLOCK = 8,
  GX_FOUR_WORDS = 16, /* a load of four registers, which takes four wavefronts even with no conflict */
};

/* Averages over the executions that one instruction stands for, so they may be fractions. Sectors are 32 bytes. */
typedef struct {
  float wavefronts;   /* cycles of the L1 and shared-memory data stage */
  float l2_sectors;   /* sectors that cross between the SM and L2 */
  float dram_sectors; /* sectors that cross between L2 and DRAM */
  float extra_cycles; /* of this SM's share of L2, beyond what whole lines would take */
  float dram_opposed; /* of dram_sectors, those that a load writes or a store reads */
  float dram_pages;   /* DRAM pages that it waits for, where they are more than its bytes would fill */
  float l1_hits;      /* the chance that it doesn't wait for L2, though some executions have l2_sectors */
  float l2_hits;      /* the chance that it doesn't wait for DRAM, though some executions have dram_sectors */
} gx_traffic;

typedef struct {
  uint8_t op;
  uint8_t flags;
  uint8_t stall;     /* cycles before this warp's next instruction; 0 pairs them where a scheduler issues two */
  uint8_t wait_mask; /* scoreboards that must be clear before this issues */
  uint8_t write_scoreboard, read_scoreboard;
  uint8_t barrier;
  uint8_t reuse;               /* bit i: operand i stays in the reuse cache */
  uint8_t source[GX_OPERANDS]; /* first register of each operand slot, or GX_NO_REGISTER */
  uint8_t width[GX_OPERANDS];  /* consecutive registers that each operand reads */
  uint8_t destination;         /* first register written, or GX_NO_REGISTER */
  uint16_t work;               /* multiplies the time on the unit, unless its class says otherwise */
  uint32_t origin;             /* the front end's index, to which cycles are attributed */
  union {
    gx_traffic traffic;
    int64_t trips; /* of GX_OP_LOOP_BEGIN, at least 1 */
  };
} gx_instruction;

/* The warp exits after its last instruction; an empty stream exits at once. */
typedef struct {
  const gx_instruction *instructions;
  size_t length;
} gx_stream;

static inline gx_instruction gx_plain_instruction(gx_op op) {
  return (gx_instruction){.op = (uint8_t)op,
                          .stall = 1,
                          .write_scoreboard = GX_NO_SCOREBOARD,
                          .read_scoreboard = GX_NO_SCOREBOARD,
                          .source = {GX_NO_REGISTER, GX_NO_REGISTER, GX_NO_REGISTER},
                          .width = {1, 1, 1},
                          .destination = GX_NO_REGISTER,
                          .work = 1};
}

#endif
