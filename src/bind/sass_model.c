/* program:model(launch): executes a launch's sampled blocks and times them. */
#include "bind/machine.h"
#include "bind/recipe.h"
#include "bind/sass.h"
#include "launch/predict.h"

#define MODEL "gpuexec.sass.model"

enum { MAX_BUFFERS = 8190, MAX_SHARED_BYTES = 1 << 22, MAX_PARAMETER_BASE = 1 << 16 };

static const char *const assumption_names[GX_ASSUME_COUNT] = {
    "unknown_opcode", "typical_iterations", "skipped_values", "other_block", "own_writes", "tickets", "earlier_blocks",
    "uninitialised",  "fast_path",          "clock",          "placement",   "printf",     "sleep",   "mbarrier",
};

static void read_shape(lua_State *L, int table, const char *key, lua_Integer limit, uint32_t shape[3]) {
  int list = gx_table_field(L, table, key);
  for (int axis = 0; axis < 3; axis++) {
    lua_geti(L, list, axis + 1);
    lua_Integer size = lua_tointeger(L, -1);
    if (size < 1 || size > limit) luaL_error(L, "%s must be three sizes from 1 to %I", key, limit);
    shape[axis] = (uint32_t)size;
    lua_pop(L, 1);
  }
  lua_pop(L, 1);
}

/* The table keeps the string alive. */
static gx_text text_field(lua_State *L, int table, const char *key) {
  gx_text text;
  if (lua_getfield(L, table, key) != LUA_TSTRING) luaL_error(L, "%s must be a string", key);
  text.start = lua_tolstring(L, -1, &text.length);
  lua_pop(L, 1);
  return text;
}

/* Leaves the list, and an array of its length above it, on the stack. */
static void *push_list(lua_State *L, int table, const char *key, size_t size, size_t *count) {
  *count = lua_rawlen(L, gx_table_field(L, table, key));
  if (*count > MAX_BUFFERS) luaL_error(L, "a launch can have %d %s, not %I", MAX_BUFFERS, key, (lua_Integer)*count);
  return gx_push_scratch(L, *count, size);
}

static void push_entry(lua_State *L, int list, size_t index) {
  if (lua_rawgeti(L, list, (lua_Integer)index + 1) != LUA_TTABLE) luaL_error(L, "a list's entries must be tables");
}

static void read_lists(lua_State *L, int table, gx_sass_launch *launch) {
  gx_recipe *buffers = push_list(L, table, "buffers", sizeof *buffers, &launch->buffer_count);
  int list = lua_gettop(L) - 1;
  luaL_checkstack(L, 2 * (int)launch->buffer_count + LUA_MINSTACK, NULL);
  for (size_t i = 0; i < launch->buffer_count; i++) {
    push_entry(L, list, i);
    gx_check_recipe(L, -1, &buffers[i]);
    if (buffers[i].bytes >> (GX_BUFFER_SHIFT - 1)) luaL_error(L, "a prediction's buffers must be under 8 TiB each");
  }
  gx_pointer *pointers = push_list(L, table, "pointers", sizeof *pointers, &launch->pointer_count);
  for (size_t i = 0; i < launch->pointer_count; i++, lua_pop(L, 1)) {
    push_entry(L, -2, i);
    pointers[i].parameter_offset = (uint32_t)gx_integer_field(L, -1, "offset", 0, UINT16_MAX);
    pointers[i].buffer = (uint32_t)gx_integer_field(L, -1, "buffer", 1, (lua_Integer)launch->buffer_count) - 1;
    pointers[i].byte_offset = (uint64_t)gx_integer_field(L, -1, "byte_offset", LUA_MININTEGER, LUA_MAXINTEGER);
  }
  gx_constant *constants = push_list(L, table, "constants", sizeof *constants, &launch->constant_count);
  for (size_t i = 0; i < launch->constant_count; i++, lua_pop(L, 1)) {
    push_entry(L, -2, i);
    constants[i] =
        (gx_constant){(uint64_t)gx_integer_field(L, -1, "offset", 0, UINT32_MAX), text_field(L, -1, "bytes")};
  }
  launch->buffers = buffers;
  launch->pointers = pointers;
  launch->constants = constants;
}

