#include "memory/access.h"
#include "bind/fields.h"
#include "bind/topics.h"

/* Arguments 2 to 4: a table from lane to address, the bytes for each lane, and whether it is a store. */
static gx_access read_access(lua_State *L, uint64_t addresses[GX_WARP_LANES]) {
  luaL_checktype(L, 2, LUA_TTABLE);
  lua_Integer bytes = luaL_checkinteger(L, 3);
  luaL_argcheck(L, bytes >= 1 && bytes <= 16 && (bytes & (bytes - 1)) == 0, 3, "must be 1, 2, 4, 8 or 16");
  gx_access access = {.addresses = addresses, .bytes = (int)bytes, .store = lua_toboolean(L, 4)};
  for (int lane = 0; lane < GX_WARP_LANES; lane++) {
    if (lua_geti(L, 2, lane) != LUA_TNIL) access.active |= (uint32_t)1 << lane;
    addresses[lane] = (uint64_t)lua_tointeger(L, -1);
    lua_pop(L, 1);
  }
  return access;
}

static int coalesce(lua_State *L) {
  static const char *const names[] = {"in_order", "segments", "lines", "cached_in_l2", "sectors", NULL};
  uint64_t addresses[GX_WARP_LANES];
  gx_coalescing rules = (gx_coalescing)luaL_checkoption(L, 1, NULL, names);
  gx_access access = read_access(L, addresses);
  gx_global_cost cost;
  gx_coalesce(rules, &access, &cost);
  lua_newtable(L);
  gx_set_integer(L, "requests", cost.requests);
  gx_set_integer(L, "transactions", cost.transactions);
  gx_set_integer(L, "bytes_moved", cost.bytes_moved);
  gx_set_integer(L, "bytes_used", cost.bytes_used);
  gx_set_integer(L, "sectors", cost.sectors);
  gx_set_integer(L, "lines", cost.lines);
  gx_set_integer(L, "wavefronts", cost.wavefronts);
  return 1;
}

static int bank_conflicts(lua_State *L) {
  static const char *const names[] = {"half_warp", "fermi", "kepler", "paired", "kepler_wide", NULL};
  uint64_t addresses[GX_WARP_LANES];
  gx_banking rules = (gx_banking)luaL_checkoption(L, 1, NULL, names);
  gx_access access = read_access(L, addresses);
  gx_shared_cost cost = gx_bank_conflicts(rules, &access);
  lua_newtable(L);
  gx_set_integer(L, "ways", cost.ways);
  gx_set_integer(L, "wavefronts", cost.wavefronts);
  gx_set_integer(L, "conflicts", cost.conflicts);
  gx_set_integer(L, "cycles", cost.cycles);
  return 1;
}

void gx_open_access(lua_State *L) {
  static const luaL_Reg functions[] = {{"coalesce", coalesce}, {"bank_conflicts", bank_conflicts}, {NULL, NULL}};
  luaL_newlib(L, functions);
}
