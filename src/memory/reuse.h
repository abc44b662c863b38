/* Reuse within one block: its touches replayed in time order against its share of L1 and L2. */
#ifndef GX_MEMORY_REUSE_H
#define GX_MEMORY_REUSE_H

#include "memory/neighbours.h"

/* One touch's sectors. "New" ones the block has not had before, and no neighbour has left there. */
typedef struct {
  float new_to_l1, lost_by_l1; /* the lost ones include all that pass L1 by */
  float new_to_l2, lost_by_l2;
  float dirtied;
  float pending;                 /* the chance that it comes upon a line whose data is still on its way to L1 */
  float atomic_cycles;           /* of the units in L2 that serve it */
  bool first_in_l1, first_in_l2; /* it has sectors that the block has not had there */
  uint8_t pages;                 /* of DRAM, in which it has sectors that the block has not had */
  uint8_t lines, isolated_lines; /* isolated: the block has nothing that lies just before it in DRAM */
} gx_reuse;

/* Fills in an entry for each touch. `hottest_atomics` grows by the cycles for which the blocks that the trace stands
   for keep L2's busiest atomic unit busy. False when out of memory. */
bool gx_find_reuse(const gx_traffic_launch *launch, const gx_trace *trace, const gx_sharing *sharing, size_t origins,
                   gx_reuse *reuse, double *hottest_atomics);

#endif
