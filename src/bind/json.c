/* Keeps numbers exact on their way through lua-cjson, which reads each as a double. A short whole number survives that.
 * Any other is set aside, read by Lua, and stands in the text as the negative of its place in a list. An inner object
 * that has come before can be set aside in the same way, as text, so that what many lines repeat is parsed once. */
#include "bind/json.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "bind/fields.h"
#include "bind/topics.h"

enum { EXACT_DIGITS = 15, LONGEST_NUMBER = 200, INNER_DEPTH = 2, TEXT = 1, ASIDE = 2, SIGHTINGS = 3 };
enum { SIGHTING_BITS = 12 };

#define SIGHTINGS_TYPE "gpuexec.json_sightings"

static bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

static const char *after_string(const char *quote, const char *end) {
  const char *at = quote + 1;
  while (at < end && *at != '"')
    at += *at == '\\' ? 2 : 1;
  return at < end ? at + 1 : end;
}

static const char *after_object(const char *at, const char *end) {
  int depth = 0;
  do {
    depth += (*at == '{') - (*at == '}');
    at = *at == '"' ? after_string(at, end) : at + 1;
  } while (depth > 0 && at < end);
  return at;
}

/* Whether a text has probably been seen lately; from now on it has. */
static bool is_repeat(uint64_t *sightings, const char *text, size_t size) {
  uint64_t hash = size, word = 0;
  for (size_t at = 0; at + sizeof word <= size; at += sizeof word) {
    memcpy(&word, text + at, sizeof word);
    hash = ((hash << 23 | hash >> 41) ^ word) * 0x9e3779b97f4a7c15;
  }
  uint64_t *slot = &sightings[hash >> (64 - SIGHTING_BITS)], before = *slot;
  *slot = hash;
  return before == hash;
}

static int new_sightings(lua_State *L) {
  gx_push_scratch(L, 1 << SIGHTING_BITS, sizeof(uint64_t));
  luaL_newmetatable(L, SIGHTINGS_TYPE);
  lua_setmetatable(L, -2);
  return 1;
}

static const char *after_number(const char *at, bool *survives) {
  const char *start = at;
  while (is_digit(*at))
    at++;
  *survives = at - start <= EXACT_DIGITS;
  for (; is_digit(*at) || *at == '.' || *at == 'e' || *at == 'E' || *at == '-' || *at == '+'; at++)
    *survives = false;
  return at;
}

static bool push_number(lua_State *L, const char *start, size_t length) {
  char text[LONGEST_NUMBER + 1];
  if (length > LONGEST_NUMBER) return false;
  memcpy(text, start, length);
  text[length] = '\0';
  return lua_stringtonumber(L, text) != 0;
}

static void add_place(luaL_Buffer *out, lua_Integer place) {
  char text[GX_NUMBER_BYTES];
  luaL_addstring(out, gx_integer_text(-place, text));
}

/* set_aside(text, list, sightings) gives the text for the parser, and how much of the list it filled. */
static int set_aside(lua_State *L) {
  size_t size = 0;
  const char *at = luaL_checklstring(L, TEXT, &size), *end = at + size, *copied = at;
  luaL_checktype(L, ASIDE, LUA_TTABLE);
  uint64_t *sightings = luaL_testudata(L, SIGHTINGS, SIGHTINGS_TYPE);
  lua_Integer count = 0, depth = 0;
  luaL_Buffer out;
  luaL_buffinit(L, &out);
  while (at < end) {
    const char *start = at;
    bool stays = true;
    if (*at == '"') {
      at = after_string(at, end);
    } else if (*at == '-' || is_digit(*at)) {
      at = after_number(at, &stays);
    } else if (*at == '{' && sightings && depth == INNER_DEPTH) {
      at = after_object(at, end);
      stays = !is_repeat(sightings, start, (size_t)(at - start));
      depth += stays;
      at = stays ? start + 1 : at;
    } else {
      depth += (*at == '{') - (*at == '}');
      at++;
    }
    if (stays) continue;
    luaL_addlstring(&out, copied, (size_t)(start - copied));
    copied = at;
    if (*start == '{') {
      lua_pushlstring(L, start, (size_t)(at - start));
    } else if (!push_number(L, start, (size_t)(at - start))) {
      luaL_addchar(&out, '?'); /* for the parser to refuse */
      continue;
    }
    lua_rawseti(L, ASIDE, ++count);
    add_place(&out, count);
  }
  luaL_addlstring(&out, copied, (size_t)(end - copied));
  luaL_pushresult(&out);
  lua_pushinteger(L, count);
  return 2;
}

/* Pushes what a number or a null in the parser's output stands for. */
static void push_meaning(lua_State *L, int index, int type) {
  lua_Integer number = (lua_Integer)lua_tonumber(L, index);
  if (type == LUA_TLIGHTUSERDATA) {
    lua_pushnil(L);
  } else if (number < 0) {
    lua_rawgeti(L, ASIDE, -number);
  } else {
    lua_pushinteger(L, number);
  }
}

static void mend_table(lua_State *L) {
  luaL_checkstack(L, 4, NULL);
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
    int type = lua_type(L, -1);
    if (type == LUA_TTABLE) mend_table(L);
    if (type != LUA_TNUMBER && type != LUA_TLIGHTUSERDATA) continue;
    lua_pushvalue(L, -2);
    push_meaning(L, -2, type);
    lua_rawset(L, -5);
  }
}

/* put_back(parsed, list) gives the value with all that was set aside, and nil for each null. */
static int put_back(lua_State *L) {
  luaL_checktype(L, ASIDE, LUA_TTABLE);
  int type = lua_type(L, 1);
  lua_pushvalue(L, 1);
  if (type == LUA_TTABLE) mend_table(L);
  if (type == LUA_TNUMBER || type == LUA_TLIGHTUSERDATA) push_meaning(L, 1, type);
  return 1;
}

void gx_open_json(lua_State *L) {
  static const luaL_Reg functions[] = {{"set_aside", set_aside},          {"put_back", put_back},
                                       {"sightings", new_sightings},      {"write", gx_lua_write_json},
                                       {"exact_text", gx_lua_exact_text}, {NULL, NULL}};
  luaL_newlib(L, functions);
}
