/* Integer and predicate arithmetic. The common 32-bit forms are loops that a compiler turns into vector code. */
#include "exec/state.h"

#define RESULT(word) op->results[word].lanes[lane]
#define FLAG(which) op->flags[which].lanes[lane]
#define CONDITION(which) op->conditions[which][lane]
#define SOURCE(which) op->low[which][lane]
/* Through a local, which no source can overlap. */
#define COMPUTE(target, expression)                                                                                    \
  do {                                                                                                                 \
    gx_vector computed;                                                                                                \
    GX_EACH_LANE computed.lanes[lane] = (expression);                                                                  \
    (target) = computed;                                                                                               \
  } while (0)

static uint64_t pair(const gx_operation *op, int source, int lane) {
  return (uint64_t)op->high[source][lane] << 32 | op->low[source][lane];
}

static void set_pair(gx_operation *op, int lane, uint64_t value) {
  RESULT(0) = (uint32_t)value;
  RESULT(1) = (uint32_t)(value >> 32);
}

static uint32_t all_if(bool condition) {
  return condition ? UINT32_MAX : 0;
}

static bool wants_flags(const gx_code *code) {
  return code->flags[0].slot != GX_TRUE || code->flags[1].slot != GX_TRUE;
}

/* The low `bits` of a value, sign-extended or not. */
static int64_t extend(uint64_t value, unsigned bits, bool is_signed) {
  if (bits == 0 || bits >= 64) return bits ? (int64_t)value : 0;
  uint64_t sign = 1ULL << (bits - 1);
  value &= sign | (sign - 1);
  return (int64_t)(is_signed ? (value ^ sign) - sign : value);
}

/* Maps a value to one that orders as unsigned numbers do. */
static uint64_t ordered(const gx_code *code, uint64_t value, unsigned bits) {
  bool is_signed = gx_is_signed(code->type);
  return (uint64_t)extend(value, bits, is_signed) ^ (uint64_t)is_signed << 63;
}

static uint32_t part_of(const gx_code *code, uint32_t word, int part) {
  unsigned bits = 32U / code->parts;
  return (uint32_t)extend(word >> part * bits, bits, false);
}

static uint64_t signed_source(const gx_operation *op, int source, int lane) {
  return op->code->sources[source].negate ? 0 - pair(op, source, lane) : pair(op, source, lane);
}

static void add_parts(gx_operation *op) {
  const gx_code *code = op->code;
  GX_EACH_LANE {
    RESULT(0) = 0;
    for (int part = 0; part < code->parts; part++) {
      uint32_t sum = 0;
      for (int i = 0; i < 2; i++)
        sum += (code->sources[i].negate ? UINT32_MAX : 1) * part_of(code, SOURCE(i), part);
      RESULT(0) |= part_of(code, sum, 0) << part * (32 / code->parts);
    }
  }
}

/* Subtraction adds the complement and 1, which gives the carries their meaning. */
static void add(gx_operation *op) {
  const gx_code *code = op->code;
  if (code->result.width == 2) {
    GX_EACH_LANE set_pair(op, lane,
                          signed_source(op, 0, lane) + signed_source(op, 1, lane) + signed_source(op, 2, lane));
    return;
  }
  uint32_t a = all_if(code->sources[0].negate), b = all_if(code->sources[1].negate),
           c = all_if(code->sources[2].negate);
  uint32_t ones = (a & 1) + (b & 1) + (c & 1);
  COMPUTE(op->results[0], (SOURCE(0) ^ a) + (SOURCE(1) ^ b) + (SOURCE(2) ^ c) + ones + CONDITION(0) + CONDITION(1));
  if (!wants_flags(code)) return;
  gx_vector carries;
  COMPUTE(carries, (((SOURCE(0) ^ a) >> 4) + ((SOURCE(1) ^ b) >> 4) + ((SOURCE(2) ^ c) >> 4) +
                    ((((SOURCE(0) ^ a) & 15) + ((SOURCE(1) ^ b) & 15) + ((SOURCE(2) ^ c) & 15) + ones + CONDITION(0) +
                      CONDITION(1)) >>
                     4)) >>
                       28);
  uint32_t second_from = code->flags[0].slot == GX_TRUE ? 0 : 1;
  COMPUTE(op->flags[0], carries.lanes[lane] > 0);
  COMPUTE(op->flags[1], carries.lanes[lane] > second_from);
}

