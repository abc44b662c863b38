#include "bind/cuda_objects.h"
#include "bind/recipe.h"
#include "bind/topics.h"

int gx_push_cuda_failure(lua_State *L, const gx_error *error) {
  lua_pushnil(L);
  lua_pushstring(L, error->message);
  lua_pushinteger(L, error->code);
  return 3;
}

#ifdef GX_HAVE_CUDA
#define LIVE(function) function
#else

static int without_toolkit(lua_State *L) {
  gx_error error;
  gx_fail_without_toolkit(&error);
  return gx_push_cuda_failure(L, &error);
}

#define LIVE(function) without_toolkit
#endif

void gx_open_cuda(lua_State *L) {
  static const luaL_Reg functions[] = {{"count", LIVE(gx_lua_count)},
                                       {"properties", LIVE(gx_lua_properties)},
                                       {"open", LIVE(gx_lua_open)},
                                       {"start_worker", LIVE(gx_lua_start_worker)},
                                       {"await_workers", LIVE(gx_lua_await_workers)},
                                       {NULL, NULL}};
  luaL_newlib(L, functions);
  gx_add_recipe_functions(L);
}
