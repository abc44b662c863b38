#include "launch/predict.h"

#include <stdlib.h>

static gx_trace trace_of(const gx_block_run *run) {
  return (gx_trace){.block = {run->block[0], run->block[1], run->block[2]},
                    .weight = run->weight,
                    .touches = run->touches.items,
                    .touch_count = run->touches.count,
                    .sectors = run->sectors.items};
}

static bool describe_memory(const gx_sass_launch *launch, gx_traffic_launch *memory, gx_sass_model *model,
                            gx_problem *problem) {
  model->buffer_bytes = gx_zeroed(problem, launch->buffer_count + 1, sizeof *model->buffer_bytes);
  if (!model->buffer_bytes) return false;
  for (size_t i = 0; i <= launch->buffer_count; i++)
    model->buffer_bytes[i] = gx_buffer_bytes(model->executor, i);
  memcpy(memory->grid, launch->grid, sizeof memory->grid);
  memory->buffer_bytes = model->buffer_bytes;
  memory->buffer_count = launch->buffer_count + 1;
  return true;
}

/* The commonest block's neighbours show what blocks share. */
static bool resolve_traffic(const gx_traffic_launch *memory, gx_sass_model *model, gx_problem *problem) {
  const gx_block_run *kinds = model->sample.kinds.items;
  size_t count = model->sample.kinds.count;
  uint32_t neighbours[3][3];
  int witnesses = kinds[0].touches.count > 0 ? gx_traffic_witnesses(memory->grid, kinds[0].block, neighbours) : 0;
  for (int i = 0; i < witnesses; i++) {
    memcpy(model->witnesses[i].block, neighbours[i], sizeof neighbours[i]);
    if (!gx_run_block(model->executor, &model->witnesses[i])) return false;
  }
  gx_trace *traces = gx_zeroed(problem, count + (size_t)witnesses, sizeof *traces);
  if (!traces) return false;
  for (size_t i = 0; i < count; i++)
    traces[i] = trace_of(&kinds[i]);
  for (int i = 0; i < witnesses; i++)
    traces[count + (size_t)i] = trace_of(&model->witnesses[i]);
  bool resolved = gx_traffic_resolve(memory, traces, count + (size_t)witnesses, &model->traffic);
  free(traces);
  for (int i = 0; i < witnesses; i++)
    gx_free_block_run(&model->witnesses[i]);
  return resolved || gx_report(problem, GX_PROBLEM_MEMORY, "not enough memory");
}

bool gx_model_launch(const gx_program *program, const gx_sass_launch *launch, const gx_machine *machine,
                     gx_traffic_launch *memory, gx_sass_model *model, gx_problem *problem) {
  model->executor = gx_open_executor(program, launch, problem);
  return model->executor && gx_sample_grid(model->executor, launch, &model->sample, problem) &&
         describe_memory(launch, memory, model, problem) && resolve_traffic(memory, model, problem) &&
         gx_time_sample(&model->timing,
                        &(gx_timing_input){gx_analysis_of(model->executor), launch, machine, &model->sample,
                                           memory->resident_blocks, model->traffic.hottest_atomics},
                        problem);
}

void gx_free_sass_model(gx_sass_model *model) {
  gx_close_executor(model->executor);
  gx_free_sample(&model->sample);
  for (int i = 0; i < 3; i++)
    gx_free_block_run(&model->witnesses[i]);
  gx_free_timing(&model->timing);
  free(model->buffer_bytes);
  *model = (gx_sass_model){0};
}
