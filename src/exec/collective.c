/* Instructions that look beyond their own lane: at other lanes, at the predicates as a whole, or at where they run. */
#include "exec/state.h"

static void set_all(gx_vector *vector, uint32_t value) {
  GX_EACH_LANE vector->lanes[lane] = value;
}

static uint64_t special_value(const gx_issue *issue, gx_special special, unsigned lane) {
  const gx_sass_launch *launch = issue->executor->launch;
  const uint32_t *block = issue->executor->run->block;
  uint32_t thread = issue->warp->index * GX_LANES + lane, own = 1U << lane;
  switch ((int)special) {
  case GX_SPECIAL_THREAD: return thread % launch->block[0];
  case GX_SPECIAL_THREAD + 1: return thread / launch->block[0] % launch->block[1];
  case GX_SPECIAL_THREAD + 2: return thread / launch->block[0] / launch->block[1];
  case GX_SPECIAL_BLOCK:
  case GX_SPECIAL_BLOCK + 1:
  case GX_SPECIAL_BLOCK + 2: return block[special - GX_SPECIAL_BLOCK];
  case GX_SPECIAL_LANE: return lane;
  case GX_SPECIAL_EQ_MASK: return own;
  case GX_SPECIAL_LT_MASK: return own - 1;
  case GX_SPECIAL_LE_MASK: return own | (own - 1);
  case GX_SPECIAL_GT_MASK: return ~(own | (own - 1));
  case GX_SPECIAL_GE_MASK: return ~(own - 1);
  case GX_SPECIAL_SHARED_WINDOW: return GX_SHARED_WINDOW;
  case GX_SPECIAL_LOCAL_WINDOW: return GX_LOCAL_WINDOW;
  case GX_SPECIAL_CLOCK: return (uint64_t)issue->warp->clock;
  case GX_SPECIAL_TIMER: return (uint64_t)(issue->warp->clock * 1000 / launch->clock_mhz);
  case GX_SPECIAL_WARP_SLOT: return issue->warp->index << 8 | lane;
  default: return 0;
  }
}

static void read_special(const gx_issue *issue, gx_operation *op) {
  const gx_operand *source = &issue->code->sources[0];
  gx_special special = source->kind == GX_OPERAND_SPECIAL ? (gx_special)source->value : GX_SPECIAL_BLOCK_IN_CLUSTER;
  GX_EACH_LANE {
    uint64_t value = special_value(issue, special, (unsigned)lane);
    op->results[0].lanes[lane] = (uint32_t)value;
    op->results[1].lanes[lane] = (uint32_t)(value >> 32);
  }
  if (special < GX_SPECIAL_CLOCK) return;
  op->unknown = GX_ALL_LANES;
  op->doubt = (special == GX_SPECIAL_UNKNOWN ? GX_DOUBT_FATAL : 0) | ((gx_doubt)issue->index + 1);
}

static void pack_predicates(const gx_issue *issue, gx_operation *op) {
  const gx_code *code = issue->code;
  unsigned first = code->sources[0].kind == GX_OPERAND_PREDICATES ? code->sources[0].slot : GX_FIRST_PREDICATE;
  unsigned shift = (unsigned)code->scale & 24;
  GX_EACH_LANE {
    uint32_t bits = 0, mask = (op->low[2][lane] & 255) << shift;
    for (unsigned i = 0; i < 7; i++)
      bits |= issue->warp->registers[first + i].lanes[lane] << i;
    op->results[0].lanes[lane] = (op->low[1][lane] & ~mask) | (bits << shift & mask);
  }
}

static void vote(const gx_issue *issue, gx_operation *op) {
  uint32_t ayes = gx_predicate_lanes(issue->warp, &issue->code->conditions[0]) & issue->lanes;
  bool all = ayes == issue->lanes;
  set_all(&op->results[0], ayes);
  set_all(&op->flags[0],
          gx_has(issue->code, GX_MOD_ANY) ? ayes != 0 : all || (!gx_has(issue->code, GX_MOD_ALL) && !ayes));
}

