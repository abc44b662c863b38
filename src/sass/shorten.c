#include "sass/shorten.h"

#include <math.h>

typedef struct {
  gx_executions instructions, barriers;
  bool has_named_barrier;
} warp_tally;

typedef struct {
  double factor, weight;
  gx_stretch *stretches; /* NULL for a trial, which changes nothing */
  gx_instruction *instructions;
  bool critical;
} cut;

static void add(gx_executions *sum, gx_executions more, double times) {
  sum->full += times * more.full;
  sum->cut += times * more.cut;
}

/* An outer loop takes as much of the factor as it can, and passes the rest inwards. */
static warp_tally cut_warp(const gx_steps *steps, cut how) {
  gx_executions trips[GX_LOOP_DEPTH + 1] = {{1, 1}};
  warp_tally sum = {.has_named_barrier = false};
  int depth = 0;
  for (size_t i = 0; i < steps->count; i++) {
    const gx_step *step = &steps->items[i];
    gx_executions now = trips[depth];
    if (step->kind == GX_STEP_LOOP) {
      double left = fmax(1, round(step->detail / fmax(1, how.factor * now.cut / now.full)));
      trips[++depth] = (gx_executions){now.full * step->detail, now.cut * left};
      if (how.stretches) how.instructions[i].trips = (int64_t)left;
    } else if (step->kind == GX_STEP_LOOP_END) {
      depth -= depth > 0;
    } else {
      add(&sum.instructions, now, 1);
      add(&sum.barriers, now, step->kind == GX_STEP_BARRIER);
      sum.has_named_barrier |= step->kind == GX_STEP_BARRIER && step->detail >= 256;
      if (!how.stretches) continue;
      add(&how.stretches[step->instruction].all, now, how.weight);
      add(&how.stretches[step->instruction].critical, now, how.critical ? how.weight : 0);
    }
  }
  return sum;
}

static void try_cut(const gx_block_run *run, double factor, warp_tally warps[GX_MAX_WARPS]) {
  for (int w = 0; w < GX_MAX_WARPS; w++)
    warps[w] = cut_warp(&run->warps[w], (cut){.factor = factor});
}

static double longest_of(const warp_tally warps[GX_MAX_WARPS]) {
  double longest = 0;
  for (int w = 0; w < GX_MAX_WARPS; w++)
    longest = fmax(longest, warps[w].instructions.full);
  return longest;
}

/* Warps that share the SM for long must keep their proportions, or they would overlap differently. */
static bool keeps_proportions(const warp_tally warps[GX_MAX_WARPS]) {
  double longest = longest_of(warps), least = INFINITY, most = 0;
  for (int w = 0; w < GX_MAX_WARPS; w++) {
    if (warps[w].instructions.full <= longest / 8) continue;
    least = fmin(least, warps[w].instructions.cut / warps[w].instructions.full);
    most = fmax(most, warps[w].instructions.cut / warps[w].instructions.full);
  }
  return most <= 1.03 * least;
}

/* They must also meet at their barriers as often as one another. */
static bool stays_in_step(const gx_block_run *run, double factor) {
  warp_tally warps[GX_MAX_WARPS];
  try_cut(run, factor, warps);
  for (int w = 0; w < GX_MAX_WARPS; w++) {
    for (int other = 0; other < w; other++) {
      gx_executions a = warps[w].barriers, b = warps[other].barriers;
      bool named = warps[w].has_named_barrier && warps[other].has_named_barrier;
      if (a.full == b.full ? a.cut != b.cut : named) return false;
    }
  }
  return keeps_proportions(warps);
}

double gx_safe_factor(const gx_sample *sample, double wanted) {
  for (size_t kind = 0; wanted >= 1.25;) {
    if (kind == sample->kinds.count) return wanted;
    bool passes = stays_in_step(&sample->kinds.items[kind], wanted);
    wanted /= passes ? 1 : 1.5;
    kind = passes ? kind + 1 : 0;
  }
  return 1;
}

void gx_cut_block(const gx_block_run *run, double factor, gx_instruction *const instructions[GX_MAX_WARPS],
                  gx_stretch *stretches) {
  warp_tally warps[GX_MAX_WARPS];
  try_cut(run, factor, warps);
  double longest = longest_of(warps);
  for (int w = 0; w < GX_MAX_WARPS; w++) {
    bool critical = warps[w].instructions.full > longest / 2;
    cut_warp(&run->warps[w], (cut){factor, run->weight, stretches, instructions[w], critical});
  }
}

/* A wait at a barrier lasts as long as the others' work, wherever the barrier is. */
gx_growth gx_stretch_cycles(double (*origins)[GX_STATE_COUNT], const gx_stretch *stretches, size_t instruction_count) {
  gx_executions critical = {0, 0}, all = {0, 0}, instructions = {0, 0};
  for (size_t i = 0; i < instruction_count; i++) {
    add(&instructions, stretches[i].all, 1);
    for (int state = 0; state < GX_STATE_COUNT && stretches[i].all.cut > 0; state++) {
      double each = origins[i][state] / stretches[i].all.cut;
      add(&all, stretches[i].all, each);
      if (state == GX_BARRIER) continue;
      add(&critical, stretches[i].critical, each);
      origins[i][state] = each * stretches[i].all.full;
    }
  }
  gx_growth growth = {critical.cut > 0 ? critical.full / critical.cut : 1, all.cut > 0 ? all.full / all.cut : 1,
                      instructions};
  for (size_t i = 0; i < instruction_count; i++)
    origins[i][GX_BARRIER] *= growth.of_time;
  return growth;
}
