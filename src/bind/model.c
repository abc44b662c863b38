#include "bind/topics.h"

void gx_open_model(lua_State *L) {
  lua_newtable(L);
}
