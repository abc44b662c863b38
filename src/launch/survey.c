#include "launch/survey.h"

#include "launch/deal.h"
#include "launch/extents.h"
#include "launch/thinning.h"
#include "memory/l1.h"
#include "memory/sample.h"

#include <math.h>
#include <stdlib.h>

/* In a preview's units: how often the caller is asked. */
static const double POLL_EFFORT = 2e6;
/* Before which a survey has seen too little to go by. */
static const double LEAST_EFFORT = 1e6;
/* The times that L2 is filled before its state is steady. */
static const double TURNOVERS = 1.25;
static const double FIRST_EPOCH = 512, EPOCH_GROWTH = 1.3;
/* It is quicker to run several rounds of one block at a time. The order hardly matters so long as all blocks' turns
   together ask for no more than this share of L2. */
static const double TURN_SHARE = 0.25;
static const double COPIED_SHARE = 0.75; /* of L2 */
/* Times the network's own. */
enum { LONGEST_BACKLOG = 4 };
enum { LONGEST_TURN = 16, FILTER_LINES = 2048 };
static const uint64_t STAND_IN_LINES = UINT64_C(1) << 55;

/* Stands in for an L1. It may forget a line early, which costs only a look-up that hits. */
typedef struct {
  uint16_t tag;
  uint16_t sectors : 4, round : 12; /* in which it was asked for */
} recent_line;

typedef struct survey survey;

typedef struct {
  gx_preview preview;
  survey *survey;
  gx_resident *resident; /* NULL between blocks */
  gx_placement placement;
  bool is_outlier;
  int64_t round;
  float owed[GX_BLOCK_WARPS][2]; /* new lines, read and written, of the trips that each warp will jump */
} place;

struct survey {
  const gx_launch_model *launch;
  gx_l2_sample *l2;
  gx_forecast *forecast; /* optional */
  gx_extent *extents;    /* optional */
  const gx_census *census;
  gx_thinning thinning;
  int64_t round;
  place *places;
  uint32_t *first_wave, *order;
  gx_resident **spare; /* with room for all places */
  size_t spare_count;
  recent_line *recent; /* for each SM, up to twice as many as L1 has lines */
  unsigned filter_bits;
  gx_address_map map;
  uint64_t started;
  double effort, work, accesses, next_epoch, turn_requests;
  double new_lines, first_lines, owed[2], lines_taken[2], stand_in_writes, own_writes;
  double extent_lines, distinct_lines; /* that the launch uses, and has so far; 0 if the former aren't known */
  uint64_t stand_ins;
  double dirty_at[GX_MAX_EPOCHS + 1]; /* sectors, as each epoch begins */
  double ports[GX_MAX_SLICES], port_time, port_end;
  bool has_settled;
};

static double l2_lines(const survey *s) {
  return s->launch->machine->memory.l2_bytes / GX_LINE_BYTES;
}

static gx_traffic *traffic_of(survey *s, uint32_t origin, double weight) {
  gx_forecast *forecast = s->forecast;
  if ((s->accesses += weight) > s->next_epoch && forecast->epochs < GX_MAX_EPOCHS - 1) {
    s->dirty_at[forecast->epochs++] = s->l2->dirty_sectors;
    s->next_epoch = s->accesses * EPOCH_GROWTH;
  }
  gx_instruction_forecast **instruction = &forecast->instructions[origin];
  if (!*instruction) *instruction = gx_zeroed(s->launch->problem, 1, sizeof **instruction);
  return *instruction ? &(*instruction)->epochs[forecast->epochs - 1] : NULL;
}

/* Time passes only as the busiest slice holds the writes up. Blocks take whole turns here, so it may fall far behind.
   Returns how much longer the request makes them take. */
static double crowd(survey *s, const gx_footprint *footprint, const gx_request *request) {
  const gx_memory_constants *constants = &s->launch->machine->memory;
  double cycles = gx_port_cycles(constants, footprint->kind, footprint->operand, request);
  double *port = &s->ports[gx_slice_of(&s->map, request->line)];
  *port = gx_larger(*port, s->port_time) + cycles;
  s->port_time = gx_larger(s->port_time, *port - LONGEST_BACKLOG * constants->network_backlog);
  double added = gx_larger(0, *port - s->port_end);
  s->port_end += added;
  return added;
}

GX_HOT recent_line *recall(const place *p, uint64_t line) {
  unsigned bits = p->survey->filter_bits;
  uint64_t hash = gx_hash(line >> bits);
  recent_line *recent = &p->survey->recent[((size_t)p->placement.sm << bits) + ((line + hash) & ((1U << bits) - 1))];
  if (recent->tag != (uint16_t)(hash >> 32))
    *recent = (recent_line){(uint16_t)(hash >> 32), 0, (uint16_t)(p->round - 1)};
  return recent;
}

