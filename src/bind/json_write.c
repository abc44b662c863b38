/* The one text of a value: keys in the order of their bytes, and the fewest digits that read back as the same number.
 * Journals hold digests of this text, so it must never change. lua-cjson neither sorts nor writes enough digits. */
#include "bind/json.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "bind/system.h"

enum { VALUE = 1, INDENT = 2, EMPTY_OBJECT = 3, STORAGE = 4, DEEPEST = 200, KEYS_ON_THE_STACK = 32 };

/* Not a luaL_Buffer, which must stay on top of the stack. */
typedef struct {
  lua_State *L;
  char *text;
  size_t size, capacity;
  bool indent;
} writer;

typedef struct {
  const char *name;
  size_t length;
  int slot; /* of the value, on Lua's stack */
} member;

static void add(writer *w, const char *text, size_t size) {
  if (size > w->capacity - w->size) {
    w->capacity = 2 * (w->size + size);
    w->text = memcpy(lua_newuserdatauv(w->L, w->capacity, 0), w->text, w->size);
    lua_replace(w->L, STORAGE);
  }
  memcpy(w->text + w->size, text, size);
  w->size += size;
}

static void add_text(writer *w, const char *text) {
  add(w, text, strlen(text));
}

const char *gx_integer_text(lua_Integer number, char text[GX_NUMBER_BYTES]) {
  char *first = text + GX_NUMBER_BYTES - 1;
  uint64_t rest = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
  *first = '\0';
  do
    *--first = (char)('0' + rest % 10);
  while (rest /= 10);
  if (number < 0) *--first = '-';
  return first;
}

static const char *exact_text(lua_State *L, int index, char text[GX_NUMBER_BYTES]) {
  if (lua_isinteger(L, index)) return gx_integer_text(lua_tointeger(L, index), text);
  double number = lua_tonumber(L, index);
  locale_t host = gx_enter_c_locale();
  int length = 0;
  for (int digits = 15; digits <= 17; digits++) {
    length = snprintf(text, GX_NUMBER_BYTES, "%.*g", digits, number);
    if (digits == 17 || strtod(text, NULL) == number) break;
  }
  gx_leave_c_locale(host);
  if (strspn(text, "-0123456789") == (size_t)length) memcpy(text + length, ".0", sizeof ".0");
  return text;
}

int gx_lua_exact_text(lua_State *L) {
  char text[GX_NUMBER_BYTES];
  luaL_checktype(L, 1, LUA_TNUMBER);
  lua_pushstring(L, exact_text(L, 1, text));
  return 1;
}

static void add_number(writer *w, int index) {
  char text[GX_NUMBER_BYTES];
  double number = lua_tonumber(w->L, index);
  if (isfinite(number)) {
    add_text(w, exact_text(w->L, index, text));
  } else {
    add_text(w, isnan(number) ? "null" : number > 0 ? "1e999" : "-1e999");
  }
}

/* The bytes of the character here if it is one to escape, such as a control or an invisible one, or else 0. */
static size_t escaped_length(const unsigned char *at, unsigned *code) {
  static const unsigned invisible[][2] = {{0x80, 0x9f},     {0xad, 0xad},     {0x600, 0x604},   {0x70f, 0x70f},
                                          {0x17b4, 0x17b5}, {0x200c, 0x200f}, {0x2028, 0x202f}, {0x2060, 0x206f},
                                          {0xfeff, 0xfeff}, {0xfff0, 0xffff}};
  *code = *at;
  if (*at < 0x80) return *at < ' ' || *at == '"' || *at == '\\' || *at == 0x7f;
  size_t length = *at < 0xc2 || *at == 0xe0 || *at > 0xef ? 0 : *at < 0xe0 ? 2 : 3;
  *code &= length == 2 ? 0x1f : 0x0f;
  for (size_t i = 1; i < length; i++) {
    if (at[i] >> 6 != 2) return 0;
    *code = *code << 6 | (at[i] & 0x3f);
  }
  for (size_t i = 0; i < sizeof invisible / sizeof *invisible; i++) {
    if (*code >= invisible[i][0] && *code <= invisible[i][1]) return length;
  }
  return 0;
}

