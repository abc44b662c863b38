#include "memory/lines.h"

#include <stdlib.h>

static gx_line *slot_of(const gx_lines *lines, uint64_t key) {
  size_t at = (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> 32);
  while (true) {
    gx_line *slot = &lines->slots[at++ & (lines->capacity - 1)];
    if (slot->key == key || slot->key == 0) return slot;
  }
}

static bool grow(gx_lines *lines) {
  gx_lines larger = {.capacity = lines->capacity ? 4 * lines->capacity : 256, .used = lines->used};
  larger.slots = calloc(larger.capacity, sizeof *larger.slots);
  if (!larger.slots) return false;
  for (size_t i = 0; i < lines->capacity; i++)
    if (lines->slots[i].key) *slot_of(&larger, lines->slots[i].key) = lines->slots[i];
  free(lines->slots);
  *lines = larger;
  return true;
}

const gx_line *gx_lines_find(const gx_lines *lines, uint64_t number) {
  const gx_line *slot = lines->capacity ? slot_of(lines, number + 1) : NULL;
  return slot && slot->key ? slot : NULL;
}

gx_line *gx_lines_enter(gx_lines *lines, uint64_t number) {
  if (4 * lines->used >= 3 * lines->capacity && !grow(lines)) return NULL;
  gx_line *slot = slot_of(lines, number + 1);
  lines->used += slot->key == 0;
  slot->key = number + 1;
  return slot;
}

void gx_lines_free(gx_lines *lines) {
  free(lines->slots);
  *lines = (gx_lines){0};
}

static int by_time(const void *left, const void *right) {
  const gx_touch *a = *(const gx_touch *const *)left, *b = *(const gx_touch *const *)right;
  if (a->order != b->order) return a->order < b->order ? -1 : 1;
  return (a > b) - (a < b);
}

const gx_touch **gx_in_time_order(const gx_trace *trace) {
  const gx_touch **touches = calloc(trace->touch_count + 1, sizeof(const gx_touch *));
  if (!touches) return NULL;
  for (size_t i = 0; i < trace->touch_count; i++)
    touches[i] = &trace->touches[i];
  qsort(touches, trace->touch_count, sizeof(const gx_touch *), by_time);
  return touches;
}
