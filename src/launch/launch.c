/* Decides how much of a launch to simulate. The reference is all of it. The default is the same wherever that is quick;
   otherwise it runs as many SMs as it can afford, down to one whose steady loops and waves are skipped. */
#include "launch/chip.h"
#include "launch/survey.h"

#include "util/tune.h"
#include <math.h>
#include <stdlib.h>

/* Efforts of simulation, in instructions: what the default aims at; up to what it runs the whole chip, also where
   blocks interact; and up to what it tries more SMs where their retries grow with their number. */
static const double EFFORT = 400e3, WHOLE_EFFORT = 700e3, INTERACTING_EFFORT = 4e6, RETRYING_EFFORT = 1.5e6;
static const double LEAST_WINDOW = 8e3;
/* The limit of the reference on one SM, which takes about a minute. */
static const double MOST_EXACT = 1.5e9;
enum { MOST_RESTARTS = 64 };

typedef struct {
  int sm;
  double work, longest;
} first_wave_load;

typedef struct {
  gx_launch_model launch;
  gx_machine machine; /* at the clock that it runs at */
  gx_census census;
  gx_forecast forecast;
  first_wave_load *loads; /* of the SMs that have blocks, heaviest first */
  uint32_t *first_wave;
  int *sms, active_sms;
  bool may_skip_loops, needs_whole_chip;
  uint64_t surveyed_blocks;
} planner;

static int heaviest_first(const void *left, const void *right) {
  const first_wave_load *a = left, *b = right;
  return a->work != b->work ? (a->work < b->work) - (a->work > b->work) : a->sm - b->sm;
}

static bool weigh_first_wave(planner *p) {
  /* Counting more blocks than this takes longer than it is worth. */
  enum { AFFORDABLE_EFFORT = 8000000 };
  uint64_t wave = gx_wave(&p->launch);
  p->active_sms = (int)gx_earlier(p->machine.sms, (int64_t)wave);
  p->loads = gx_zeroed(p->launch.problem, (size_t)p->active_sms, sizeof *p->loads);
  p->sms = gx_zeroed(p->launch.problem, (size_t)p->active_sms, sizeof *p->sms);
  p->first_wave = gx_zeroed(p->launch.problem, wave, sizeof *p->first_wave);
  if (!p->loads || !p->sms || !p->first_wave) return false;
  gx_deal_first_wave(&p->launch, p->first_wave);
  bool counts = (double)p->census.effort / (double)p->census.counted.count * (double)wave < AFFORDABLE_EFFORT;
  for (uint64_t block = 0; block < wave; block++) {
    first_wave_load *load = &p->loads[block % (uint64_t)p->machine.sms];
    gx_block_work own =
        counts ? gx_work_of(&p->census, p->first_wave[block]) : gx_nearest_work(&p->census, p->first_wave[block]);
    *load = (first_wave_load){(int)(block % (uint64_t)p->machine.sms), load->work + own.work,
                              gx_larger(load->longest, own.longest)};
  }
  qsort(p->loads, (size_t)p->active_sms, sizeof *p->loads, heaviest_first);
  return p->launch.problem->kind == GX_PROBLEM_NONE;
}

static bool is_one_wave(const planner *p) {
  return p->launch.front_end->blocks == gx_wave(&p->launch);
}

static double effort_of_all(const planner *p) {
  return p->census.total * (1 + p->census.requests);
}

/* SMs that have nothing to do with each other and run the same are all alike, so one of them is the whole chip. */
static bool are_sms_alike(const planner *p) {
  return !p->launch.front_end->has_footprints && !p->launch.front_end->blocks_may_differ;
}

