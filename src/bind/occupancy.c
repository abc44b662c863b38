#include "bind/topics.h"

void gx_open_occupancy(lua_State *L) {
  lua_newtable(L);
}
