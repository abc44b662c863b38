#include "exec/pattern.h"

enum { BANK_ROW_BYTES = 128, WIDEST_ACCESS = 16 };
enum { TIMED = 1 << 16, SHARED = 1 << 17, MERGES = 1 << 18 };

/* Returns whether the pattern was remembered. If not, it has taken another's place. */
GX_HOT bool recall(gx_kernel *kernel, const uint64_t *restrict addresses, uint32_t lanes, uint32_t form,
                   uint64_t origin, gx_pattern **found) {
  uint64_t offsets[GX_LANES], sum = 0, differences = 0;
  GX_EACH_LANE {
    offsets[lane] = (addresses[lane] - origin) & (0 - (uint64_t)GX_AMONG(lanes));
    sum += offsets[lane];
  }
  gx_pattern *pattern = *found =
      &kernel->patterns[gx_choice(gx_hash(sum * 61 + offsets[1] + ((uint64_t)form << 40) + lanes), GX_PATTERNS)];
  GX_EACH_LANE differences |= offsets[lane] ^ pattern->offsets[lane];
  if (!differences && pattern->lanes == lanes && pattern->form == form) return true;
  int64_t lowest = INT64_MAX, highest = INT64_MIN;
  uint64_t bits = 0;
  GX_EACH_LANE {
    /* An idle lane's offset is 0, which lies in the origin's line or word. */
    pattern->offsets[lane] = offsets[lane];
    lowest = gx_earlier(lowest, (int64_t)offsets[lane]);
    highest = gx_later(highest, (int64_t)offsets[lane]);
    bits |= offsets[lane];
  }
  pattern->lanes = lanes;
  pattern->form = form;
  pattern->lowest = lowest;
  pattern->highest = highest;
  pattern->bits = bits;
  return false;
}

static gx_access access_of(const gx_code *code, const uint64_t *addresses, uint32_t lanes) {
  /* ldmatrix, like a store, moves eight lanes' rows at a time whatever they share. */
  bool as_store = gx_writes_memory(code) || code->action == GX_DO_LOAD_MATRIX;
  return (gx_access){addresses, lanes, code->bytes > WIDEST_ACCESS ? WIDEST_ACCESS : code->bytes, as_store};
}

GX_VECTORISED const gx_pattern *gx_global_pattern(gx_kernel *kernel, const gx_code *code, const uint64_t *addresses,
                                                  uint32_t lanes, gx_access_kind kind, bool is_timed,
                                                  uint64_t *origin) {
  gx_pattern *pattern;
  *origin = addresses[__builtin_ctz(lanes)] / GX_LINE_BYTES * GX_LINE_BYTES;
  if (recall(kernel, addresses, lanes, code->bytes | (uint32_t)kind << 8 | is_timed * TIMED, *origin, &pattern))
    return pattern;
  gx_access access = access_of(code, addresses, lanes);
  gx_find_footprint(&access, kind, is_timed, &pattern->footprint);
  for (int i = 0; i < pattern->footprint.count; i++)
    pattern->footprint.requests[i].line -= *origin / GX_LINE_BYTES;
  return pattern;
}

GX_VECTORISED const gx_pattern *gx_shared_pattern(gx_kernel *kernel, const gx_code *code, const uint64_t *addresses,
                                                  uint32_t lanes, uint64_t *origin) {
  /* Lanes of an atomic on one address take turns, except where the instruction counts them or lets only one win. */
  bool merges = gx_has(code, GX_MOD_POPC) || gx_has(code, GX_MOD_CAST);
  gx_pattern *pattern;
  *origin = addresses[__builtin_ctz(lanes)] & ~UINT64_C(3);
  if (recall(kernel, addresses, lanes, code->bytes | (uint32_t)code->action << 8 | SHARED | merges * MERGES, *origin,
             &pattern))
    return pattern;
  gx_access access = access_of(code, addresses, lanes);
  gx_shared_cost cost = gx_bank_conflicts(GX_BANKS_PAIRED, &access);
  int turns = code->action == GX_DO_ATOMIC && !merges ? gx_most_on_one(&access, lanes, BANK_ROW_BYTES - 1) : 0;
  if (turns > cost.wavefronts) {
    cost.conflicts += turns - cost.wavefronts;
    cost.wavefronts = turns;
  }
  if (code->action == GX_DO_ATOMIC || code->action == GX_DO_LOAD_MATRIX || code->action == GX_DO_STORE_MATRIX)
    cost.cycles = cost.wavefronts;
  pattern->shared = cost;
  return pattern;
}