/* One wave ends with its heaviest SM. Later waves even the SMs out. */
static gx_part part_of(planner *p, int count) {
  uint64_t blocks = p->launch.front_end->blocks, wave = gx_wave(&p->launch), sms = (uint64_t)p->machine.sms;
  gx_part part = {count, p->sms, p->first_wave, .scheduler_limit = p->machine.schedulers};
  double work = 0;
  for (int i = 0; i < count; i++) {
    const first_wave_load *load = &p->loads[(int)((i + (is_one_wave(p) ? 0 : 0.5)) * p->active_sms / count)];
    p->sms[i] = count == p->active_sms ? i : load->sm;
    part.blocks += (wave - (uint64_t)load->sm + sms - 1) / sms;
    work += load->work;
  }
  part.blocks += count == p->active_sms ? blocks - wave : (uint64_t)ceil((double)(blocks - wave) / (double)sms * count);
  part.scale = count == p->active_sms ? 1 : is_one_wave(p) ? p->census.total / work : (double)sms / count;
  part.scale = gx_larger(1, part.scale);
  part.forecast = count < p->active_sms && p->launch.front_end->has_footprints ? &p->forecast : NULL;
  return part;
}

static void allow_skipping(const planner *p, gx_part *part, double effort) {
  bool is_long = effort > 1.25 * TUNE(EFFORT) || (are_sms_alike(p) && !p->launch.front_end->code);
  if (p->launch.is_exact || !is_long) return;
  part->skips_loops = part->sm_count == 1 && p->may_skip_loops;
  part->skips_waves = !is_one_wave(p) && !p->launch.front_end->shares_work;
  part->window = TUNE(EFFORT) / 4;
  /* Each block that starts or ends begins a new steady state. */
  double states = gx_smaller((double)part->blocks, 3.0 * p->launch.resident_blocks);
  part->loop_window = gx_larger(TUNE(LEAST_WINDOW), TUNE(EFFORT) / 4 / states);
}

static void clear(gx_prediction *prediction, size_t origins) {
  if (prediction->origins) memset(prediction->origins, 0, origins * sizeof *prediction->origins);
  *prediction = (gx_prediction){.origins = prediction->origins, .first_start = INFINITY};
}

static bool are_twins(const planner *p, int one, int other) {
  const gx_front_end *front_end = p->launch.front_end;
  for (; one < front_end->warps; one += p->machine.schedulers, other += p->machine.schedulers) {
    if (front_end->code_of[one] != (other < front_end->warps ? front_end->code_of[other] : 0)) return false;
  }
  return front_end->blocks <= (uint64_t)p->machine.sms && !p->launch.is_exact;
}

/* Gives the scheduler `twin` the results of `original`, which added `gained` to the counters. */
static void copy_run(gx_prediction *prediction, const gx_sm_counters *gained, int original, int twin) {
  gx_sm_counters *counters = &prediction->counters;
  gx_warp_spans *spans = &prediction->spans;
  for (int state = 0; state < GX_STATE_COUNT; state++)
    counters->states[state] += gained->states[state];
  counters->instructions += gained->instructions;
  counters->thread_instructions += gained->thread_instructions;
  counters->warp_cycles += gained->warp_cycles;
  counters->l1_cycles += gained->l1_cycles;
  memcpy(counters->pipe_cycles[twin], counters->pipe_cycles[original], sizeof counters->pipe_cycles[twin]);
  counters->issue_cycles[twin] = counters->issue_cycles[original];
  counters->frozen_cycles[twin] = counters->frozen_cycles[original];
  for (int i = 0, count = spans->count; i < count && spans->count < GX_MAX_RESIDENT_WARPS; i++) {
    gx_warp_span span = spans->warps[i];
    if (span.scheduler != original) continue;
    span.id += twin - original;
    span.scheduler = twin;
    spans->warps[spans->count++] = span;
  }
}