static void shuffle(const gx_issue *issue, gx_operation *op) {
  const gx_code *code = issue->code;
  const uint32_t *unknown = issue->warp->unknown;
  op->unknown = unknown[code->sources[1].slot] | unknown[code->sources[2].slot];
  GX_EACH_LANE {
    int step = (int)(op->low[1][lane] & 31), segment = (int)(op->low[2][lane] >> 8 & 31);
    int bound = (lane & segment) | ((int)op->low[2][lane] & 31 & ~segment);
    int from = (lane & segment) | (step & ~segment);
    if (gx_has(code, GX_MOD_UP)) from = lane - step;
    if (gx_has(code, GX_MOD_DOWN)) from = lane + step;
    if (gx_has(code, GX_MOD_BFLY)) from = lane ^ step;
    bool valid = gx_has(code, GX_MOD_UP) ? from >= bound : from <= bound;
    if (!valid) from = lane;
    op->results[0].lanes[lane] = op->low[0][from];
    op->flags[0].lanes[lane] = valid;
    op->unknown |= (unknown[code->sources[0].slot] >> from & 1) << lane;
  }
}

static void match(const gx_issue *issue, gx_operation *op) {
  for (int self = 0; self < GX_LANES; self++) {
    uint32_t peers = 0;
    GX_EACH_LANE peers |= (uint32_t)(op->low[0][lane] == op->low[0][self] && op->high[0][lane] == op->high[0][self])
                          << lane;
    peers &= issue->lanes;
    op->flags[0].lanes[self] = peers == issue->lanes;
    op->results[0].lanes[self] = gx_has(issue->code, GX_MOD_ALL) && peers != issue->lanes ? 0 : peers;
  }
}

uint64_t gx_reduce(const gx_code *code, uint64_t a, uint64_t b) {
  if (gx_has(code, GX_MOD_OR)) return a | b;
  if (gx_has(code, GX_MOD_XOR)) return a ^ b;
  if (gx_has(code, GX_MOD_AND)) return a & b;
  if (!gx_has(code, GX_MOD_MIN) && !gx_has(code, GX_MOD_MAX)) return a + b;
  uint64_t sign = gx_is_signed(code->type) ? 1ULL << (8 * gx_element_size(code->type) - 1) : 0;
  return ((a ^ sign) < (b ^ sign)) == gx_has(code, GX_MOD_MIN) ? a : b;
}

static void reduce(const gx_issue *issue, gx_operation *op) {
  const gx_code *code = issue->code;
  /* AND is the default, which the listing leaves out. */
  bool is_and = !code->modifiers && !gx_text_contains(code->text, ".SUM");
  uint32_t total = op->low[0][__builtin_ctz(issue->lanes)];
  GX_EACH_OF(issue->lanes & (issue->lanes - 1)) {
    total = is_and ? total & op->low[0][lane] : (uint32_t)gx_reduce(code, total, op->low[0][lane]);
  }
  set_all(&op->results[0], total);
}

void gx_compute_collective(const gx_issue *issue, gx_operation *op) {
  const gx_code *code = issue->code;
  switch (code->action) {
  case GX_DO_SPECIAL: read_special(issue, op); return;
  case GX_DO_PACK_PREDICATES: pack_predicates(issue, op); return;
  case GX_DO_UNPACK_PREDICATES:
    for (int i = 0; i < 7; i++)
      GX_EACH_LANE op->results[i].lanes[lane] = op->low[0][lane] >> (8 * code->sources[0].byte + i) & 1;
    return;
  case GX_DO_SHUFFLE: shuffle(issue, op); return;
  case GX_DO_BARRIER_RESULT:
    GX_EACH_LANE op->flags[0].lanes[lane] = (op->results[0].lanes[lane] = op->low[0][lane]) != 0;
    return;
  case GX_DO_TO_UNIFORM: {
    int first = __builtin_ctz(issue->lanes);
    bool differ = false;
    GX_EACH_OF(issue->lanes) differ |= op->low[0][lane] != op->low[0][first];
    set_all(&op->results[0], op->low[0][first]);
    set_all(&op->results[1], op->high[0][first]);
    set_all(&op->flags[0], differ);
    break;
  }
  case GX_DO_VOTE: vote(issue, op); break;
  case GX_DO_MATCH: match(issue, op); break;
  case GX_DO_REDUCE: reduce(issue, op); break;
  case GX_DO_TRANSPOSE:
    memcpy(&op->results[0], op->low[0], sizeof op->results[0]);
    gx_transpose_matrix(&op->results[0]);
    break;
  default: gx_compute_product(issue, op);
  }
  op->unknown = op->unknown & issue->lanes ? GX_ALL_LANES : 0;
}
