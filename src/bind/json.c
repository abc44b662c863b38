/* Keeps numbers exact on their way through lua-cjson, which reads each as a double. A short whole number survives that.
 * Any other is set aside, read by Lua, and stands in the text as the negative of its place in a list. */
#include "bind/json.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "bind/topics.h"

enum { EXACT_DIGITS = 15, LONGEST_NUMBER = 200, TEXT = 1, NUMBERS = 2, RECENT = 3 };
enum { SHARED_FROM_DEPTH = 2, RECENT_SLOTS = 4096 };

static bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

static const char *after_string(const char *quote, const char *end) {
  const char *at = quote + 1;
  while (at < end && *at != '"')
    at += *at == '\\' ? 2 : 1;
  return at < end ? at + 1 : end;
}

static void add_place(luaL_Buffer *out, lua_Integer place) {
  char text[24];
  char *first = text + sizeof text;
  for (; place > 0; place /= 10)
    *--first = (char)('0' + place % 10);
  *--first = '-';
  luaL_addlstring(out, first, (size_t)(text + sizeof text - first));
}

static bool push_number(lua_State *L, const char *start, size_t length) {
  char text[LONGEST_NUMBER + 1] = "";
  if (length <= LONGEST_NUMBER) memcpy(text, start, length);
  return lua_stringtonumber(L, text) != 0;
}

/* set_numbers_aside(text, numbers) gives the text for the parser, and fills the list. */
static int set_numbers_aside(lua_State *L) {
  size_t size = 0;
  const char *at = luaL_checklstring(L, TEXT, &size), *end = at + size;
  luaL_checktype(L, NUMBERS, LUA_TTABLE);
  const char *copied = at;
  lua_Integer count = 0;
  luaL_Buffer out;
  luaL_buffinitsize(L, &out, size);
  while (at < end) {
    if (*at != '-' && !is_digit(*at)) {
      at = *at == '"' ? after_string(at, end) : at + 1;
      continue;
    }
    const char *start = at;
    bool whole = true;
    for (; is_digit(*at) || *at == '.' || *at == 'e' || *at == 'E' || *at == '-' || *at == '+'; at++)
      whole = whole && is_digit(*at);
    if (whole && at - start <= EXACT_DIGITS) continue;
    luaL_addlstring(&out, copied, (size_t)(start - copied));
    copied = at;
    if (push_number(L, start, (size_t)(at - start))) {
      lua_rawseti(L, NUMBERS, ++count);
      add_place(&out, count);
    } else {
      luaL_addchar(&out, '?'); /* for the parser to refuse */
    }
  }
  luaL_addlstring(&out, copied, (size_t)(end - copied));
  luaL_pushresult(&out);
  return 1;
}

/* Equal for equal values whose inner tables are shared already. Integers and floats differ, as do 0.0 and -0.0. */
static uint64_t bits_of(lua_State *L, int index) {
  int type = lua_type(L, index);
  if (type == LUA_TBOOLEAN) return (uint64_t)lua_toboolean(L, index);
  if (type != LUA_TNUMBER) return (uintptr_t)lua_topointer(L, index);
  if (lua_isinteger(L, index)) return ~(uint64_t)lua_tointeger(L, index);
  double number = lua_tonumber(L, index);
  uint64_t bits = 0;
  memcpy(&bits, &number, sizeof bits);
  return bits;
}

static bool holds_all_of(lua_State *L, int table, int other) {
  for (lua_pushnil(L); lua_next(L, other); lua_pop(L, 2)) {
    lua_pushvalue(L, -2);
    lua_rawget(L, table);
    if (!lua_rawequal(L, -1, -2) || bits_of(L, -1) != bits_of(L, -2)) {
      lua_pop(L, 3);
      return false;
    }
  }
  return true;
}

/* Replaces the table on top of the stack by an equal one seen lately, or else remembers it. */
static bool share_top(lua_State *L, uint64_t hash, lua_Integer count) {
  int table = lua_gettop(L);
  lua_Integer slot = 2 * (lua_Integer)((hash >> 32) % RECENT_SLOTS) + 1;
  lua_rawgeti(L, RECENT, slot + 1);
  bool same = lua_rawgeti(L, RECENT, slot) == LUA_TTABLE && lua_tointeger(L, -2) == count;
  same = same && holds_all_of(L, table + 2, table);
  if (same) {
    lua_replace(L, table);
  } else {
    lua_pushvalue(L, table);
    lua_rawseti(L, RECENT, slot);
    lua_pushinteger(L, count);
    lua_rawseti(L, RECENT, slot + 1);
  }
  lua_settop(L, table);
  return same;
}

static bool restore_top(lua_State *L, int depth);

static bool restore_table(lua_State *L, int depth) {
  bool shares = depth >= SHARED_FROM_DEPTH && lua_istable(L, RECENT);
  uint64_t hash = 0;
  lua_Integer count = 0;
  luaL_checkstack(L, 8, NULL);
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
    if (restore_top(L, depth + 1)) {
      lua_pushvalue(L, -2);
      lua_pushvalue(L, -2);
      lua_rawset(L, -5);
    }
    if (!shares || lua_isnil(L, -1)) continue;
    uint64_t mixed = (bits_of(L, -2) * 31 + bits_of(L, -1)) * 0x9e3779b97f4a7c15;
    hash += (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15;
    count++;
  }
  return shares && count > 0 && share_top(L, hash, count);
}

/* True if the value on top of the stack was replaced. */
static bool restore_top(lua_State *L, int depth) {
  int type = lua_type(L, -1);
  if (type == LUA_TTABLE) return restore_table(L, depth);
  if (type != LUA_TNUMBER && type != LUA_TLIGHTUSERDATA) return false;
  lua_Integer number = lua_tointeger(L, -1);
  lua_pop(L, 1);
  if (type == LUA_TLIGHTUSERDATA) {
    lua_pushnil(L);
  } else if (number < 0) {
    lua_rawgeti(L, NUMBERS, -number);
  } else {
    lua_pushinteger(L, number);
  }
  return true;
}

/* restore_numbers(parsed, numbers, recent) gives the value with its true numbers, and nil for each null. */
static int restore_numbers(lua_State *L) {
  luaL_checktype(L, NUMBERS, LUA_TTABLE);
  lua_settop(L, RECENT);
  lua_pushvalue(L, 1);
  restore_top(L, 0);
  return 1;
}

void gx_open_json(lua_State *L) {
  static const luaL_Reg functions[] = {{"set_numbers_aside", set_numbers_aside},
                                       {"restore_numbers", restore_numbers},
                                       {"write", gx_lua_write_json},
                                       {"exact_text", gx_lua_exact_text},
                                       {NULL, NULL}};
  luaL_newlib(L, functions);
}
