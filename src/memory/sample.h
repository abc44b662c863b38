/* A sample of L2 that stands for all of it: one run of lines in every few, in a cache that is as many times smaller. A
   small footprint would leave too few runs to go by, so every line is followed until there are many. */
#ifndef GX_MEMORY_SAMPLE_H
#define GX_MEMORY_SAMPLE_H

#include "memory/l2.h"

typedef struct {
  gx_l2 *all; /* NULL once the sample has taken over */
  gx_l2 sample, beginning;
  unsigned stride_bits;
  double new_lines, dirty_sectors; /* as for the whole of L2 */
} gx_l2_sample;

/* Follows every line in `l2` for good, unless that is NULL. */
bool gx_open_l2_sample(gx_l2_sample *sample, const gx_memory_constants *constants, gx_l2 *l2);
void gx_close_l2_sample(gx_l2_sample *sample);
/* Time is in rounds: a fill arrives in the next one, from the other partition early in it and from DRAM late. Returns
   how many requests this one stands for, and leaves `outcome` alone if that is none. */
double gx_look_up_sample(gx_l2_sample *sample, unsigned sm, gx_access_kind kind, const gx_request *request,
                         int64_t round, gx_l2_outcome *outcome);
/* Lines that nothing else uses, numbered from `first`, until they have taken so many places. Returns how many it took.
 */
uint64_t gx_flood_sample(gx_l2_sample *sample, gx_access_kind kind, uint64_t first, double places);
/* What it would take of DRAM to write back a sector, going by those that have been, but for the flood's. */
gx_dram_work gx_cost_of_write_back(const gx_l2_sample *sample, double flooded_share);

#endif
