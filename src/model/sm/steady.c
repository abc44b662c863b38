/* Skips steady stretches, so that a prediction's cost doesn't grow with its loops or its grid.

   When the SM is found in the same state as at a checkpoint, what lay between repeats, and the skip is exact. When no
   state has repeated in a long window, each warp is moved on at the rate that it had there. A skip is in turn an event
   for the next checkpoint up, which is how outer loops are found. */
#include "model/sm/state.h"

#include <math.h>
#include <string.h>

enum {
  LONG_WINDOW = 60000, /* simulated instructions */
  FEWEST_EVENTS = 4,   /* in a window from which rates are taken */
  SPARED_TRIPS = 2,    /* so that the end of each loop is simulated */
  SETTLING_WAVES = 2,
};

typedef struct {
  gx_loop *loop;
  double length, trips; /* instructions in one trip; trips made in the window */
  int64_t arrivals[GX_BARRIERS];
  int64_t step; /* trips that keep it in phase with the warps that it meets at barriers; 0 if there are none */
  int leader;   /* the first of those warps */
  int64_t skip;
} progress;

static void take_tally(const gx_sm *sm, gx_tally *tally) {
  tally->skipped_instructions = sm->skipped_instructions;
  tally->time = sm->now + sm->skipped;
  tally->simulated = sm->simulated;
  tally->counters = *sm->counters;
  if (tally->origins) memcpy(tally->origins, sm->input->origins, sm->input->origin_count * sizeof *tally->origins);
}

static void repeat_amounts(double *amounts, const double *before, size_t count, double times) {
  for (size_t i = 0; i < count; i++)
    amounts[i] += (amounts[i] - before[i]) * times;
}

/* Lets what happened since the tally happen `times` more. Returns the cycles that this takes. */
static int64_t repeat_since(gx_sm *sm, const gx_tally *tally, int64_t times) {
  int64_t cycles = (sm->now + sm->skipped - tally->time) * times;
  sm->skipped += cycles;
  repeat_amounts((double *)sm->counters, (const double *)&tally->counters, sizeof tally->counters / sizeof(double),
                 (double)times);
  for (size_t i = 0; tally->origins && i < sm->input->origin_count; i++) {
    repeat_amounts(sm->input->origins[i], tally->origins[i], GX_STATE_COUNT, (double)times);
  }
  return cycles;
}

void gx_forget_checkpoints(gx_sm *sm) {
  sm->anchor = NULL;
  sm->at_anchor = false;
  for (int level = 0; level < GX_CHECKPOINTS; level++)
    sm->checkpoints[level].taken = false;
}

static void take_checkpoint(const gx_sm *sm, gx_checkpoint *checkpoint) {
  checkpoint->patience = checkpoint->taken ? 2 * checkpoint->patience : 1;
  checkpoint->taken = true;
  checkpoint->events = 0;
  checkpoint->fingerprint = gx_fingerprint(sm);
  take_tally(sm, &checkpoint->tally);
  for (int i = 0; i < sm->warp_slots; i++) {
    const gx_warp *warp = &sm->warps[i];
    if (!warp->live) continue;
    checkpoint->warps[i].next = warp->next;
    checkpoint->warps[i].executed = warp->executed;
    memcpy(checkpoint->warps[i].states, warp->states, sizeof warp->states);
  }
}

static bool has_repeated(const gx_sm *sm, const gx_checkpoint *checkpoint) {
  for (int i = 0; i < sm->warp_slots; i++) {
    if (sm->warps[i].live && sm->warps[i].next != checkpoint->warps[i].next) return false;
  }
  return gx_fingerprint(sm) == checkpoint->fingerprint;
}

static void measure_loop(progress *p) {
  double trips[GX_LOOP_DEPTH + 1] = {1};
  int depth = 0;
  for (const gx_instruction *instruction = p->loop->body; depth >= 0; instruction++) {
    if (instruction->op == GX_OP_LOOP_BEGIN) {
      trips[depth + 1] = trips[depth] * (double)instruction->trips;
      depth++;
    } else if (instruction->op == GX_OP_LOOP_END) {
      depth--;
    } else {
      p->length += trips[depth];
      if (instruction->op >= GX_OP_BARRIER_SYNC) p->arrivals[instruction->barrier] += (int64_t)trips[depth];
    }
  }
}

