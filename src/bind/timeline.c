/* Gathers a simulation's events into spans. They are kept in C until it has ended, since Lua may raise errors. */
#include "bind/prediction.h"

#include <stdlib.h>

#define RECORDER "gpuexec.recorder"

enum { MOST_SPANS = 2000000 };

typedef struct {
  gx_listener listener;
  gx_event *spans;
  size_t count, capacity;
  size_t latest[GX_MAX_RESIDENT_WARPS]; /* one past a warp's last span; warps that share a place only merge less */
  bool is_full;
} recorder;

static void record(void *context, const gx_event *event) {
  recorder *r = context;
  size_t *latest = &r->latest[event->warp % GX_MAX_RESIDENT_WARPS];
  gx_event *last = *latest ? &r->spans[*latest - 1] : NULL;
  if (last && last->warp == event->warp && last->to == event->from && last->state == event->state &&
      event->state != GX_SELECTED) {
    last->to = event->to;
    return;
  }
  if (r->count == r->capacity) {
    size_t capacity = 2 * r->capacity + 1024;
    gx_event *spans = r->count < MOST_SPANS ? realloc(r->spans, capacity * sizeof *spans) : NULL;
    r->is_full = !spans;
    if (!spans) return;
    r->spans = spans;
    r->capacity = capacity;
  }
  r->spans[r->count++] = *event;
  *latest = r->count;
}

static int free_recorder(lua_State *L) {
  recorder *r = luaL_checkudata(L, 1, RECORDER);
  free(r->spans);
  *r = (recorder){0};
  return 0;
}

static void push_span(lua_State *L, const gx_event *span) {
  lua_createtable(L, 0, 8);
  gx_set_integer(L, "warp", span->warp);
  gx_set_integer(L, "block", span->block);
  gx_set_integer(L, "id", span->id);
  gx_set_integer(L, "scheduler", span->scheduler);
  gx_set_integer(L, "from", span->from);
  gx_set_integer(L, "to", span->to);
  gx_set_string(L, "state", gx_state_names[span->state]);
  if (span->state != GX_SELECTED) return;
  gx_set_string(L, "operation", gx_op_names[span->op]);
  if (span->starts_clock) {
    lua_pushboolean(L, true);
    lua_setfield(L, -2, "starts_clock");
  }
  if (span->pipe == GX_PIPE_NONE) return;
  gx_set_string(L, "unit", gx_pipe_names[span->pipe]);
  gx_set_integer(L, "unit_index", span->unit);
  gx_set_integer(L, "unit_cycles", span->unit_cycles);
}

const gx_listener *gx_push_recorder(lua_State *L, int64_t cycles) {
  recorder *r = gx_push_closable(L, sizeof *r, RECORDER, free_recorder);
  r->listener = (gx_listener){record, r, cycles};
  return &r->listener;
}

void gx_push_spans(lua_State *L, int index) {
  const recorder *r = luaL_checkudata(L, index, RECORDER);
  if (r->is_full) luaL_error(L, "a timeline can have at most %d spans; ask for fewer cycles", MOST_SPANS);
  lua_createtable(L, (int)r->count, 0);
  for (size_t i = 0; i < r->count; i++) {
    push_span(L, &r->spans[i]);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
}
