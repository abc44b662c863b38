/* Which level of the memory system serves each access of the sampled blocks of a launch. */
#ifndef GX_MEMORY_TRAFFIC_H
#define GX_MEMORY_TRAFFIC_H

#include "memory/access.h"
#include "memory/memory_system.h"
#include "sm/stream.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { GX_LOCAL_MEMORY = -1 };

typedef enum {
  GX_TOUCH_LOAD,      /* allocates in L1 */
  GX_TOUCH_LOAD_L2,   /* passes L1 by: .cg, volatile, cp.async.cg */
  GX_TOUCH_STORE,     /* written through to L2 */
  GX_TOUCH_ATOMIC,    /* done at L2, and returns a value */
  GX_TOUCH_REDUCTION, /* done at L2, and returns nothing */
} gx_touch_kind;

/* One warp instruction's access to global or local memory. */
typedef struct {
  uint64_t order;  /* logical time: barriers passed << 32 | this warp's instructions since the last of them */
  float weight;    /* executions that it stands for: 1, or more where loop iterations like it were skipped */
  uint32_t origin; /* the instruction's index in the kernel */
  uint32_t first;  /* where its sectors start in the trace's `sectors` */
  int16_t buffer;  /* index into the launch's `buffer_bytes`, or GX_LOCAL_MEMORY */
  uint16_t bytes;  /* distinct bytes that the active lanes touch */
  uint8_t count;   /* distinct sectors */
  uint8_t lanes;   /* active lanes */
  uint8_t repeats; /* of an atomic: the most lanes on one address */
  bool floating;   /* of an atomic: it adds floating-point numbers */
  uint8_t offset;  /* of the first active lane's address within its sector */
  uint8_t warp;
  uint8_t kind; /* a gx_touch_kind */

  /* The result, for one execution. `wavefronts` comes in as the lanes' conflicts in L1's data banks. */
  gx_traffic traffic;
} gx_touch;

/* One executed block. Warps may come in any order. */
typedef struct {
  uint32_t block[3];
  double weight; /* blocks of the grid that it stands for; 0 for a witness, which only shows what neighbours share */
  gx_touch *touches;
  size_t touch_count;
  const uint64_t *sectors; /* address / 32, ascending within a touch; buffers start on 256-byte boundaries */
} gx_trace;

typedef struct {
  uint32_t grid[3];
  uint32_t sms, resident_blocks; /* resident on one SM */
  double l1_bytes;               /* of one SM, less the shared-memory carve-out */
  double l2_bytes;
  bool warm; /* the same launch has just run */
  const uint64_t *buffer_bytes;
  size_t buffer_count;
  const gx_memory_timing *costs;
} gx_traffic_launch;

/* Totals for the whole grid. */
typedef struct {
  double l2_read_sectors, l2_write_sectors, dram_read_sectors, dram_write_sectors;
  double hottest_atomics; /* cycles of the busiest place in L2, which serves its atomics one after another */
} gx_traffic_totals;

/* The blocks worth executing as witnesses for `block`: its neighbour along each axis of the grid that has one, and
   a distant block where there is room. Returns how many, at most 3. */
int gx_traffic_witnesses(const uint32_t grid[3], const uint32_t block[3], uint32_t witnesses[3][3]);

/* Fills in the results of every touch of every trace that has a weight. False when out of memory. */
bool gx_traffic_resolve(const gx_traffic_launch *launch, gx_trace *traces, size_t trace_count,
                        gx_traffic_totals *totals);

#endif
