/* Where a workload's accesses are served. Each warp goes round its own slice, so a cache holds all of it or none. */
#include "roles/workload.h"

#include <math.h>

enum { WORD_BYTES = 4, MERGED_LINES = 24, LINE_SECTORS = GX_LINE_BYTES / GX_SECTOR_BYTES };

static gx_access strided_access(const gx_entry *entry, uint64_t addresses[GX_WARP_LANES]) {
  for (int lane = 0; lane < GX_WARP_LANES; lane++)
    addresses[lane] = (uint64_t)lane * (uint64_t)entry->stride;
  bool store = entry->op == GX_OP_SHARED_STORE || entry->op == GX_OP_GLOBAL_STORE;
  return (gx_access){.addresses = addresses, .active = UINT32_MAX, .bytes = WORD_BYTES, .store = store};
}

gx_traffic gx_shared_traffic(const gx_machine *machine, const gx_entry *entry) {
  uint64_t addresses[GX_WARP_LANES];
  gx_access access = strided_access(entry, addresses);
  return (gx_traffic){.wavefronts = (float)gx_bank_conflicts(machine->banking, &access).cycles};
}

static gx_global_cost global_cost(const gx_machine *machine, const gx_entry *entry) {
  uint64_t addresses[GX_WARP_LANES];
  gx_access access = strided_access(entry, addresses);
  gx_global_cost cost;
  gx_coalesce(machine->coalescing, &access, &cost);
  return cost;
}

static double accesses_per_trip(const gx_body *loop, const gx_entry *entry) {
  double accesses = 0;
  for (int i = 0; i < loop->count; i++) {
    const gx_entry *copy = &loop->entries[i];
    if (copy->index == entry->index) accesses += (double)copy->trips * copy->run + copy->rest;
  }
  return accesses;
}

double gx_first_pass_trips(const gx_body *loop, const gx_entry *entry) {
  return entry->slice_rows / accesses_per_trip(loop, entry);
}

/* The bytes of whole lines that the blocks which run together go round, in all of the workload's global entries. */
static double live_bytes(const gx_machine *machine, const gx_workload *workload, double blocks, bool only_l1) {
  double bytes = 0;
  for (int r = 0; r < workload->role_count; r++) {
    const gx_role *role = &workload->roles[r];
    const gx_body *body = &role->loops[role->loops[1].count > 0];
    for (int i = 0; i < body->count; i++) {
      const gx_entry *entry = &body->entries[i];
      if (entry->slices == 0 || (only_l1 && !(entry->uses_l1 && entry->op == GX_OP_GLOBAL_LOAD))) continue;
      double accesses = 0;
      for (int loop = 0; loop < 2; loop++) {
        accesses += (double)role->loops[loop].trips * accesses_per_trip(&role->loops[loop], entry);
      }
      double slices = fmin(entry->slices, blocks * __builtin_popcount(role->warps));
      bytes += slices * fmin(entry->slice_rows, accesses) * global_cost(machine, entry).lines * GX_LINE_BYTES;
    }
  }
  return bytes;
}

/* Sets fill unevenly, so misses begin before the nominal capacity and are complete at it. */
static double miss_share(double bytes, double fits, double overflows) {
  return bytes <= fits ? 0 : bytes >= overflows ? 1 : (bytes - fits) / (overflows - fits);
}

/* Groups of SMs share a path for their stores, and the busiest SM is in one of the largest: 18 against 16 on average.
 */
static const double CROWDING = 18.0 / 16;

/* Of the DRAM time of partly written sectors: what a first pass takes even where L2 can hold back all its writes. */
static const double LEAST_FIRST_PASS = 0.8;

static double l2_extra(const gx_memory_timing *memory, gx_global_cost cost, bool store, bool partial, double bytes) {
  double sectors = (double)cost.bytes_moved / GX_SECTOR_BYTES;
  if (!store) return fmax(0, cost.lines * memory->l2_read_line - sectors * memory->l2_read_sector);
  double cycles = sectors * (partial ? memory->l2_partial_sector : memory->l2_write_sector);
  return CROWDING * gx_slice_imbalance(bytes, true) * fmax(cycles, cost.lines * memory->l2_write_line) -
         sectors * memory->l2_write_sector;
}

gx_traffic gx_global_traffic(const gx_machine *machine, const gx_workload *workload, const gx_role *role,
                             const gx_entry *entry, double cold_share) {
  const gx_memory_timing *memory = &machine->memory;
  gx_global_cost cost = global_cost(machine, entry);
  bool store = entry->op == GX_OP_GLOBAL_STORE;
  bool partial = store && cost.bytes_used < cost.bytes_moved;
  double sectors = (double)cost.bytes_moved / GX_SECTOR_BYTES;
  double grid = (double)workload->blocks, together = fmin(grid, (double)memory->sms * workload->resident_blocks);

  double leaves_l1 = 1;
  if (entry->uses_l1 && !store) {
    double l1_bytes = live_bytes(machine, workload, fmin(ceil(grid / memory->sms), workload->resident_blocks), true);
    leaves_l1 = fmax(cold_share, miss_share(l1_bytes, 0.9 * workload->l1_bytes, 1.1 * workload->l1_bytes));
  }
  /* L1 merges stores that keep coming back to a few lines. */
  if (store &&
      ceil(together / memory->sms) * __builtin_popcount(role->warps) * entry->slice_rows * cost.lines <= MERGED_LINES)
    leaves_l1 = 0;
  /* Both halves of L2 keep a copy of what is read, and a partly written sector is read first. */
  bool copied = !store || partial;
  double fits = (copied ? 0.66 : 0.9) * memory->l2_bytes, overflows = (copied ? 0.85 : 1.2) * memory->l2_bytes;
  double bytes = live_bytes(machine, workload, together, false),
         grid_bytes = live_bytes(machine, workload, grid, false);
  double overflow = miss_share(bytes, fits, overflows), grid_overflow = miss_share(grid_bytes, fits, overflows);
  /* Warps that share a slice wait for the same misses, but DRAM serves each once. */
  double sharers = fmax(1, grid * __builtin_popcount(role->warps) / entry->slices);
  double first_pass = store || workload->warm ? grid_overflow : 1;
  if (partial && !workload->warm) {
    double held_back = fmin(1, memory->l2_dirty * memory->l2_usable * memory->l2_bytes / grid_bytes);
    first_pass = fmax(LEAST_FIRST_PASS, 1 - held_back / 2);
  }
  double leaves_l2 = fmin(leaves_l1, cold_share * first_pass + (1 - cold_share) * overflow);

  double dram_sectors = sectors;
  if (partial) dram_sectors *= 2;
  if (sectors < cost.lines * LINE_SECTORS) {
    dram_sectors = fmax(dram_sectors, cost.lines * (store ? 1 + memory->dram_write_opening : 2.3));
  }
  dram_sectors *= leaves_l2 / sharers;
  return (gx_traffic){.wavefronts = (float)cost.wavefronts,
                      .l2_sectors = (float)(sectors * leaves_l1),
                      .dram_sectors = (float)dram_sectors,
                      .extra_cycles = (float)(leaves_l1 * l2_extra(memory, cost, store, partial, bytes)),
                      .dram_opposed = (float)(partial ? dram_sectors / 2 : 0),
                      .dram_pages = (float)floor(entry->stride / 32.0),
                      .l1_hits = (float)(1 - leaves_l1),
                      .l2_hits = (float)(1 - leaves_l2)};
}