/* Returns whether the line was asked for in this round already. */
GX_HOT bool renew(const place *p, recent_line *recent, bool is_asked_for) {
  recent_line now = {.round = (uint16_t)p->round};
  bool is_new = recent->round == now.round;
  if (is_asked_for) recent->round = now.round;
  return is_new;
}

/* Leaves the request with the sectors that L1 lacks, and returns whether the warp has to wait for any. */
GX_HOT bool filter(const place *p, gx_request *request) {
  recent_line *recent = recall(p, request->line);
  request->sectors &= (uint8_t)~recent->sectors;
  recent->sectors |= request->sectors;
  return renew(p, recent, request->sectors) || request->sectors;
}

/* Past the first wave a block goes to any SM, so repeated launches leave what it reads in both partitions, where there
   is room. */
static void copy_across(const place *p, gx_access_kind kind, const gx_request *request) {
  survey *s = p->survey;
  if (p->placement.block < gx_wave(s->launch) || s->map.partitions == 1 ||
      s->l2->new_lines > COPIED_SHARE * l2_lines(s))
    return;
  unsigned other = 0;
  while (gx_partition_of_sm(&s->map, other) == gx_partition_of_sm(&s->map, p->placement.sm))
    other++;
  gx_l2_outcome unused;
  gx_look_up_sample(s->l2, other, kind, request, p->round, &unused);
}

static bool watch_access(gx_preview *preview, int warp, uint32_t origin, const gx_footprint *footprint, double weight) {
  place *p = (place *)preview;
  survey *s = p->survey;
  gx_traffic sum = {.accesses = 1};
  gx_level farthest = GX_IN_NEAR_L2;
  bool waits = footprint->kind != GX_LOAD && gx_returns_data(footprint->kind), writes = gx_writes(footprint->kind);
  bool may_merge = footprint->kind == GX_STORE &&
                   (footprint->count <= s->launch->machine->memory.l1_merged_lines || gx_writes_fields(footprint));
  double new_lines = 0;
  s->turn_requests += footprint->count;
  for (int i = 0; i < footprint->count; i++) {
    gx_request request = footprint->requests[i];
    if (footprint->kind == GX_LOAD) waits |= filter(p, &request);
    if (!request.sectors) continue;
    sum.requests++;
    /* A stream's stores spread over all slices, though those of the few blocks that are surveyed don't. */
    bool spreads = s->thinning.streams && footprint->kind == GX_STORE && footprint->sectors > 2;
    if (writes && s->forecast && !spreads && !(may_merge && renew(p, recall(p, request.line), true))) {
      sum.writes++;
      sum.crowded += crowd(s, footprint, &request);
    }
    if (!writes && !s->forecast) copy_across(p, footprint->kind, &request);
    gx_l2_outcome outcome;
    double lines = gx_look_up_sample(s->l2, p->placement.sm, footprint->kind, &request, p->round, &outcome);
    if (lines == 0) continue;
    farthest = outcome.level > farthest ? outcome.level : farthest;
    new_lines += lines * outcome.new_lines;
    s->distinct_lines += weight * lines * outcome.is_new;
    sum.sampled += lines;
    sum.dram_lines += lines * (outcome.level == GX_IN_DRAM);
    sum.far_lines += lines * (outcome.level == GX_IN_FAR_L2);
    sum.merged += lines * outcome.merged;
    /* Nor are their lines' homes an even sample. */
    bool is_even = s->thinning.streams && !writes && outcome.fetched > 0;
    sum.far_sectors += lines * (is_even ? outcome.fetched * (1 - 1.0 / s->map.partitions) : outcome.far_sectors);
    sum.dirtied += lines * outcome.dirtied;
    sum.dram.read += lines * outcome.fetched;
    sum.dram.read_openings += lines * outcome.opened;
  }
  s->own_writes += sum.dirtied;
  s->new_lines += new_lines;
  s->lines_taken[writes] += weight * new_lines;
  double missing = weight; /* accesses like this one that miss as it has */
  if (s->extents && s->extents[origin].whole && new_lines + sum.dram_lines + sum.dirtied > 0) {
    gx_widen_extent(s->extents[origin].whole, footprint);
    missing = 1 + (weight - 1) * gx_share_missing(&s->extents[origin], &sum, 1, weight - 1);
  }
  p->owed[warp][writes] += (float)((missing - 1) * new_lines);
  gx_traffic *traffic = s->forecast ? traffic_of(s, gx_forecast_index(origin, p->is_outlier), weight) : NULL;
  if (traffic && sum.sampled > 0) {
    sum.dram_waits = (farthest == GX_IN_DRAM) * sum.sampled / sum.requests;
    sum.far_waits = (farthest == GX_IN_FAR_L2) * sum.sampled / sum.requests;
    sum.waiting_lines = (farthest == GX_IN_DRAM) * sum.sampled;
    gx_add_some_traffic(traffic, &sum, weight, missing);
  } else if (traffic) {
    traffic->accesses += weight;
    traffic->requests += weight * sum.requests;
    traffic->writes += weight * sum.writes;
    traffic->crowded += weight * sum.crowded;
  }
  return waits;
}

