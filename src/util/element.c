#include "util/element.h"

#include <math.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements are kept in the card's byte order");

const char *const gx_element_names[GX_TYPE_COUNT + 1] = {"f16", "bf16", "f32", "f64", "i8",  "i16", "i32",
                                                         "i64", "u8",   "u16", "u32", "u64", NULL};

enum { F16_FRACTION_BITS = 10, BF16_FRACTION_BITS = 7, DOUBLE_FRACTION_BITS = 52, SHORT_SIGN = 0x8000 };

size_t gx_element_size(gx_element_type type) {
  static const uint8_t sizes[GX_TYPE_COUNT] = {2, 2, 4, 8, 1, 2, 4, 8, 1, 2, 4, 8};
  return sizes[type];
}

/* Rounds once, straight from the double: going through a float would round twice. */
static uint64_t short_float_from_double(double value, int fraction_bits) {
  uint64_t bits = gx_element_load(&value, sizeof value);
  uint64_t sign = (bits >> 48) & SHORT_SIGN;
  uint64_t infinity = (SHORT_SIGN - 1U) >> fraction_bits << fraction_bits;
  if (isnan(value)) return SHORT_SIGN - 1;
  int bias = (1 << (14 - fraction_bits)) - 1;
  int exponent = (int)((bits >> DOUBLE_FRACTION_BITS) & 0x7ff) - 1023 + bias;
  int shift = DOUBLE_FRACTION_BITS - fraction_bits + (exponent < 1 ? 1 - exponent : 0);
  if (shift > DOUBLE_FRACTION_BITS + 1) return sign;
  uint64_t one = 1ULL << DOUBLE_FRACTION_BITS;
  uint64_t significand = (bits & (one - 1)) | one;
  uint64_t rounded = (significand + (1ULL << (shift - 1)) - 1 + ((significand >> shift) & 1)) >> shift;
  uint64_t magnitude = rounded + (exponent < 1 ? 0 : (uint64_t)(exponent - 1) << fraction_bits);
  return sign | (magnitude < infinity ? magnitude : infinity);
}

uint64_t gx_element_from_double(gx_element_type type, double value) {
  if (type == GX_TYPE_F64) return gx_element_load(&value, sizeof value);
  if (type != GX_TYPE_F32) {
    return short_float_from_double(value, type == GX_TYPE_F16 ? F16_FRACTION_BITS : BF16_FRACTION_BITS);
  }
  float single = (float)value;
  return gx_element_load(&single, sizeof single);
}

static double half_to_double(uint64_t bits) {
  unsigned exponent = (bits >> F16_FRACTION_BITS) & 31;
  unsigned fraction = bits & 1023;
  double magnitude = fraction ? NAN : INFINITY;
  if (exponent < 31) magnitude = 0x1p-24 * (double)(exponent ? (1024ULL + fraction) << (exponent - 1) : fraction);
  return bits & SHORT_SIGN ? -magnitude : magnitude;
}

double gx_element_to_double(gx_element_type type, uint64_t bits) {
  if (type == GX_TYPE_F16) return half_to_double(bits);
  if (type == GX_TYPE_F64) {
    double value;
    gx_element_store(&value, sizeof value, bits);
    return value;
  }
  float single;
  gx_element_store(&single, sizeof single, type == GX_TYPE_BF16 ? bits << 16 : bits);
  return single;
}

double gx_element_below(gx_element_type type, double value) {
  if (value > 0) return gx_element_to_double(type, gx_element_from_double(type, value) - 1);
  return -gx_element_to_double(type, gx_element_from_double(type, fabs(value)) + 1);
}

int64_t gx_element_to_integer(gx_element_type type, uint64_t bits) {
  uint64_t sign = 1ULL << (8 * gx_element_size(type) - 1);
  bits &= sign | (sign - 1);
  return (int64_t)(type < GX_TYPE_U8 ? (bits ^ sign) - sign : bits);
}

/* A constant size in each case turns the copy into one move. */
uint64_t gx_element_load(const void *from, size_t size) {
  uint64_t bits = 0;
  switch (size) {
  case 1: memcpy(&bits, from, 1); break;
  case 2: memcpy(&bits, from, 2); break;
  case 4: memcpy(&bits, from, 4); break;
  default: memcpy(&bits, from, 8);
  }
  return bits;
}

void gx_element_store(void *to, size_t size, uint64_t bits) {
  switch (size) {
  case 1: memcpy(to, &bits, 1); break;
  case 2: memcpy(to, &bits, 2); break;
  case 4: memcpy(to, &bits, 4); break;
  default: memcpy(to, &bits, 8);
  }
}
