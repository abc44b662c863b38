/* Works out where each lane of a memory instruction goes, and checks that it may. */
#include "exec/state.h"

#include <inttypes.h>

enum { WINDOW_MASK = 0xffffff };

static bool find_addresses(const gx_issue *issue, int which, uint32_t lanes, uint64_t *addresses) {
  const gx_operand *operand = &issue->code->addresses[which];
  const gx_vector *registers = issue->warp->registers;
  bool is_long = which == 1 || issue->code->space & GX_SPACE_GLOBAL;
  unsigned high = operand->width == 2 && operand->slot != GX_ZERO ? operand->slot + 1U : GX_ZERO;
  unsigned uniform_high = is_long && operand->uniform != GX_ZERO ? operand->uniform + 1U : GX_ZERO;
  if (!gx_decide(issue, operand->slot, lanes) || !gx_decide(issue, high, lanes) ||
      !gx_decide(issue, operand->uniform, lanes) || !gx_decide(issue, uniform_high, lanes)) {
    return false;
  }
  uint64_t base =
      operand->value + ((uint64_t)registers[uniform_high].lanes[0] << 32 | registers[operand->uniform].lanes[0]);
  const uint32_t *lows = registers[operand->slot].lanes, *highs = registers[high].lanes;
  if (is_long) {
    GX_EACH_LANE addresses[lane] = base + ((uint64_t)highs[lane] << 32 | lows[lane]);
  } else {
    GX_EACH_LANE addresses[lane] = ((uint32_t)base + lows[lane] * operand->scale) & WINDOW_MASK;
  }
  return true;
}

static void sort_generic(gx_places *places, uint32_t lanes) {
  GX_EACH_OF(lanes) {
    uint64_t window = places->places[lane] >> 32;
    uint32_t *space = window == GX_SHARED_WINDOW ? &places->shared : window == GX_LOCAL_WINDOW ? &places->local : NULL;
    if (space) places->places[lane] &= WINDOW_MASK;
    *(space ? space : &places->global) |= 1U << lane;
  }
}

static const char *verb(const gx_issue *issue, gx_space space) {
  if (issue->code->action == GX_DO_ATOMIC) return "updates";
  bool reads = !gx_writes_memory(issue->code) || (issue->code->action == GX_DO_COPY && space == GX_SPACE_GLOBAL);
  return reads ? "reads" : "writes";
}

static bool miss_buffer(const gx_issue *issue, uint64_t address, unsigned bytes, unsigned lane) {
  gx_executor *executor = issue->executor;
  uint64_t nearest = ((address + (1ULL << (GX_BUFFER_SHIFT - 1))) >> GX_BUFFER_SHIFT) - 1;
  const char *does = verb(issue, GX_SPACE_GLOBAL);
  if (nearest > executor->launch->buffer_count) {
    gx_report(executor->problem, GX_PROBLEM_FAULT, "%s %u bytes at address 0x%" PRIx64 ", which is in no buffer", does,
              bytes, address);
  } else {
    gx_report(executor->problem, GX_PROBLEM_FAULT, "%s %u bytes at byte %" PRId64 ", outside the %" PRIu64 " bytes of",
              does, bytes, (int64_t)(address - gx_buffer_address(nearest)), executor->buffers[nearest].recipe.bytes);
    executor->problem->buffer = (int32_t)nearest;
  }
  return gx_blame(issue, lane);
}

static bool check_global(const gx_issue *issue, const gx_places *places) {
  const gx_code *code = issue->code;
  gx_executor *executor = issue->executor;
  bool writes = gx_writes_memory(code) && code->action != GX_DO_COPY;
  bool unkept = writes && !executor->analysis.notes[issue->index].needed, may_be_short = gx_has(code, GX_MOD_ZFILL);
  GX_EACH_OF(places->global) {
    uint64_t address = places->places[lane], index = (address >> GX_BUFFER_SHIFT) - 1;
    unsigned bytes = may_be_short ? 1 : code->bytes;
    if (index > executor->launch->buffer_count) return miss_buffer(issue, address, bytes, lane);
    gx_buffer_state *buffer = &executor->buffers[index];
    if (address - gx_buffer_address(index) + bytes > buffer->recipe.bytes)
      return miss_buffer(issue, address, bytes, lane);
    buffer->written |= writes;
    if (unkept && address < buffer->unkept_from) buffer->unkept_from = address;
    if (unkept && address + bytes > buffer->unkept_to) buffer->unkept_to = address + bytes;
  }
  return true;
}

