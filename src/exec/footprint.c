/* Records an access for the simulator and the cache model. */
#include "exec/state.h"

enum { LOCAL_SHIFT = 25 };

static gx_pattern *pattern_of(const gx_issue *issue, bool shared) {
  gx_pattern **pattern = &issue->executor->patterns[2 * issue->index + shared];
  if (!*pattern) *pattern = gx_zeroed(issue->executor->problem, 1, sizeof **pattern);
  return *pattern;
}

bool gx_record_shared(const gx_issue *issue, const gx_places *places, gx_step *step) {
  gx_pattern *pattern = pattern_of(issue, true);
  if (!pattern) return false;
  gx_cost_shared(issue->code, places->places, places->shared, pattern);
  gx_counts *counts = &issue->executor->run->counts;
  /* Like the card's counters, these leave asynchronous copies out. */
  double weight = issue->code->action == GX_DO_COPY ? 0 : issue->warp->weight;
  counts->shared_wavefronts += pattern->wavefronts * weight;
  counts->bank_conflicts += pattern->conflicts * weight;
  step->kind = GX_STEP_SHARED;
  step->detail = pattern->cycles;
  return true;
}

static gx_touch_kind kind_of(const gx_code *code) {
  if (code->action == GX_DO_STORE) return GX_TOUCH_STORE;
  if (code->action == GX_DO_ATOMIC)
    return code->scheduling.op == GX_OP_GLOBAL_STORE ? GX_TOUCH_REDUCTION : GX_TOUCH_ATOMIC;
  bool passes_l1 = gx_has(code, GX_MOD_BYPASS) ||
                   (gx_has(code, GX_MOD_STRONG) && !gx_has(code, GX_MOD_CTA) && !gx_has(code, GX_MOD_SM));
  return passes_l1 ? GX_TOUCH_LOAD_L2 : GX_TOUCH_LOAD;
}

/* Local memory interleaves the lanes' words. A wider access is treated as one wide element for each lane. */
static void interleave(const gx_issue *issue, gx_places *places) {
  unsigned unit = issue->code->bytes < 4 ? 4 : issue->code->bytes;
  GX_EACH_OF(places->local) {
    uint64_t place = places->places[lane] - (GX_STACK_TOP - GX_MAX_STACK_BYTES);
    places->places[lane] =
        ((uint64_t)issue->warp->index << LOCAL_SHIFT) + (place / unit * GX_LANES + lane) * unit + place % unit;
  }
}

bool gx_record_touch(const gx_issue *issue, gx_places *places, gx_step *step) {
  const gx_code *code = issue->code;
  gx_block_run *run = issue->executor->run;
  const gx_warp *warp = issue->warp;
  interleave(issue, places);
  uint32_t lanes = places->global ? places->global : places->local;
  gx_pattern *pattern = pattern_of(issue, false);
  if (!pattern || !GX_RESERVE(issue->executor->problem, run->sectors, GX_LANES)) return false;
  uint64_t first = places->places[__builtin_ctz(lanes)], origin = gx_cost_global(code, places->places, lanes, pattern);
  unsigned wavefronts = step->kind == GX_STEP_SHARED && step->detail > pattern->cycles ? step->detail : pattern->cycles;
  gx_touch touch = {.order = warp->order,
                    .weight = (float)warp->weight,
                    .origin = (uint32_t)issue->index,
                    .first = (uint32_t)run->sectors.count,
                    .buffer = (int16_t)(places->global ? (int)(first >> GX_BUFFER_SHIFT) - 1 : GX_LOCAL_MEMORY),
                    .bytes = pattern->bytes,
                    .count = pattern->sector_count,
                    .lanes = (uint8_t)__builtin_popcount(lanes),
                    .repeats = pattern->repeats,
                    .floating = code->action == GX_DO_ATOMIC && gx_element_is_float(code->type),
                    .offset = (uint8_t)(first % GX_SECTOR_BYTES),
                    .warp = (uint8_t)warp->index,
                    .kind = (uint8_t)kind_of(code),
                    .traffic.wavefronts = (float)wavefronts};
  if (step->kind == GX_STEP_SHARED && gx_has(code, GX_MOD_BYPASS)) {
    /* A copy that passes L1 by asks for a sector again for each conflict on its shared side. */
    touch.repeats = (uint8_t)pattern_of(issue, true)->conflicts;
    run->counts.global_sectors += touch.repeats * warp->weight;
  }
  for (int i = 0; i < touch.count; i++)
    run->sectors.items[run->sectors.count++] = origin + pattern->sectors[i];
  run->counts.global_bytes += places->global ? touch.bytes * warp->weight : 0;
  run->counts.global_requests += places->global ? warp->weight : 0;
  *(places->global ? &run->counts.global_sectors : &run->counts.local_sectors) += touch.count * warp->weight;
  step->kind = GX_STEP_TOUCH;
  step->detail = (uint32_t)run->touches.count;
  return GX_APPEND(issue->executor->problem, run->touches, touch);
}
