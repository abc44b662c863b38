/* Moves the values of the memory instructions that are needed. */
#include "exec/state.h"

#include <math.h>

enum { MAX_WORDS = 8, MAX_SHARED_COUNTERS = 16 };

static gx_space space_of(const gx_places *places, unsigned lane) {
  return places->global >> lane & 1 ? GX_SPACE_GLOBAL : places->shared >> lane & 1 ? GX_SPACE_SHARED : GX_SPACE_LOCAL;
}

static uint32_t lanes_of(const gx_places *places) {
  return places->global | places->shared | places->local;
}

static void add_doubt(gx_operation *op, uint32_t lanes, gx_doubt doubt) {
  if (doubt) op->unknown |= lanes;
  op->doubt = gx_worse(op->doubt, doubt);
}

static gx_doubt read_registers(const gx_issue *issue, const gx_operand *source, unsigned lane, uint32_t *words) {
  const gx_warp *warp = issue->warp;
  gx_doubt doubt = 0;
  for (unsigned i = 0; i < source->width; i++) {
    unsigned slot = source->kind != GX_OPERAND_REGISTER || source->slot == GX_ZERO ? GX_ZERO : source->slot + i;
    words[i] = warp->registers[slot].lanes[lane];
    if (warp->unknown[slot] >> lane & 1) doubt = gx_worse(doubt, warp->doubts[slot]);
  }
  return doubt;
}

static void load(const gx_issue *issue, const gx_places *places, gx_operation *op) {
  const gx_code *code = issue->code;
  uint32_t words[MAX_WORDS] = {0};
  gx_doubt doubt = 0;
  uint64_t latest = UINT64_MAX;
  GX_EACH_OF(lanes_of(places)) {
    if (places->places[lane] != latest || places->local) {
      latest = places->places[lane];
      doubt = gx_load(issue, space_of(places, lane), latest, lane, code->bytes, words);
      if (code->bytes < 4 && gx_is_signed(code->type)) words[0] = (uint32_t)gx_element_to_integer(code->type, words[0]);
    }
    add_doubt(op, 1U << lane, doubt);
    for (int i = 0; i < code->result.width; i++)
      op->results[i].lanes[lane] = words[i];
  }
}

static bool store(const gx_issue *issue, const gx_places *places) {
  uint32_t words[MAX_WORDS];
  GX_EACH_OF(lanes_of(places)) {
    gx_doubt doubt = read_registers(issue, &issue->code->sources[0], lane, words);
    if (!gx_store(issue, space_of(places, lane), places->places[lane], lane, issue->code->bytes, words, doubt))
      return false;
  }
  return true;
}

static bool copy(const gx_issue *issue, const gx_places *places, const gx_places *from) {
  GX_EACH_OF(places->shared) {
    uint32_t words[MAX_WORDS] = {0};
    unsigned bytes = issue->code->bytes;
    gx_doubt doubt =
        from->global >> lane & 1 ? gx_load(issue, GX_SPACE_GLOBAL, from->places[lane], lane, bytes, words) : 0;
    if (!gx_store(issue, GX_SPACE_SHARED, places->places[lane], lane, bytes, words, doubt)) return false;
  }
  return true;
}

/* Lane i names row i % 8 of matrix i / 8, whose four words belong to four neighbouring lanes. */
static void load_matrices(const gx_issue *issue, const gx_places *places, gx_operation *op) {
  GX_EACH_OF(places->shared) {
    uint32_t *row = &op->results[lane / 8].lanes[lane % 8 * 4];
    add_doubt(op, GX_ALL_LANES, gx_load(issue, GX_SPACE_SHARED, places->places[lane], lane, 16, row));
  }
  for (int i = 0; gx_has(issue->code, GX_MOD_MT88) && i < issue->code->result.width; i++)
    gx_transpose_matrix(&op->results[i]);
}

static bool store_matrices(const gx_issue *issue, const gx_places *places, gx_operation *op) {
  const gx_operand *source = &issue->code->sources[0];
  GX_EACH_LANE {
    uint32_t words[MAX_WORDS];
    add_doubt(op, GX_ALL_LANES, read_registers(issue, source, (unsigned)lane, words));
    for (int i = 0; i < source->width; i++)
      op->results[i].lanes[lane] = words[i];
  }
  for (int i = 0; gx_has(issue->code, GX_MOD_MT88) && i < source->width; i++)
    gx_transpose_matrix(&op->results[i]);
  GX_EACH_OF(places->shared) {
    const uint32_t *row = &op->results[lane / 8].lanes[lane % 8 * 4];
    if (!gx_store(issue, GX_SPACE_SHARED, places->places[lane], lane, 16, row, op->doubt)) return false;
  }
  return true;
}

