/* From a kernel's code and a launch to its time: sample blocks, place their accesses in the caches, simulate. */
#ifndef GX_LAUNCH_PREDICT_H
#define GX_LAUNCH_PREDICT_H

#include "launch/timing.h"

typedef struct {
  gx_executor *executor;
  gx_sample sample;
  gx_block_run witnesses[3];
  uint64_t *buffer_bytes;
  gx_traffic_totals traffic;
  gx_timing timing;
} gx_sass_model;

/* Fills in the grid and the buffers of `memory`. `model` starts zeroed, and needs gx_free_sass_model whatever the
   outcome. */
bool gx_model_launch(const gx_program *program, const gx_sass_launch *launch, const gx_machine *machine,
                     gx_traffic_launch *memory, gx_sass_model *model, gx_problem *problem);
void gx_free_sass_model(gx_sass_model *model);

#endif
