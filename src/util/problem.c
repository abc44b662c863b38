#include "util/problem.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool gx_report(gx_problem *problem, gx_problem_kind kind, const char *format, ...) {
  if (problem->kind != GX_PROBLEM_NONE) return false;
  *problem = (gx_problem){.kind = kind, .instruction = GX_NONE, .cause = GX_NONE, .buffer = GX_NONE};
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(problem->message, sizeof problem->message, format, arguments);
  va_end(arguments);
  return false;
}

void *gx_zeroed(gx_problem *problem, size_t count, size_t size) {
  void *memory = calloc(count ? count : 1, size);
  if (!memory) gx_report(problem, GX_PROBLEM_MEMORY, "not enough memory");
  return memory;
}

bool gx_grow(gx_problem *problem, void *array, size_t *capacity, size_t needed, size_t size) {
  size_t larger = needed + needed / 2 + 16;
  void *items;
  memcpy(&items, array, sizeof items);
  items = larger > SIZE_MAX / size ? NULL : realloc(items, larger * size);
  if (!items) return gx_report(problem, GX_PROBLEM_MEMORY, "not enough memory");
  memcpy(array, &items, sizeof items);
  *capacity = larger;
  return true;
}
