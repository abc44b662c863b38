/* What a warp's access costs, as far as that follows from where its lanes lie relative to each other. Most accesses
   repeat an earlier one at another place, so the latest patterns are remembered. */
#ifndef GX_EXEC_PATTERN_H
#define GX_EXEC_PATTERN_H

#include "exec/state.h"

enum { GX_PATTERNS = 512 };

struct gx_pattern {
  uint64_t offsets[GX_LANES]; /* from the origin */
  uint32_t lanes, form;
  int64_t lowest, highest;
  uint64_t bits; /* that any offset has */
  gx_shared_cost shared;
  gx_footprint footprint; /* its lines count from the origin's */
};

/* The origin is the first lane's line. */
const gx_pattern *gx_global_pattern(gx_kernel *kernel, const gx_code *code, const uint64_t *addresses, uint32_t lanes,
                                    gx_access_kind kind, bool is_timed, uint64_t *origin);
/* The origin is the first lane's word. */
const gx_pattern *gx_shared_pattern(gx_kernel *kernel, const gx_code *code, const uint64_t *addresses, uint32_t lanes,
                                    uint64_t *origin);

#endif
