/* model.workload(machine, description): lowers a workload's roles and simulates its busiest SM. */
#include "bind/model.h"
#include "roles/workload.h"

#include <stdlib.h>

#define CODE "gpuexec.code"

enum { MOST_ENTRIES = 1024, MOST_COUNT = 1 << 24 };

static int optional_integer(lua_State *L, const char *key, lua_Integer max) {
  bool is_absent = lua_getfield(L, -1, key) == LUA_TNIL;
  lua_pop(L, 1);
  return is_absent ? 0 : (int)gx_integer_field(L, -1, key, 0, max);
}

static void read_entry(lua_State *L, gx_entry *entry) {
  luaL_checktype(L, -1, LUA_TTABLE);
  lua_getfield(L, -1, "class");
  entry->op = (gx_op)luaL_checkoption(L, -1, NULL, gx_op_names);
  lua_pop(L, 1);
  entry->index = optional_integer(L, "index", MOST_COUNT);
  entry->chains = (int)gx_integer_field(L, -1, "chains", 1, GX_MAX_CHAINS);
  entry->trips = optional_integer(L, "trips", MOST_COUNT);
  entry->run = (int)gx_integer_field(L, -1, "run", 1, MOST_ENTRIES);
  entry->rest = (int)gx_integer_field(L, -1, "rest", 1, MOST_ENTRIES);
  entry->after = gx_boolean_field(L, -1, "after");
  entry->stride = optional_integer(L, "stride", MOST_COUNT);
  entry->n = optional_integer(L, "n", 256);
  entry->work = optional_integer(L, "work", UINT16_MAX);
  entry->barrier = optional_integer(L, "id", GX_BARRIERS - 1);
  if (entry->op == GX_OP_GLOBAL_LOAD || entry->op == GX_OP_GLOBAL_STORE) {
    entry->slices = gx_number_field(L, -1, "slices", 1, 1e15);
    entry->slice_rows = gx_number_field(L, -1, "slice_rows", 1, 1e15);
    entry->uses_l1 = gx_boolean_field(L, -1, "uses_l1");
  }
}

/* Reads the list in a field of the table on top. Its memory is kept alive by the table at `keep`. */
static gx_body read_body(lua_State *L, const char *key, int keep) {
  gx_body body = {0};
  if (lua_getfield(L, -1, key) == LUA_TTABLE) {
    body.count = (int)lua_rawlen(L, -1);
    body.trips = optional_integer(L, "trips", INT32_MAX);
    gx_entry *entries = gx_push_scratch(L, (size_t)body.count, sizeof *entries);
    luaL_ref(L, keep);
    for (int i = 0; i < body.count; i++, lua_pop(L, 1)) {
      lua_rawgeti(L, -1, i + 1);
      read_entry(L, &entries[i]);
    }
    body.entries = entries;
  }
  lua_pop(L, 1);
  return body;
}

static void read_workload(lua_State *L, int table, gx_workload *workload, gx_role roles[GX_BLOCK_WARPS]) {
  workload->warps_per_block = (int)gx_integer_field(L, table, "warps", 1, GX_BLOCK_WARPS);
  workload->blocks = gx_integer_field(L, table, "blocks", 1, INT32_MAX);
  workload->resident_blocks = (int)gx_integer_field(L, table, "resident_blocks", 1, INT32_MAX);
  workload->l1_bytes = gx_number_field(L, table, "l1_bytes", 0, 1e15);
  workload->warm = gx_boolean_field(L, table, "warm");
  lua_newtable(L);
  int keep = lua_gettop(L), list = gx_table_field(L, table, "roles");
  luaL_argcheck(L, lua_rawlen(L, list) <= GX_BLOCK_WARPS, table, "too many roles");
  workload->roles = roles;
  workload->role_count = (int)lua_rawlen(L, list);
  for (int i = 0; i < workload->role_count; i++, lua_pop(L, 1)) {
    luaL_argcheck(L, lua_rawgeti(L, list, i + 1) == LUA_TTABLE, table, "a role must be a table");
    roles[i] = (gx_role){.warps = (uint32_t)gx_integer_field(L, -1, "warps", 1, UINT32_MAX),
                         .opening = read_body(L, "opening", keep),
                         .loops = {read_body(L, "loop", keep), read_body(L, "remainder", keep)},
                         .closing = read_body(L, "closing", keep),
                         .setup_instructions = optional_integer(L, "setup_instructions", MOST_COUNT),
                         .checksum_instructions = optional_integer(L, "checksum_instructions", MOST_COUNT)};
    luaL_argcheck(L, roles[i].loops[0].count > 0, table, "a role needs a loop");
  }
}

static int free_code(lua_State *L) {
  gx_code_buffer *code = luaL_checkudata(L, 1, CODE);
  free(code->instructions);
  *code = (gx_code_buffer){0};
  return 0;
}

static gx_code_buffer *push_code(lua_State *L) {
  const luaL_Reg events[] = {{"__gc", free_code}, {"__close", free_code}, {NULL, NULL}};
  gx_code_buffer *code = gx_push_scratch(L, 1, sizeof *code);
  if (luaL_newmetatable(L, CODE)) luaL_setfuncs(L, events, 0);
  lua_setmetatable(L, -2);
  lua_toclose(L, -1);
  return code;
}

int gx_lua_model_workload(lua_State *L) {
  const gx_machine *machine = gx_check_machine(L, 1);
  luaL_checktype(L, 2, LUA_TTABLE);
  gx_workload workload;
  gx_role roles[GX_BLOCK_WARPS];
  read_workload(L, 2, &workload, roles);

  gx_code_buffer *code = push_code(L);
  size_t starts[GX_BLOCK_WARPS + 1] = {0};
  for (int r = 0; r < workload.role_count; r++) {
    gx_lower_role(machine, &workload, &roles[r], code);
    starts[r + 1] = code->length;
  }
  if (code->failed) return luaL_error(L, "not enough memory");
  gx_stream streams[GX_BLOCK_WARPS] = {0};
  for (int r = 0; r < workload.role_count; r++) {
    for (int id = 0; id < GX_BLOCK_WARPS; id++) {
      if (roles[r].warps >> id & 1)
        streams[id] = (gx_stream){code->instructions + starts[r], starts[r + 1] - starts[r]};
    }
  }
  int sms = machine->memory.sms;
  int64_t tail = (workload.blocks - 1) % ((int64_t)sms * workload.resident_blocks) + 1;
  gx_sim_input input = {.streams = streams,
                        .warps_per_block = workload.warps_per_block,
                        .block_kinds = 1,
                        .blocks = (workload.blocks + sms - 1) / sms,
                        .spare_blocks = (int)(tail < workload.resident_blocks ? tail : workload.resident_blocks) - 1,
                        .resident_blocks = workload.resident_blocks,
                        .active_sms = workload.blocks < sms ? (int)workload.blocks : sms};
  return gx_return_simulation(L, machine, &input, 2);
}