/* Schedulers that never meet are simulated one by one: each alone falls into a rhythm much sooner. */
static bool run_apart(planner *p, gx_part part, gx_prediction *prediction) {
  bool is_done[GX_MAX_SCHEDULERS] = {0};
  for (int index = 0; index < p->machine.schedulers; index++) {
    if (is_done[index]) continue;
    gx_sm_counters gained = prediction->counters;
    part.first_scheduler = index;
    part.scheduler_limit = index + 1;
    prediction->blocks = 0;
    if (!gx_run_part(&p->launch, &p->census, &part, prediction)) return false;
    for (size_t i = 0; i < GX_COUNTER_FIGURES; i++)
      ((double *)&gained)[i] = ((const double *)&prediction->counters)[i] - ((double *)&gained)[i];
    for (int twin = index + 1; twin < p->machine.schedulers; twin++) {
      if (!are_twins(p, index, twin)) continue;
      copy_run(prediction, &gained, index, twin);
      is_done[twin] = true;
    }
  }
  prediction->active_cycles = prediction->run_cycles;
  prediction->timed_cycles = gx_larger(0, prediction->last_end - prediction->first_start);
  return true;
}

static bool run(planner *p, const gx_part *part, gx_prediction *prediction) {
  if (part->forecast && !p->forecast.instructions && !gx_survey_traffic(&p->census, &p->forecast, &p->surveyed_blocks))
    return false;
  clear(prediction, p->launch.front_end->origins);
  bool is_apart = !p->launch.front_end->schedulers_meet && is_one_wave(p) && !part->listener;
  if (!(is_apart ? run_apart(p, *part, prediction) : gx_run_part(&p->launch, &p->census, part, prediction)))
    return false;
  prediction->sms = part->sm_count;
  prediction->cycles = prediction->run_cycles;
  if (p->census.differs && !is_one_wave(p) && !part->has_lone_block && part->sm_count < p->active_sms)
    prediction->cycles = gx_larger(prediction->dispatch_cycles, round(prediction->cycles * prediction->shortfall));
  return true;
}

static bool run_sms(planner *p, int count, gx_prediction *prediction) {
  gx_part part = part_of(p, count);
  allow_skipping(p, &part, effort_of_all(p) / part.scale);
  return run(p, &part, prediction);
}

/* The SM that ends last may be none of those simulated: one whose first wave is heavier, or that gets a long block
   late. Its time is guessed from theirs, and it is simulated if it comes close. */
static bool run_straggler(planner *p, gx_prediction *prediction) {
  const gx_sm_counters *counters = &prediction->counters;
  double pace = counters->warp_cycles / counters->instructions, cycles = prediction->cycles, latest = 0, start = 0;
  double sm_work = p->census.total / prediction->scale / prediction->sms, own_longest = 0;
  gx_part part = part_of(p, 1);
  for (int i = 0; i < prediction->sms; i++)
    own_longest = gx_larger(
        own_longest, p->loads[(int)((i + (is_one_wave(p) ? 0 : 0.5)) * p->active_sms / prediction->sms)].longest);
  for (const first_wave_load *load = p->loads; load < p->loads + p->active_sms; load++) {
    bool is_new = load->longest > 1.03 * own_longest || (!is_one_wave(p) && load->work > sm_work);
    double end = gx_larger(load->longest * pace, load->work / sm_work * cycles);
    if (!is_new || end <= latest) continue;
    latest = end;
    p->sms[0] = load->sm;
    part.lone_block = p->first_wave[load->sm];
  }
  double usual = gx_mean_work(&p->census, 0, (double)p->launch.front_end->blocks) / p->launch.front_end->warps;
  for (const gx_block_work *at = p->census.counted.items; at < p->census.counted.items + p->census.counted.count;
       at++) {
    double begins = gx_larger(0, at->before - (double)gx_wave(&p->launch) * usual * p->launch.front_end->warps / 2) /
                    p->census.total * cycles;
    if (at->block < gx_wave(&p->launch) || at->longest < 1.5 * usual || begins + at->longest * pace <= latest) continue;
    latest = begins + at->longest * pace;
    start = begins;
    part.lone_block = at->block;
  }
  if (latest < 0.9 * cycles) return true;
  part.has_lone_block = true;
  part.blocks = 0;
  double work = gx_work_of(&p->census, part.lone_block).work + p->loads[0].work;
  /* The other SMs keep the memory system as busy only for as long as they last. */
  part.scale = gx_larger(1, gx_smaller(part.scale, (p->census.total * (1 - start / cycles)) / work));
  allow_skipping(p, &part, work * (1 + p->census.requests));
  part.skips_waves = false;
  gx_prediction lone = {.origins = gx_zeroed(p->launch.problem, p->launch.front_end->origins, sizeof *lone.origins)};
  bool has_run = lone.origins && run(p, &part, &lone);
  if (has_run && start + lone.cycles > cycles) {
    prediction->cycles = round(start + lone.cycles);
    if (prediction->cycles > 1.25 * cycles) prediction->ending = GX_ENDS_WITH_LONGEST_BLOCK;
    for (size_t i = 0; prediction->ending && i < p->launch.front_end->origins * GX_STATE_COUNT; i++)
      prediction->origins[0][i] += lone.origins[0][i] * p->machine.sms / prediction->scale;
  }
  prediction->simulated_instructions += lone.simulated_instructions;
  gx_free_prediction(&lone);
  return has_run;
}

