#include "bind/fields.h"

#include <stdint.h>
#include <string.h>

lua_Integer gx_integer_field(lua_State *L, int table, const char *key, lua_Integer min, lua_Integer max) {
  int is_integer = 0;
  lua_Integer value = lua_getfield(L, table, key) == LUA_TNUMBER ? lua_tointegerx(L, -1, &is_integer) : 0;
  if (!is_integer || value < min || value > max) {
    luaL_error(L, "%s must be an integer from %I to %I, not %s", key, min, max, luaL_tolstring(L, -1, NULL));
  }
  lua_pop(L, 1);
  return value;
}

double gx_number_field(lua_State *L, int table, const char *key, double min, double max) {
  bool is_number = lua_getfield(L, table, key) == LUA_TNUMBER;
  double value = lua_tonumber(L, -1);
  if (!is_number || !(value >= min && value <= max)) {
    luaL_error(L, "%s must be a number from %f to %f, not %s", key, min, max, luaL_tolstring(L, -1, NULL));
  }
  lua_pop(L, 1);
  return value;
}

bool gx_boolean_field(lua_State *L, int table, const char *key) {
  lua_getfield(L, table, key);
  bool value = lua_toboolean(L, -1);
  lua_pop(L, 1);
  return value;
}

int gx_table_field(lua_State *L, int table, const char *key) {
  if (lua_getfield(L, table, key) != LUA_TTABLE) luaL_error(L, "%s must be a table, not %s", key, luaL_typename(L, -1));
  return lua_gettop(L);
}

void gx_set_integer(lua_State *L, const char *key, lua_Integer value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, key);
}

void gx_set_number(lua_State *L, const char *key, double value) {
  lua_pushnumber(L, value);
  lua_setfield(L, -2, key);
}

void gx_set_string(lua_State *L, const char *key, const char *value) {
  lua_pushstring(L, value);
  lua_setfield(L, -2, key);
}

void gx_set_boolean(lua_State *L, const char *key, bool value) {
  lua_pushboolean(L, value);
  lua_setfield(L, -2, key);
}

void *gx_push_scratch(lua_State *L, size_t count, size_t size) {
  if (size != 0 && count > SIZE_MAX / size) luaL_error(L, "not enough memory");
  return memset(lua_newuserdatauv(L, count * size, 0), 0, count * size);
}

void *gx_push_closable(lua_State *L, size_t size, const char *type, lua_CFunction close) {
  const luaL_Reg events[] = {{"__gc", close}, {"__close", close}, {NULL, NULL}};
  void *object = gx_push_scratch(L, 1, size);
  if (luaL_newmetatable(L, type)) luaL_setfuncs(L, events, 0);
  lua_setmetatable(L, -2);
  lua_toclose(L, -1);
  return object;
}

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
