#ifndef GX_BIND_JSON_H
#define GX_BIND_JSON_H

#include <lauxlib.h>
#include <lua.h>

enum { GX_JSON_DEEPEST = 200 };

int gx_lua_write_json(lua_State *L);
int gx_lua_exact_text(lua_State *L);

#endif
