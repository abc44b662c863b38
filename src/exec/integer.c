/* The rarer integer operations, a lane at a time. arithmetic.c has the common ones. */
#include "exec/state.h"

#define RESULT(word) op->results[word].lanes[lane]
#define CONDITION(which) op->conditions[which][lane]
#define SOURCE(which) op->low[which][lane]

static uint64_t pair(const gx_operation *op, int source, int lane) {
  return (uint64_t)op->high[source][lane] << 32 | op->low[source][lane];
}

static void set_pair(gx_operation *op, int lane, uint64_t value) {
  RESULT(0) = (uint32_t)value;
  RESULT(1) = (uint32_t)(value >> 32);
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

static uint64_t add(const gx_operation *op, int lane) {
  const gx_code *code = op->code;
  if (code->parts == 1) return signed_source(op, 0, lane) + signed_source(op, 1, lane) + signed_source(op, 2, lane);
  uint32_t result = 0;
  for (int part = 0; part < code->parts; part++) {
    uint32_t sum = 0;
    for (int i = 0; i < 2; i++)
      sum += (code->sources[i].negate ? UINT32_MAX : 1) * part_of(code, SOURCE(i), part);
    result |= part_of(code, sum, 0) << part * (32 / code->parts);
  }
  return result;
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
  case GX_DO_ADD: return add(op, lane);
  case GX_DO_SELECT: return pair(op, !CONDITION(0), lane);
  case GX_DO_DIFFERENCE: return difference(op, lane);
  case GX_DO_COUNT_BITS: return (uint64_t)__builtin_popcount(SOURCE(0));
  case GX_DO_FIND_BIT: return find_bit(code, SOURCE(0));
  case GX_DO_REVERSE_BITS: return reverse_bits(SOURCE(0));
  case GX_DO_EXTEND: return (uint64_t)extend(SOURCE(0), bit_count(code, SOURCE(1)), gx_is_signed(code->type));
  case GX_DO_BIT_MASK: return ((1ULL << bit_count(code, SOURCE(1))) - 1) << bit_count(code, SOURCE(0));
  case GX_DO_DOT: return dot(op, lane);
  case GX_DO_MIN_MAX:
  case GX_DO_ADD_MIN_MAX: return min_max(op, lane);
  default: return pair(op, 0, lane);
  }
}

void gx_compute_integer(gx_operation *op) {
  GX_EACH_LANE {
    set_pair(op, lane, rare(op, lane));
    op->flags[0].lanes[lane] = op->flags[1].lanes[lane] = RESULT(0) != UINT32_MAX;
  }
}
