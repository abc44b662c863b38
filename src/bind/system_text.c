/* Text that is the same whatever locale the host has set. */
#include <string.h>

#include "bind/system.h"

locale_t gx_enter_c_locale(void) {
  return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

void gx_leave_c_locale(locale_t host) {
  locale_t ours = uselocale(host);
  if (ours != host) freelocale(ours);
}

int gx_compare_bytes(const char *a, size_t a_size, const char *b, size_t b_size) {
  int order = memcmp(a, b, a_size < b_size ? a_size : b_size);
  return order ? order : (a_size > b_size) - (a_size < b_size);
}

static int precedes(lua_State *L) {
  size_t a_size = 0, b_size = 0;
  const char *a = luaL_checklstring(L, 1, &a_size), *b = luaL_checklstring(L, 2, &b_size);
  lua_pushboolean(L, gx_compare_bytes(a, a_size, b, b_size) < 0);
  return 1;
}

static int in_c_locale(lua_State *L) {
  luaL_checktype(L, 1, LUA_TFUNCTION);
  locale_t host = gx_enter_c_locale();
  int status = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0);
  gx_leave_c_locale(host);
  return status == LUA_OK ? lua_gettop(L) : lua_error(L);
}

void gx_add_text_functions(lua_State *L) {
  static const luaL_Reg functions[] = {{"precedes", precedes}, {"in_c_locale", in_c_locale}, {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
