#ifndef GX_BIND_FIELDS_H
#define GX_BIND_FIELDS_H

#include <lauxlib.h>
#include <lua.h>
#include <stdbool.h>

/* Readers raise an error that names the key; `table` is a stack index. */
lua_Integer gx_integer_field(lua_State *L, int table, const char *key, lua_Integer min, lua_Integer max);
double gx_number_field(lua_State *L, int table, const char *key, double min, double max);
bool gx_boolean_field(lua_State *L, int table, const char *key);
/* Pushes the field and returns its stack index. */
int gx_table_field(lua_State *L, int table, const char *key);

/* Writers set a field of the table on top of the stack. */
void gx_set_integer(lua_State *L, const char *key, lua_Integer value);
void gx_set_number(lua_State *L, const char *key, double value);
void gx_set_string(lua_State *L, const char *key, const char *value);
void gx_set_boolean(lua_State *L, const char *key, bool value);

/* Pushes zeroed memory that the collector owns, so that raising an error can't leak it. */
void *gx_push_scratch(lua_State *L, size_t count, size_t size);
/* The same, given to `close` when the C function returns or raises, and again when it is collected. */
void *gx_push_closable(lua_State *L, size_t size, const char *type, lua_CFunction close);

/* Pushes a zeroed userdata of two user values whose methods, __gc and __close come from `methods`, which has a
 * "close". If `owner` isn't 0, the value at that index is kept alive as the first. */
void *gx_new_object(lua_State *L, size_t size, const char *type, const luaL_Reg *methods, int owner);

#endif
