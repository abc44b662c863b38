#ifndef GX_BIND_JSON_H
#define GX_BIND_JSON_H

#include <lauxlib.h>
#include <lua.h>

enum { GX_NUMBER_BYTES = 32 };

/* Gives a place within `text`. */
const char *gx_integer_text(lua_Integer number, char text[GX_NUMBER_BYTES]);
int gx_lua_write_json(lua_State *L);
int gx_lua_exact_text(lua_State *L);

#endif
