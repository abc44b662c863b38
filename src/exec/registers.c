/* Reads an instruction's operands and writes its results, keeping track of what isn't known. */
#include "exec/state.h"

bool gx_blame(const gx_issue *issue, unsigned lane) {
  gx_problem *problem = issue->executor->problem;
  problem->instruction = issue->index;
  problem->thread = issue->warp->index * GX_LANES + lane;
  memcpy(problem->block, issue->executor->run->block, sizeof problem->block);
  return false;
}

static gx_assumption stand_in_for(const gx_code *cause) {
  if (cause->action != GX_DO_SPECIAL) return GX_ASSUME_UNINITIALISED;
  return cause->sources[0].value >= GX_SPECIAL_SM ? GX_ASSUME_PLACEMENT : GX_ASSUME_CLOCK;
}

bool gx_settle_doubt(const gx_issue *issue, gx_doubt doubt) {
  int32_t cause = doubt ? (int32_t)(doubt & ~GX_DOUBT_FATAL) - 1 : issue->index;
  if (!(doubt & GX_DOUBT_FATAL)) {
    gx_assume(issue->executor, cause, stand_in_for(&issue->executor->program->codes.items[cause]));
    return true;
  }
  gx_report(issue->executor->problem, GX_PROBLEM_UNKNOWN, "%s", gx_accesses_memory(issue->code) ? "access" : "branch");
  issue->executor->problem->cause = cause;
  return gx_blame(issue, 0);
}

gx_doubt gx_read_constant(const gx_issue *issue, unsigned bank, uint64_t offset, size_t size, void *out) {
  const gx_executor *executor = issue->executor;
  const gx_data *data = &executor->banks[bank];
  memset(out, 0, size);
  if (offset >= data->size) return (gx_doubt)issue->index + 1;
  memcpy(out, data->bytes + offset, size < data->size - offset ? size : data->size - offset);
  bool hidden = bank == 0 && offset < executor->launch->parameter_base && !executor->driver_word_known[offset / 4];
  return hidden ? GX_DOUBT_FATAL | ((gx_doubt)issue->index + 1) : 0;
}

static const uint32_t *spread(gx_vector *vector, uint32_t value) {
  GX_EACH_LANE vector->lanes[lane] = value;
  return vector->lanes;
}

static const uint32_t *alter(gx_vector *vector, const uint32_t *values, uint32_t keep, uint32_t flip) {
  gx_vector altered;
  GX_EACH_LANE altered.lanes[lane] = (values[lane] & keep) ^ flip;
  *vector = altered;
  return vector->lanes;
}

static uint64_t scalar_value(const gx_issue *issue, const gx_operand *source, gx_operation *operation) {
  if (source->kind == GX_OPERAND_REAL && source->width == 2) return source->value << 32;
  if (source->kind != GX_OPERAND_CONSTANT || issue->code->action == GX_DO_LOAD_CONSTANT) return source->value;
  uint64_t value = 0, offset = (uint32_t)(source->value + issue->warp->registers[source->uniform].lanes[0]);
  gx_doubt doubt = gx_read_constant(issue, source->bank, offset, source->width == 2 ? 8 : 4, &value);
  if (doubt) operation->unknown = GX_ALL_LANES;
  operation->doubt = gx_worse(operation->doubt, doubt);
  return value;
}

static void gather_source(const gx_issue *issue, int i, gx_operation *operation) {
  const gx_code *code = issue->code;
  const gx_operand *source = &code->sources[i];
  const gx_vector *registers = issue->warp->registers;
  gx_vector *low = &operation->scratch[2 * i], *high = low + 1;
  bool wide = source->width == 2;
  operation->low[i] = registers[source->slot].lanes;
  operation->high[i] = registers[wide && source->slot != GX_ZERO ? source->slot + 1 : GX_ZERO].lanes;
  if (source->kind > GX_OPERAND_PREDICATES) {
    uint64_t value = scalar_value(issue, source, operation);
    operation->low[i] = spread(low, (uint32_t)value);
    if (wide) operation->high[i] = spread(high, (uint32_t)(value >> 32));
  }
  if (source->invert) {
    operation->low[i] = alter(low, operation->low[i], UINT32_MAX, UINT32_MAX);
    if (wide) operation->high[i] = alter(high, operation->high[i], UINT32_MAX, UINT32_MAX);
  }
  if (!(source->negate || source->absolute) || !gx_element_is_float(code->source_type)) return;
  uint32_t sign = gx_element_size(code->source_type) == 2 && source->halves != GX_HALVES_SINGLE ? 0x80008000 : 1U << 31;
  const uint32_t **signed_word = wide ? &operation->high[i] : &operation->low[i];
  *signed_word =
      alter(wide ? high : low, *signed_word, source->absolute ? ~sign : UINT32_MAX, source->negate ? sign : 0);
}