static void read_launch(lua_State *L, int table, gx_sass_launch *launch, gx_traffic_launch *memory) {
  enum { MAX_THREADS = GX_LANES * GX_MAX_WARPS };
  read_shape(L, table, "grid", INT32_MAX, launch->grid);
  read_shape(L, table, "block", MAX_THREADS, launch->block);
  if (launch->grid[1] > UINT16_MAX || launch->grid[2] > UINT16_MAX) luaL_error(L, "a grid's y and z are at most 65535");
  if (gx_warps_per_block(launch) > GX_MAX_WARPS) luaL_error(L, "a block can have at most %d threads", MAX_THREADS);
  launch->shared_base = (uint32_t)gx_integer_field(L, table, "shared_base", 0, MAX_SHARED_BYTES);
  launch->static_shared = (uint32_t)gx_integer_field(L, table, "static_shared", 0, MAX_SHARED_BYTES);
  launch->dynamic_shared = (uint32_t)gx_integer_field(L, table, "dynamic_shared", 0, MAX_SHARED_BYTES);
  launch->parameter_base = (uint32_t)gx_integer_field(L, table, "parameter_base", 0, MAX_PARAMETER_BASE);
  launch->parameters = text_field(L, table, "parameters");
  launch->clock_mhz = gx_number_field(L, table, "clock_mhz", 1e-3, 1e9);
  launch->budget = (uint64_t)gx_integer_field(L, table, "budget", 1, INT32_MAX);
  launch->exact = gx_boolean_field(L, table, "exact");
  memory->sms = launch->sms = (uint32_t)gx_integer_field(L, table, "sms", 1, INT32_MAX);
  memory->resident_blocks = (uint32_t)gx_integer_field(L, table, "resident_blocks", 1, UINT16_MAX);
  memory->l1_bytes = gx_number_field(L, table, "l1_bytes", 0, 1e15);
  memory->l2_bytes = gx_number_field(L, table, "l2_bytes", 0, 1e15);
  memory->warm = gx_boolean_field(L, table, "warm");
  uint64_t blocks = gx_blocks_in_grid(launch), places = (uint64_t)memory->sms * memory->resident_blocks;
  launch->concurrent_blocks = blocks < places ? blocks : places;
  read_lists(L, table, launch);
}

static int free_model(lua_State *L) {
  gx_free_sass_model(luaL_checkudata(L, 1, MODEL));
  return 0;
}

static gx_sass_model *push_model(lua_State *L) {
  const luaL_Reg events[] = {{"__gc", free_model}, {"__close", free_model}, {NULL, NULL}};
  gx_sass_model *model = gx_push_scratch(L, 1, sizeof *model);
  if (luaL_newmetatable(L, MODEL)) luaL_setfuncs(L, events, 0);
  lua_setmetatable(L, -2);
  lua_toclose(L, -1);
  return model;
}

static void set_counts(lua_State *L, const gx_sass_model *model) {
  const gx_counts *counts = &model->sample.counts;
  gx_set_number(L, "instructions", counts->instructions);
  gx_set_number(L, "thread_instructions", counts->thread_instructions);
  lua_newtable(L);
  gx_set_number(L, "global_requests", counts->global_requests);
  gx_set_number(L, "global_sectors", counts->global_sectors);
  gx_set_number(L, "global_bytes", counts->global_bytes);
  gx_set_number(L, "local_sectors", counts->local_sectors);
  gx_set_number(L, "shared_wavefronts", counts->shared_wavefronts);
  gx_set_number(L, "bank_conflicts", counts->bank_conflicts);
  gx_set_number(L, "l2_sectors", model->traffic.l2_read_sectors + model->traffic.l2_write_sectors);
  gx_set_number(L, "dram_bytes",
                (model->traffic.dram_read_sectors + model->traffic.dram_write_sectors) * GX_SECTOR_BYTES);
  gx_set_number(L, "l2_read_sectors", model->traffic.l2_read_sectors);
  gx_set_number(L, "l2_write_sectors", model->traffic.l2_write_sectors);
  gx_set_number(L, "dram_read_bytes", model->traffic.dram_read_sectors * GX_SECTOR_BYTES);
  gx_set_number(L, "dram_write_bytes", model->traffic.dram_write_sectors * GX_SECTOR_BYTES);
  lua_setfield(L, -2, "memory");
}