static void add_string(writer *w, const char *text, size_t size) {
  static const char plain[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
  size_t copied = 0;
  add(w, "\"", 1);
  for (size_t at = 0; at < size; at++) {
    unsigned code = 0;
    size_t length = escaped_length((const unsigned char *)text + at, &code);
    if (length == 0) continue;
    const char *known = length == 1 && code ? strchr(plain, (int)code) : NULL;
    char escape[GX_NUMBER_BYTES] = {'\\', (char)(known ? letters[known - plain] : 0)};
    if (!known) (void)snprintf(escape, sizeof escape, "\\u%04x", code);
    add(w, text + copied, at - copied);
    add_text(w, escape);
    copied = at + length;
  }
  add(w, text + copied, size - copied);
  add(w, "\"", 1);
}

static void add_line_break(writer *w, int depth) {
  if (!w->indent) return;
  add(w, "\n", 1);
  for (int i = 0; i < depth; i++)
    add(w, "  ", 2);
}

static int compare_members(const void *left, const void *right) {
  const member *a = left, *b = right;
  return gx_compare_bytes(a->name, a->length, b->name, b->length);
}

static void add_value(writer *w, int index, int depth);

static void add_object(writer *w, int table, size_t count, int depth) {
  lua_State *L = w->L;
  member few[KEYS_ON_THE_STACK];
  member *members = count <= KEYS_ON_THE_STACK ? few : lua_newuserdatauv(L, count * sizeof *members, 0);
  luaL_checkstack(L, count < LUAI_MAXSTACK ? 2 * (int)count + LUA_MINSTACK : LUAI_MAXSTACK, "too many keys for JSON");
  lua_pushnil(L);
  for (size_t i = 0; i < count && lua_next(L, table); i++) {
    lua_pushvalue(L, -2); /* the next turn's key; the one below may become text */
    if (lua_type(L, -1) == LUA_TNUMBER) {
      char text[GX_NUMBER_BYTES];
      lua_pushstring(L, exact_text(L, -1, text));
      lua_replace(L, -4);
    } else if (lua_type(L, -1) != LUA_TSTRING) {
      luaL_error(L, "a %s can't be a key in JSON", luaL_typename(L, -1));
    }
    members[i].name = lua_tolstring(L, -3, &members[i].length);
    members[i].slot = lua_gettop(L) - 1;
  }
  qsort(members, count, sizeof *members, compare_members);
  add(w, "{", 1);
  for (size_t i = 0; i < count; i++) {
    if (i > 0) add(w, ",", 1);
    add_line_break(w, depth + 1);
    add_string(w, members[i].name, members[i].length);
    add(w, ":", 1);
    add_value(w, members[i].slot, depth + 1);
  }
  add_line_break(w, depth);
  add(w, "}", 1);
}

static void add_list(writer *w, int table, size_t count, int depth) {
  add(w, "[", 1);
  for (size_t i = 1; i <= count; i++) {
    if (i > 1) add(w, ",", 1);
    lua_rawgeti(w->L, table, (lua_Integer)i);
    add_value(w, lua_gettop(w->L), depth + 1);
    lua_pop(w->L, 1);
  }
  add(w, "]", 1);
}

/* The index of a table with what `pairs` gives, which for a read-only view is not its own contents. */
static int contents_of(lua_State *L, int table) {
  if (luaL_getmetafield(L, table, "__pairs") == LUA_TNIL) return table;
  lua_pushvalue(L, table);
  lua_call(L, 1, 3);
  lua_newtable(L);
  int copy = lua_gettop(L);
  for (;;) {
    for (int i = 3; i > 0; i--)
      lua_pushvalue(L, copy - i);
    lua_call(L, 2, 2);
    if (lua_isnil(L, -2)) return copy;
    lua_copy(L, -2, copy - 1);
    lua_rawset(L, copy);
  }
}

static void add_table(writer *w, int index, int depth) {
  lua_State *L = w->L;
  if (depth > DEEPEST) {
    luaL_error(L, "a table that contains itself, or nests deeper than %d, can't be written as JSON", DEEPEST);
  }
  luaL_checkstack(L, LUA_MINSTACK, NULL);
  int top = lua_gettop(L), table = contents_of(L, index);
  size_t count = 0, in_list = 0, length = lua_rawlen(L, table);
  for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
    count++;
    in_list += lua_isinteger(L, -2) && (lua_Unsigned)lua_tointeger(L, -2) - 1 < length;
  }
  bool is_list = in_list == count && count == length && !lua_rawequal(L, index, EMPTY_OBJECT);
  (is_list ? add_list : add_object)(w, table, count, depth);
  lua_settop(L, top);
}

static void add_value(writer *w, int index, int depth) {
  size_t size = 0;
  switch (lua_type(w->L, index)) {
  case LUA_TNIL: add_text(w, "null"); break;
  case LUA_TBOOLEAN: add_text(w, lua_toboolean(w->L, index) ? "true" : "false"); break;
  case LUA_TNUMBER: add_number(w, index); break;
  case LUA_TTABLE: add_table(w, index, depth); break;
  case LUA_TSTRING: {
    const char *text = lua_tolstring(w->L, index, &size);
    add_string(w, text, size);
    break;
  }
  default: luaL_error(w->L, "a %s can't be written as JSON", luaL_typename(w->L, index));
  }
}

/* write(value, indent, empty_object) */
int gx_lua_write_json(lua_State *L) {
  char first[4096];
  writer w = {L, first, 0, sizeof first, lua_toboolean(L, INDENT)};
  lua_settop(L, STORAGE);
  add_value(&w, VALUE, 0);
  lua_pushlstring(L, w.text, w.size);
  return 1;
}
