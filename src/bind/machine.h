#ifndef GX_BIND_MACHINE_H
#define GX_BIND_MACHINE_H

#include "bind/fields.h"
#include "sm/sim.h"

/* model.machine(description): makes the userdata that gpuexec.timing hands out. */
int gx_lua_new_machine(lua_State *L);
const gx_machine *gx_check_machine(lua_State *L, int index);

/* Pushes a gpuexec.core.Simulation. */
void gx_push_sim_result(lua_State *L, const gx_machine *machine, const gx_sim_result *result);

/* Simulates the first `cycles` and pushes the list of their spans. Raises an error if that fails. */
void gx_push_timeline(lua_State *L, const gx_machine *machine, const gx_sim_input *input, int64_t cycles);

#endif
