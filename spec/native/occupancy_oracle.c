/* The toolkit's own occupancy calculator, for the specs to compare with. */
#include <cuda_occupancy.h>
#include <lauxlib.h>
#include <lua.h>

enum { DEFAULT_SHARED_PER_BLOCK = 48 * 1024 };

typedef struct {
  cudaOccDeviceProp device;
  cudaOccFuncAttributes kernel;
  cudaOccDeviceState state;
  int threads;
  size_t dynamic_shared;
} query;

static int argument(lua_State *L, int index) {
  return (int)luaL_checkinteger(L, index);
}

static int device_column(lua_State *L, int column) {
  lua_geti(L, 1, column);
  int value = argument(L, -1);
  lua_pop(L, 1);
  return value;
}

/* Arguments: { major, minor, threads, registers, registers for a block, shared, opt-in, reserved }, then threads,
   registers, static bytes, dynamic bytes, barriers and carve-out. Before 7.0 a cache preference stands for the last. */
static query read_query(lua_State *L) {
  query q = {.device = {.maxThreadsPerBlock = 1024, .warpSize = 32, .numSms = 1}};
  q.device.computeMajor = device_column(L, 1);
  q.device.computeMinor = device_column(L, 2);
  q.device.maxThreadsPerMultiprocessor = device_column(L, 3);
  q.device.regsPerMultiprocessor = device_column(L, 4);
  q.device.regsPerBlock = device_column(L, 5);
  q.device.sharedMemPerMultiprocessor = (size_t)device_column(L, 6);
  q.device.sharedMemPerBlockOptin = (size_t)device_column(L, 7);
  q.device.reservedSharedMemPerBlock = (size_t)device_column(L, 8);
  q.device.sharedMemPerBlock = DEFAULT_SHARED_PER_BLOCK;
  q.threads = q.kernel.maxThreadsPerBlock = argument(L, 2);
  q.kernel.numRegs = argument(L, 3);
  q.kernel.sharedSizeBytes = (size_t)argument(L, 4);
  q.dynamic_shared = q.kernel.maxDynamicSharedSizeBytes = (size_t)argument(L, 5);
  q.kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  q.kernel.numBlockBarriers = argument(L, 6);
  q.state.carveoutConfig = argument(L, 7);
  if (q.device.computeMajor < 7) {
    size_t wanted = q.device.sharedMemPerMultiprocessor * (size_t)q.state.carveoutConfig / 100;
    size_t spare = (q.device.sharedMemPerMultiprocessor - wanted) / 1024;
    q.state.cacheConfig = CACHE_PREFER_SHARED;
    if (spare >= 16) q.state.cacheConfig = CACHE_PREFER_EQUAL;
    if (spare >= 32) q.state.cacheConfig = CACHE_PREFER_L1;
  }
  return q;
}

static void push_limit(lua_State *L, int limit) {
  lua_pushnumber(L, limit == INT_MAX ? __builtin_huge_val() : limit);
}

static int occupancy(lua_State *L) {
  query q = read_query(L);
  cudaOccResult r;
  if (cudaOccMaxActiveBlocksPerMultiprocessor(&r, &q.device, &q.kernel, &q.state, q.threads, q.dynamic_shared)) {
    return 0;
  }
  lua_pushinteger(L, r.activeBlocksPerMultiprocessor);
  push_limit(L, r.blockLimitWarps);
  push_limit(L, r.blockLimitRegs);
  push_limit(L, r.blockLimitSharedMem);
  push_limit(L, r.blockLimitBlocks);
  push_limit(L, r.blockLimitBarriers);
  lua_pushinteger(L, r.allocatedRegistersPerBlock);
  lua_pushinteger(L, (lua_Integer)r.allocatedSharedMemPerBlock);
  return 8;
}

static size_t forty_bytes_a_thread(int threads) {
  return (size_t)threads * 40;
}

/* If the eighth argument is true, the dynamic bytes are 40 for each thread. */
static int best_block_size(lua_State *L) {
  query q = read_query(L);
  size_t (*dynamic_shared)(int) = lua_toboolean(L, 8) ? forty_bytes_a_thread : NULL;
  if (dynamic_shared) q.kernel.maxDynamicSharedSizeBytes = q.device.sharedMemPerBlockOptin;
  int blocks = 0;
  int threads = 0;
  if (cudaOccMaxPotentialOccupancyBlockSize(&blocks, &threads, &q.device, &q.kernel, &q.state, dynamic_shared,
                                            q.dynamic_shared)) {
    return 0;
  }
  lua_pushinteger(L, threads);
  lua_pushinteger(L, blocks);
  return 2;
}

/* The eighth argument is the blocks to keep. */
static int available_shared(lua_State *L) {
  query q = read_query(L);
  q.kernel.maxDynamicSharedSizeBytes = q.device.sharedMemPerMultiprocessor;
  size_t bytes = 0;
  if (cudaOccAvailableDynamicSMemPerBlock(&bytes, &q.device, &q.kernel, &q.state, argument(L, 8), q.threads)) return 0;
  lua_pushinteger(L, (lua_Integer)bytes);
  return 1;
}

int luaopen_spec_occupancy_oracle(lua_State *L) {
  static const luaL_Reg functions[] = {{"occupancy", occupancy},
                                       {"best_block_size", best_block_size},
                                       {"available_shared", available_shared},
                                       {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
