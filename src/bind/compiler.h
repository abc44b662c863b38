#ifndef GX_BIND_COMPILER_H
#define GX_BIND_COMPILER_H

#include <lua.h>

#include "cuda/library.h"

/* Pushes nil and the message, and returns 2. */
int gx_push_compiler_failure(lua_State *L, const gx_error *error);

/* Adds its functions to the table on top of the stack. */
void gx_add_cubin_functions(lua_State *L);

#endif
