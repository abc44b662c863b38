#include "bind/topics.h"

void gx_open_compiler(lua_State *L) {
  lua_newtable(L);
}