/* Finds the innermost loop that the warp has been in since the mark. False if it has moved and there is none. */
static bool find_progress(gx_warp *warp, const gx_warp_mark *mark, progress *p) {
  *p = (progress){0};
  if (!warp->live) return true;
  for (int depth = warp->depth - 1; depth >= 0 && !p->loop; depth--) {
    if (warp->loops[depth].entered <= mark->executed) p->loop = &warp->loops[depth];
  }
  if (!p->loop) return warp->executed == mark->executed;
  measure_loop(p);
  p->trips = (double)(warp->executed - mark->executed) / p->length;
  return true;
}

static int64_t common_divisor(int64_t a, int64_t b) {
  return b == 0 ? a : common_divisor(b, a % b);
}

/* Gives every warp that barriers tie to warps[known] the step at which it arrives as often. */
static void spread_step(progress *warps, int count, int known) {
  for (int other = 0; other < count; other++) {
    for (int barrier = 0; barrier < GX_BARRIERS && warps[other].step == 0; barrier++) {
      int64_t arrivals = warps[known].step * warps[known].arrivals[barrier], own = warps[other].arrivals[barrier];
      if (arrivals == 0 || own == 0) continue;
      int64_t divisor = common_divisor(arrivals, own);
      for (int i = 0; i < count; i++) {
        if (warps[i].step && warps[i].leader == warps[known].leader) warps[i].step *= own / divisor;
      }
      warps[other].step = arrivals / divisor;
      warps[other].leader = warps[known].leader;
      spread_step(warps, count, other);
    }
  }
}

/* False if warps that meet at barriers have moved, but too little for a rate. */
static bool tie_by_barriers(progress *warps, int count) {
  for (int i = 0; i < count; i++) {
    for (int barrier = 0; barrier < GX_BARRIERS && warps[i].step == 0; barrier++) {
      if (warps[i].arrivals[barrier] == 0) continue;
      warps[i].step = 1;
      warps[i].leader = i;
      spread_step(warps, count, i);
    }
  }
  for (int i = 0; i < count; i++) {
    if (warps[i].trips > 0 && warps[i].trips < (double)(2 * warps[i].step)) return false;
  }
  return true;
}

/* Decides how many trips each warp of a block skips. False if one has too few left. */
static bool plan_skips(const gx_warp *warps, progress *p, int count, int64_t times, bool is_exact) {
  for (int i = 0; i < count; i++) {
    if (!p[i].loop) continue;
    double trips = p[i].trips * (double)times + (is_exact ? 0 : warps[i].owed / p[i].length);
    if (is_exact || p[i].step == 0) {
      p[i].skip = gx_later(0, llround(trips));
    } else if (p[i].leader == i) {
      p[i].skip = gx_later(0, llround(trips / (double)p[i].step)) * p[i].step;
    } else {
      p[i].skip = p[p[i].leader].skip / p[p[i].leader].step * p[i].step;
    }
    if (p[i].skip >= p[i].loop->trips_left) return false;
  }
  return true;
}

static void skip_warp(gx_warp *warp, const gx_warp_mark *mark, const progress *p, int64_t times, int64_t cycles) {
  if (p->loop) {
    int64_t instructions = p->skip * (int64_t)p->length;
    warp->owed += (double)((warp->executed - mark->executed) * times - instructions);
    warp->executed += instructions;
    p->loop->trips_left -= p->skip;
    for (gx_loop *inner = p->loop + 1; inner < warp->loops + warp->depth; inner++)
      inner->entered += instructions;
  }
  /* Cycles are given a state only when a wait ends, so the window's may not add up to its length. */
  int64_t counted = 0, given = 0;
  for (int state = 0; state < GX_STATE_COUNT; state++)
    counted += warp->states[state] - mark->states[state];
  int largest = warp->blocked_until == GX_NEVER ? warp->block_state : GX_NOT_SELECTED;
  for (int64_t state = 0, most = 0; state < GX_STATE_COUNT && counted > 0; state++) {
    int64_t share = (int64_t)((double)(warp->states[state] - mark->states[state]) / (double)counted * (double)cycles);
    warp->states[state] += share;
    given += share;
    if (share > most) most = share, largest = (int)state;
  }
  warp->states[largest] += cycles - given;
}

