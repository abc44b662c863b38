#include "sass/predict.h"

#include "sass/streams.h"

#include <math.h>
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

static bool shorten(const gx_program *program, const gx_sass_launch *launch, gx_sass_model *model,
                    gx_problem *problem) {
  model->stretches = gx_zeroed(problem, program->codes.count, sizeof *model->stretches);
  double on_one_sm = ceil((double)launch->concurrent_blocks / launch->sms);
  model->shortened =
      model->stretches && !launch->exact && gx_shorten_loops(&model->sample, on_one_sm, model->stretches);
  return model->stretches != NULL;
}

static bool build_streams(const gx_program *program, const gx_sass_launch *launch, gx_sass_model *model,
                          gx_problem *problem) {
  uint32_t warps = gx_warps_per_block(launch);
  model->streams = gx_zeroed(problem, model->sample.kinds.count * warps, sizeof *model->streams);
  for (size_t kind = 0; model->streams && kind < model->sample.kinds.count; kind++) {
    gx_block_run *run = &model->sample.kinds.items[kind];
    for (uint32_t warp = 0; warp < warps; warp++) {
      gx_instruction *instructions = gx_build_stream(program, run, warp, problem);
      if (!instructions) return false;
      size_t length = run->warps[warp].count;
      if (!launch->exact) length = gx_fold_stream(gx_analysis_of(model->executor), instructions, length);
      model->streams[model->stream_count++] = (gx_stream){instructions, length};
    }
    gx_free_block_run(run);
  }
  return model->streams != NULL;
}

static bool describe_grid(const gx_program *program, const gx_sass_launch *launch, uint32_t resident_blocks,
                          gx_sass_model *model, gx_problem *problem) {
  uint32_t warps = gx_warps_per_block(launch);
  gx_block_kind *kinds = gx_zeroed(problem, model->sample.kinds.count, sizeof *kinds);
  model->grid = (gx_grid){.kinds = kinds,
                          .kind_count = (int)model->sample.kinds.count,
                          .warps_per_block = (int)warps,
                          .resident_blocks = (int)resident_blocks,
                          .hottest_atomics = model->shortened ? 0 : model->traffic.hottest_atomics,
                          .exact = launch->exact,
                          .origins = gx_zeroed(problem, program->codes.count, sizeof *model->grid.origins),
                          .origin_count = program->codes.count};
  model->active_sms = (int)(launch->concurrent_blocks < launch->sms ? launch->concurrent_blocks : launch->sms);
  for (size_t i = 0; kinds && i < model->sample.kinds.count; i++) {
    const gx_block_run *run = &model->sample.kinds.items[i];
    double position = run->block[0] + launch->grid[0] * (run->block[1] + (double)launch->grid[1] * run->block[2]);
    kinds[i] = (gx_block_kind){model->streams + i * warps, run->weight, position};
  }
  return kinds && model->grid.origins;
}

static bool simulate(const gx_machine *machine, gx_sass_model *model, gx_problem *problem) {
  gx_grid_result *timed = &model->timed;
  const char *refusal = gx_simulate_grid(machine, &model->grid, timed);
  if (refusal) return gx_report(problem, GX_PROBLEM_UNSUPPORTED, "%s", refusal);
  /* What outlasts the SM by only a little isn't the bottleneck. */
  if (timed->cycles < 1.05 * timed->sm.total_cycles) timed->end = GX_ENDS_WITH_SM;
  if (!model->shortened) return true;
  double cycles = timed->cycles * gx_stretch_cycles(model->grid.origins, model->stretches, model->grid.origin_count);
  if (model->traffic.hottest_atomics > cycles) timed->end = GX_ENDS_WITH_ATOMICS;
  cycles = round(fmax(cycles, model->traffic.hottest_atomics));
  timed->seconds += (cycles - timed->cycles) / machine->clock_mhz * 1e-6;
  timed->cycles = cycles;
  return true;
}

bool gx_model_launch(const gx_program *program, const gx_sass_launch *launch, const gx_machine *machine,
                     gx_traffic_launch *memory, gx_sass_model *model, gx_problem *problem) {
  model->executor = gx_open_executor(program, launch, problem);
  return model->executor && gx_sample_grid(model->executor, launch, &model->sample, problem) &&
         describe_memory(launch, memory, model, problem) && resolve_traffic(memory, model, problem) &&
         shorten(program, launch, model, problem) && build_streams(program, launch, model, problem) &&
         describe_grid(program, launch, memory->resident_blocks, model, problem) && simulate(machine, model, problem);
}

void gx_free_sass_model(gx_sass_model *model) {
  gx_close_executor(model->executor);
  gx_free_sample(&model->sample);
  for (int i = 0; i < 3; i++)
    gx_free_block_run(&model->witnesses[i]);
  for (size_t i = 0; i < model->stream_count; i++)
    free((void *)model->streams[i].instructions);
  free(model->streams);
  free(model->stretches);
  free((void *)model->grid.kinds);
  free(model->grid.origins);
  free(model->buffer_bytes);
  *model = (gx_sass_model){0};
}