/* Each SM's compare-and-swaps make the others' fail, so the time grows with the SMs that are simulated. It is taken to
   go on as it did from the last but one to the last number that could be afforded: by a round trip for each further
   retry of a warp, or as the whole time did once retries are much of the work. Sets `is_done` if there are any. */
static bool run_with_retries(planner *p, gx_prediction *prediction, bool *is_done) {
  /* About what a retry takes, the share of the work from which they matter, and the unluckiest warp's over the mean. */
  const double retry_instructions = 10, matters = 0.02, unlucky = 2;
  const gx_front_end *front_end = p->launch.front_end;
  const gx_memory_constants *memory = &p->machine.memory;
  double cycles = 0, instructions = 0, retries = 0;
  for (int count = (int)gx_earlier(2, p->active_sms), fewer = 0;;
       fewer = count, count = (int)gx_earlier(2 * count, p->active_sms)) {
    if (!run_sms(p, count, prediction)) return false;
    if (getenv("GXD")) fprintf(stderr, "retries %d %g %g %g\n", count, front_end->retries, front_end->retrying_warps, prediction->cycles);
    if (front_end->retries == 0) return true;
    double all = prediction->counters.instructions * prediction->scale,
           each = front_end->retries / front_end->retrying_warps;
    if ((*is_done = count == p->active_sms || (fewer && prediction->simulated_instructions > RETRYING_EFFORT))) {
      double further = (double)(p->active_sms - count) / (count - fewer);
      double more = unlucky * gx_larger(0, each - retries) *
                    (memory->l2_latency + memory->l2_far_latency / 2 + memory->atomic_latency);
      if (front_end->retries * retry_instructions > matters * prediction->simulated_instructions) {
        more = gx_larger(more, prediction->cycles - cycles);
        prediction->scale *= 1 + gx_larger(0, all - instructions) * further / all;
      }
      if (more * further > 0.25 * prediction->cycles) prediction->ending = GX_ENDS_WITH_RETRIES;
      prediction->cycles += round(more * further);
      return true;
    }
    cycles = prediction->cycles;
    instructions = all;
    retries = each;
  }
}

static bool run_alone(planner *p, uint64_t block, bool follows_others, double *cycles) {
  gx_part part = part_of(p, 1);
  part = (gx_part){1,    part.sms,       part.first_wave, .lone_block = block,
                   true, follows_others, .scale = 1,      .scheduler_limit = part.scheduler_limit};
  gx_launch_model alone = p->launch;
  gx_prediction lone = {.first_start = INFINITY};
  alone.resident_blocks = 1;
  alone.is_warm = false;
  part.forecast = &p->forecast;
  bool has_run = gx_run_part(&alone, &p->census, &part, &lone);
  *cycles = lone.run_cycles;
  return has_run;
}

