#include "util/element.h"

#include "util/short_float.h"

#include <math.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements are kept in the card's byte order");

const char *const gx_element_names[GX_TYPE_COUNT + 1] = {"f16", "bf16", "f32", "f64", "i8",  "i16", "i32",
                                                         "i64", "u8",   "u16", "u32", "u64", NULL};

size_t gx_element_size(gx_element_type type) {
  static const uint8_t sizes[GX_TYPE_COUNT] = {2, 2, 4, 8, 1, 2, 4, 8, 1, 2, 4, 8};
  return sizes[type];
}

uint64_t gx_element_from_double(gx_element_type type, double value) {
  if (type == GX_TYPE_F64) return gx_element_load(&value, sizeof value);
  if (type != GX_TYPE_F32) return gx_short_float_from_double(type, value);
  float single = (float)value;
  return gx_element_load(&single, sizeof single);
}

double gx_element_to_double(gx_element_type type, uint64_t bits) {
  if (type == GX_TYPE_F16 || type == GX_TYPE_BF16) return gx_short_float_to_double(type, (uint16_t)bits);
  if (type == GX_TYPE_F64) {
    double value;
    gx_element_store(&value, sizeof value, bits);
    return value;
  }
  float single;
  gx_element_store(&single, sizeof single, bits);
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
