#define _GNU_SOURCE /* NOLINT: dladdr needs it */
#include "cuda/nvrtc.h"

#include <stdlib.h>
#include <string.h>

void gx_nvrtc_release(gx_nvrtc_output *output) {
  free(output->code);
  free(output->log);
  free(output->lowered_name);
  *output = (gx_nvrtc_output){0};
}

#ifdef GX_HAVE_CUDA

#include <cuda.h>
#include <dlfcn.h>
#include <limits.h>
#include <nvrtc.h>
#include <stdio.h>

/* clang-format off */
#define NVRTC_FUNCTIONS(X) \
  X(nvrtcVersion) X(nvrtcGetErrorString) X(nvrtcGetNumSupportedArchs) X(nvrtcGetSupportedArchs) \
  X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcAddNameExpression) X(nvrtcCompileProgram) \
  X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) X(nvrtcGetLoweredName) \
  X(nvrtcGetPTXSize) X(nvrtcGetPTX) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN)
/* clang-format on */

#define DECLARE(name) GX_FUNCTION(name);
typedef struct {
  NVRTC_FUNCTIONS(DECLARE)
} nvrtc_api;

static const char *path_of(const nvrtc_api *api) {
  Dl_info library;
  void *address = NULL;
  memcpy(&address, &api->nvrtcVersion, sizeof address);
  return dladdr(address, &library) ? library.dli_fname : "";
}

static bool load(nvrtc_api *api, gx_error *error) {
#define LIST(name) GX_SYMBOL(nvrtc_api, name),
  static const gx_symbol symbols[] = {NVRTC_FUNCTIONS(LIST)};
  char file[64];
  (void)snprintf(file, sizeof file, CUDA_VERSION < 12000 ? "libnvrtc.so.%d.2" : "libnvrtc.so.%d", CUDA_VERSION / 1000);
  if (!gx_library_load(file, symbols, GX_COUNT(symbols), api, error)) return false;

  /* NVRTC opens this one by name alone, which fails where its folder is not on the loader's path. */
  int major = 0, minor = 0;
  gx_error ignored;
  api->nvrtcVersion(&major, &minor);
  const char *path = path_of(api), *slash = strrchr(path, '/');
  int folder = slash ? (int)(slash + 1 - path) : 0;
  char beside[PATH_MAX];
  (void)snprintf(beside, sizeof beside, "%.*slibnvrtc-builtins.so.%d.%d", folder, path, major, minor);
  if (!gx_library_load(beside, NULL, 0, NULL, &ignored)) gx_library_load(beside + folder, NULL, 0, NULL, &ignored);
  return true;
}

static bool succeeded(const nvrtc_api *api, nvrtcResult result, gx_error *error) {
  return result == NVRTC_SUCCESS || gx_fail(error, (int)result, "NVRTC failed: %s", api->nvrtcGetErrorString(result));
}

bool gx_nvrtc_query(gx_nvrtc_info *info, gx_error *error) {
  nvrtc_api api;
  if (!load(&api, error) || !succeeded(&api, api.nvrtcVersion(&info->major, &info->minor), error) ||
      !succeeded(&api, api.nvrtcGetNumSupportedArchs(&info->target_count), error)) {
    return false;
  }
  if (info->target_count > GX_NVRTC_MAX_TARGETS)
    return gx_fail(error, 0, "NVRTC lists more than %d targets", GX_NVRTC_MAX_TARGETS);
  info->path = path_of(&api);
  return succeeded(&api, api.nvrtcGetSupportedArchs(info->targets), error);
}

static nvrtcResult copy_out(nvrtcProgram program, __typeof__(nvrtcGetPTXSize) *get_size, __typeof__(nvrtcGetPTX) *get,
                            char **data, size_t *size) {
  nvrtcResult result = get_size(program, size);
  if (result != NVRTC_SUCCESS) return result;
  *data = calloc(*size + 1, 1);
  if (!*data) return NVRTC_ERROR_OUT_OF_MEMORY;
  return *size > 0 ? get(program, *data) : NVRTC_SUCCESS;
}

static nvrtcResult build(const nvrtc_api *api, nvrtcProgram program, const gx_nvrtc_request *request,
                         gx_nvrtc_output *output) {
  nvrtcResult result = request->expression ? api->nvrtcAddNameExpression(program, request->expression) : NVRTC_SUCCESS;
  if (result != NVRTC_SUCCESS) return result;

  nvrtcResult compiled = api->nvrtcCompileProgram(program, (int)request->options.count, request->options.items);
  size_t log_size = 0;
  result = copy_out(program, api->nvrtcGetProgramLogSize, api->nvrtcGetProgramLog, &output->log, &log_size);
  if (result != NVRTC_SUCCESS) return result;
  if (compiled != NVRTC_SUCCESS) return *output->log ? NVRTC_SUCCESS : compiled;

  const char *lowered = NULL;
  if (request->expression && api->nvrtcGetLoweredName(program, request->expression, &lowered) == NVRTC_SUCCESS) {
    output->lowered_name = strdup(lowered);
    if (!output->lowered_name) return NVRTC_ERROR_OUT_OF_MEMORY;
  }
  if (!request->want_ptx)
    return copy_out(program, api->nvrtcGetCUBINSize, api->nvrtcGetCUBIN, &output->code, &output->code_size);
  result = copy_out(program, api->nvrtcGetPTXSize, api->nvrtcGetPTX, &output->code, &output->code_size);
  if (result == NVRTC_SUCCESS) output->code_size = strlen(output->code);
  return result;
}

bool gx_nvrtc_compile(const gx_nvrtc_request *request, gx_nvrtc_output *output, gx_error *error) {
  nvrtc_api api;
  nvrtcProgram program = NULL;
  if (!load(&api, error)) return false;
  nvrtcResult result =
      api.nvrtcCreateProgram(&program, request->source, request->file_name, (int)request->header_names.count,
                             request->header_texts.items, request->header_names.items);
  if (result == NVRTC_SUCCESS) {
    result = build(&api, program, request, output);
    api.nvrtcDestroyProgram(&program);
  }
  return succeeded(&api, result, error);
}

#else

bool gx_nvrtc_query(gx_nvrtc_info *info, gx_error *error) {
  (void)info;
  return gx_fail_without_toolkit(error);
}

bool gx_nvrtc_compile(const gx_nvrtc_request *request, gx_nvrtc_output *output, gx_error *error) {
  (void)request, (void)output;
  return gx_fail_without_toolkit(error);
}

#endif
