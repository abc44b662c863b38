#ifndef GX_BIND_MODEL_H
#define GX_BIND_MODEL_H

#include "bind/machine.h"

/* Simulates as the `exact` and `timeline` fields of the table at `options` say. Pushes the result, or nil and why. */
int gx_return_simulation(lua_State *L, const gx_machine *machine, gx_sim_input *input, int options);

int gx_lua_model_workload(lua_State *L);

#endif
