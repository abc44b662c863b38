/* What one touch costs the SM, L2 and DRAM, once it is known where its sectors are found. */
#ifndef GX_MEMORY_TOUCH_COST_H
#define GX_MEMORY_TOUCH_COST_H

#include "memory/reuse.h"

typedef struct {
  double l2_sectors, dram_reads, dram_writes; /* sectors */
  double l1_misses, l2_misses;                /* the chance that one of its lines is waited for */
  double sparseness;   /* the chance that nothing else is wanted from a DRAM page that it opens */
  bool dense;          /* the launch uses most of its buffer */
  double buffer_bytes; /* 0 for local memory */
} gx_journey;

gx_traffic gx_touch_cost(const gx_memory_timing *costs, const gx_touch *touch, const gx_reuse *reuse, bool scattered,
                         const gx_journey *journey);

#endif
