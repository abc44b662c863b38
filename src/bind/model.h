#ifndef GX_BIND_MODEL_H
#define GX_BIND_MODEL_H

#include "bind/prediction.h"
#include "roles/stream.h"

gx_streams *gx_push_streams(lua_State *L);
/* For the machine at 1 and the description at 2. Pushes the prediction, or nil and the problem. */
int gx_return_streams(lua_State *L, gx_streams *streams, int warps);
/* From the table on top. */
gx_stream_data gx_read_stream_data(lua_State *L);
int gx_lua_model_workload(lua_State *L);

#endif
