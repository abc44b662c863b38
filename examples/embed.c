/* A C program that uses gpuexec from several Lua states at once, each in its own thread.
 *
 *   cc examples/embed.c $(pkg-config --cflags --libs lua5.4) -pthread -o embed
 *   ./embed V100 A100 H200
 *
 * It finds gpuexec as any Lua program does, through LUA_PATH and LUA_CPATH. */
#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>

enum { MOST_DEVICES = 16 };

static const char script[] = "local gx = require 'gpuexec'\n"
                             "local device = ...\n"
                             "local fit = gx.occupancy { device = device, threads = 256, registers = 64 }\n"
                             "local role = { name = 'cuda', warps = 8, iterations = 256,\n"
                             "  body = { { 'fp32', count = 64, chains = 8 } } }\n"
                             "return fit.blocks, gx.workload { roles = { role } }:predict(device).cycles\n";

typedef struct {
  const char *device;
  pthread_t thread;
  bool answered;
  lua_Integer blocks;
  lua_Number cycles;
  char error[512];
} question;

/* Runs under lua_pcall, so a mistake in the script or its input comes back as a message. */
static int ask(lua_State *L) {
  question *asked = lua_touserdata(L, 1);
  luaL_openlibs(L);
  if (luaL_loadbuffer(L, script, sizeof script - 1, "=embed") != LUA_OK) return lua_error(L);
  lua_pushstring(L, asked->device);
  lua_call(L, 1, 2);
  asked->blocks = lua_tointeger(L, -2);
  asked->cycles = lua_tonumber(L, -1);
  return 0;
}

static void *ask_in_new_state(void *argument) {
  question *asked = argument;
  lua_State *L = luaL_newstate();
  if (!L) {
    snprintf(asked->error, sizeof asked->error, "not enough memory");
    return NULL;
  }
  lua_pushcfunction(L, ask);
  lua_pushlightuserdata(L, asked);
  asked->answered = lua_pcall(L, 1, 0, 0) == LUA_OK;
  if (!asked->answered) snprintf(asked->error, sizeof asked->error, "%s", lua_tostring(L, -1));
  lua_close(L);
  return NULL;
}

int main(int argc, char **argv) {
  int count = argc - 1;
  if (count < 1 || count > MOST_DEVICES) {
    fprintf(stderr, "usage: %s DEVICE... (at most %d)\n", argv[0], MOST_DEVICES);
    return 2;
  }
  question questions[MOST_DEVICES] = {0};
  int started = 0;
  for (; started < count; started++) {
    questions[started].device = argv[started + 1];
    if (pthread_create(&questions[started].thread, NULL, ask_in_new_state, &questions[started]) != 0) {
      fprintf(stderr, "can't start a thread for %s\n", questions[started].device);
      break;
    }
  }
  bool all_answered = started == count;
  for (const question *asked = questions; asked < questions + started; asked++) {
    pthread_join(asked->thread, NULL);
    if (asked->answered) {
      printf("%s: " LUA_INTEGER_FMT " blocks resident, %.0f cycles predicted\n", asked->device, asked->blocks,
             asked->cycles);
    } else {
      fprintf(stderr, "%s: %s\n", asked->device, asked->error);
      all_answered = false;
    }
  }
  return all_answered ? 0 : 1;
}