static void multiply_add(gx_operation *op) {
  const gx_code *code = op->code;
  bool negate = code->sources[2].negate, is_signed = gx_is_signed(code->type);
  uint64_t sign = code->sources[0].negate != code->sources[1].negate ? UINT64_MAX : 1;
  if (code->sources[2].width == 1) {
    uint32_t flip = all_if(negate);
    COMPUTE(op->results[0], SOURCE(0) * SOURCE(1) * (uint32_t)sign + (SOURCE(2) ^ flip) + negate + CONDITION(0));
    if (wants_flags(code)) COMPUTE(op->flags[0], RESULT(0) < (SOURCE(2) ^ flip));
    return;
  }
  GX_EACH_LANE {
    uint64_t product =
        is_signed ? (uint64_t)((int64_t)(int32_t)SOURCE(0) * (int32_t)SOURCE(1)) : (uint64_t)SOURCE(0) * SOURCE(1);
    uint64_t sum, addend = negate ? ~pair(op, 2, lane) : pair(op, 2, lane);
    bool carry = __builtin_add_overflow(product * sign, addend, &sum);
    FLAG(0) = __builtin_add_overflow(sum, (uint64_t)negate + CONDITION(0), &sum) || carry;
    set_pair(op, lane, code->result.width == 2 ? sum : sum >> 32);
  }
}

static void shift_add(gx_operation *op) {
  const gx_code *code = op->code;
  bool is_high = gx_has(code, GX_MOD_HI), extends = gx_has(code, GX_MOD_SX32);
  unsigned count = op->low[is_high && !extends ? 3 : 2][0] & 31;
  gx_vector shifted;
  if (is_high) {
    COMPUTE(shifted, (extends ? 0 - (SOURCE(0) >> 31) : SOURCE(2)) << count | SOURCE(0) >> 1 >> (31 - count));
  } else {
    COMPUTE(shifted, SOURCE(0) << count);
  }
  uint32_t a = all_if(code->sources[0].negate), b = all_if(code->sources[1].negate);
  uint32_t ones = gx_has(code, GX_MOD_X) ? 0 : (a & 1) + (b & 1);
  COMPUTE(op->results[0], (shifted.lanes[lane] ^ a) + (SOURCE(1) ^ b) + ones + CONDITION(0));
  if (!wants_flags(code)) return;
  COMPUTE(op->flags[0], ones + CONDITION(0) ? RESULT(0) <= (SOURCE(1) ^ b) : RESULT(0) < (SOURCE(1) ^ b));
}

static void look_up(gx_vector *result, const uint32_t *const inputs[3], uint32_t table) {
  uint32_t row[8];
  for (int i = 0; i < 8; i++)
    row[i] = all_if(table >> i & 1);
#define PICK(by, one, zero) (((by) & (one)) | (~(by) & (zero)))
#define BY_LAST_TWO(first)                                                                                             \
  PICK(inputs[1][lane], PICK(inputs[2][lane], row[(first) + 3], row[(first) + 2]),                                     \
       PICK(inputs[2][lane], row[(first) + 1], row[first]))
  COMPUTE(*result, PICK(inputs[0][lane], BY_LAST_TWO(4), BY_LAST_TWO(0)));
}

static void logic(gx_operation *op) {
  look_up(&op->results[0], op->low, op->low[3][0]);
  if (!wants_flags(op->code)) return;
  bool both = gx_has(op->code, GX_MOD_PAND);
  COMPUTE(op->flags[0], both ? RESULT(0) && CONDITION(0) : RESULT(0) || CONDITION(0));
}

static void predicate_logic(gx_operation *op) {
  for (int i = 0; i < GX_FLAGS; i++) {
    look_up(&op->flags[i], op->conditions, op->low[i][0]);
    GX_EACH_LANE FLAG(i) &= 1;
  }
}

