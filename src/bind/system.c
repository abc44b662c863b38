#include "bind/topics.h"

void gx_open_system(lua_State *L) {
  lua_newtable(L);
}
