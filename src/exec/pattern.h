/* What one warp's access costs, as far as that follows from its lanes' addresses alone. */
#ifndef GX_EXEC_PATTERN_H
#define GX_EXEC_PATTERN_H

#include "isa/code.h"

/* The latest access of one instruction. Most repeat the one before at another place, and cost the same. */
typedef struct {
  uint64_t offsets[32]; /* from the origin */
  uint32_t lanes;
  uint16_t cycles, wavefronts, conflicts, bytes;
  uint8_t repeats, sector_count, line_count, data_cycles;
  uint64_t lines[32], sectors[32]; /* from the origin's; the sectors ascend */
} gx_pattern;

void gx_cost_shared(const gx_code *code, const uint64_t *addresses, uint32_t lanes, gx_pattern *pattern);
/* Returns the origin's sector. */
uint64_t gx_cost_global(const gx_code *code, const uint64_t *addresses, uint32_t lanes, gx_pattern *pattern);

#endif