static void shift(gx_operation *op) {
  const gx_code *code = op->code;
  uint32_t limit = gx_element_size(code->type) == 8 ? 64 : 32, wrap = gx_has(code, GX_MOD_W) ? limit - 1 : UINT32_MAX;
  unsigned word = gx_has(code, GX_MOD_HI) ? 32 : 0;
  bool left = gx_has(code, GX_MOD_L), is_signed = gx_is_signed(code->type);
  GX_EACH_LANE {
    uint32_t count = (SOURCE(1) & wrap) < limit ? SOURCE(1) & wrap : limit;
    uint64_t value = (uint64_t)SOURCE(2) << 32 | SOURCE(0), fill = !left && is_signed ? 0 - (value >> 63) : 0;
    value = count == 64 ? fill : left ? value << count : ((value ^ fill) >> count) ^ fill;
    RESULT(0) = (uint32_t)(value >> word);
  }
}

static void compare(gx_operation *op) {
  const gx_code *code = op->code;
  uint32_t sign = gx_is_signed(code->type) ? 1U << 31 : 0;
  uint32_t less = code->relation & 1, equal = code->relation >> 1 & 1, greater = code->relation >> 2 & 1;
  gx_vector tie, holds;
  const uint32_t *a = op->low[0], *b = op->low[1];
  if (code->sources[0].width == 2) {
    COMPUTE(tie, a[lane] < b[lane] ? less : a[lane] > b[lane] ? greater : equal);
    a = op->high[0];
    b = op->high[1];
  } else {
    uint32_t chained = gx_has(code, GX_MOD_EX);
    COMPUTE(tie, (CONDITION(1) & chained) | (equal & ~chained));
  }
  COMPUTE(holds, (((a[lane] ^ sign) < (b[lane] ^ sign)) & less) | (((a[lane] ^ sign) > (b[lane] ^ sign)) & greater) |
                     ((a[lane] == b[lane]) & tie.lanes[lane]));
  gx_combine_condition(op, &holds, 0, false);
  if (code->flags[1].slot != GX_TRUE) gx_combine_condition(op, &holds, 1, true);
}

void gx_combine_condition(gx_operation *op, const gx_vector *holds, int flag, bool opposite) {
  if (gx_has(op->code, GX_MOD_OR)) {
    COMPUTE(op->flags[flag], (holds->lanes[lane] ^ opposite) | CONDITION(0));
  } else if (gx_has(op->code, GX_MOD_XOR)) {
    COMPUTE(op->flags[flag], holds->lanes[lane] ^ opposite ^ CONDITION(0));
  } else {
    COMPUTE(op->flags[flag], (holds->lanes[lane] ^ opposite) & CONDITION(0));
  }
}

static uint64_t extreme(const gx_operation *op, int lane, const uint64_t *values, int count, unsigned bits) {
  uint64_t best = values[0];
  for (int i = 1; i < count; i++) {
    if ((ordered(op->code, values[i], bits) < ordered(op->code, best, bits)) == (CONDITION(0) != 0)) best = values[i];
  }
  return gx_has(op->code, GX_MOD_RELU) && extend(best, bits, true) < 0 ? 0 : (uint64_t)extend(best, bits, false);
}

static uint64_t min_max(const gx_operation *op, int lane) {
  const gx_code *code = op->code;
  unsigned bits = 32U * code->result.width / code->parts;
  bool adds = code->action == GX_DO_ADD_MIN_MAX;
  uint64_t result = 0, values[3];
  for (int part = 0; part < code->parts; part++) {
    for (int i = 0; i < 3; i++)
      values[i] = (pair(op, i, lane) >> part * bits) * (code->sources[i].negate ? UINT64_MAX : 1);
    if (adds) values[1] += values[0];
    result |= extreme(op, lane, values + adds, adds || code->source_count < 3 ? 2 : 3, bits) << part * bits;
  }
  return result;
}

static uint32_t difference(const gx_operation *op, int lane) {
  const gx_code *code = op->code;
  unsigned bits = 32U / code->parts;
  bool sums = code->parts == 1 || gx_has(code, GX_MOD_ACC), is_signed = gx_is_signed(code->type);
  uint32_t result = sums ? SOURCE(2) : 0;
  for (int part = 0; part < code->parts; part++) {
    int64_t gap = extend(SOURCE(0) >> part * bits, bits, is_signed) - extend(SOURCE(1) >> part * bits, bits, is_signed);
    result += (uint32_t)(gap < 0 ? -gap : gap) << (sums ? 0 : part * bits);
  }
  return result;
}

