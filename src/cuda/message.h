#ifndef GX_CUDA_MESSAGE_H
#define GX_CUDA_MESSAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Requests and replies, in the formats of Lua's string.pack: integers "i8", numbers "d", bytes "s8" and text "z". */

/* Reading past the end sets `broken` and yields zeros and empty strings, so one test after the last read is enough. */
typedef struct {
  const char *next;
  size_t left;
  bool broken;
} gx_reader;

uint64_t gx_read_integer(gx_reader *reader);
const char *gx_read_bytes(gx_reader *reader, size_t *size);
const char *gx_read_text(gx_reader *reader);
/* A count of items that follow, each of at least one byte. */
size_t gx_read_count(gx_reader *reader);

/* Starts zeroed. Running out of memory sets `broken`. */
typedef struct {
  char *data;
  size_t size, capacity;
  bool broken;
} gx_writer;

/* Appends `size` bytes for the caller to fill; NULL once broken. */
void *gx_write_space(gx_writer *writer, size_t size);
/* With no length before them. Gives the offset at which they went. */
size_t gx_write_raw(gx_writer *writer, const void *bytes, size_t size);
void gx_write_bytes(gx_writer *writer, const void *bytes, size_t size);
void gx_write_integer(gx_writer *writer, int64_t value);
void gx_write_number(gx_writer *writer, double value);
void gx_write_text(gx_writer *writer, const char *text);
void gx_writer_clear(gx_writer *writer);
void gx_writer_free(gx_writer *writer);

#endif
