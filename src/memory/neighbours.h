/* What a block shares with the blocks beside it, and so need not bring from further away. */
#ifndef GX_MEMORY_NEIGHBOURS_H
#define GX_MEMORY_NEIGHBOURS_H

#include "memory/traffic.h"

/* For one instruction, of the sectors that are new to its block. */
typedef struct {
  float new_to_l1;   /* the fraction that no earlier block has left in this SM's L1 */
  float new_to_l2;   /* the fraction that no earlier block has left in L2 */
  float waits;       /* the chance that a request with such sectors finds one of them missing from L2 */
  float new_to_wave; /* the chance that one of them is missing, or on its way for a block that runs alongside */
  float everywhere;  /* the fraction that every block of the grid touches */
  bool averaged;     /* these are averages for its whole buffer */
  bool leaps;        /* the nearest neighbour's addresses are in another DRAM page */
  bool scattered;    /* its addresses bear no relation to a neighbour's */
} gx_sharing;

/* Compares the sampled block that has the most witnesses with them, and fills in `origins` entries.
   False when out of memory. */
bool gx_find_sharing(const gx_traffic_launch *launch, const gx_trace *traces, size_t trace_count, gx_sharing *sharing,
                     size_t origins);

#endif
