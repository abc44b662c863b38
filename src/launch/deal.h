/* Which SM each block of the first wave goes to. It is the same in every run of a launch. */
#ifndef GX_LAUNCH_DEAL_H
#define GX_LAUNCH_DEAL_H

#include "launch/launch.h"

/* Lists the first wave's blocks by place and then by SM. */
void gx_deal_first_wave(const gx_launch_model *launch, uint32_t *blocks);

#endif
