#ifndef GX_BIND_SYSTEM_H
#define GX_BIND_SYSTEM_H

#include <lauxlib.h>
#include <lua.h>
#include <stdbool.h>
#include <stdio.h>

/* A string argument that goes to the OS, where a zero byte would cut it short. */
const char *gx_check_os_string(lua_State *L, int argument);

double gx_monotonic_seconds(void);

/* Pushes a closed Lua file, which then adopts a FILE (or NULL, giving false), so that an error can't leak it. */
luaL_Stream *gx_push_stream(lua_State *L);
bool gx_adopt_stream(luaL_Stream *stream, FILE *file);
/* Pushes what is left to read of a file; false after a read error. */
bool gx_push_rest_of(lua_State *L, FILE *file);

/* Each adds its functions to the table on top of the stack. */
void gx_add_file_functions(lua_State *L);
void gx_add_process_functions(lua_State *L);

#endif
