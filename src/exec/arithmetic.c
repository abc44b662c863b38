/* The integer arithmetic of addresses and loop counters, which is most of any slice. Each operation is a loop over the
   lanes that a compiler turns into vector code. Rarer ones take the general way, through registers.c. */
#include "exec/state.h"

typedef struct {
  const gx_step *step;
  const gx_slice *slice;
  gx_warp_state *warp;
} operands;

#define LOW(i) gx_row_of(in.warp, in.slice, in.step->low[i])
#define HIGH(i) gx_row_of(in.warp, in.slice, in.step->high[i])
#define CONDITION(i) gx_lanes_where(in.warp, in.step->conditions[i])
#define RESULT(word) results[word].lanes[lane]
#define PICK(by, one, zero) (((by) & (one)) | (~(by) & (zero)))

GX_HOT void add(operands in, gx_vector *restrict results, uint32_t *flags) {
  const uint32_t *a = LOW(0), *b = LOW(1), *c = LOW(2), fa = in.step->flips[0], fb = in.step->flips[1],
                 fc = in.step->flips[2];
  uint32_t ones = in.step->ones, first = CONDITION(0), second = CONDITION(1);
  if (!in.step->has_carries && !in.step->has_flags) {
    GX_EACH_LANE RESULT(0) = (a[lane] ^ fa) + (b[lane] ^ fb) + (c[lane] ^ fc) + ones;
    return;
  }
  GX_EACH_LANE {
    uint32_t x = a[lane] ^ fa, xy = x + (b[lane] ^ fb), xyz = xy + (c[lane] ^ fc);
    RESULT(0) = xyz + ones + GX_AMONG(first) + GX_AMONG(second);
    RESULT(1) = (uint32_t)(xy < x) + (uint32_t)(xyz < xy) + (uint32_t)(RESULT(0) < xyz);
  }
  if (!in.step->has_flags) return;
  GX_LANES_WITH(flags[0], RESULT(1) > 0);
  flags[1] = flags[0];
  if (in.step->code->flags[0].slot != GX_TRUE && in.step->code->flags[1].slot != GX_TRUE)
    GX_LANES_WITH(flags[1], RESULT(1) > 1);
}

GX_HOT uint32_t product_flip(const gx_code *code) {
  return code->sources[0].negate != code->sources[1].negate ? UINT32_MAX : 0;
}

GX_HOT void multiply_add(operands in, gx_vector *restrict results, uint32_t *flags) {
  const uint32_t *a = LOW(0), *b = LOW(1), *c = LOW(2), fa = in.step->flips[0], fb = in.step->flips[1],
                 fc = in.step->flips[2];
  uint32_t flip = product_flip(in.step->code), ones = in.step->ones - flip, carry = CONDITION(0);
  GX_EACH_LANE RESULT(0) = ((a[lane] ^ fa) * (b[lane] ^ fb) ^ flip) + (c[lane] ^ fc) + ones + GX_AMONG(carry);
  if (in.step->has_flags) GX_LANES_WITH(flags[0], RESULT(0) < (c[lane] ^ fc));
}

/* In halves, since few processors have vectors of 64-bit products. */
GX_HOT void multiply_wide(operands in, gx_vector *restrict results, uint32_t *flags) {
  const uint32_t *a = LOW(0), *b = LOW(1), *c = LOW(2), *d = HIGH(2);
  uint32_t fa = in.step->flips[0], fb = in.step->flips[1], fc = in.step->flips[2], flip = product_flip(in.step->code);
  uint32_t is_signed = 0 - (uint32_t)in.step->is_signed, ones = in.step->ones, carry = CONDITION(0);
  gx_vector overflows;
  GX_EACH_LANE {
    uint32_t x = a[lane] ^ fa, y = b[lane] ^ fb, low = x * y, high = (uint32_t)((uint64_t)x * y >> 32);
    high -= (((0 - (x >> 31)) & y) + ((0 - (y >> 31)) & x)) & is_signed;
    high = (high ^ flip) + ((uint32_t)(low == 0) & flip);
    low = (low ^ flip) - flip;
    uint32_t sum = low + (c[lane] ^ fc), upper = high + (d[lane] ^ fc);
    RESULT(0) = sum + ones + GX_AMONG(carry);
    RESULT(1) = upper + (uint32_t)(sum < low) + (uint32_t)(RESULT(0) < sum);
    overflows.lanes[lane] = (uint32_t)(upper < high) | (uint32_t)(RESULT(1) < upper);
  }
  if (in.step->has_flags) GX_LANES_WITH(flags[0], overflows.lanes[lane]);
  if (in.step->code->result.width == 1) GX_EACH_LANE RESULT(0) = RESULT(1);
}

