#include "memory/access_lanes.h"

enum { BANKS = 32, WORD_BYTES = 4, ROW_BYTES = BANKS * WORD_BYTES, HALF_WARP = 16 };

/* The most rows that `lanes` need from one bank. Words are aligned, so wide ones collide in all their banks or in
   none, and the first bank stands for them all. */
static int deepest_bank(const gx_access *access, uint32_t lanes, int bank_shift, int row_shift) {
  uint32_t claimants[BANKS]; /* a lane for each distinct row of the bank */
  uint32_t used = 0;
  int deepest = 1;
  for (; lanes; lanes &= lanes - 1) {
    int lane = gx_first_lane(lanes);
    uint64_t address = access->addresses[lane];
    unsigned bank = (address >> bank_shift) % BANKS;
    if (!(used >> bank & 1)) {
      used |= (uint32_t)1 << bank;
      claimants[bank] = (uint32_t)1 << lane;
      continue;
    }
    int depth = 1;
    uint32_t others = claimants[bank];
    for (; others && (access->addresses[gx_first_lane(others)] ^ address) >> row_shift; others &= others - 1)
      depth++;
    if (others) continue;
    claimants[bank] |= (uint32_t)1 << lane;
    if (depth > deepest) deepest = depth;
  }
  return deepest;
}

static uint32_t lanes_on_word(const gx_access *access, uint32_t lanes, int leader) {
  uint32_t same = 0;
  for (; lanes; lanes &= lanes - 1) {
    int lane = gx_first_lane(lanes);
    if ((access->addresses[lane] ^ access->addresses[leader]) < WORD_BYTES) same |= (uint32_t)1 << lane;
  }
  return same;
}

/* On 1.x each step broadcasts one word and serves one lane from every other bank. NVIDIA leaves the choice of the
   word open; this takes the one that most lanes want. */
static int broadcast_steps(const gx_access *access, uint32_t lanes) {
  int steps = 0;
  for (; lanes; steps++) {
    uint32_t served = lanes & -lanes;
    for (uint32_t rest = lanes; rest; rest &= rest - 1) {
      uint32_t same = lanes_on_word(access, lanes, gx_first_lane(rest));
      if (__builtin_popcount(same) > __builtin_popcount(served)) served = same;
    }
    uint32_t busy = (uint32_t)1 << access->addresses[gx_first_lane(served)] / WORD_BYTES % HALF_WARP;
    for (uint32_t rest = lanes & ~served; rest; rest &= rest - 1) {
      uint32_t bank = (uint32_t)1 << access->addresses[gx_first_lane(rest)] / WORD_BYTES % HALF_WARP;
      if (!(busy & bank)) served |= rest & -rest;
      busy |= bank;
    }
    lanes &= ~served;
  }
  return steps;
}

/* Whether every active lane reads what the lane at `distance` (by exclusive or) reads, if that one is active. */
static bool partners_agree(const gx_access *access, int distance) {
  for (uint32_t lanes = access->active; lanes; lanes &= lanes - 1) {
    int lane = gx_first_lane(lanes);
    int partner = lane ^ distance;
    if (access->active >> partner & 1 && access->addresses[partner] != access->addresses[lane]) return false;
  }
  return true;
}

static int lanes_served_together(gx_banking rules, const gx_access *access) {
  if (rules == GX_BANKS_HALF_WARP) return HALF_WARP;
  bool doubled = rules == GX_BANKS_KEPLER || rules == GX_BANKS_KEPLER_WIDE;
  if (rules == GX_BANKS_PAIRED && access->bytes > WORD_BYTES && !access->store) {
    doubled = partners_agree(access, 1) || partners_agree(access, 2);
  }
  return gx_lanes_per_pass(access, doubled ? 2 * ROW_BYTES : ROW_BYTES);
}

static int ways_of(gx_banking rules, const gx_access *access, uint32_t lanes) {
  switch (rules) {
  case GX_BANKS_HALF_WARP: return broadcast_steps(access, lanes);
  case GX_BANKS_FERMI: return deepest_bank(access, lanes, 2, 7) + (access->bytes == 16); /* as the Guide counts */
  case GX_BANKS_KEPLER: return deepest_bank(access, lanes, 2, 8);
  case GX_BANKS_KEPLER_WIDE: return deepest_bank(access, lanes, 3, 8);
  default: return deepest_bank(access, lanes, 2, 7);
  }
}

gx_shared_cost gx_bank_conflicts(gx_banking rules, const gx_access *access) {
  gx_shared_cost cost = {0};
  int group = lanes_served_together(rules, access);
  /* 1.x has only 4-byte accesses, and makes wider ones out of several. */
  int repeats = rules == GX_BANKS_HALF_WARP && access->bytes > WORD_BYTES ? access->bytes / WORD_BYTES : 1;
  for (int first = 0; first < GX_WARP_LANES; first += group) {
    uint32_t lanes = gx_lane_group(access, first, group);
    if (!lanes) continue;
    int ways = ways_of(rules, access, lanes);
    if (ways > cost.ways) cost.ways = ways;
    cost.wavefronts += repeats * ways;
    cost.conflicts += repeats * (ways - 1);
  }
  int transfer_cycles = rules == GX_BANKS_PAIRED && access->active ? GX_WARP_LANES / group : 0;
  cost.cycles = cost.wavefronts > transfer_cycles ? cost.wavefronts : transfer_cycles;
  return cost;
}
