#ifndef GX_CUDA_NVRTC_H
#define GX_CUDA_NVRTC_H

#include "cuda/library.h"

enum { GX_NVRTC_MAX_TARGETS = 64 };

typedef struct {
  int major, minor;
  const char *path; /* of the library that was loaded */
  int target_count;
  int targets[GX_NVRTC_MAX_TARGETS]; /* 75 for sm_75, ascending */
} gx_nvrtc_info;

typedef struct {
  size_t count;
  const char *const *items;
} gx_strings;

typedef struct {
  const char *source, *file_name;
  gx_strings options;
  gx_strings header_names, header_texts;
  const char *expression; /* names a kernel as C++ source would; may be NULL */
  bool want_ptx;          /* else a cubin */
} gx_nvrtc_request;

/* Starts zeroed, and is released by gx_nvrtc_release whatever happened. `code` is NULL if the source has errors. */
typedef struct {
  char *code, *log, *lowered_name;
  size_t code_size;
} gx_nvrtc_output;

bool gx_nvrtc_query(gx_nvrtc_info *info, gx_error *error);
/* False only where NVRTC itself is missing or fails; mistakes in the source or options go to the log. */
bool gx_nvrtc_compile(const gx_nvrtc_request *request, gx_nvrtc_output *output, gx_error *error);
void gx_nvrtc_release(gx_nvrtc_output *output);

#endif
