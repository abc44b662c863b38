/* Finds the instructions whose results can reach a branch or an address. The executor computes only those. */
#include "sass/analysis.h"

#include <stdlib.h>

enum { WORDS = sizeof(gx_slots) / sizeof(uint64_t) };

/* Returns whether the set grew. */
static bool include(gx_slots *set, const gx_slots *more) {
  uint64_t gained = 0;
  for (int i = 0; i < WORDS; i++) {
    gained |= more->words[i] & ~set->words[i];
    set->words[i] |= more->words[i];
  }
  return gained != 0;
}

static gx_slots common(gx_slots a, const gx_slots *b) {
  for (int i = 0; i < WORDS; i++)
    a.words[i] &= b->words[i];
  return a;
}

static void find_function_writes(gx_analysis *a) {
  for (bool changed = true; changed;) {
    changed = false;
    for (size_t i = 0; i < a->program->codes.count; i++) {
      const gx_code *code = &a->program->codes.items[i];
      gx_slots *writes = &a->functions.items[a->notes[i].function].writes;
      changed |= include(writes, &code->writes);
      for (size_t f = 0; code->action == GX_DO_CALL && f < a->functions.count; f++) {
        if (gx_may_call(code, &a->functions.items[f])) changed |= include(writes, &a->functions.items[f].writes);
      }
    }
  }
}

/* What an instruction needs for its timing alone: all but the data that it moves. */
static gx_slots steering(const gx_code *code) {
  gx_slots slots = {0};
  bool is_constant = code->action == GX_DO_LOAD_CONSTANT && code->sources[0].slot != GX_ZERO;
  if (is_constant || (code->action >= GX_DO_BRANCH && code->action < GX_DO_REFUSE)) slots = code->reads;
  if (code->action == GX_DO_BARRIER && gx_has(code, GX_MOD_RED)) {
    slots.words[code->conditions[0].slot / 64] &= ~(1ULL << code->conditions[0].slot % 64);
  }
  if (code->action == GX_DO_REFUSE) gx_add_slot(&slots, code->guard.slot);
  if (!gx_accesses_memory(code)) return slots;
  gx_add_slot(&slots, code->guard.slot);
  gx_add_slot(&slots, code->conditions[0].slot);
  for (int i = 0; i < 2; i++) {
    const gx_operand *address = &code->addresses[i];
    gx_add_slot(&slots, address->slot);
    gx_add_slot(&slots, address->slot + (address->width == 2));
    gx_add_slot(&slots, address->uniform);
    gx_add_slot(&slots, address->uniform + (i == 1 || code->space & GX_SPACE_GLOBAL));
  }
  return common(slots, &code->reads);
}

/* A call passes on the caller's needs, and a return only those that its function can change. */
static bool follow_calls(gx_analysis *a, int32_t index, gx_slots *live) {
  const gx_code *code = &a->program->codes.items[index];
  gx_slots after = *live;
  bool changed = false;
  if (code->action == GX_DO_RETURN) include(live, &a->functions.items[a->notes[index].function].needed_after);
  for (size_t f = 0; code->action == GX_DO_CALL && f < a->functions.count; f++) {
    gx_routine *function = &a->functions.items[f];
    if (!gx_may_call(code, function)) continue;
    gx_slots returned = common(after, &function->writes);
    changed |= include(&function->needed_after, &returned);
    include(live, &a->live[function->start]);
  }
  return changed;
}

static bool visit(gx_analysis *a, int32_t index, bool keep_global_stores) {
  const gx_code *code = &a->program->codes.items[index];
  gx_note *note = &a->notes[index];
  gx_slots live = {0};
  GX_EACH_NEXT(next, a, index) {
    include(&live, &a->live[*next]);
  }
  bool changed = follow_calls(a, index, &live);
  gx_slots wanted = common(live, &code->writes);
  bool feeds = gx_next_slot(&wanted, 0) < GX_SLOTS;
  note->needed = feeds || (gx_writes_memory(code) && code->space & a->kept);
  uint8_t kept = a->kept;
  if (feeds && gx_accesses_memory(code)) kept |= code->space;
  if (note->needed && code->action == GX_DO_COPY) kept |= GX_SPACE_GLOBAL;
  if (!keep_global_stores) kept &= ~GX_SPACE_GLOBAL;
  changed |= kept != a->kept;
  a->kept = kept;
  if (note->needed && (code->action == GX_DO_BARRIER || (gx_writes_memory(code) && code->space != GX_SPACE_LOCAL))) {
    a->shares_values = true;
  }
  bool replaces = gx_is_true(&code->guard) && code->action != GX_DO_UNPACK_PREDICATES;
  for (int i = 0; replaces && i < WORDS; i++)
    live.words[i] &= ~code->writes.words[i];
  gx_slots steered = steering(code);
  include(&live, note->needed ? &code->reads : &steered);
  return include(&a->live[index], &live) || changed;
}

bool gx_find_slice(gx_analysis *a, bool keep_global_stores, gx_problem *problem) {
  if (!a->live) a->live = gx_zeroed(problem, a->program->codes.count, sizeof *a->live);
  if (!a->live) return false;
  find_function_writes(a);
  /* Nothing says where a return from the kernel's own body goes. */
  a->functions.items[0].needed_after = a->functions.items[0].writes;
  for (bool changed = true; changed;) {
    changed = false;
    for (size_t rank = a->order.count; rank-- > 0;)
      changed |= visit(a, a->order.items[rank], keep_global_stores);
  }
  return true;
}