static uint64_t combine_reals(const gx_code *code, uint64_t old, uint64_t operand) {
  unsigned bits = 8 * (unsigned)gx_element_size(code->type);
  uint64_t result = 0, mask = UINT64_MAX >> (64 - bits);
  for (unsigned at = 0; at < 8U * code->bytes && at < 64; at += bits) {
    double a = gx_element_to_double(code->type, old >> at & mask),
           b = gx_element_to_double(code->type, operand >> at & mask);
    double value = gx_has(code, GX_MOD_MIN) ? fmin(a, b) : gx_has(code, GX_MOD_MAX) ? fmax(a, b) : a + b;
    result |= gx_element_from_double(code->type, value) << at;
  }
  return result;
}

static uint64_t combine(const gx_issue *issue, uint64_t old, uint64_t operand, uint64_t replacement) {
  const gx_code *code = issue->code;
  if (gx_has(code, GX_MOD_CAS) || gx_has(code, GX_MOD_CAST)) return old == operand ? replacement : old;
  if (gx_has(code, GX_MOD_EXCH)) return operand;
  if (gx_has(code, GX_MOD_POPC)) return old + 1;
  if (gx_has(code, GX_MOD_INC)) return old >= operand ? 0 : old + 1;
  if (gx_has(code, GX_MOD_DEC)) return old == 0 || old > operand ? operand : old - 1;
  return gx_element_is_float(code->type) ? combine_reals(code, old, operand) : gx_reduce(code, old, operand);
}

/* Adds to a counter what `blocks` other blocks would, if each did as this instruction does. */
static bool add_for_other_blocks(const gx_issue *issue, const gx_places *places, uint64_t blocks) {
  const gx_code *code = issue->code;
  GX_EACH_OF(places->global) {
    uint64_t counter, amount = 1;
    uint32_t words[MAX_WORDS] = {0};
    read_registers(issue, &code->sources[0], lane, words);
    if (gx_has(code, GX_MOD_ADD)) memcpy(&amount, words, sizeof amount);
    gx_doubt doubt = gx_load(issue, GX_SPACE_GLOBAL, places->places[lane], lane, code->bytes, words);
    memcpy(&counter, words, sizeof counter);
    counter += amount * blocks;
    memcpy(words, &counter, sizeof counter);
    if (!gx_store(issue, GX_SPACE_GLOBAL, places->places[lane], lane, code->bytes, words, doubt)) return false;
  }
  return true;
}

/* A counter that the whole grid shares has been advanced by the blocks before this one. A buffer too small to hold one
   for each block is taken for such a counter. */
static bool catch_up(const gx_issue *issue, const gx_places *places) {
  gx_executor *executor = issue->executor;
  const gx_code *code = issue->code;
  const uint32_t *grid = executor->launch->grid, *block = executor->run->block;
  bool counts = (gx_has(code, GX_MOD_ADD) || gx_has(code, GX_MOD_INC)) && !gx_element_is_float(code->type);
  if (!executor->guesses || !counts || !places->global || code->result.slot == GX_ZERO) return true;
  uint64_t address = places->places[__builtin_ctz(places->global)], buffer = (address >> GX_BUFFER_SHIFT) - 1;
  uint64_t earlier = block[0] + grid[0] * (block[1] + (uint64_t)grid[1] * block[2]);
  double counters = (double)executor->buffers[buffer].recipe.bytes / code->bytes;
  bool is_shared = counters <= MAX_SHARED_COUNTERS && counters < (double)gx_blocks_in_grid(executor->launch);
  if (!is_shared || earlier == 0 || gx_was_written(executor, address)) return true;
  gx_assume(executor, issue->index, GX_ASSUME_EARLIER_BLOCKS);
  executor->went_stale = true;
  return add_for_other_blocks(issue, places, earlier);
}

static bool update(const gx_issue *issue, const gx_places *places, gx_operation *op) {
  const gx_code *code = issue->code;
  bool tells_success = gx_has(code, GX_MOD_CAST);
  if (!catch_up(issue, places)) return false;
  /* A generic atomic that shared memory has no instruction for fails, and the compiler's fallback takes over. */
  bool shared_fails = code->space == GX_SPACE_GENERIC && code->flags[0].slot != GX_TRUE && !tells_success &&
                      (gx_element_is_float(code->type) || code->bytes == 8);
  GX_EACH_OF(lanes_of(places) & ~(shared_fails ? places->shared : 0)) {
    uint32_t words[3][MAX_WORDS] = {{0}};
    uint64_t values[3];
    gx_doubt found = gx_load(issue, space_of(places, lane), places->places[lane], lane, code->bytes, words[0]);
    gx_doubt given = gx_worse(read_registers(issue, &code->sources[0], lane, words[1]),
                              read_registers(issue, &code->sources[1], lane, words[2]));
    for (int i = 0; i < 3; i++)
      memcpy(&values[i], words[i], sizeof *values);
    for (int i = 0; i < code->result.width; i++)
      op->results[i].lanes[lane] = words[0][i];
    op->flags[0].lanes[lane] = !tells_success || values[0] == values[1];
    if (tells_success) op->results[0].lanes[lane] = op->flags[0].lanes[lane];
    if (!tells_success) add_doubt(op, 1U << lane, found);
    uint64_t next = combine(issue, values[0], values[1], values[2]);
    memcpy(words[0], &next, sizeof next);
    gx_doubt doubt = code->bytes > 8 ? GX_DOUBT_FATAL | ((gx_doubt)issue->index + 1) : gx_worse(found, given);
    if (!gx_store(issue, space_of(places, lane), places->places[lane], lane, code->bytes, words[0], doubt))
      return false;
  }
  if (!issue->executor->analysis.notes[issue->index].takes_ticket) return true;
  /* The other blocks draw as many tickets as this one, each time that it does. */
  gx_assume(issue->executor, issue->index, GX_ASSUME_TICKETS);
  return add_for_other_blocks(issue, places, gx_blocks_in_grid(issue->executor->launch) - 1);
}

