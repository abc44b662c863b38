#include "util/text.h"

static unsigned digit_value(char c) {
  if (c >= '0' && c <= '9') return (unsigned)(c - '0');
  return c >= 'a' && c <= 'f' ? (unsigned)(c - 'a' + 10) : 16;
}

static gx_text take_count(gx_text *text, size_t count) {
  gx_text taken = {text->start, count};
  text->start += count;
  text->length -= count;
  return taken;
}

bool gx_take_digits(gx_text *text, unsigned base, uint64_t *value) {
  size_t count = 0;
  for (*value = 0; count < text->length && digit_value(text->start[count]) < base; count++) {
    *value = *value * base + digit_value(text->start[count]);
  }
  return take_count(text, count).length > 0;
}

bool gx_take_number(gx_text *text, uint64_t *value) {
  gx_text rest = *text;
  if (!gx_take_digits(&rest, gx_take(&rest, "0x") ? 16 : 10, value)) return false;
  *text = rest;
  return true;
}

static bool in_name(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '$' ||
         c == '.' || (unsigned char)c >= 0x80;
}

gx_text gx_take_name(gx_text *text) {
  size_t count = 0;
  while (count < text->length && in_name(text->start[count]))
    count++;
  return take_count(text, count);
}

gx_text gx_take_until(gx_text *text, char separator) {
  const char *found = text->length ? memchr(text->start, separator, text->length) : NULL;
  gx_text taken = take_count(text, found ? (size_t)(found - text->start) : text->length);
  if (found) take_count(text, 1);
  return taken;
}

bool gx_take_through(gx_text *text, const char *needle) {
  for (gx_text rest = *text; rest.length > 0; take_count(&rest, 1)) {
    if (rest.start[0] == needle[0] && gx_take(&rest, needle)) {
      *text = rest;
      return true;
    }
  }
  return false;
}

static bool is_space(char c) {
  return c == ' ' || c == '\t' || c == '\r';
}

gx_text gx_trim(gx_text text) {
  while (text.length > 0 && is_space(text.start[0]))
    take_count(&text, 1);
  while (text.length > 0 && is_space(text.start[text.length - 1]))
    text.length--;
  return text;
}

bool gx_text_contains(gx_text text, const char *needle) {
  return gx_take_through(&text, needle);
}

int gx_word_index(const char *list, gx_text word) {
  gx_text rest = gx_text_of(list);
  for (int index = 0; rest.length > 0; index++) {
    if (gx_text_equals(gx_take_until(&rest, ' '), word)) return index;
  }
  return -1;
}