static bool try_to_skip(gx_sm *sm, const gx_checkpoint *checkpoint, bool is_exact, progress *all) {
  int per_block = sm->input->warps_per_block;
  double most = INFINITY;
  for (int i = 0; i < sm->warp_slots; i++) {
    if (!find_progress(&sm->warps[i], &checkpoint->warps[i], &all[i])) return false;
    if (is_exact && all[i].trips != floor(all[i].trips)) return false;
    if (all[i].trips > 0) most = fmin(most, (double)(all[i].loop->trips_left - SPARED_TRIPS) / all[i].trips);
  }
  if (most < 1 || isinf(most)) return false;
  for (int first = 0; first < sm->warp_slots && !is_exact; first += per_block) {
    if (!tie_by_barriers(all + first, per_block)) return false;
  }
  int64_t times = (int64_t)most;
  for (int first = 0; first < sm->warp_slots;) {
    if (plan_skips(sm->warps + first, all + first, per_block, times, is_exact)) {
      first += per_block;
    } else if ((times -= 1 + times / 16) > 0) {
      first = 0;
    } else {
      return false;
    }
  }
  int64_t cycles = repeat_since(sm, &checkpoint->tally, times);
  for (int i = 0; i < sm->warp_slots; i++) {
    if (sm->warps[i].live) skip_warp(&sm->warps[i], &checkpoint->warps[i], &all[i], times, cycles);
    sm->skipped_instructions += (double)all[i].skip * all[i].length;
  }
  return true;
}

static bool note_event(gx_sm *sm, gx_checkpoint *checkpoint) {
  if (!checkpoint->taken) {
    take_checkpoint(sm, checkpoint);
    return false;
  }
  progress all[GX_MAX_RESIDENT_WARPS];
  if (has_repeated(sm, checkpoint) && try_to_skip(sm, checkpoint, true, all)) return true;
  if (++checkpoint->events < checkpoint->patience) return false;
  bool is_long = sm->simulated - checkpoint->tally.simulated >= LONG_WINDOW && checkpoint->events >= FEWEST_EVENTS;
  if (is_long && try_to_skip(sm, checkpoint, false, all)) return true;
  take_checkpoint(sm, checkpoint);
  return false;
}

void gx_skip_iterations(gx_sm *sm) {
  sm->at_anchor = false;
  for (int level = 0; level < GX_CHECKPOINTS && note_event(sm, &sm->checkpoints[level]); level++) {
    sm->checkpoints[level].taken = false;
  }
}

/* Called as a block is about to start. Whole waves are skipped, so the last one is as full as it would have been. */
void gx_skip_waves(gx_sm *sm) {
  const gx_sim_input *input = sm->input;
  int64_t wave = input->resident_blocks;
  int64_t round = wave / common_divisor(wave, input->block_kinds) * input->block_kinds;
  if (round > 8 * wave) round = input->block_kinds;
  if (sm->wave_block == 0) {
    /* Long waves settle sooner, and fewer of them show their rate. */
    if (sm->next_block < (sm->simulated >= LONG_WINDOW ? 2 : 1 + SETTLING_WAVES) * wave) return;
    sm->wave_block = sm->next_block;
    take_tally(sm, &sm->wave_tally);
  }
  int64_t window = sm->next_block - sm->wave_block, simulated = sm->simulated - sm->wave_tally.simulated;
  if (window < (simulated >= 3 * LONG_WINDOW ? 2 : 4) * wave || window % round != 0 ||
      (simulated < LONG_WINDOW && window < 64 * wave))
    return;
  int64_t times = (input->blocks - sm->next_block - 1) / window;
  if (times < 1) return;
  int64_t cycles = repeat_since(sm, &sm->wave_tally, times);
  sm->next_block += times * window;
  sm->skipped_instructions +=
      ((double)simulated + sm->skipped_instructions - sm->wave_tally.skipped_instructions) * (double)times;
  for (int i = 0; i < sm->warp_slots; i++)
    sm->warps[i].started += cycles;
}
