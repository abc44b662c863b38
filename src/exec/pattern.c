#include "exec/pattern.h"

#include "memory/access.h"

enum { BANK_ROW_BYTES = 128, SECTORS_PER_LINE = GX_LINE_BYTES / GX_SECTOR_BYTES };

static gx_access access_of(const gx_code *code, const uint64_t *addresses, uint32_t lanes) {
  /* ldmatrix, like a store, moves eight lanes' rows at a time whatever they share. */
  bool as_store = gx_writes_memory(code) || code->action == GX_DO_LOAD_MATRIX;
  return (gx_access){addresses, lanes, code->bytes > 16 ? 16 : code->bytes, as_store};
}

/* Returns whether the access repeats the remembered one, and remembers it if not. */
static bool repeats(const gx_access *access, uint64_t origin, gx_pattern *pattern) {
  uint64_t offsets[GX_WARP_LANES];
  for (int lane = 0; lane < GX_WARP_LANES; lane++)
    offsets[lane] = access->addresses[lane] - origin;
  for (uint32_t rest = ~access->active; rest; rest &= rest - 1)
    offsets[__builtin_ctz(rest)] = 0;
  if (pattern->lanes == access->active && memcmp(offsets, pattern->offsets, sizeof offsets) == 0) return true;
  memcpy(pattern->offsets, offsets, sizeof offsets);
  pattern->lanes = access->active;
  return false;
}

static uint8_t most_on_one(const gx_access *access, uint64_t compared_bits) {
  int most = 0;
  for (uint32_t left = access->active; left;) {
    uint64_t address = access->addresses[__builtin_ctz(left)];
    int count = 0;
    for (uint32_t rest = left; rest; rest &= rest - 1) {
      bool same = !((access->addresses[__builtin_ctz(rest)] ^ address) & compared_bits);
      left &= ~((uint32_t)same << __builtin_ctz(rest));
      count += same;
    }
    if (count > most) most = count;
  }
  return (uint8_t)most;
}

void gx_cost_shared(const gx_code *code, const uint64_t *addresses, uint32_t lanes, gx_pattern *pattern) {
  gx_access access = access_of(code, addresses, lanes);
  if (repeats(&access, addresses[__builtin_ctz(lanes)] & ~3ULL, pattern)) return;
  gx_shared_cost cost = gx_bank_conflicts(GX_BANKS_PAIRED, &access);
  if (code->action == GX_DO_LOAD_MATRIX || code->action == GX_DO_STORE_MATRIX) cost.cycles = cost.wavefronts;
  if (code->action == GX_DO_ATOMIC) {
    /* Lanes on one address take turns, except where the instruction counts them or lets only one win. */
    bool merges = gx_has(code, GX_MOD_POPC) || gx_has(code, GX_MOD_CAST);
    int turns = merges ? 0 : most_on_one(&access, BANK_ROW_BYTES - 1);
    if (turns > cost.wavefronts) {
      cost.conflicts += turns - cost.wavefronts;
      cost.wavefronts = turns;
    }
    cost.cycles = cost.wavefronts;
  }
  pattern->cycles = (uint16_t)cost.cycles;
  pattern->wavefronts = (uint16_t)cost.wavefronts;
  pattern->conflicts = (uint16_t)cost.conflicts;
}

uint64_t gx_cost_global(const gx_code *code, const uint64_t *addresses, uint32_t lanes, gx_pattern *pattern) {
  gx_access access = access_of(code, addresses, lanes);
  uint64_t origin = addresses[__builtin_ctz(lanes)] / GX_LINE_BYTES * SECTORS_PER_LINE;
  if (repeats(&access, origin * GX_SECTOR_BYTES, pattern)) {
    /* Which tags conflict depends on the place too. */
    pattern->cycles =
        (uint16_t)gx_l1_cycles(pattern->data_cycles, pattern->lines, pattern->line_count, origin / SECTORS_PER_LINE);
    return origin;
  }
  gx_global_cost cost;
  gx_coalesce(GX_COALESCE_SECTORS, &access, &cost);
  uint64_t lines[GX_WARP_LANES]; /* each with its sectors in the low bits */
  for (int i = 0; i < cost.lines; i++) {
    uint64_t line = cost.line[i] << SECTORS_PER_LINE | cost.sector_mask[i];
    int at = i;
    for (; at > 0 && lines[at - 1] > line; at--)
      lines[at] = lines[at - 1];
    lines[at] = line;
    pattern->lines[i] = cost.line[i] - origin / SECTORS_PER_LINE;
  }
  pattern->line_count = (uint8_t)cost.lines;
  pattern->data_cycles = (uint8_t)cost.data_cycles;
  pattern->sector_count = 0;
  for (int i = 0; i < cost.lines; i++) {
    for (unsigned sector = 0; sector < SECTORS_PER_LINE; sector++) {
      if (!(lines[i] >> sector & 1)) continue;
      pattern->sectors[pattern->sector_count++] = (lines[i] >> SECTORS_PER_LINE) * SECTORS_PER_LINE + sector - origin;
    }
  }
  pattern->cycles = (uint16_t)cost.wavefronts;
  pattern->bytes = (uint16_t)cost.bytes_used;
  pattern->repeats = code->action == GX_DO_ATOMIC ? most_on_one(&access, UINT64_MAX) : 0;
  return origin;
}
