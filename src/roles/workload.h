/* A workload of warp roles, and its translation into the instructions that its kernel compiles to. */
#ifndef GX_ROLES_WORKLOAD_H
#define GX_ROLES_WORKLOAD_H

#include "sm/machine.h"

enum { GX_BLOCK_WARPS = 32, GX_MAX_CHAINS = 32 };

typedef struct {
  gx_op op;
  int index; /* in the role's body; copies of an entry share it */
  int chains;
  int trips, run; /* an inner loop, if trips isn't 0 */
  int rest;       /* instructions after it */
  bool after;
  int stride; /* of a memory access */
  int n;      /* of wgmma */
  int work;   /* of mma and wgmma, as in gx_instruction; warps expected at a barrier */
  int barrier;
  double slices, slice_rows; /* of a global access */
  bool uses_l1;
} gx_entry;

typedef struct {
  const gx_entry *entries;
  int count;
  int64_t trips;
} gx_body;

typedef struct {
  uint32_t warps; /* bit i is warp i */
  gx_body opening, loops[2], closing;
  int setup_instructions, checksum_instructions;
} gx_role;

typedef struct {
  const gx_role *roles;
  int role_count, warps_per_block;
  int64_t blocks;      /* of the grid */
  int resident_blocks; /* on an SM */
  double l1_bytes;     /* beside the shared memory */
  bool warm;           /* L2 holds what the last run left */
} gx_workload;

typedef struct {
  gx_instruction *instructions;
  size_t length, capacity;
  bool failed; /* for want of memory */
} gx_code_buffer;

/* Appends the role's stream. */
void gx_lower_role(const gx_machine *machine, const gx_workload *workload, const gx_role *role, gx_code_buffer *code);

/* workload_memory.c: what one access costs, in the role's first pass over its data or in a later one. */
gx_traffic gx_shared_traffic(const gx_machine *machine, const gx_entry *entry);
gx_traffic gx_global_traffic(const gx_machine *machine, const gx_workload *workload, const gx_role *role,
                             const gx_entry *entry, double cold_share);
/* The trips of the role's loop after which the entry has been over its data once. */
double gx_first_pass_trips(const gx_body *loop, const gx_entry *entry);

#endif