static bool check_windows(const gx_issue *issue, const gx_places *places) {
  const gx_executor *executor = issue->executor;
  const gx_sass_launch *launch = executor->launch;
  unsigned bytes = issue->code->bytes;
  uint32_t beyond = 0, last = executor->shared_bytes - bytes;
  if (places->shared) GX_EACH_LANE beyond |= (last - (uint32_t)places->places[lane]) >> 31;
  GX_EACH_OF(beyond ? places->shared : 0) {
    if (places->places[lane] + bytes <= executor->shared_bytes) continue;
    int32_t offset = (int32_t)((uint32_t)places->places[lane] << 8) / 256 - (int32_t)launch->shared_base;
    gx_report(executor->problem, GX_PROBLEM_FAULT, "%s %u bytes at byte %d of shared memory, of which its block has %u",
              verb(issue, GX_SPACE_SHARED), bytes, offset, launch->static_shared + launch->dynamic_shared);
    return gx_blame(issue, lane);
  }
  GX_EACH_OF(places->local) {
    uint64_t place = places->places[lane];
    if (place + bytes <= GX_STACK_TOP && place >= GX_STACK_TOP - GX_MAX_STACK_BYTES) continue;
    gx_report(executor->problem, GX_PROBLEM_FAULT, "%s outside its local memory", verb(issue, GX_SPACE_LOCAL));
    return gx_blame(issue, lane);
  }
  return true;
}

static bool check_alignment(const gx_issue *issue, const gx_places *places, uint32_t lanes) {
  uint64_t bits = 0, low_bits = issue->code->bytes - 1U;
  GX_EACH_LANE bits |= places->places[lane];
  GX_EACH_OF(bits & low_bits ? lanes : 0) {
    if (!(places->places[lane] & low_bits)) continue;
    gx_report(issue->executor->problem, GX_PROBLEM_FAULT, "%s %u bytes at an address that isn't a multiple of %u",
              verb(issue, GX_SPACE_GLOBAL), issue->code->bytes, issue->code->bytes);
    return gx_blame(issue, lane);
  }
  return true;
}

static bool locate(const gx_issue *issue, int which, uint32_t lanes, gx_places *places) {
  gx_space space = which == 1 ? GX_SPACE_GLOBAL : issue->code->space;
  if (!find_addresses(issue, which, lanes, places->places)) return false;
  /* A short copy's length travels in the low bits of an address. */
  if (gx_has(issue->code, GX_MOD_ZFILL)) GX_EACH_LANE places->places[lane] &= 0 - (uint64_t)issue->code->bytes;
  places->global = space == GX_SPACE_GLOBAL ? lanes : 0;
  places->shared = space == GX_SPACE_SHARED ? lanes : 0;
  places->local = space == GX_SPACE_LOCAL ? lanes : 0;
  if (space == GX_SPACE_GENERIC) sort_generic(places, lanes);
  if (issue->code->action == GX_DO_QUERY_SPACE) return true;
  return check_global(issue, places) && check_windows(issue, places) && check_alignment(issue, places, lanes);
}

static bool query_space(const gx_issue *issue) {
  gx_places places;
  gx_operation op;
  if (!locate(issue, 0, issue->lanes, &places)) return false;
  gx_gather(issue, &op);
  gx_space space = issue->code->relation;
  uint32_t inside = space == GX_SPACE_GLOBAL ? places.global : space == GX_SPACE_SHARED ? places.shared : places.local;
  GX_EACH_LANE op.results[0].lanes[lane] = op.flags[0].lanes[lane] = inside >> lane & 1;
  gx_commit(issue, &op);
  return true;
}

