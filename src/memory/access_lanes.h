#ifndef GX_MEMORY_ACCESS_LANES_H
#define GX_MEMORY_ACCESS_LANES_H

/* Sets of lanes as bit masks, for the two halves of access.h. */
#include "memory/access.h"

static inline int gx_first_lane(uint32_t lanes) {
  return __builtin_ctz(lanes);
}

/* The active lanes among `count` neighbours from `first` on. */
static inline uint32_t gx_lane_group(const gx_access *access, int first, int count) {
  return access->active & (uint32_t)((((uint64_t)1 << count) - 1) << first);
}

/* How many lanes' words fit in `path_bytes`. */
static inline int gx_lanes_per_pass(const gx_access *access, int path_bytes) {
  int lanes = path_bytes / access->bytes;
  return lanes < GX_WARP_LANES ? lanes : GX_WARP_LANES;
}

#endif