GX_HOT void shift_add(operands in, gx_vector *restrict results, uint32_t *flags) {
  const gx_code *code = in.step->code;
  bool is_high = gx_has(code, GX_MOD_HI), extends = gx_has(code, GX_MOD_SX32);
  const uint32_t *a = LOW(0), *b = LOW(1), *c = LOW(2), fa = in.step->flips[0], fb = in.step->flips[1];
  uint32_t count = (is_high && !extends ? LOW(3) : c)[0] & 31, ones = in.step->ones, carry = CONDITION(0);
  if (!is_high) {
    GX_EACH_LANE RESULT(0) = a[lane] << count;
  } else if (extends) {
    GX_EACH_LANE RESULT(0) = (0 - (a[lane] >> 31)) << count | a[lane] >> 1 >> (31 - count);
  } else {
    GX_EACH_LANE RESULT(0) = c[lane] << count | a[lane] >> 1 >> (31 - count);
  }
  GX_EACH_LANE RESULT(0) = (RESULT(0) ^ fa) + (b[lane] ^ fb) + ones + GX_AMONG(carry);
  if (!in.step->has_flags) return;
  GX_LANES_WITH(flags[0],
                (RESULT(0) < (b[lane] ^ fb)) | ((RESULT(0) == (b[lane] ^ fb)) & (ones + GX_AMONG(carry) != 0)));
}

GX_HOT uint32_t look_up(uint32_t table, uint32_t a, uint32_t b, uint32_t c) {
#define ROW(i) (0 - (table >> (i)&1))
  return PICK(a, PICK(b, PICK(c, ROW(7), ROW(6)), PICK(c, ROW(5), ROW(4))),
              PICK(b, PICK(c, ROW(3), ROW(2)), PICK(c, ROW(1), ROW(0))));
#undef ROW
}

GX_HOT void logic(operands in, gx_vector *restrict results, uint32_t *flags) {
  const uint32_t *a = LOW(0), *b = LOW(1), *c = LOW(2), fa = in.step->flips[0], fb = in.step->flips[1],
                 fc = in.step->flips[2];
  uint32_t table = LOW(3)[0];
  GX_EACH_LANE RESULT(0) = look_up(table, a[lane] ^ fa, b[lane] ^ fb, c[lane] ^ fc);
  if (!in.step->has_flags) return;
  GX_LANES_WITH(flags[0], RESULT(0) != 0);
  flags[0] = gx_has(in.step->code, GX_MOD_PAND) ? flags[0] & CONDITION(0) : flags[0] | CONDITION(0);
}

/* Of the 64 bits c:a. Each word of the result is a funnel shift of two neighbouring words of that, extended. */
GX_HOT void shift(operands in, gx_vector *restrict results) {
  const gx_code *code = in.step->code;
  const uint32_t *a = LOW(0), *b = LOW(1), *c = LOW(2);
  uint32_t limit = code->type == GX_TYPE_I64 || code->type == GX_TYPE_U64 ? 64 : 32;
  uint32_t wrap = gx_has(code, GX_MOD_W) ? limit - 1 : UINT32_MAX, first = gx_has(code, GX_MOD_HI) ? 96 : 64;
  uint32_t left = 0 - (uint32_t)gx_has(code, GX_MOD_L), is_signed = ~left & (0 - (uint32_t)in.step->is_signed);
  GX_EACH_LANE {
    uint32_t count = (b[lane] & wrap) < limit ? b[lane] & wrap : limit, fill = (0 - (c[lane] >> 31)) & is_signed;
    uint32_t bit = first + (count ^ left) - left, word = bit / 32; /* in 0, 0, a, c, fill, fill */
#define WORD(i)                                                                                                        \
  (((0 - (uint32_t)((i) == 2)) & a[lane]) | ((0 - (uint32_t)((i) == 3)) & c[lane]) | ((0 - (uint32_t)((i) > 3)) & fill))
    RESULT(0) = WORD(word) >> bit % 32 | WORD(word + 1) << 1 << (31 - bit % 32);
#undef WORD
  }
}

GX_HOT uint32_t holds(const gx_code *code, const uint32_t *a, const uint32_t *b, uint32_t sign, uint32_t on_ties) {
  uint32_t less = 0 - (code->relation & 1U), greater = 0 - (code->relation >> 2 & 1U), lanes = 0;
  GX_EACH_LANE {
    int32_t x = (int32_t)(a[lane] ^ sign), y = (int32_t)(b[lane] ^ sign);
    uint32_t chosen =
        ((0 - (uint32_t)(x < y)) & less) | ((0 - (uint32_t)(x > y)) & greater) | ((0 - (uint32_t)(x == y)) & on_ties);
    lanes |= chosen & gx_lane_bits.lanes[lane];
  }
  return lanes;
}

