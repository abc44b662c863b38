#include "launch/shorten.h"

#include <math.h>

typedef struct {
  gx_executions instructions, barriers;
  bool has_named_barrier;
} warp_tally;

typedef struct {
  double factor, weight;
  gx_stretch *stretches; /* NULL for a trial, which changes nothing */
  gx_instruction *instructions;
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
      double sectors = step->kind == GX_STEP_TOUCH ? how.instructions[i].traffic.l2_sectors : 0;
      add(&how.stretches[step->instruction].executions, now, how.weight);
      add(&how.stretches[step->instruction].sectors, now, how.weight * sectors);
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
  for (int w = 0; w < GX_MAX_WARPS; w++)
    cut_warp(&run->warps[w], (cut){factor, run->weight, stretches, instructions[w]});
}

/* A warp that waits for its turn waits for the others' loops, wherever it is itself. */
static bool is_own_delay(gx_state state) {
  return state == GX_WAIT || state == GX_SHORT_SCOREBOARD || state == GX_LONG_SCOREBOARD || state == GX_GMMA;
}

gx_growth gx_stretch_cycles(double (*origins)[GX_STATE_COUNT], const gx_stretch *stretches, size_t instruction_count) {
  gx_growth growth = {.outside_waiting = 0};
  double cycles = 0;
  for (size_t i = 0; i < instruction_count; i++) {
    gx_executions executions = stretches[i].executions;
    if (executions.cut == 0) continue;
    bool is_outside = executions.full == executions.cut;
    add(&growth.instructions, executions, 1);
    add(&growth.sectors, stretches[i].sectors, 1);
    growth.outside_instructions += is_outside * executions.cut;
    growth.outside_sectors += is_outside * stretches[i].sectors.cut;
    for (int state = 0; state < GX_STATE_COUNT; state++) {
      cycles += origins[i][state];
      growth.outside_waiting += is_outside && is_own_delay(state) ? origins[i][state] : 0;
      origins[i][state] *= executions.full / executions.cut;
    }
  }
  growth.outside_instructions /= growth.instructions.cut;
  /* Sectors count only as far as they are many: L2 takes about one a cycle from an SM that issues four instructions. */
  growth.outside_sectors /= fmax(growth.sectors.cut, growth.instructions.cut / 4);
  growth.outside_waiting /= fmax(1, cycles);
  return growth;
}
