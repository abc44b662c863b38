#include "bind/topics.h"

void gx_open_sass(lua_State *L) {
  lua_newtable(L);
}
