#include "model/occupancy.h"
#include "bind/fields.h"
#include "bind/topics.h"

#include <string.h>

#define CAPACITY "gpuexec.capacity"

enum {
  MOST_THREADS = 1 << 20,
  MOST_REGISTERS = 1 << 16,
  MOST_BYTES = 1 << 30,
  MOST_BARRIERS = 16,
  MOST_OF_ANY = 1 << 24
};

static int count_field(lua_State *L, const char *key, int min) {
  return (int)gx_integer_field(L, 1, key, min, MOST_OF_ANY);
}

static int count_argument(lua_State *L, int index, int min, int max) {
  lua_Integer value = luaL_checkinteger(L, index);
  luaL_argcheck(L, value >= min && value <= max, index, "out of range");
  return (int)value;
}

static void read_carveouts(lua_State *L, gx_sm_capacity *sm) {
  int list = gx_table_field(L, 1, "shared_carveouts");
  lua_Integer count = luaL_len(L, list);
  luaL_argcheck(L, count >= 1 && count <= GX_MAX_CARVEOUTS, 1, "too few or too many carve-outs");
  sm->carveout_count = (int)count;
  for (int i = 0; i < sm->carveout_count; i++) {
    lua_geti(L, list, i + 1);
    sm->carveouts[i] = count_argument(L, lua_gettop(L), 0, MOST_OF_ANY);
    lua_pop(L, 1);
  }
  lua_pop(L, 1);
}

static void read_coarse_register_counts(lua_State *L, gx_sm_capacity *sm) {
  int list = gx_table_field(L, 1, "coarse_register_counts");
  for (int i = 1; lua_geti(L, list, i) != LUA_TNIL; i++) {
    sm->coarse_register_counts |= (uint64_t)1 << count_argument(L, lua_gettop(L), 1, 63);
    lua_pop(L, 1);
  }
  lua_pop(L, 2);
}

static int new_capacity(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  lua_settop(L, 3);
  gx_sm_capacity *sm = gx_push_scratch(L, 1, sizeof *sm);
  sm->max_threads_per_block = (int)gx_integer_field(L, 1, "max_threads_per_block", 1, MOST_THREADS);
  sm->max_warps_per_sm = count_field(L, "max_warps_per_sm", 1);
  sm->max_blocks_per_sm = count_field(L, "max_blocks_per_sm", 1);
  sm->barriers_per_sm = count_field(L, "barriers_per_sm", 0);
  sm->registers_per_sm = count_field(L, "registers_per_sm", 1);
  sm->registers_per_block = count_field(L, "registers_per_block", 1);
  sm->max_registers_per_thread = count_field(L, "max_registers_per_thread", 1);
  sm->register_ceiling = count_field(L, "register_ceiling", 1);
  sm->register_unit = count_field(L, "register_unit", 1);
  sm->register_partitions = count_field(L, "register_partitions", 1);
  sm->launch_partitions = count_field(L, "launch_partitions", 1);
  sm->shared_per_block_optin = count_field(L, "shared_per_block_optin", 0);
  sm->reserved_shared = count_field(L, "reserved_shared", 0);
  sm->shared_unit = count_field(L, "shared_unit", 1);
  sm->registers_by_block = lua_toboolean(L, 2);
  sm->overflow_to_largest = lua_toboolean(L, 3);
  read_carveouts(L, sm);
  read_coarse_register_counts(L, sm);
  luaL_setmetatable(L, CAPACITY);
  return 1;
}

/* Arguments 2 to 6 of every query. They are positional because this is the hot path of a sweep. */
static gx_block_needs block_arguments(lua_State *L) {
  gx_block_needs block;
  block.threads = count_argument(L, 2, 1, MOST_THREADS);
  block.registers = count_argument(L, 3, 0, MOST_REGISTERS);
  block.shared = count_argument(L, 4, 0, MOST_BYTES);
  block.barriers = count_argument(L, 5, 0, MOST_BARRIERS);
  block.carveout = count_argument(L, 6, 0, 100);
  return block;
}

/* Sweeps ask by the million, and walking a table costs far less here than in Lua. Returns the device and the block's
   five numbers, or nothing if the query is anything but known keys with numbers in range: Lua then takes a close look.
 */
