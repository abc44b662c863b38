#include "bind/topics.h"

void gx_open_access(lua_State *L) {
  lua_newtable(L);
}