static void set_sample(lua_State *L, const gx_sample *sample) {
  lua_newtable(L);
  gx_set_integer(L, "blocks", (lua_Integer)sample->executed_blocks);
  gx_set_integer(L, "kinds", (lua_Integer)sample->kinds.count);
  gx_set_integer(L, "instructions", (lua_Integer)sample->executed_instructions);
  gx_set_boolean(L, "uneven", sample->uneven);
  lua_setfield(L, -2, "sampled");
}

static void set_assumptions(lua_State *L, const gx_program *program, const uint16_t *assumed) {
  lua_newtable(L);
  for (int kind = 0; kind < GX_ASSUME_COUNT; kind++) {
    for (size_t i = 0; i < program->codes.count; i++) {
      if (!(assumed[i] >> kind & 1)) continue;
      lua_newtable(L);
      gx_set_string(L, "kind", assumption_names[kind]);
      gx_set_integer(L, "instruction", (lua_Integer)i);
      lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
    }
  }
  lua_setfield(L, -2, "assumed");
}

static void set_spent(lua_State *L, const gx_grid *grid) {
  double(*origins)[GX_STATE_COUNT] = grid->origins;
  size_t count = grid->origin_count;
  double total = 0;
  for (size_t i = 0; i < count; i++) {
    for (int state = 0; state < GX_STATE_COUNT; state++)
      total += origins[i][state];
  }
  lua_newtable(L);
  for (size_t i = 0; i < count; i++) {
    if (origins[i][GX_SELECTED] == 0) continue;
    lua_createtable(L, 0, 2);
    gx_set_integer(L, "instruction", (lua_Integer)i);
    lua_newtable(L);
    for (int state = 0; state < GX_STATE_COUNT; state++) {
      if (origins[i][state] > 0) gx_set_number(L, gx_state_names[state], origins[i][state] / total);
    }
    lua_setfield(L, -2, "stalls");
    lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
  }
  lua_setfield(L, -2, "spent");
}

/* A timeline shows the first cycles of an SM full of the commonest blocks. */
static void set_spans(lua_State *L, const gx_machine *machine, const gx_sass_model *model, int64_t cycles) {
  gx_sim_input input = {.streams = model->timing.streams,
                        .warps_per_block = model->timing.grid.warps_per_block,
                        .block_kinds = 1,
                        .blocks = model->timing.result.blocks,
                        .resident_blocks = model->timing.grid.resident_blocks,
                        .active_sms = model->timing.active_sms};
  gx_push_timeline(L, machine, &input, cycles);
  lua_setfield(L, -2, "spans");
}

static void set_time(lua_State *L, const gx_machine *machine, const gx_sass_model *model, int64_t timeline_cycles) {
  static const char *const ends[] = {"sm", "longest_block", "memory", "atomics"};
  gx_set_number(L, "cycles", model->timing.result.cycles);
  gx_set_number(L, "seconds", model->timing.result.seconds);
  gx_set_string(L, "ends_with", ends[model->timing.result.end]);
  gx_push_sim_result(L, machine, &model->timing.result.sm);
  if (timeline_cycles > 0) set_spans(L, machine, model, timeline_cycles);
  lua_setfield(L, -2, "simulation");
}

int gx_lua_model_launch(lua_State *L) {
  const gx_program *program = gx_check_program(L, 1);
  luaL_checktype(L, 2, LUA_TTABLE);
  const gx_machine *machine = gx_check_machine(L, 3);
  gx_sass_launch launch = {0};
  gx_traffic_launch memory = {.costs = &machine->memory};
  gx_problem problem = {0};
  bool wants_timeline = lua_getfield(L, 2, "timeline") != LUA_TNIL;
  int64_t timeline_cycles = wants_timeline ? gx_integer_field(L, 2, "timeline", 1, INT32_MAX) : 0;
  read_launch(L, 2, &launch, &memory);
  gx_sass_model *model = push_model(L);
  if (!gx_model_launch(program, &launch, machine, &memory, model, &problem)) return gx_return_problem(L, &problem);
  lua_newtable(L);
  set_time(L, machine, model, timeline_cycles);
  set_counts(L, model);
  set_sample(L, &model->sample);
  set_spent(L, &model->timing.grid);
  set_assumptions(L, program, gx_assumptions(model->executor));
  return 1;
}
