/* Skips waves of blocks, at the rate that a window of them had once the SM had settled. */
#include "sm/state.h"

#include <math.h>

enum { SETTLING_WAVES = 2, MOST_WAVES = 64 };

/* Of a number of blocks that is a multiple of the kinds, as if their warps were spread evenly over the schedulers. */
static gx_demand demand_on_a_scheduler(const gx_sm *sm, int64_t blocks) {
  const gx_sim_input *input = sm->input;
  gx_demand sum = {0};
  for (int i = 0; i < input->block_kinds * input->warps_per_block; i++) {
    gx_stream stream = input->streams[i];
    if (stream.length == 0) continue;
    gx_demand demand = gx_demand_of(&sm->machine, stream.instructions, stream.instructions + stream.length);
    gx_add_demand(&sum, &demand, (double)blocks / input->block_kinds / sm->machine.schedulers);
  }
  return sum;
}

/* The blocks under way at a window's two ends are not equally far on, so it holds a little more or less than the work
   of the blocks that it started. Where a pipe is busy nearly all the time, that pipe's work says how much. */
static double share_done(const gx_sm *sm, const gx_demand *demand, double cycles) {
  const gx_machine *machine = &sm->machine;
  double asked[GX_PIPE_COUNT + 1] = {0}, share = 1, busiest = 0.75;
  bool has_choice[GX_PIPE_COUNT + 1] = {0};
  for (int op = 0; op < GX_OP_COUNT; op++) {
    const gx_route *route = &machine->routes[op];
    asked[route->pipe] += demand->cycles[op] * machine->schedulers;
    if (route->alternate != GX_PIPE_NONE && demand->cycles[op] > 0) {
      has_choice[route->pipe] = has_choice[route->alternate] = true;
    }
  }
  for (int pipe = 0; pipe < GX_PIPE_COUNT; pipe++) {
    double done = 0, units = pipe == GX_PIPE_LOAD_STORE ? 1 : machine->pipes[pipe].units;
    for (int index = 0; index < machine->schedulers; index++)
      done += sm->counters->pipe_cycles[index][pipe] - sm->wave_tally.counters.pipe_cycles[index][pipe];
    if (has_choice[pipe] || asked[pipe] == 0 || done / units < busiest * cycles) continue;
    busiest = done / units / cycles;
    share = done / asked[pipe];
  }
  return share;
}

/* Called as a block is about to start. Whole waves are skipped, so the last one is as full as it would have been. */
void gx_skip_waves(gx_sm *sm) {
  const gx_sim_input *input = sm->input;
  int64_t wave = input->resident_blocks;
  int64_t round = wave / gx_common_divisor(wave, input->block_kinds) * input->block_kinds;
  round = gx_later(1, round > 8 * wave ? input->block_kinds : round);
  if (sm->wave_block == 0) {
    /* Long waves settle sooner, and fewer of them show their rate. */
    if (sm->next_block < (sm->simulated >= GX_LONG_WINDOW ? 2 : 1 + SETTLING_WAVES) * wave) return;
    sm->wave_block = sm->next_block;
    gx_take_tally(sm, &sm->wave_tally);
  }
  int64_t window = sm->next_block - sm->wave_block, simulated = sm->simulated - sm->wave_tally.simulated;
  int64_t waves = simulated < GX_LONG_WINDOW ? MOST_WAVES : simulated < INT64_C(3) * GX_LONG_WINDOW ? 4 : 2;
  if (simulated > INT64_C(2) * GX_UNHURRIED) waves = 1;
  if (window == 0 || window < waves * wave || window % round != 0) return;
  int64_t times = (input->blocks - sm->next_block - 1) / window;
  if (times < 1) return;

  gx_demand demands[GX_MAX_SCHEDULERS] = {demand_on_a_scheduler(sm, window)};
  for (int index = 1; index < GX_MAX_SCHEDULERS; index++)
    demands[index] = demands[0];
  double cycles = gx_cycles_since(sm, &sm->wave_tally);
  if (cycles == 0) return;
  double pace = fmax(1 / share_done(sm, demands, cycles), gx_least_cycles(&sm->machine, demands) / cycles);
  double skipped = ceil(cycles * pace * (double)times);
  gx_repeat_since(sm, &sm->wave_tally, skipped / cycles);
  sm->skipped += skipped;
  sm->skipped_instructions += nearbyint(demands[0].instructions * sm->machine.schedulers) * (double)times;
  sm->next_block += times * window;
  for (int i = 0; i < sm->warp_slots; i++)
    sm->warps[i].started += skipped;
}
