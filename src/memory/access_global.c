#include "memory/access_lanes.h"

enum { HALF_WARP = 16 };

/* Fills in the lines, sectors and bytes that `lanes` touch. */
static void find_footprint(const gx_access *access, uint32_t lanes, gx_global_cost *cost) {
  uint32_t words[GX_WARP_LANES][4]; /* for each sector of a line, a bit for each byte that starts a word */
  uint64_t seen = 0;                /* a hash of the lines so far, which spares most searches */
  int lines = 0;
  int sectors = 0;
  int distinct_words = 0;
  for (; lanes; lanes &= lanes - 1) {
    uint64_t address = access->addresses[gx_first_lane(lanes)];
    uint64_t line = address / GX_LINE_BYTES;
    uint64_t hash = (uint64_t)1 << (line * 0x9E3779B97F4A7C15U >> 58);
    int i = seen & hash ? lines - 1 : -1;
    while (i >= 0 && cost->line[i] != line)
      i--;
    if (i < 0) {
      i = lines++;
      seen |= hash;
      cost->line[i] = line;
      cost->sector_mask[i] = 0;
      words[i][0] = words[i][1] = words[i][2] = words[i][3] = 0;
    }
    unsigned sector = address / GX_SECTOR_BYTES % 4;
    uint32_t word = (uint32_t)1 << address % GX_SECTOR_BYTES;
    sectors += words[i][sector] == 0;
    distinct_words += (words[i][sector] & word) == 0;
    words[i][sector] |= word;
    cost->sector_mask[i] |= 1U << sector;
  }
  cost->lines = lines;
  cost->sectors = sectors;
  cost->bytes_used = distinct_words * access->bytes;
}

static void add_transactions(gx_global_cost *cost, int count, int bytes) {
  cost->transactions += count;
  cost->bytes_moved += count * bytes;
}

static void serve_in_order(const gx_access *access, uint32_t lanes, gx_global_cost *cost) {
  uint64_t segment_bytes = (uint64_t)HALF_WARP * access->bytes;
  uint64_t segment = access->addresses[gx_first_lane(lanes)] / segment_bytes * segment_bytes;
  bool in_order = access->bytes >= 4;
  for (uint32_t rest = lanes; rest && in_order; rest &= rest - 1) {
    int lane = gx_first_lane(rest);
    in_order = access->addresses[lane] == segment + (uint64_t)(lane % HALF_WARP) * access->bytes;
  }
  if (in_order) {
    add_transactions(cost, access->bytes == 16 ? 2 : 1, access->bytes == 4 ? 64 : 128);
  } else {
    add_transactions(cost, __builtin_popcount(lanes), GX_SECTOR_BYTES);
  }
}

static void serve_segments(const gx_access *access, uint32_t lanes, gx_global_cost *cost) {
  uint64_t segment_bytes = access->bytes < 4 ? (uint64_t)GX_SECTOR_BYTES * access->bytes : GX_LINE_BYTES;
  while (lanes) {
    uint64_t leader = access->addresses[gx_first_lane(lanes)];
    uint64_t differing_bits = 0;
    for (uint32_t rest = lanes; rest; rest &= rest - 1) {
      uint64_t difference = access->addresses[gx_first_lane(rest)] ^ leader;
      if (difference >= segment_bytes) continue;
      differing_bits |= difference;
      lanes &= ~((uint32_t)1 << gx_first_lane(rest));
    }
    int bytes = GX_SECTOR_BYTES;
    while ((uint64_t)bytes <= differing_bits)
      bytes *= 2;
    add_transactions(cost, 1, bytes);
  }
}

static void serve_request(gx_coalescing rules, const gx_access *access, uint32_t lanes, gx_global_cost *cost) {
  gx_global_cost part;
  cost->requests++;
  if (rules == GX_COALESCE_IN_ORDER) {
    serve_in_order(access, lanes, cost);
  } else if (rules == GX_COALESCE_SEGMENTS) {
    serve_segments(access, lanes, cost);
  } else {
    find_footprint(access, lanes, &part);
    bool whole_lines = rules == GX_COALESCE_LINES && !access->store; /* L1 writes through, a segment at a time */
    add_transactions(cost, whole_lines ? part.lines : part.sectors, whole_lines ? GX_LINE_BYTES : GX_SECTOR_BYTES);
  }
}

/* Two parities of a line's number choose its bank (measured on Hopper, for lines within 16 MiB of each other). */
int gx_l1_cycles(int data_cycles, const uint64_t *lines, int count) {
  static const uint64_t parity_masks[2] = {0x1AF6F, 0x17AB5};
  if (count <= data_cycles) return data_cycles;
  int lookups[4] = {0}, cycles = data_cycles;
  for (int i = 0; i < count; i++) {
    uint64_t line = lines[i];
    int bank = __builtin_parityll(line & parity_masks[0]) + 2 * __builtin_parityll(line & parity_masks[1]);
    if (++lookups[bank] > cycles) cycles = lookups[bank];
  }
  return cycles;
}

/* L1's data lies in the banks of shared memory, but lanes never pair up as they do there. */
int gx_l1_data_cycles(const gx_access *access) {
  gx_access unpaired = *access;
  unpaired.store = true;
  return gx_bank_conflicts(GX_BANKS_PAIRED, &unpaired).cycles;
}

void gx_coalesce(gx_coalescing rules, const gx_access *access, gx_global_cost *cost) {
  find_footprint(access, access->active, cost);
  cost->requests = cost->transactions = cost->bytes_moved = 0;
  if (rules == GX_COALESCE_SECTORS) {
    cost->requests = access->active != 0;
    add_transactions(cost, cost->sectors, GX_SECTOR_BYTES);
    cost->wavefronts = gx_l1_cycles(gx_l1_data_cycles(access), cost->line, cost->lines);
    return;
  }
  int group = rules <= GX_COALESCE_SEGMENTS ? HALF_WARP : gx_lanes_per_pass(access, GX_LINE_BYTES);
  for (int first = 0; first < GX_WARP_LANES; first += group) {
    uint32_t lanes = gx_lane_group(access, first, group);
    if (lanes) serve_request(rules, access, lanes, cost);
  }
  cost->wavefronts = cost->transactions;
}
