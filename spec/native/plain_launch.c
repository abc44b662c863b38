/* The yardstick for spec/bench/launch.lua: saxpy launched from a C loop, with the context made current once. */
#include "cuda/driver.c"  // NOLINT(bugprone-suspicious-include)
#include "cuda/library.c" // NOLINT(bugprone-suspicious-include)

#include <lauxlib.h>
#include <time.h>

typedef struct {
  gx_driver driver;
  CUcontext context;
  CUstream stream;
  CUfunction function;
  CUdeviceptr x, y;
} plain;

enum { THREADS = 256 };

static void must(lua_State *L, CUresult result) {
  if (result != CUDA_SUCCESS) luaL_error(L, "CUDA error %d", (int)result);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Returns the seconds that the calls took, and the seconds until the card was done too. */
static int launch_many(lua_State *L) {
  plain *self = lua_touserdata(L, lua_upvalueindex(1));
  lua_Integer launches = luaL_checkinteger(L, 1);
  float a = 2;
  int count = THREADS;
  void *arguments[] = {&a, &self->x, &self->y, &count};
  must(L, self->driver.cuCtxPushCurrent(self->context));
  double start = now();
  for (lua_Integer i = 0; i < launches; i++) {
    must(L, self->driver.cuLaunchKernel(self->function, 1, 1, 1, THREADS, 1, 1, 0, self->stream, arguments, NULL));
  }
  lua_pushnumber(L, now() - start);
  must(L, self->driver.cuStreamSynchronize(self->stream));
  lua_pushnumber(L, now() - start);
  must(L, self->driver.cuCtxPopCurrent(&self->context));
  return 2;
}

/* What it takes on the card lasts until the benchmark's process ends. */
static int load(lua_State *L) {
  const char *cubin = luaL_checkstring(L, 1);
  plain *self = lua_newuserdatauv(L, sizeof *self, 0);
  const gx_driver *driver = &self->driver;
  gx_error error;
  CUdevice device = 0;
  CUmodule module = NULL;
  if (!gx_driver_open(&self->driver, &error)) return luaL_error(L, "%s", error.message);
  must(L, driver->cuDeviceGet(&device, 0));
  must(L, driver->cuDevicePrimaryCtxRetain(&self->context, device));
  must(L, driver->cuCtxPushCurrent(self->context));
  must(L, driver->cuStreamCreate(&self->stream, CU_STREAM_NON_BLOCKING));
  must(L, driver->cuModuleLoadData(&module, cubin));
  must(L, driver->cuModuleGetFunction(&self->function, module, "saxpy"));
  must(L, driver->cuMemAlloc(&self->x, THREADS * sizeof(float)));
  must(L, driver->cuMemAlloc(&self->y, THREADS * sizeof(float)));
  must(L, driver->cuCtxPopCurrent(&self->context));
  lua_pushcclosure(L, launch_many, 1);
  return 1;
}

int luaopen_spec_plain_launch(lua_State *L) {
  lua_pushcfunction(L, load);
  return 1;
}