/* An mbarrier has its phase in bit 63, under it the arrivals still awaited, and lower those of each phase, both
   negated. Each arrival adds 1, so the last one carries into the phase. */
static uint64_t after_arrival(const gx_issue *issue, uint64_t state, uint32_t arrivals) {
  bool is_hopper = issue->executor->program->architecture >= 90;
  unsigned pending_at = is_hopper ? 43 : 32;
  uint64_t expected = is_hopper ? state >> 1 & 0xfffff : (state & 0x3fffffff) | 0x40000000;
  uint64_t next = state + ((uint64_t)arrivals << pending_at);
  return (next ^ state) >> 63 ? next | expected << pending_at : next;
}

/* A test that a loop repeats until it passes is a wait too. */
static bool is_wait(const gx_issue *issue) {
  const gx_analysis *analysis = &issue->executor->analysis;
  int32_t loop = analysis->notes[issue->index].loop;
  return gx_text_contains(issue->code->text, "TRYWAIT") || (loop != GX_NONE && !analysis->loops.items[loop].counted);
}

static gx_outcome use_mbarrier(const gx_issue *issue, const gx_places *places, gx_operation *op) {
  const gx_code *code = issue->code;
  GX_EACH_OF(places->shared) {
    uint32_t words[MAX_WORDS] = {0}, operand[MAX_WORDS] = {0};
    uint64_t state;
    gx_doubt doubt = gx_load(issue, GX_SPACE_SHARED, places->places[lane], lane, sizeof state, words);
    gx_doubt given = read_registers(issue, &code->sources[0], lane, operand);
    if (gx_has(code, GX_MOD_PHASECHK)) {
      bool passed = (words[1] ^ operand[0]) >> 31;
      if (!passed && is_wait(issue) && !issue->warp->stops_waiting) return GX_RETRY;
      op->flags[0].lanes[lane] = passed || issue->warp->stops_waiting;
      add_doubt(op, 1U << lane, given);
      continue;
    }
    memcpy(&state, words, sizeof state);
    for (int i = 0; i < 2; i++)
      op->results[i].lanes[lane] = words[i];
    bool counts = gx_text_contains(code->text, "ART0"),
         none = gx_text_contains(code->text, "A0T") || gx_text_contains(code->text, "TRANSCNT");
    state = after_arrival(issue, state, counts ? operand[0] : !none);
    memcpy(words, &state, sizeof state);
    bool replaces = gx_has(code, GX_MOD_EXCH);
    if (!gx_store(issue, GX_SPACE_SHARED, places->places[lane], lane, sizeof state, replaces ? operand : words,
                  replaces ? given : doubt)) {
      return GX_FAILED;
    }
  }
  issue->warp->stops_waiting = false;
  return GX_DONE;
}

gx_outcome gx_transfer(const gx_issue *issue, const gx_places *places, const gx_places *copied_from) {
  const gx_code *code = issue->code;
  if (code->action == GX_DO_STORE) return store(issue, places) ? GX_DONE : GX_FAILED;
  if (code->action == GX_DO_COPY) return copy(issue, places, copied_from) ? GX_DONE : GX_FAILED;
  gx_operation op;
  op.code = code;
  op.unknown = op.doubt = 0;
  memset(op.results, 0, code->result.width * sizeof *op.results);
  memset(op.flags, 0, sizeof op.flags);
  gx_outcome outcome = GX_DONE;
  switch (code->action) {
  case GX_DO_LOAD: load(issue, places, &op); break;
  case GX_DO_LOAD_MATRIX: load_matrices(issue, places, &op); break;
  case GX_DO_STORE_MATRIX: return store_matrices(issue, places, &op) ? GX_DONE : GX_FAILED;
  case GX_DO_ATOMIC: outcome = update(issue, places, &op) ? GX_DONE : GX_FAILED; break;
  default: outcome = use_mbarrier(issue, places, &op);
  }
  if (outcome == GX_DONE) gx_commit(issue, &op);
  return outcome;
}
