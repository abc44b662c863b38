#include "model/memory_system.h"

#include <math.h>

enum { SECTOR_BYTES = 32, LINE_SECTORS = 4, BACKLOG_CYCLES = 1500 };

void gx_start_memory_system(gx_memory_system *system, const gx_memory_timing *timing, double clock_mhz,
                            int active_sms) {
  double bytes_a_cycle = timing->dram_gb_per_s * 1e3 / clock_mhz;
  *system = (gx_memory_system){.timing = timing,
                               .l2_share = (double)active_sms / timing->sms,
                               .dram_sector_cycles = SECTOR_BYTES * active_sms / bytes_a_cycle};
}

/* An exponential delay with mean 1, from a sequence that fills the unit interval evenly. */
static double next_delay(gx_memory_system *system) {
  system->draws += 0x9e3779b9U;
  return -log((system->draws + 0.5) / 4294967296.0);
}

gx_memory_times gx_request_memory(gx_memory_system *system, const gx_traffic *traffic, bool is_store, double now) {
  const gx_memory_timing *timing = system->timing;
  double sector_cycles = is_store ? timing->l2_write_sector : timing->l2_read_sector;
  double l2_cycles = (traffic->l2_sectors * sector_cycles + traffic->extra_cycles) * system->l2_share;
  l2_cycles = fmax(l2_cycles, traffic->l2_sectors * (is_store ? 1 : 0.25));
  double dram_cycles = traffic->dram_sectors * system->dram_sector_cycles;
  system->l2_free = fmax(system->l2_free, now) + l2_cycles;
  system->dram_free = fmax(system->dram_free, now) + dram_cycles;
  system->l2_busy += l2_cycles;
  system->dram_busy += dram_cycles;

  double served = fmax(system->l2_free, traffic->dram_sectors > 0 ? system->dram_free : now);
  double leaves_l1 = fmin(1, traffic->l2_sectors), leaves_l2 = fmin(1, traffic->dram_sectors);
  double delay = next_delay(system) - 1;
  double latency = leaves_l1 * (timing->l2_latency + timing->l2_spread * delay) +
                   leaves_l2 * (timing->dram_latency + timing->dram_spread * delay);
  return (gx_memory_times){.accepted = served - BACKLOG_CYCLES, .done = served + fmax(0, latency)};
}