static void watch_jump(gx_preview *preview, int warp) {
  place *p = (place *)preview;
  for (int writes = 0; writes < 2; writes++) {
    p->survey->owed[writes] += p->owed[warp][writes];
    p->owed[warp][writes] = 0;
  }
  p->survey->turn_requests = INFINITY;
}

/* Once stand-ins have filled L2, more of them would change nothing. */
static void add_stand_ins(survey *s) {
  enum { PARTS = 4 };
  double owed = s->owed[0] + s->owed[1], share = gx_smaller(1, TURNOVERS * l2_lines(s) / gx_larger(1, owed));
  if (owed < l2_lines(s) / 256) return;
  for (int part = 0; part < 2 * PARTS; part++) {
    uint64_t lines = gx_flood_sample(s->l2, part % 2 ? GX_STORE : GX_LOAD, STAND_IN_LINES + s->stand_ins,
                                     s->owed[part % 2] * share / PARTS);
    s->stand_ins += lines;
    s->stand_in_writes += part % 2 * GX_LINE_SECTORS * (double)lines;
    s->effort += (double)lines / 2;
  }
  s->new_lines += owed;
  s->owed[0] = s->owed[1] = 0;
}

static bool start_block(survey *s, place *p) {
  gx_front_end *front_end = s->launch->front_end;
  p->resident = s->spare_count ? s->spare[--s->spare_count] : front_end->open(front_end, GX_FOR_ADDRESSES);
  p->placement.block = s->started < gx_wave(s->launch) ? s->first_wave[p - s->places] : s->started;
  p->is_outlier = gx_is_outlier(s->census, gx_nearest_work(s->census, p->placement.block));
  p->preview.window = p->is_outlier ? s->thinning.outlier_window : s->thinning.window;
  s->started++;
  if (p->resident) front_end->start(p->resident, p->placement);
  return p->resident != NULL;
}

static void end_block(survey *s, place *p) {
  for (int warp = 0; warp < s->launch->front_end->warps; warp++) {
    s->work += p->preview.instructions[warp];
    p->preview.instructions[warp] = 0;
  }
  s->spare[s->spare_count++] = p->resident;
  p->resident = NULL;
}

/* A block that goes astray on the values that thinning has left is dropped. If it would on a card, timing shows that.
 */
static bool take_turn(survey *s, place *p) {
  gx_front_end *front_end = s->launch->front_end;
  gx_problem *problem = s->launch->problem;
  if (!p->resident && !start_block(s, p)) return false;
  double most = TURN_SHARE * l2_lines(s) / (double)gx_wave(s->launch);
  gx_turn turn;
  bool is_over;
  s->turn_requests = 0;
  do {
    turn = front_end->preview(p->resident, &p->preview);
    s->effort += 2 * front_end->warps;
    p->round++;
    is_over = s->thinning.streams ? front_end->is_stuck(p->resident) || (double)p->preview.effort > POLL_EFFORT
                                  : p->round >= s->round + LONGEST_TURN || s->turn_requests >= most;
  } while (turn == GX_GOES_ON && !is_over);
  s->effort += (double)p->preview.effort;
  p->preview.effort = 0;
  gx_forgive(problem);
  if (turn != GX_GOES_ON) end_block(s, p);
  return problem->kind == GX_PROBLEM_NONE;
}

/* Sets the round to that of the place which is furthest behind. False if none can go on. */
static bool find_round(survey *s, uint64_t count) {
  int64_t round = GX_NEVER;
  bool goes_on = false;
  for (const place *p = s->places; p < s->places + count; p++) {
    if (!p->resident && s->started == s->launch->front_end->blocks) continue;
    round = gx_earlier(round, p->round);
    goes_on = goes_on || !p->resident || !s->launch->front_end->is_stuck(p->resident);
  }
  if (goes_on) s->round = round;
  return goes_on;
}

