/* An mbarrier is a word of shared memory. It has its phase in bit 63, under it the arrivals still awaited, and lower
   those of each phase, both negated. Each arrival adds 1, so the last one carries into the phase. */
#include "exec/state.h"

enum { WORDS = 8 };

static uint64_t after_arrival(const gx_execution *execution, uint64_t state, uint32_t arrivals) {
  bool is_hopper = execution->kernel->program->architecture >= 90;
  unsigned pending_at = is_hopper ? 43 : 32;
  uint64_t expected = is_hopper ? state >> 1 & 0xfffff : (state & 0x3fffffff) | 0x40000000;
  uint64_t next = state + ((uint64_t)arrivals << pending_at);
  return (next ^ state) >> 63 ? next | expected << pending_at : next;
}

/* A test that a loop repeats until it passes is a wait too. */
static bool is_wait(const gx_execution *execution) {
  const gx_analysis *analysis = &execution->warp->block->slice->analysis;
  int32_t loop = analysis->notes[execution->index].loop;
  return gx_has(execution->code, GX_MOD_TRYWAIT) || (loop != GX_NONE && !analysis->loops.items[loop].counted);
}

static void tell(const gx_execution *execution, gx_mbarrier_use use, uint64_t address, bool ends_phase) {
  if (!execution->issue) return;
  execution->issue->mbarrier_use = use;
  execution->issue->mbarrier = (uint32_t)address;
  execution->issue->ends_phase |= ends_phase;
}

static void test(gx_execution *execution, const gx_addresses *to, gx_operation *op) {
  gx_warp_state *warp = execution->warp;
  GX_EACH_OF(to->shared) {
    uint32_t words[WORDS] = {0}, operand[WORDS] = {0};
    gx_load(execution, GX_SPACE_SHARED, to->addresses[lane], lane, sizeof(uint64_t), words);
    gx_cause given = gx_read_registers(execution, &execution->code->sources[0], lane, operand);
    bool has_passed = (words[1] ^ operand[0]) >> 31 || warp->is_copy;
    warp->waits_for_phase = !has_passed && is_wait(execution);
    /* While some lanes wait, the warp's others may be the ones to arrive. */
    if (has_passed || (warp->waits_for_phase && warp->group_count == 1))
      tell(execution, has_passed ? GX_MBARRIER_PASSED : GX_MBARRIER_WAIT, to->addresses[lane], false);
    if (warp->waits_for_phase) return;
    op->flags[0].lanes[lane] = has_passed;
    op->unknown |= (uint32_t)(given != 0) << lane;
    op->cause = gx_worse(op->cause, given);
  }
}

bool gx_use_phase(gx_execution *execution, const gx_addresses *to, gx_operation *op) {
  const gx_code *code = execution->code;
  if (gx_has(code, GX_MOD_PHASECHK)) {
    test(execution, to, op);
    return true;
  }
  bool replaces = gx_has(code, GX_MOD_EXCH), counts_none = gx_has(code, GX_MOD_A0T1) || gx_has(code, GX_MOD_TRANSCNT);
  execution->warp->arrivals += !replaces;
  GX_EACH_OF(to->shared) {
    uint32_t words[WORDS] = {0}, operand[WORDS] = {0};
    uint64_t before, address = to->addresses[lane];
    gx_cause cause = gx_load(execution, GX_SPACE_SHARED, address, lane, sizeof before, words);
    gx_cause given = gx_read_registers(execution, &code->sources[0], lane, operand);
    memcpy(&before, words, sizeof before);
    for (int i = 0; i < 2; i++)
      op->results[i].lanes[lane] = words[i];
    uint64_t after = after_arrival(execution, before, gx_has(code, GX_MOD_ART0) ? operand[0] : !counts_none);
    memcpy(words, &after, sizeof after);
    if (!gx_store(execution, GX_SPACE_SHARED, address, lane, sizeof after, replaces ? operand : words,
                  replaces ? given : cause))
      return false;
    tell(execution, gx_has(code, GX_MOD_LDGSTSBAR) ? GX_MBARRIER_COPY_ARRIVAL : GX_MBARRIER_ARRIVAL, address,
         replaces || (before ^ after) >> 63);
  }
  return true;
}