/* Where blocks count themselves, the last one may have more to do, and it is among those simulated only if all are. */
static bool run_last_block(planner *p, gx_prediction *prediction) {
  uint64_t last = p->launch.front_end->blocks - 1;
  double work, usual, following;
  if (!gx_run_all_before(&p->census, last + 1, &work)) return false;
  if (getenv("GXD")) fprintf(stderr, "last %g %g\n", work, gx_work_of(&p->census, last).work);
  if (work <= 1.05 * gx_work_of(&p->census, last).work) return p->launch.problem->kind == GX_PROBLEM_NONE;
  if (!run_alone(p, last, false, &usual) || !gx_run_all_before(&p->census, last, &work) ||
      !run_alone(p, last, true, &following))
    return false;
  prediction->cycles += gx_larger(0, following - usual);
  return true;
}

static int affordable_sms(const planner *p) {
  double effort = effort_of_all(p);
  if (are_sms_alike(p)) return 1;
  if (p->launch.is_exact || p->needs_whole_chip || p->census.waits) return p->active_sms;
  if (effort <= (p->launch.front_end->blocks_interact ? INTERACTING_EFFORT : TUNE(WHOLE_EFFORT))) return p->active_sms;
  return (int)gx_larger(1, TUNE(EFFORT) / effort * p->active_sms);
}

/* A card lowers its clock for as long as a kernel uses the tensor cores. */
static void set_clock(planner *p) {
  const gx_front_end *front_end = p->launch.front_end;
  bool multiplies = front_end->has_products && (!front_end->code || p->census.waits);
  for (size_t i = 0; front_end->code && i < front_end->origins; i++)
    multiplies |= p->census.reached[i] && gx_is(front_end->code[i].op, GX_PRODUCT);
  if (multiplies && !p->launch.keeps_clock)
    p->machine.clock_mhz = gx_smaller(p->machine.clock_mhz, p->machine.tensor_clock_mhz);
}

static void set_seconds(const planner *p, double own_clock, gx_prediction *prediction) {
  double lowered = prediction->last_product > 0 ? gx_smaller(1, prediction->last_product / prediction->run_cycles) : 0;
  if (lowered > 0.99) lowered = 1;
  prediction->clock_mhz = p->machine.clock_mhz == own_clock || lowered == 1
                              ? p->machine.clock_mhz
                              : 1 / (lowered / p->machine.clock_mhz + (1 - lowered) / own_clock);
  prediction->seconds =
      1e-6 * ((prediction->cycles + p->launch.unseen_cycles) / prediction->clock_mhz + p->machine.launch_us + 1e-3 * p->machine.launch_sm_ns * p->active_sms);
}

static bool listen(planner *p, int count) {
  gx_prediction unused = {0};
  gx_part part =
      part_of(p, count == p->active_sms && (p->census.waits || p->needs_whole_chip || count == 1) ? count : 1);
  part.listener = p->launch.listener;
  return run(p, &part, &unused);
}

static bool attempt(planner *p, gx_prediction *prediction) {
  gx_front_end *front_end = p->launch.front_end;
  double own_clock = p->machine.clock_mhz;
  if (!front_end->reset(front_end) || !gx_take_census(&p->census, &p->launch) || !weigh_first_wave(p)) return false;
  set_clock(p);
  int count = affordable_sms(p);
  if (p->launch.is_exact && p->census.total / p->active_sms > MOST_EXACT) {
    return gx_report(
        p->launch.problem, GX_PROBLEM_UNFIT,
        "an exact run is limited to 1.5 billion warp instructions on an SM; leave `exact` out to extrapolate");
  }
  bool is_done = false;
  bool may_retry = front_end->may_retry && !p->launch.is_exact && !p->census.waits && !p->needs_whole_chip;
  if ((may_retry && !run_with_retries(p, prediction, &is_done)) || (!is_done && !run_sms(p, count, prediction)))
    return false;
  if (p->census.differs && !is_done && count < p->active_sms && !run_straggler(p, prediction)) return false;
  bool may_count = front_end->blocks_interact && !front_end->may_retry && !p->census.waits && p->forecast.instructions;
  if (may_count && !run_last_block(p, prediction)) return false;
  set_seconds(p, own_clock, prediction);
  prediction->blocks_differ = p->census.differs;
  prediction->counted_blocks = front_end->blocks_may_differ ? p->census.counted.count : front_end->blocks;
  prediction->surveyed_blocks = p->surveyed_blocks;
  prediction->is_whole = prediction->blocks == front_end->blocks;
  return !p->launch.listener || listen(p, count);
}

