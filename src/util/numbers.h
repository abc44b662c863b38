/* Small arithmetic that every part of the model shares. */
#ifndef GX_UTIL_NUMBERS_H
#define GX_UTIL_NUMBERS_H

#include <stdbool.h>
#include <stdint.h>

#define GX_NEVER (INT64_MAX / 2)
/* For the functions that every instruction passes through, and for those that would only crowd them. */
#define GX_HOT static inline __attribute__((always_inline))
#define GX_RARELY(condition) __builtin_expect(!!(condition), 0)
/* For loops over lanes or ways, which the loader then runs with the widest vectors that the processor has. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && __GNUC__ >= 12
#define GX_VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define GX_VECTORISED
#endif
#define GX_EACH_BIT(bit, mask)                                                                                         \
  for (uint64_t left_ = (mask), (bit) = 0; left_ && ((bit) = (unsigned)__builtin_ctzll(left_), 1); left_ &= left_ - 1)

static inline int64_t gx_later(int64_t a, int64_t b) {
  return a > b ? a : b;
}

static inline int64_t gx_earlier(int64_t a, int64_t b) {
  return a < b ? a : b;
}

/* Unlike fmin and fmax, these need no call. */
static inline double gx_smaller(double a, double b) {
  return a < b ? a : b;
}

static inline double gx_larger(double a, double b) {
  return a > b ? a : b;
}

/* The first whole cycle at or after `time`, which isn't negative. */
static inline int64_t gx_cycle_of(double time) {
  int64_t whole = (int64_t)time;
  return whole + ((double)whole < time);
}

static inline int64_t gx_common_divisor(int64_t a, int64_t b) {
  return b == 0 ? a : gx_common_divisor(b, a % b);
}

/* Every bit of the result depends on every bit of `x`. */
static inline uint64_t gx_hash(uint64_t x) {
  x = (x ^ x >> 32) * UINT64_C(0x9e3779b97f4a7c15);
  x = (x ^ x >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
  return x ^ x >> 32;
}

/* A hash's upper half as a number from 0 up to `count`, and its lower half as one from 0 up to 1. */
static inline unsigned gx_choice(uint64_t hash, unsigned count) {
  return (unsigned)((hash >> 32) * count >> 32);
}

static inline double gx_fraction(uint64_t hash) {
  return (double)(uint32_t)hash * 0x1p-32;
}

#endif
