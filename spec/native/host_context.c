/* Plays a host program with a CUDA context of its own. Gives a function that says whether that is still current. */
#include "cuda/library.c" // NOLINT(bugprone-suspicious-include)

#include <cuda.h>
#include <lauxlib.h>

typedef struct {
  CUresult (*start)(unsigned flags);
  CUresult (*create)(CUcontext *context, unsigned flags, CUdevice device);
  CUresult (*current)(CUcontext *context);
  CUcontext own;
} host;

static int is_still_current(lua_State *L) {
  const host *self = lua_touserdata(L, lua_upvalueindex(1));
  CUcontext current = NULL;
  lua_pushboolean(L, self->current(&current) == CUDA_SUCCESS && current == self->own);
  return 1;
}

int luaopen_spec_host_context(lua_State *L) {
  static const gx_symbol symbols[] = {{"cuInit", offsetof(host, start)},
                                      {"cuCtxCreate_v2", offsetof(host, create)},
                                      {"cuCtxGetCurrent", offsetof(host, current)}};
  host *self = lua_newuserdatauv(L, sizeof *self, 0);
  gx_error error;
  if (!gx_library_load("libcuda.so.1", symbols, GX_COUNT(symbols), self, &error) || self->start(0) ||
      self->create(&self->own, 0, 0)) {
    return luaL_error(L, "cannot make a context");
  }
  lua_pushcclosure(L, is_still_current, 1);
  return 1;
}