/* What goes wrong under a shortcut stands only if it does so without. */
static bool may_try_again(planner *p) {
  gx_problem_kind kind = p->launch.problem->kind;
  if (kind == GX_PROBLEM_RESTART) return true;
  if (!p->loads || (kind != GX_PROBLEM_FAULT && kind != GX_PROBLEM_BUDGET && kind != GX_PROBLEM_DEADLOCK)) return false;
  if (p->may_skip_loops && p->launch.front_end->is_stale) {
    p->may_skip_loops = false;
    return true;
  }
  bool lacks_writes = kind == GX_PROBLEM_DEADLOCK && p->launch.front_end->has_footprints;
  if (!lacks_writes || p->needs_whole_chip || affordable_sms(p) == p->active_sms) return false;
  return p->needs_whole_chip = true;
}

static bool fits(const gx_launch_model *launch) {
  int64_t blocks = gx_earlier(launch->resident_blocks,
                              (int64_t)((launch->front_end->blocks - 1) / (uint64_t)launch->machine->sms + 1));
  int64_t warps = blocks * launch->front_end->warps;
  if (blocks <= GX_MAX_RESIDENT_BLOCKS && warps <= GX_MAX_RESIDENT_WARPS &&
      warps <= (int64_t)launch->machine->schedulers * GX_MAX_SCHEDULER_WARPS)
    return true;
  return gx_report(launch->problem, GX_PROBLEM_UNFIT,
                   "the simulator holds at most 64 resident blocks, 256 resident warps, and 64 for each scheduler");
}

static int by_block_and_id(const void *left, const void *right) {
  const gx_warp_span *a = left, *b = right;
  return a->block != b->block ? a->block - b->block : a->id - b->id;
}

bool gx_predict(const gx_launch_model *launch, gx_prediction *prediction) {
  const gx_front_end *front_end = launch->front_end;
  if (!fits(launch)) return false;
  if (front_end->code &&
      !(prediction->origins = gx_zeroed(launch->problem, front_end->origins, sizeof *prediction->origins)))
    return false;
  planner p = {.may_skip_loops = true};
  for (int restarts = 0;; restarts++) {
    p = (planner){*launch, *launch->machine, .may_skip_loops = p.may_skip_loops,
                  .needs_whole_chip = p.needs_whole_chip};
    p.launch.machine = &p.machine;
    bool is_done = attempt(&p, prediction), tries_again = !is_done && restarts < MOST_RESTARTS && may_try_again(&p);
    if (getenv("GXD"))
      fprintf(stderr,
              "attempt: %s census %zu effort %lu total %.3g requests %.2f differs %d waits %d sms %d simulated %.3g\n",
              is_done ? "done" : launch->problem->message, p.census.counted.count, p.census.effort, p.census.total,
              p.census.requests, p.census.differs, p.census.waits, prediction->sms, prediction->simulated_instructions);
    gx_free_census(&p.census);
    gx_free_forecast(&p.forecast);
    free(p.loads);
    free(p.sms);
    free(p.first_wave);
    if (is_done)
      qsort(prediction->spans.warps, (size_t)prediction->spans.count, sizeof *prediction->spans.warps, by_block_and_id);
    if (!tries_again) return is_done;
    launch->problem->kind = GX_PROBLEM_NONE;
  }
}

void gx_free_prediction(gx_prediction *prediction) {
  free(prediction->origins);
  prediction->origins = NULL;
}