void gx_gather(const gx_issue *issue, gx_operation *operation) {
  const gx_code *code = issue->code;
  const gx_warp *warp = issue->warp;
  operation->code = code;
  operation->unknown = operation->doubt = 0;
  for (int i = 0; i < GX_SOURCES; i++)
    gather_source(issue, i, operation);
  for (int i = 0; i < GX_CONDITIONS; i++) {
    const gx_operand *condition = &code->conditions[i];
    const uint32_t *truths = warp->registers[condition->slot].lanes;
    if (condition->invert) {
      gx_vector *scratch = &operation->scratch[2 * GX_SOURCES + i];
      truths = condition->slot == GX_TRUE ? warp->registers[GX_ZERO].lanes : alter(scratch, truths, 1, 1);
    }
    operation->conditions[i] = truths;
  }
  if (!warp->has_doubts) return;
  GX_EACH_SLOT(slot, &code->reads) {
    operation->unknown |= warp->unknown[slot];
    if (warp->unknown[slot]) operation->doubt = gx_worse(operation->doubt, warp->doubts[slot]);
  }
  if (code->action != GX_DO_SELECT || code->result.width != 1 || operation->unknown == GX_ALL_LANES) return;
  uint32_t first = gx_predicate_lanes(warp, &code->conditions[0]);
  operation->unknown = (warp->unknown[code->sources[0].slot] & first) |
                       (warp->unknown[code->sources[1].slot] & ~first) | warp->unknown[code->conditions[0].slot] |
                       warp->unknown[code->guard.slot];
}

void gx_write(gx_warp *warp, unsigned slot, const gx_vector *values, uint32_t lanes, uint32_t unknown, gx_doubt doubt) {
  static const uint32_t lane_bits[GX_LANES] = {
#define FOUR(first) 1U << (first), 2U << (first), 4U << (first), 8U << (first)
      FOUR(0),  FOUR(4),  FOUR(8), FOUR(12), FOUR(16),
      FOUR(20), FOUR(24), FOUR(28)
#undef FOUR
  };
  if (slot == GX_ZERO || slot == GX_TRUE) return;
  gx_vector *target = &warp->registers[slot], merged = *values;
  if (lanes != GX_ALL_LANES) {
    GX_EACH_LANE {
      uint32_t taken = lanes & lane_bits[lane] ? UINT32_MAX : 0;
      merged.lanes[lane] = (merged.lanes[lane] & taken) | (target->lanes[lane] & ~taken);
    }
  }
  *target = merged;
  if (slot >= GX_FIRST_PREDICATE) {
    uint32_t truths = 0;
    GX_EACH_LANE truths |= lane_bits[lane] & (0 - merged.lanes[lane]);
    warp->predicates[slot - GX_FIRST_PREDICATE] = truths;
  }
  uint32_t still_unknown = warp->unknown[slot] & ~lanes;
  warp->unknown[slot] = still_unknown | (unknown & lanes);
  if (!(unknown & lanes)) return;
  warp->doubts[slot] = still_unknown ? gx_worse(doubt, warp->doubts[slot]) : doubt;
  warp->has_doubts = true;
}

void gx_commit(const gx_issue *issue, const gx_operation *operation) {
  const gx_code *code = issue->code;
  gx_warp *warp = issue->warp;
  uint32_t lanes = code->uniform ? GX_ALL_LANES : issue->lanes;
  uint32_t unknown = code->uniform && operation->unknown & issue->lanes ? GX_ALL_LANES : operation->unknown;
  for (int word = 0; code->result.slot != GX_ZERO && word < code->result.width; word++) {
    bool is_masked_out = code->action == GX_DO_UNPACK_PREDICATES && !(operation->low[1][0] >> word & 1);
    if (is_masked_out) continue;
    gx_write(warp, code->result.slot + word, &operation->results[word], lanes, unknown, operation->doubt);
  }
  for (int i = 0; i < GX_FLAGS; i++) {
    if (code->flags[i].slot == GX_TRUE) continue;
    gx_write(warp, code->flags[i].slot, &operation->flags[i], lanes, unknown, operation->doubt);
  }
}
