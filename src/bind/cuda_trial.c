/* The two places where a measurement's requests can go: a trial in this process, or a worker. */
#include "bind/cuda_objects.h"

#ifdef GX_HAVE_CUDA
#include "cuda/channel.h"
#include "cuda/process.h"
#include "cuda/trial.h"

#include <poll.h>
#include <sys/wait.h>

#define TRIAL "gpuexec.trial"
#define WORKER "gpuexec.worker"

typedef struct {
  gx_trial trial;
  gx_writer reply;
} local_trial;

static int close_trial(lua_State *L) {
  local_trial *local = luaL_checkudata(L, 1, TRIAL);
  gx_trial_close(&local->trial);
  gx_writer_free(&local->reply);
  return 0;
}

static int ask(lua_State *L) {
  local_trial *local = luaL_checkudata(L, 1, TRIAL);
  size_t size = 0;
  const char *request = luaL_checklstring(L, 2, &size);
  gx_trial_serve(&local->trial, request, size, &local->reply);
  if (local->reply.broken) return luaL_error(L, "not enough memory");
  lua_pushlstring(L, local->reply.data, local->reply.size);
  return 1;
}

int gx_lua_trial(lua_State *L) {
  static const luaL_Reg methods[] = {{"close", close_trial}, {"ask", ask}, {NULL, NULL}};
  gx_context *context = gx_check_context(L, 1);
  local_trial *local = gx_new_object(L, sizeof *local, TRIAL, methods, 1);
  local->trial.context = context;
  return 1;
}

typedef struct {
  gx_process process;
  gx_writer reply;
} worker;

static worker *check_worker(lua_State *L) {
  worker *self = luaL_checkudata(L, 1, WORKER);
  if (!self->process.pid) luaL_error(L, "the worker has been stopped");
  return self;
}

static int close_worker(lua_State *L) {
  worker *self = luaL_checkudata(L, 1, WORKER);
  int status = gx_process_stop(&self->process);
  gx_writer_free(&self->reply);
  if (status == -1) return 0;
  lua_pushstring(L, WIFSIGNALED(status) ? "signal" : "status");
  lua_pushinteger(L, WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
  return 2;
}

static int send_request(lua_State *L) {
  worker *self = check_worker(L);
  size_t size = 0;
  const char *request = luaL_checklstring(L, 2, &size);
  lua_pushboolean(L, gx_channel_send(self->process.socket, request, size));
  return 1;
}

static int is_ready(lua_State *L) {
  double seconds = luaL_checknumber(L, 2);
  luaL_argcheck(L, seconds >= 0 && seconds <= 3600, 2, "out of range");
  lua_pushboolean(L, gx_process_ready(&check_worker(L)->process, seconds));
  return 1;
}

int gx_lua_await_workers(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  double seconds = luaL_checknumber(L, 2);
  luaL_argcheck(L, seconds >= 0 && seconds <= 3600, 2, "out of range");
  size_t count = lua_rawlen(L, 1);
  struct pollfd *watched = gx_push_scratch(L, count, sizeof *watched);
  for (size_t i = 0; i < count; i++, lua_pop(L, 1)) {
    lua_rawgeti(L, 1, (lua_Integer)i + 1);
    const worker *each = luaL_checkudata(L, -1, WORKER);
    watched[i] = (struct pollfd){each->process.pid ? each->process.socket : -1, POLLIN, 0};
  }
  poll(watched, count, (int)(1e3 * seconds));
  return 0;
}

static int receive_reply(lua_State *L) {
  worker *self = check_worker(L);
  if (!gx_channel_receive(self->process.socket, &self->reply)) return 0;
  lua_pushlstring(L, self->reply.data, self->reply.size);
  return 1;
}

static int worker_pid(lua_State *L) {
  lua_pushinteger(L, check_worker(L)->process.pid);
  return 1;
}

int gx_lua_start_worker(lua_State *L) {
  static const luaL_Reg methods[] = {{"close", close_worker},    {"send", send_request}, {"is_ready", is_ready},
                                     {"receive", receive_reply}, {"pid", worker_pid},    {NULL, NULL}};
  const char *path = luaL_checkstring(L, 1);
  const char *task = luaL_checkstring(L, 2);
  worker *self = gx_new_object(L, sizeof *self, WORKER, methods, 0);
  gx_error error;
  return gx_process_start(&self->process, path, task, &error) ? 1 : gx_push_cuda_failure(L, &error);
}

#endif
