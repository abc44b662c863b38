#ifndef GX_BIND_CUDA_OBJECTS_H
#define GX_BIND_CUDA_OBJECTS_H

#include "bind/fields.h"
#include "cuda/context.h"

/* Pushes nil, the message and CUDA's code. */
int gx_push_cuda_failure(lua_State *L, const gx_error *error);

#ifdef GX_HAVE_CUDA

/* Pushes a zeroed userdata of two user values whose methods, __gc and __close come from `methods`, which has a
 * "close". If `owner` isn't 0, the value at that index is kept alive as the first. */
void *gx_new_object(lua_State *L, size_t size, const char *type, const luaL_Reg *methods, int owner);

gx_context *gx_check_context(lua_State *L, int index);

typedef struct {
  gx_context *context;
  CUdeviceptr address; /* 0 once closed */
  uint64_t bytes;
  bool used; /* by a launch, since the host last saved it */
} gx_memory;

gx_memory *gx_check_memory(lua_State *L, int index);

/* Methods of a context that make the other objects. */
int gx_lua_allocate(lua_State *L);
int gx_lua_load(lua_State *L);
int gx_lua_trial(lua_State *L);

int gx_lua_open(lua_State *L);
int gx_lua_properties(lua_State *L);
int gx_lua_count(lua_State *L);
int gx_lua_start_worker(lua_State *L);

#endif
#endif
