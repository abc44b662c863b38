#include "cuda/message.h"

#include <stdlib.h>
#include <string.h>

static const char *take(gx_reader *reader, size_t size) {
  if (size > reader->left) reader->broken = true;
  if (reader->broken) return NULL;
  reader->next += size;
  reader->left -= size;
  return reader->next - size;
}

uint64_t gx_read_integer(gx_reader *reader) {
  uint64_t value = 0;
  const char *bytes = take(reader, sizeof value);
  if (bytes) memcpy(&value, bytes, sizeof value);
  return value;
}

size_t gx_read_count(gx_reader *reader) {
  size_t count = gx_read_integer(reader);
  if (count > reader->left) reader->broken = true;
  return reader->broken ? 0 : count;
}

const char *gx_read_bytes(gx_reader *reader, size_t *size) {
  *size = gx_read_count(reader);
  const char *bytes = take(reader, *size);
  return bytes ? bytes : "";
}

const char *gx_read_text(gx_reader *reader) {
  const char *text = take(reader, strnlen(reader->next, reader->left) + 1);
  return text ? text : "";
}

void *gx_write_space(gx_writer *writer, size_t size) {
  if (size > SIZE_MAX / 4) writer->broken = true;
  if (!writer->broken && size >= writer->capacity - writer->size) {
    size_t capacity = 2 * writer->size + size + 1024;
    char *data = realloc(writer->data, capacity);
    writer->broken = !data;
    if (data) {
      writer->data = data;
      writer->capacity = capacity;
    }
  }
  if (writer->broken) return NULL;
  writer->size += size;
  return writer->data + writer->size - size;
}

size_t gx_write_raw(gx_writer *writer, const void *bytes, size_t size) {
  size_t offset = writer->size;
  void *space = size ? gx_write_space(writer, size) : NULL;
  if (space) memcpy(space, bytes, size);
  return offset;
}

void gx_write_integer(gx_writer *writer, int64_t value) {
  gx_write_raw(writer, &value, sizeof value);
}

void gx_write_number(gx_writer *writer, double value) {
  gx_write_raw(writer, &value, sizeof value);
}

void gx_write_text(gx_writer *writer, const char *text) {
  gx_write_raw(writer, text, strlen(text) + 1);
}

void gx_write_bytes(gx_writer *writer, const void *bytes, size_t size) {
  gx_write_integer(writer, (int64_t)size);
  gx_write_raw(writer, bytes, size);
}

void gx_writer_clear(gx_writer *writer) {
  writer->size = 0;
  writer->broken = false;
}

void gx_writer_free(gx_writer *writer) {
  free(writer->data);
  *writer = (gx_writer){0};
}
