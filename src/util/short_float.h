/* Conversions of f16 and bf16. They have no branches, so that a warp's lanes are converted at once. */
#ifndef GX_UTIL_SHORT_FLOAT_H
#define GX_UTIL_SHORT_FLOAT_H

#include "util/element.h"

#include <string.h>

enum { GX_SHORT_SIGN = 0x8000, GX_DOUBLE_FRACTION_BITS = 52, GX_DOUBLE_BIAS = 1023 };

static inline int64_t gx_fraction_bits(gx_element_type type) {
  return type == GX_TYPE_F16 ? 10 : 7;
}

/* Rounds once, straight from the double: going through a float would round twice. */
static inline uint32_t gx_short_float_from_double(gx_element_type type, double value) {
  int64_t bits, fraction_bits = gx_fraction_bits(type), one = INT64_C(1) << GX_DOUBLE_FRACTION_BITS;
  memcpy(&bits, &value, sizeof bits);
  int64_t infinity = (GX_SHORT_SIGN - 1) >> fraction_bits << fraction_bits, bias = infinity >> fraction_bits >> 1;
  int64_t exponent = ((bits & INT64_MAX) >> GX_DOUBLE_FRACTION_BITS) - GX_DOUBLE_BIAS + bias - 1;
  int64_t shift = GX_DOUBLE_FRACTION_BITS - fraction_bits - (exponent < 0 ? exponent : 0);
  shift = shift < 62 ? shift : 62;
  int64_t significand = (bits & (one - 1)) | one;
  int64_t rounded = (significand + ((INT64_MAX >> (64 - shift))) + ((significand >> shift) & 1)) >> shift;
  int64_t magnitude = rounded + ((exponent < 0 ? 0 : exponent) << fraction_bits);
  int64_t result = (bits < 0 ? GX_SHORT_SIGN : 0) | (magnitude < infinity ? magnitude : infinity);
  return (uint32_t)((bits & INT64_MAX) > 0x7ff * one ? GX_SHORT_SIGN - 1 : result);
}

static inline double gx_short_float_to_double(gx_element_type type, uint32_t bits) {
  int32_t fraction_bits = (int32_t)gx_fraction_bits(type), top = (GX_SHORT_SIGN - 1) >> fraction_bits;
  int32_t exponent = (int32_t)(bits >> fraction_bits) & top, fraction = (int32_t)bits & ((1 << fraction_bits) - 1);
  int32_t power = exponent == top ? 0x7ff : exponent + !exponent - top / 2 - fraction_bits + GX_DOUBLE_BIAS;
  /* An infinite unit times no significand is a NaN. */
  int32_t significand = exponent == top ? !fraction : fraction | !!exponent << fraction_bits;
  uint64_t unit_bits = (uint64_t)(power | (int32_t)(bits & GX_SHORT_SIGN) >> 4) << GX_DOUBLE_FRACTION_BITS;
  double unit;
  memcpy(&unit, &unit_bits, sizeof unit);
  return unit * significand;
}

#endif