GX_HOT void compare(operands in, uint32_t *flags) {
  const gx_code *code = in.step->code;
  uint32_t as_unsigned = 1U << 31, sign = in.step->is_signed ? 0 : as_unsigned;
  uint32_t on_ties = gx_has(code, GX_MOD_EX) ? CONDITION(1) : 0 - (code->relation >> 1 & 1U);
  uint32_t lanes = code->sources[0].width == 2
                       ? holds(code, HIGH(0), HIGH(1), sign, holds(code, LOW(0), LOW(1), as_unsigned, on_ties))
                       : holds(code, LOW(0), LOW(1), sign, on_ties);
  flags[0] = gx_join(code, lanes, CONDITION(0));
  flags[1] = gx_join(code, ~lanes, CONDITION(0));
}

GX_HOT void select_word(const uint32_t *a, const uint32_t *b, uint32_t first, gx_vector *restrict results) {
  GX_EACH_LANE RESULT(0) = PICK(0 - GX_AMONG(first), a[lane], b[lane]);
}

GX_HOT void min_max(operands in, gx_vector *restrict results) {
  const uint32_t *a = LOW(0), *b = LOW(1);
  uint32_t sign = in.step->is_signed ? 0 : 1U << 31, least = CONDITION(0);
  GX_EACH_LANE {
    uint32_t is_less = (int32_t)(a[lane] ^ sign) < (int32_t)(b[lane] ^ sign);
    RESULT(0) = PICK(0 - (uint32_t)(is_less == GX_AMONG(least)), a[lane], b[lane]);
  }
}

GX_HOT void move(const uint32_t *from, uint32_t flip, gx_vector *restrict results) {
  GX_EACH_LANE RESULT(0) = from[lane] ^ flip;
}

GX_HOT void compute(operands in, gx_vector *restrict results, uint32_t *flags) {
  const gx_step *step = in.step;
  const gx_block_state *block = in.warp->block;
  switch (step->kind) {
  case GX_STEP_MOVE:
    move(LOW(0), step->flips[0], results);
    if (step->results == 2) move(HIGH(0), step->flips[0], results + 1);
    break;
  case GX_STEP_THREAD:
    move(block->kernel->threads[3 * in.warp->index + step->code->sources[0].value].lanes, 0, results);
    break;
  case GX_STEP_BLOCK:
    move(in.warp->rows[GX_ZERO_ROW].lanes, block->coordinates[step->code->sources[0].value - GX_SPECIAL_BLOCK],
         results);
    break;
  case GX_STEP_ADD: add(in, results, flags); break;
  case GX_STEP_MULTIPLY_ADD: multiply_add(in, results, flags); break;
  case GX_STEP_MULTIPLY_WIDE: multiply_wide(in, results, flags); break;
  case GX_STEP_SHIFT_ADD: shift_add(in, results, flags); break;
  case GX_STEP_LOGIC: logic(in, results, flags); break;
  case GX_STEP_SHIFT: shift(in, results); break;
  case GX_STEP_SELECT:
    select_word(LOW(0), LOW(1), CONDITION(0), results);
    if (step->results == 2) select_word(HIGH(0), HIGH(1), CONDITION(0), results + 1);
    break;
  case GX_STEP_COMPARE: compare(in, flags); break;
  case GX_STEP_MIN_MAX: min_max(in, results); break;
  case GX_STEP_ABSOLUTE: {
    const uint32_t *a = LOW(0);
    GX_EACH_LANE RESULT(0) = (a[lane] ^ (0 - (a[lane] >> 31))) + (a[lane] >> 31);
    break;
  }
  default:
    for (int i = 0; i < GX_FLAGS; i++)
      flags[i] = look_up(LOW(i)[0], CONDITION(0), CONDITION(1), CONDITION(2));
  }
}

GX_VECTORISED void gx_compute(gx_warp_state *warp, const gx_step *first, const gx_step *end, uint32_t group) {
  const gx_slice *slice = warp->block->slice;
  for (const gx_step *step = first; step < end; step++) {
    uint32_t lanes = group & gx_lanes_where(warp, step->guard), flags[GX_FLAGS] = {0};
    if (GX_RARELY(step->kind == GX_STEP_GENERAL || step->fetched || warp->has_unknowns)) {
      gx_execution execution = {warp->block->kernel, warp, step, step->code, step->index, .lanes = lanes};
      gx_prepare_step(&execution, group);
      if (step->kind == GX_STEP_GENERAL) {
        if (lanes) gx_compute_generally(&execution);
        continue;
      }
    }
    if (!lanes) continue;
    if (step->is_uniform) lanes = GX_ALL_LANES;
    gx_vector results[2];
    compute((operands){step, slice, warp}, results, flags);
    if (step->results > 0) gx_merge(&warp->rows[step->result], &results[0], lanes);
    if (step->results > 1) gx_merge(&warp->rows[step->result + 1], &results[1], lanes);
    if (!step->has_flags) continue;
    for (int i = 0; i < GX_FLAGS; i++)
      warp->predicates[step->flags[i]] = PICK(lanes, flags[i], warp->predicates[step->flags[i]]);
    warp->predicates[GX_TRUE - GX_FIRST_PREDICATE] = GX_ALL_LANES;
  }
}
