#include "bind/cuda_objects.h"
#include "bind/recipe.h"
#include "bind/topics.h"

#include <string.h>

int gx_push_cuda_failure(lua_State *L, const gx_error *error) {
  lua_pushnil(L);
  lua_pushstring(L, error->message);
  lua_pushinteger(L, error->code);
  return 3;
}

#ifdef GX_HAVE_CUDA

void *gx_new_object(lua_State *L, size_t size, const char *type, const luaL_Reg *methods, int owner) {
  void *object = memset(lua_newuserdatauv(L, size, 2), 0, size);
  if (luaL_newmetatable(L, type)) {
    lua_newtable(L);
    luaL_setfuncs(L, methods, 0);
    lua_getfield(L, -1, "close");
    lua_setfield(L, -3, "__gc");
    lua_getfield(L, -1, "close");
    lua_setfield(L, -3, "__close");
    lua_setfield(L, -2, "__index");
  }
  lua_setmetatable(L, -2);
  if (owner) {
    lua_pushvalue(L, owner);
    lua_setiuservalue(L, -2, 1);
  }
  return object;
}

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
                                       {NULL, NULL}};
  luaL_newlib(L, functions);
  gx_add_recipe_functions(L);
}