static int plain_query(lua_State *L) {
  static const struct {
    char key[12];
    size_t length;
    lua_Integer most;
  } fields[] = {{"threads", 7, MOST_THREADS},
                {"registers", 9, MOST_REGISTERS},
                {"shared", 6, MOST_BYTES},
                {"barriers", 8, MOST_BARRIERS},
                {"carveout", 8, 100}};
  enum { FIELDS = sizeof fields / sizeof fields[0], DEVICE = 2, KEY, VALUE };
  lua_Integer values[FIELDS] = {0, 0, 0, 1, 100};
  if (lua_type(L, 1) != LUA_TTABLE || lua_getmetatable(L, 1)) return 0;
  for (lua_settop(L, KEY); lua_next(L, 1); lua_settop(L, KEY)) {
    if (lua_type(L, KEY) != LUA_TSTRING) return 0;
    size_t length = 0;
    const char *key = lua_tolstring(L, KEY, &length);
    int i = 0;
    while (i < FIELDS && (fields[i].key[0] != key[0] || fields[i].length != length))
      i++;
    if (i == FIELDS && length == strlen("device") && strcmp(key, "device") == 0) {
      lua_copy(L, VALUE, DEVICE);
      continue;
    }
    if (i == FIELDS || memcmp(key, fields[i].key, length) != 0 || !lua_isinteger(L, VALUE)) return 0;
    values[i] = lua_tointeger(L, VALUE);
    if (values[i] < 0 || values[i] > fields[i].most) return 0;
  }
  if (values[0] == 0) return 0;
  for (int i = 0; i < FIELDS; i++)
    lua_pushinteger(L, values[i]);
  return 1 + FIELDS;
}

static int calculate(lua_State *L) {
  const gx_sm_capacity *sm = luaL_checkudata(L, 1, CAPACITY);
  gx_block_needs block = block_arguments(L);
  gx_occupancy occupancy = gx_occupancy_of(sm, &block);
  lua_pushinteger(L, occupancy.blocks);
  lua_pushinteger(L, (lua_Integer)occupancy.blocks * occupancy.warps_per_block);
  for (int i = 0; i < GX_LIMIT_COUNT; i++) {
    if (occupancy.limits[i] == GX_NO_LIMIT) {
      lua_pushnil(L);
    } else {
      lua_pushinteger(L, occupancy.limits[i]);
    }
  }
  lua_pushinteger(L, occupancy.registers_allocated);
  lua_pushinteger(L, occupancy.shared_allocated);
  lua_pushinteger(L, occupancy.shared_configured);
  lua_pushinteger(L, occupancy.registers_checked);
  return GX_LIMIT_COUNT + 6;
}

static int search(lua_State *L, int (*find)(const gx_sm_capacity *, const gx_block_needs *, int)) {
  const gx_sm_capacity *sm = luaL_checkudata(L, 1, CAPACITY);
  gx_block_needs block = block_arguments(L);
  lua_pushinteger(L, find(sm, &block, count_argument(L, 7, 0, MOST_BYTES)));
  return 1;
}

static int best_block_size(lua_State *L) {
  return search(L, gx_best_block_size);
}

static int max_registers(lua_State *L) {
  return search(L, gx_max_registers);
}

static int max_shared(lua_State *L) {
  return search(L, gx_max_shared);
}

static int waves(lua_State *L) {
  lua_Integer grid_blocks = luaL_checkinteger(L, 1);
  luaL_argcheck(L, grid_blocks > 0, 1, "out of range");
  gx_waves result =
      gx_waves_of(grid_blocks, count_argument(L, 2, 1, MOST_OF_ANY), count_argument(L, 3, 1, MOST_OF_ANY));
  lua_pushinteger(L, result.waves);
  lua_pushinteger(L, result.blocks_per_wave);
  lua_pushinteger(L, result.tail_blocks);
  return 3;
}

void gx_open_occupancy(lua_State *L) {
  static const luaL_Reg functions[] = {{"capacity", new_capacity},
                                       {"plain_query", plain_query},
                                       {"calculate", calculate},
                                       {"best_block_size", best_block_size},
                                       {"max_registers", max_registers},
                                       {"max_shared", max_shared},
                                       {"waves", waves},
                                       {NULL, NULL}};
  luaL_newmetatable(L, CAPACITY);
  lua_pop(L, 1);
  luaL_newlib(L, functions);
}
