#ifndef GX_BIND_MACHINE_H
#define GX_BIND_MACHINE_H

#include "bind/fields.h"
#include "sm/machine.h"

int gx_lua_new_machine(lua_State *L);
const gx_machine *gx_check_machine(lua_State *L, int index);

#endif
