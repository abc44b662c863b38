#include "memory/footprint.h"

#include "memory/access_lanes.h"

enum { WORD_BYTES = 4, TABLE = 64 };

int gx_most_on_one(const gx_access *access, uint32_t lanes, uint64_t compared_bits) {
  int most = 0;
  while (__builtin_popcount(lanes) > most) {
    uint64_t address = access->addresses[gx_first_lane(lanes)];
    uint32_t same = 0;
    for (int lane = 0; lane < GX_WARP_LANES; lane++)
      same |= (uint32_t)(((access->addresses[lane] ^ address) & compared_bits) == 0) << lane;
    if (__builtin_popcount(same & lanes) > most) most = __builtin_popcount(same & lanes);
    lanes &= ~same;
  }
  return most;
}

static void count_passes(const gx_access *access, const uint32_t lanes[GX_LINE_SECTORS], gx_request *request) {
  for (int sector = 0; sector < GX_LINE_SECTORS; sector++) {
    int repeats =
        lanes[sector] & (lanes[sector] - 1) ? gx_most_on_one(access, lanes[sector], UINT64_MAX) : !!lanes[sector];
    request->passes += (uint8_t)repeats;
    if (repeats > request->repeats) request->repeats = (uint8_t)repeats;
  }
}

void gx_find_footprint(const gx_access *access, gx_access_kind kind, bool is_timed, gx_footprint *footprint) {
  uint32_t bytes[GX_WARP_LANES][GX_LINE_SECTORS], lanes[GX_WARP_LANES][GX_LINE_SECTORS];
  uint8_t places[TABLE] = {0}; /* an open hash table of the requests, counted from 1 */
  uint32_t own_bytes = (1U << access->bytes) - 1, own_words = (1U << (access->bytes + WORD_BYTES - 1) / WORD_BYTES) - 1;
  gx_request *requests = footprint->requests;
  int count = 0, first_joinable = 0, pass = 0;
  for (uint32_t rest = access->active; rest; rest &= rest - 1) {
    /* L1 takes a line's worth of lanes at a time, and without its tags one such pass knows nothing of the last. */
    int own_pass = kind == GX_COPY_PAST_L1 ? gx_first_lane(rest) * (int)access->bytes / GX_LINE_BYTES : 0;
    if (own_pass != pass) pass = own_pass, first_joinable = count;
    uint64_t address = access->addresses[gx_first_lane(rest)], line = address / GX_LINE_BYTES;
    unsigned at = (unsigned)(line * UINT64_C(0x9e3779b97f4a7c15) >> 58), offset = address % GX_LINE_BYTES;
    while (places[at] && requests[places[at] - 1].line != line)
      at = (at + 1) % TABLE;
    if (places[at] <= first_joinable) {
      requests[count] = (gx_request){.line = line};
      for (int sector = 0; sector < GX_LINE_SECTORS; sector++)
        bytes[count][sector] = lanes[count][sector] = 0;
      places[at] = (uint8_t)++count;
    }
    int i = places[at] - 1;
    requests[i].words |= own_words << offset / WORD_BYTES;
    requests[i].sectors |= 1U << offset / GX_SECTOR_BYTES;
    bytes[i][offset / GX_SECTOR_BYTES] |= own_bytes << offset % GX_SECTOR_BYTES;
    lanes[i][offset / GX_SECTOR_BYTES] |= rest & -rest;
  }
  footprint->count = count;
  footprint->sectors = footprint->bytes = footprint->wavefronts = 0;
  for (int i = 0; i < count; i++) {
    int used = 0, sectors = gx_sector_count(requests[i].sectors);
    for (unsigned rest = requests[i].sectors; rest; rest &= rest - 1)
      used += __builtin_popcount(bytes[i][__builtin_ctz(rest)]);
    requests[i].partial = used < sectors * GX_SECTOR_BYTES;
    footprint->sectors += sectors;
    footprint->bytes += used;
    if (gx_is_atomic(kind)) count_passes(access, lanes[i], &requests[i]);
  }
  if (is_timed) footprint->wavefronts = gx_l1_data_cycles(access);
}
