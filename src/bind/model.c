/* gpuexec.core.model: the simulator, for workloads and for streams written out instruction by instruction. */
#include "bind/model.h"
#include "bind/topics.h"

enum { MOST_TIMELINE_CYCLES = 1000000 };

int gx_return_simulation(lua_State *L, const gx_machine *machine, gx_sim_input *input, int options) {
  gx_sim_result *result = gx_push_scratch(L, 1, sizeof *result);
  input->exact = gx_boolean_field(L, options, "exact");
  bool has_timeline = lua_getfield(L, options, "timeline") != LUA_TNIL;
  const char *problem = gx_simulate(machine, input, result);
  if (problem) {
    luaL_pushfail(L);
    lua_pushstring(L, problem);
    return 2;
  }
  gx_push_sim_result(L, machine, result);
  if (has_timeline) {
    gx_push_timeline(L, machine, input, gx_integer_field(L, options, "timeline", 1, MOST_TIMELINE_CYCLES));
    lua_setfield(L, -2, "spans");
  }
  return 1;
}

static double optional_number(lua_State *L, const char *key, double absent, double max) {
  bool is_absent = lua_getfield(L, -1, key) == LUA_TNIL;
  lua_pop(L, 1);
  return is_absent ? absent : gx_number_field(L, -1, key, 0, max);
}

static uint8_t byte_field(lua_State *L, const char *key, int absent) {
  return (uint8_t)optional_number(L, key, absent, UINT8_MAX);
}

static gx_instruction read_instruction(lua_State *L) {
  static const char *const sources[GX_OPERANDS] = {"a", "b", "c"};
  static const char *const widths[GX_OPERANDS] = {"a_width", "b_width", "c_width"};
  luaL_checktype(L, -1, LUA_TTABLE);
  lua_rawgeti(L, -1, 1);
  gx_instruction instruction = gx_plain_instruction((gx_op)luaL_checkoption(L, -1, NULL, gx_op_names));
  lua_pop(L, 1);
  instruction.flags =
      (gx_boolean_field(L, -1, "yields") ? GX_YIELDS : 0) | (gx_boolean_field(L, -1, "commits") ? GX_COMMITS : 0);
  instruction.stall = byte_field(L, "stall", 1);
  instruction.wait_mask = byte_field(L, "wait_mask", 0);
  instruction.write_scoreboard = byte_field(L, "write_scoreboard", GX_NO_SCOREBOARD);
  instruction.read_scoreboard = byte_field(L, "read_scoreboard", GX_NO_SCOREBOARD);
  instruction.barrier = byte_field(L, "barrier", 0);
  instruction.destination = byte_field(L, "destination", GX_NO_REGISTER);
  instruction.reuse = byte_field(L, "reuse", 0);
  instruction.work = (uint16_t)optional_number(L, "work", 1, UINT16_MAX);
  for (int slot = 0; slot < GX_OPERANDS; slot++) {
    instruction.source[slot] = byte_field(L, sources[slot], GX_NO_REGISTER);
    instruction.width[slot] = byte_field(L, widths[slot], 1);
  }
  instruction.traffic.wavefronts = (float)optional_number(L, "wavefronts", 0, 1e6);
  instruction.traffic.l2_sectors = (float)optional_number(L, "l2_sectors", 0, 1e6);
  instruction.traffic.dram_sectors = (float)optional_number(L, "dram_sectors", 0, 1e6);
  if (instruction.op == GX_OP_LOOP_BEGIN) instruction.trips = gx_integer_field(L, -1, "trips", 1, LUA_MAXINTEGER);
  return instruction;
}

static int simulate_streams(lua_State *L) {
  const gx_machine *machine = gx_check_machine(L, 1);
  luaL_checktype(L, 2, LUA_TTABLE);
  gx_stream streams[GX_WARP_LANES];
  gx_sim_input input = {.streams = streams, .block_kinds = 1, .active_sms = machine->memory.sms};
  input.blocks = (int64_t)optional_number(L, "blocks", 1, INT32_MAX);
  input.resident_blocks = (int)optional_number(L, "resident_blocks", 1, GX_MAX_RESIDENT_WARPS);
  input.warps_per_block = (int)lua_rawlen(L, 2);
  luaL_argcheck(L, input.warps_per_block <= GX_WARP_LANES, 2, "a block has at most 32 warps");
  luaL_checkstack(L, 2 * GX_WARP_LANES + LUA_MINSTACK, NULL);
  for (int id = 0; id < input.warps_per_block; id++) {
    luaL_argcheck(L, lua_rawgeti(L, 2, id + 1) == LUA_TTABLE, 2, "a warp must be a list of instructions");
    size_t length = lua_rawlen(L, -1);
    gx_instruction *instructions = gx_push_scratch(L, length, sizeof *instructions);
    for (size_t i = 0; i < length; i++, lua_pop(L, 1)) {
      lua_rawgeti(L, -2, (lua_Integer)i + 1);
      instructions[i] = read_instruction(L);
    }
    streams[id] = (gx_stream){instructions, length};
  }
  return gx_return_simulation(L, machine, &input, 2);
}

void gx_open_model(lua_State *L) {
  const luaL_Reg functions[] = {{"machine", gx_lua_new_machine},
                                {"workload", gx_lua_model_workload},
                                {"streams", simulate_streams},
                                {NULL, NULL}};
  luaL_newlib(L, functions);
}
