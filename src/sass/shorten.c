#include "sass/shorten.h"

#include <math.h>

/* Warp instructions that the blocks on an SM keep between them: long enough to reach a steady state many times over. */
static const double kept_instructions = 150000;

typedef struct {
  gx_executions instructions, barriers;
  bool has_named_barrier;
} warp_tally;

typedef struct {
  double factor, weight;
  gx_stretch *stretches; /* NULL for a trial, which changes nothing */
  bool critical;
} cut;

static void add(gx_executions *sum, gx_executions more, double times) {
  sum->full += times * more.full;
  sum->cut += times * more.cut;
}

/* An outer loop takes as much of the factor as it can, and passes the rest inwards. */
static warp_tally cut_warp(gx_steps *steps, cut how) {
  gx_executions trips[GX_LOOP_DEPTH + 1] = {{1, 1}};
  warp_tally sum = {.has_named_barrier = false};
  int depth = 0;
  for (size_t i = 0; i < steps->count; i++) {
    gx_step *step = &steps->items[i];
    gx_executions now = trips[depth];
    if (step->kind == GX_STEP_LOOP) {
      double left = fmax(1, round(step->detail / fmax(1, how.factor * now.cut / now.full)));
      trips[++depth] = (gx_executions){now.full * step->detail, now.cut * left};
      if (how.stretches) step->detail = (uint32_t)left;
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

static void try_cut(gx_block_run *run, double factor, warp_tally warps[GX_MAX_WARPS]) {
  for (int w = 0; w < GX_MAX_WARPS; w++)
    warps[w] = cut_warp(&run->warps[w], (cut){.factor = factor});
}

static double longest_of(const warp_tally warps[GX_MAX_WARPS]) {
  double longest = 0;
  for (int w = 0; w < GX_MAX_WARPS; w++) longest = fmax(longest, warps[w].instructions.full);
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
static bool stays_in_step(gx_block_run *run, double factor) {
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

static void cut_block(gx_block_run *run, double factor, gx_stretch *stretches) {
  warp_tally warps[GX_MAX_WARPS];
  try_cut(run, factor, warps);
  double longest = longest_of(warps);
  for (int w = 0; w < GX_MAX_WARPS; w++) {
    cut_warp(&run->warps[w], (cut){factor, run->weight, stretches, warps[w].instructions.full > longest / 2});
  }
}

bool gx_shorten_loops(gx_sample *sample, double concurrent_blocks, gx_stretch *stretches) {
  gx_block_run *first = sample->kinds.items, *end = first + sample->kinds.count;
  double blocks = 0;
  for (gx_block_run *run = first; run < end; run++)
    blocks += run->weight;
  double factor = sample->counts.instructions / blocks * concurrent_blocks / kept_instructions;
  for (gx_block_run *run = first; run < end;) {
    if (factor < 1.25) return false;
    bool passes = stays_in_step(run, factor);
    factor /= passes ? 1 : 1.5;
    run = passes ? run + 1 : first;
  }
  for (gx_block_run *run = first; run < end; run++)
    cut_block(run, factor, stretches);
  return true;
}

/* A wait at a barrier lasts as long as the others' work, wherever the barrier is. */
double gx_stretch_cycles(double (*origins)[GX_STATE_COUNT], const gx_stretch *stretches, size_t instruction_count) {
  gx_executions cycles = {0, 0};
  for (size_t i = 0; i < instruction_count; i++) {
    for (int state = 0; state < GX_STATE_COUNT && stretches[i].all.cut > 0; state++) {
      if (state == GX_BARRIER) continue;
      double each = origins[i][state] / stretches[i].all.cut;
      add(&cycles, stretches[i].critical, each);
      origins[i][state] = each * stretches[i].all.full;
    }
  }
  double growth = cycles.cut > 0 ? cycles.full / cycles.cut : 1;
  for (size_t i = 0; i < instruction_count; i++)
    origins[i][GX_BARRIER] *= growth;
  return growth;
}
