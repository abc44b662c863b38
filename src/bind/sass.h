#ifndef GX_BIND_SASS_H
#define GX_BIND_SASS_H

#include "bind/prediction.h"
#include "isa/program.h"

gx_program *gx_check_program(lua_State *L, int index);
/* program:model(launch) */
int gx_lua_model_launch(lua_State *L);

#endif
