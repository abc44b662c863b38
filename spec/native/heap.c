/* heap() gives the bytes that malloc has handed out and not got back, the driver's included. */
#include <lauxlib.h>
#include <malloc.h>

static int bytes_in_use(lua_State *L) {
  struct mallinfo2 heap = mallinfo2();
  lua_pushinteger(L, (lua_Integer)heap.uordblks + (lua_Integer)heap.hblkhd);
  return 1;
}

int luaopen_spec_heap(lua_State *L) {
  lua_pushcfunction(L, bytes_in_use);
  return 1;
}