/* The constant cache serves one address at a time. */
static bool load_constant(const gx_issue *issue, gx_step *step) {
  const gx_code *code = issue->code;
  const gx_operand *source = &code->sources[0];
  const gx_vector *registers = issue->warp->registers;
  bool needed = issue->executor->analysis.notes[issue->index].needed;
  if (!gx_decide(issue, source->slot, issue->lanes)) return false;
  gx_operation op;
  if (needed) gx_gather(issue, &op);
  step->kind = GX_STEP_CONSTANT;
  step->detail = 0;
  for (uint32_t left = code->uniform ? GX_ALL_LANES : issue->lanes; left; step->detail++) {
    uint32_t index = registers[source->slot].lanes[__builtin_ctz(left)], same = GX_ALL_LANES, words[4] = {0};
    if (source->slot != GX_ZERO) {
      same = 0;
      GX_EACH_LANE same |= (uint32_t)(registers[source->slot].lanes[lane] == index) << lane;
    }
    left &= ~same;
    if (!needed) continue;
    uint32_t offset = (uint32_t)source->value + index + registers[source->uniform].lanes[0];
    gx_doubt doubt = gx_read_constant(issue, source->bank, offset, code->bytes, words);
    if (code->bytes < 4) words[0] = (uint32_t)gx_element_to_integer(code->type, words[0]);
    if (doubt) op.unknown |= same;
    op.doubt = gx_worse(op.doubt, doubt);
    for (int word = 0; word < code->result.width; word++) {
      if (same == GX_ALL_LANES) GX_EACH_LANE op.results[word].lanes[lane] = words[word];
      GX_EACH_OF(same == GX_ALL_LANES ? 0 : same) op.results[word].lanes[lane] = words[word];
    }
  }
  if (needed) gx_commit(issue, &op);
  return true;
}

/* The simulator has no mbarriers, but it has groups of copies, which are what most waits on one are for. */
static void follow_copies(const gx_issue *issue, const gx_places *places, gx_step *step) {
  uint32_t *barriers = issue->warp->copy_barriers,
           barrier = 1 + (uint32_t)places->places[__builtin_ctz(places->shared)];
  gx_assume(issue->executor, issue->index, GX_ASSUME_MBARRIER);
  if (gx_text_contains(issue->code->text, "LDGSTSBAR")) {
    memmove(barriers + 1, barriers, (GX_COPY_GROUPS - 1) * sizeof *barriers);
    barriers[0] = barrier;
    step->kind = GX_STEP_COPY_COMMIT;
  }
  for (uint32_t since = 0; since < GX_COPY_GROUPS && gx_has(issue->code, GX_MOD_PHASECHK); since++) {
    if (barriers[since] != barrier) continue;
    *step = (gx_step){step->instruction, GX_STEP_COPY_WAIT, since};
    return;
  }
}

gx_outcome gx_access_memory(const gx_issue *issue, gx_step *step) {
  const gx_code *code = issue->code;
  bool needed = issue->executor->analysis.notes[issue->index].needed;
  if (code->action == GX_DO_LOAD_CONSTANT) return load_constant(issue, step) ? GX_DONE : GX_FAILED;
  if (code->action == GX_DO_QUERY_SPACE) return !needed || query_space(issue) ? GX_DONE : GX_FAILED;
  if (!gx_decide(issue, code->conditions[0].slot, issue->lanes)) return GX_FAILED;
  uint32_t lanes = issue->lanes, wanted = lanes & gx_predicate_lanes(issue->warp, &code->conditions[0]);
  if (code->action == GX_DO_LOAD_MATRIX || code->action == GX_DO_STORE_MATRIX) {
    /* Eight lanes name the rows of each matrix. */
    lanes &= (uint32_t)((1ULL << 8 * code->result.width) - 1);
  }
  gx_places places, source = {.global = 0};
  bool copies = code->action == GX_DO_COPY;
  if (!locate(issue, 0, copies ? lanes : lanes & wanted, &places) || (copies && !locate(issue, 1, wanted, &source))) {
    return GX_FAILED;
  }
  gx_outcome outcome = needed ? gx_transfer(issue, &places, &source) : GX_DONE;
  if (outcome != GX_DONE) return outcome;
  step->kind = GX_STEP_IDLE;
  if (places.shared && !gx_record_shared(issue, &places, step)) return GX_FAILED;
  if (code->action == GX_DO_MBARRIER && places.shared) follow_copies(issue, &places, step);
  gx_places *far = copies ? &source : &places;
  return !(far->global | far->local) || gx_record_touch(issue, far, step) ? GX_DONE : GX_FAILED;
}
