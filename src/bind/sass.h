#ifndef GX_BIND_SASS_H
#define GX_BIND_SASS_H

#include "bind/fields.h"
#include "isa/program.h"

gx_program *gx_check_program(lua_State *L, int index);
/* Pushes nil and a table that describes the problem, and returns 2. */
int gx_return_problem(lua_State *L, const gx_problem *problem);

/* program:model(launch) */
int gx_lua_model_launch(lua_State *L);

#endif