static uint32_t dot(const gx_operation *op, int lane) {
  const gx_code *code = op->code;
  unsigned terms = gx_has(code, GX_MOD_2A) ? 2 : 4, bits = 32 / terms;
  uint32_t bytes = terms == 2 && gx_has(code, GX_MOD_HI) ? SOURCE(1) >> 16 : SOURCE(1), sum = SOURCE(2);
  for (unsigned i = 0; i < terms; i++) {
    sum += (uint32_t)(extend(SOURCE(0) >> i * bits, bits, gx_is_signed(code->type)) *
                      extend(bytes >> i * 8, 8, gx_is_signed(code->source_type)));
  }
  return sum;
}

static uint32_t permute(uint32_t low, uint32_t selector, uint32_t high) {
  uint32_t result = 0;
  for (int i = 0; i < 4; i++, selector >>= 4) {
    uint32_t byte = (uint32_t)(((uint64_t)high << 32 | low) >> 8 * (selector & 7)) & 255;
    result |= (selector & 8 ? (byte >> 7) * 255 : byte) << 8 * i;
  }
  return result;
}

static uint32_t find_bit(const gx_code *code, uint32_t value) {
  if (gx_is_signed(code->type) && value >> 31) value = ~value;
  if (value == 0) return UINT32_MAX;
  return (uint32_t)(gx_has(code, GX_MOD_SH) ? __builtin_clz(value) : 31 - __builtin_clz(value));
}

static uint32_t reverse_bits(uint32_t value) {
  value = (value & 0x55555555) << 1 | (value >> 1 & 0x55555555);
  value = (value & 0x33333333) << 2 | (value >> 2 & 0x33333333);
  return __builtin_bswap32((value & 0x0f0f0f0f) << 4 | (value >> 4 & 0x0f0f0f0f));
}

static unsigned bit_count(const gx_code *code, uint32_t count) {
  return gx_has(code, GX_MOD_W) ? count & 31 : count < 32 ? count : 32;
}

static uint64_t rare(const gx_operation *op, int lane) {
  const gx_code *code = op->code;
  switch (code->action) {
  case GX_DO_PERMUTE: return permute(SOURCE(0), SOURCE(1), SOURCE(2));
  case GX_DO_ABSOLUTE: return SOURCE(0) >> 31 ? 0 - SOURCE(0) : SOURCE(0);
  case GX_DO_DIFFERENCE: return difference(op, lane);
  case GX_DO_COUNT_BITS: return (uint64_t)__builtin_popcount(SOURCE(0));
  case GX_DO_FIND_BIT: return find_bit(code, SOURCE(0));
  case GX_DO_REVERSE_BITS: return reverse_bits(SOURCE(0));
  case GX_DO_EXTEND: return (uint64_t)extend(SOURCE(0), bit_count(code, SOURCE(1)), gx_is_signed(code->type));
  case GX_DO_BIT_MASK: return ((1ULL << bit_count(code, SOURCE(1))) - 1) << bit_count(code, SOURCE(0));
  case GX_DO_DOT: return dot(op, lane);
  default: return min_max(op, lane);
  }
}

void gx_compute_integer(gx_operation *op) {
  const gx_code *code = op->code;
  switch (code->action) {
  case GX_DO_MOVE:
    COMPUTE(op->results[0], SOURCE(0));
    if (code->result.width == 2) COMPUTE(op->results[1], op->high[0][lane]);
    break;
  case GX_DO_SELECT:
    COMPUTE(op->results[0], PICK(0 - CONDITION(0), SOURCE(0), SOURCE(1)));
    if (code->result.width == 2) COMPUTE(op->results[1], PICK(0 - CONDITION(0), op->high[0][lane], op->high[1][lane]));
    break;
  case GX_DO_ADD: (code->parts > 1 ? add_parts : add)(op); break;
  case GX_DO_MULTIPLY_ADD: multiply_add(op); break;
  case GX_DO_SHIFT_ADD: shift_add(op); break;
  case GX_DO_LOGIC: logic(op); break;
  case GX_DO_SHIFT: shift(op); break;
  case GX_DO_COMPARE: compare(op); break;
  case GX_DO_PREDICATE_LOGIC: predicate_logic(op); break;
  default:
    GX_EACH_LANE set_pair(op, lane, rare(op, lane));
    if (wants_flags(code)) COMPUTE(op->flags[0], RESULT(0) != UINT32_MAX);
  }
}
