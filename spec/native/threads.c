/* Plays a host program: threads(script) runs the script in several Lua states at once, each in its own thread. */
#include <lauxlib.h>
#include <lualib.h>
#include <pthread.h>
#include <stdio.h>

enum { THREADS = 3 };

typedef struct {
  const char *script;
  char error[1024];
} job;

static void *run_in_new_state(void *argument) {
  job *self = argument;
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  if (luaL_dostring(L, self->script)) (void)snprintf(self->error, sizeof self->error, "%s", lua_tostring(L, -1));
  lua_close(L);
  return NULL;
}

static int run_in_threads(lua_State *L) {
  const char *script = luaL_checkstring(L, 1);
  job jobs[THREADS] = {0};
  pthread_t threads[THREADS];
  int started = 0;
  for (; started < THREADS; started++) {
    jobs[started].script = script;
    if (pthread_create(&threads[started], NULL, run_in_new_state, &jobs[started]) != 0) break;
  }
  for (int i = 0; i < started; i++)
    pthread_join(threads[i], NULL);
  for (int i = 0; i < THREADS; i++) {
    if (i >= started || jobs[i].error[0]) return luaL_error(L, "thread %d failed: %s", i, jobs[i].error);
  }
  return 0;
}

int luaopen_spec_threads(lua_State *L) {
  lua_pushcfunction(L, run_in_threads);
  return 1;
}
