/* Pieces of a listing, which is neither trusted nor terminated. */
#ifndef GX_UTIL_TEXT_H
#define GX_UTIL_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
  const char *start;
  size_t length;
} gx_text;

static inline bool gx_text_equals(gx_text a, gx_text b) {
  return a.length == b.length && (a.length == 0 || memcmp(a.start, b.start, a.length) == 0);
}

static inline gx_text gx_text_of(const char *string) {
  return (gx_text){string, strlen(string)};
}

static inline bool gx_text_is(gx_text text, const char *string) {
  return gx_text_equals(text, gx_text_of(string));
}

/* Each `take` moves past what it reads, and leaves the text alone if that isn't there. */
static inline bool gx_take(gx_text *text, const char *prefix) {
  size_t length = strlen(prefix);
  if (text->length < length || memcmp(text->start, prefix, length) != 0) return false;
  text->start += length;
  text->length -= length;
  return true;
}

/* Decimal, or hexadecimal after 0x. */
bool gx_take_number(gx_text *text, uint64_t *value);
bool gx_take_digits(gx_text *text, unsigned base, uint64_t *value);
/* A symbol's or a label's name; empty if none starts here. */
gx_text gx_take_name(gx_text *text);
/* All up to the separator, which is dropped, or up to the end. */
gx_text gx_take_until(gx_text *text, char separator);
/* Moves past the first occurrence. */
bool gx_take_through(gx_text *text, const char *needle);

gx_text gx_trim(gx_text text);
bool gx_text_contains(gx_text text, const char *needle);
/* The position of `word` in a list with single spaces between its words, or -1. */
int gx_word_index(const char *list, gx_text word);

#endif
