#include "worker/compile.h"

#include <stdlib.h>
#include <string.h>

#include "cuda/nvrtc.h"

static gx_strings read_strings(gx_reader *request) {
  size_t count = gx_read_count(request);
  const char **items = (const char **)calloc(count + 1, sizeof *items);
  request->broken |= !items;
  for (size_t i = 0; items && i < count; i++)
    items[i] = gx_read_text(request);
  return (gx_strings){count, items};
}

void gx_serve_compilation(const char *message, size_t size, gx_writer *reply) {
  gx_reader reader = {message, size, false};
  gx_nvrtc_request request = {.want_ptx = gx_read_integer(&reader) != 0};
  request.source = gx_read_text(&reader);
  request.file_name = gx_read_text(&reader);
  const char *expression = gx_read_text(&reader);
  request.expression = *expression ? expression : NULL;
  request.options = read_strings(&reader);
  request.header_names = read_strings(&reader);
  request.header_texts = read_strings(&reader);

  gx_nvrtc_output output = {0};
  gx_error error = {.message = "a request to compile is malformed"};
  bool ran = !reader.broken && request.header_names.count == request.header_texts.count &&
             gx_nvrtc_compile(&request, &output, &error);
  gx_writer_clear(reply);
  gx_write_integer(reply, ran + (ran && output.code));
  gx_write_text(reply, ran ? output.log : error.message);
  gx_write_text(reply, output.lowered_name ? output.lowered_name : "");
  gx_write_bytes(reply, output.code, output.code ? output.code_size : 0);
  gx_nvrtc_release(&output);
  free((void *)request.options.items);
  free((void *)request.header_names.items);
  free((void *)request.header_texts.items);
}