/* Blocks end in no fixed order, so neighbours in the grid come to SMs that have nothing to do with each other. */
static void shuffle(uint32_t *order, uint64_t count, uint64_t seed) {
  for (uint64_t i = 0; i < count; i++) {
    unsigned other = gx_choice(gx_hash(seed << 20 ^ i), (unsigned)i + 1);
    order[i] = order[other];
    order[other] = (uint32_t)i;
  }
}

static bool run_rounds(survey *s, const gx_census *census) {
  uint64_t count = gx_wave(s->launch), blocks = s->launch->front_end->blocks;
  double next_poll = POLL_EFFORT, first_lines = s->new_lines;
  while (find_round(s, count) && !s->has_settled && s->effort < s->thinning.most_effort * (s->work > 0 ? 1 : 2)) {
    shuffle(s->order, count, (uint64_t)s->round);
    for (uint64_t i = 0; i < count; i++) {
      place *p = &s->places[s->order[i]];
      bool is_due = p->round < s->round + LONGEST_TURN && (p->resident || s->started < blocks);
      if (is_due && !take_turn(s, p)) return false;
      if (s->thinning.streams && s->work > 0 && s->effort > s->thinning.most_effort) break;
      if (s->effort < next_poll) continue;
      next_poll = s->effort + POLL_EFFORT;
      if (!gx_goes_on(s->launch, 0)) return false;
    }
    add_stand_ins(s);
    bool has_turned_over = !census->differs && s->new_lines - first_lines > 2 * TURNOVERS * l2_lines(s);
    bool streams = s->work > 0 && s->effort > LEAST_EFFORT &&
                   gx_covers_once(s->distinct_lines * census->total / s->work, s->extent_lines);
    s->has_settled = s->forecast && (has_turned_over || streams) &&
                     (double)s->started > (GX_SURVEYED_WAVES + !streams) * (double)count && s->started < blocks;
  }
  return true;
}

static bool run(survey *s, const gx_census *census) {
  gx_front_end *front_end = s->launch->front_end;
  uint64_t count = gx_wave(s->launch), sms = (uint64_t)s->launch->machine->sms;
  s->census = census;
  s->filter_bits =
      (unsigned)ceil(log2(gx_larger(1, gx_smaller(FILTER_LINES, 2 * s->launch->l1_bytes / GX_LINE_BYTES))));
  s->map = gx_address_map_of(&s->launch->machine->memory);
  s->places = gx_zeroed(s->launch->problem, count, sizeof *s->places);
  s->recent = gx_zeroed(s->launch->problem, (count < sms ? count : sms) << s->filter_bits, sizeof *s->recent);
  s->first_wave = gx_zeroed(s->launch->problem, count, sizeof *s->first_wave);
  s->order = gx_zeroed(s->launch->problem, count, sizeof *s->order);
  s->spare = gx_zeroed(s->launch->problem, count, sizeof(gx_resident *));
  bool is_open = s->spare && s->places && s->recent && s->first_wave && s->order && front_end->reset(front_end);
  if (is_open) gx_deal_first_wave(s->launch, s->first_wave);
  for (uint64_t i = 0; is_open && i < count; i++) {
    s->places[i] = (place){{s->thinning.window, watch_access, watch_jump, .effort = 0},
                           s,
                           .round = s->round + 1,
                           .placement = {.sm = (unsigned)(i % sms), .place = (unsigned)(i / sms)}};
  }
  bool has_run = is_open && run_rounds(s, census);
  for (uint64_t i = 0; is_open && i < count; i++) {
    s->round = gx_later(s->round, s->places[i].round);
    if (s->places[i].resident) end_block(s, &s->places[i]);
  }
  while (s->spare_count)
    front_end->close(s->spare[--s->spare_count]);
  free((void *)s->spare);
  free(s->places);
  free(s->first_wave);
  free(s->order);
  free(s->recent);
  return has_run;
}

bool gx_warm_l2(const gx_census *census, gx_l2 *l2) {
  gx_l2_sample all;
  gx_open_l2_sample(&all, &census->launch->machine->memory, l2);
  survey s = {census->launch, &all, .thinning = {.window = 0, .most_effort = INFINITY}};
  if (!run(&s, census)) return false;
  gx_settle_l2(l2);
  return true;
}

