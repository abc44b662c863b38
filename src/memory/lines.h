/* What one block's trace has done so far to each 128-byte line that it touches. */
#ifndef GX_MEMORY_LINES_H
#define GX_MEMORY_LINES_H

#include "memory/traffic.h"

enum { GX_LINE_SECTORS = GX_LINE_BYTES / GX_SECTOR_BYTES };

/* Bytes that a block has brought into a cache: by the touches of its trace, and by all those they stand for. */
typedef struct {
  double traced, whole;
} gx_fill;

/* A line's stay in one cache. */
typedef struct {
  gx_fill filled; /* when it was last used */
  float doubt;    /* the chance that it has been out of the cache since the doubtful sectors were last used */
  uint8_t doubtful;
} gx_stay;

/* Masks have a bit for each sector of the line. */
typedef struct {
  uint64_t key; /* the line's number plus one; 0 in a free slot */
  gx_stay l1, l2;
  const gx_touch *last_store;
  uint64_t fetched; /* the order of the touch that last missed it in L1 */
  float pending;    /* the chance that it did */
  float weight, atomics;
  float cleaned; /* the chance that it has been written back since the last store */
  uint32_t first_origin, last_origin;
  uint8_t in_l1, in_l2, written;
} gx_line;

typedef struct {
  gx_line *slots;
  size_t capacity, used;
} gx_lines;

/* NULL where the line is absent. */
const gx_line *gx_lines_find(const gx_lines *lines, uint64_t number);
/* Adds a zeroed entry where the line is absent. NULL when out of memory; valid until the next call. */
gx_line *gx_lines_enter(gx_lines *lines, uint64_t number);
void gx_lines_free(gx_lines *lines);

/* The trace's touches from the earliest on and then NULL, for the caller to free. NULL when out of memory. */
const gx_touch **gx_in_time_order(const gx_trace *trace);

/* The part of a touch that falls in one line. */
typedef struct {
  uint64_t number;
  unsigned mask;
  unsigned next; /* sectors of the touch passed so far */
} gx_line_part;

/* Steps through a touch's lines, starting from a zeroed part. */
static inline bool gx_next_line(const gx_trace *trace, const gx_touch *touch, gx_line_part *part) {
  const uint64_t *sectors = trace->sectors + touch->first;
  if (part->next >= touch->count) return false;
  part->number = sectors[part->next] / GX_LINE_SECTORS;
  part->mask = 0;
  for (; part->next < touch->count && sectors[part->next] / GX_LINE_SECTORS == part->number; part->next++)
    part->mask |= 1U << sectors[part->next] % GX_LINE_SECTORS;
  return true;
}

static inline unsigned gx_sectors_in(unsigned mask) {
  return (mask & 1) + (mask >> 1 & 1) + (mask >> 2 & 1) + (mask >> 3 & 1);
}

/* DRAM is read 64 bytes at a time, so each sector brings its partner. */
static inline unsigned gx_with_partners(unsigned mask) {
  return mask | (mask & 5) << 1 | (mask & 10) >> 1;
}

static inline bool gx_touch_reads(const gx_touch *touch) {
  return touch->kind != GX_TOUCH_STORE;
}

static inline bool gx_touch_writes(const gx_touch *touch) {
  return touch->kind >= GX_TOUCH_STORE;
}

static inline bool gx_touch_is_atomic(const gx_touch *touch) {
  return touch->kind >= GX_TOUCH_ATOMIC;
}

#endif