/* The rest of the launch is one more epoch, at the rates of the last ones. */
static void extrapolate(survey *s, double rest) {
  enum { LAST_EPOCHS = 3 };
  gx_forecast *forecast = s->forecast;
  double dirtied = 0;
  for (size_t i = 0; i < forecast->count; i++) {
    gx_instruction_forecast *instruction = forecast->instructions[i];
    gx_traffic lately = {0};
    double accesses = 0;
    for (int epoch = forecast->epochs - 1; instruction && epoch >= 0; epoch--) {
      if (epoch >= forecast->epochs - LAST_EPOCHS || lately.accesses == 0)
        gx_add_traffic(&lately, &instruction->epochs[epoch], 1);
      accesses += instruction->epochs[epoch].accesses;
    }
    if (!instruction || accesses == 0) continue;
    double times = rest * accesses / lately.accesses;
    double share = gx_share_missing(&s->extents[i / 2], &lately, 0, times);
    gx_add_some_traffic(&instruction->epochs[forecast->epochs], &lately, times, times * share);
    dirtied += instruction->epochs[forecast->epochs].dirtied;
  }
  /* Dirty lines stay until there are too many, or until they have aged like any other. */
  double dirty = s->dirty_at[forecast->epochs++], room = s->launch->machine->memory.l2_dirty_share * GX_LINE_SECTORS;
  room = gx_smaller(room, (s->own_writes + s->stand_in_writes) / gx_larger(1, s->l2->new_lines - s->first_lines)) *
         l2_lines(s);
  s->dirty_at[forecast->epochs] = gx_larger(dirty, gx_smaller(room, dirty + dirtied));
}

/* What an epoch dirties is written back, but for what it adds to the dirty lines that L2 holds. */
static void charge_write_backs(survey *s) {
  gx_forecast *forecast = s->forecast;
  gx_dram_work each =
      gx_cost_of_write_back(s->l2, s->stand_in_writes / gx_larger(1, s->own_writes + s->stand_in_writes));
  double carried = 0;
  for (int epoch = 0; epoch < forecast->epochs; epoch++) {
    double dirtied = 0;
    for (size_t i = 0; i < forecast->count; i++)
      dirtied += forecast->instructions[i] ? forecast->instructions[i]->epochs[epoch].dirtied : 0;
    carried += dirtied - (s->dirty_at[epoch + 1] - s->dirty_at[epoch]);
    if (dirtied == 0 || carried <= 0) continue;
    for (size_t i = 0; i < forecast->count; i++) {
      gx_traffic *traffic = forecast->instructions[i] ? &forecast->instructions[i]->epochs[epoch] : NULL;
      if (traffic) gx_add_traffic(traffic, &(gx_traffic){.dram = each}, traffic->dirtied * carried / dirtied);
    }
    carried = 0;
  }
}

static bool survey_with(survey *s, const gx_census *census, gx_forecast *forecast) {
  if (!(s->extents = gx_find_extents(census, &s->extent_lines)) ||
      !gx_choose_thinning(census, s->extent_lines, &s->thinning))
    return false;
  if (s->launch->is_warm) {
    if (!run(s, census)) return false;
    double rest =
        gx_larger(census->total / gx_larger(1, s->work), (double)s->launch->front_end->blocks / (double)s->started) - 1;
    for (int writes = 0; writes < 2 && s->effort >= s->thinning.most_effort; writes++)
      s->owed[writes] += rest * s->lines_taken[writes];
    add_stand_ins(s);
    *s = (survey){
        s->launch, s->l2, .round = s->round, .thinning = s->thinning, .extents = s->extents, .stand_ins = s->stand_ins};
  }
  s->forecast = forecast;
  s->next_epoch = FIRST_EPOCH;
  s->first_lines = s->l2->new_lines;
  s->dirty_at[0] = s->l2->dirty_sectors;
  forecast->epochs = 1;
  if (!run(s, census)) return false;
  s->dirty_at[forecast->epochs] = s->l2->dirty_sectors;
  gx_scale_samples(forecast);
  double rest = census->total / gx_larger(1, s->work) - 1;
  if (s->effort >= s->thinning.most_effort || s->has_settled) extrapolate(s, gx_larger(0, rest));
  charge_write_backs(s);
  return true;
}

bool gx_survey_traffic(const gx_census *census, gx_forecast *forecast, uint64_t *blocks) {
  const gx_launch_model *launch = census->launch;
  gx_l2_sample l2;
  survey s = {launch, &l2, .forecast = NULL};
  forecast->count = 2 * launch->front_end->origins;
  forecast->instructions = gx_zeroed(launch->problem, forecast->count, sizeof(gx_instruction_forecast *));
  if (!gx_open_l2_sample(&l2, &launch->machine->memory, NULL))
    gx_report(launch->problem, GX_PROBLEM_MEMORY, "not enough memory");
  bool has_run = launch->problem->kind == GX_PROBLEM_NONE && survey_with(&s, census, forecast);
  free(s.extents);
  gx_close_l2_sample(&l2);
  *blocks = s.started;
  return has_run;
}
