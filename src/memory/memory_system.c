#include "memory/memory_system.h"

#include "memory/access.h"

#include <math.h>

enum {
  BACKLOG_CYCLES = 800, /* of requests that can be under way before the SM's own queues fill */
  BURST_CYCLES = 250,   /* of its share that an SM can use at once, since the others don't all ask then */
  LOAD_WINDOW = 3000,   /* cycles over which the load on L2 and DRAM is judged */
  L2_QUEUE = 70,        /* cycles that a request waits in a fully used L2 */
  LONGEST_QUEUE = 1100, /* cycles; beyond this, requests wait for bandwidth instead */
  PAGE_SECTORS = 24,    /* that are delayed alike */
  PAGE_CYCLES = 150,    /* for which they are */
  FIRST_DRAW = 1765,    /* from here on the sequence keeps close to its mean, so short runs are typical too */
};

/* An SM's own link takes a sector a cycle, and brings four. */
static const double link_cycles[2] = {0.25, 1};

double gx_slice_imbalance(double bytes, bool is_store) {
  const double mebibyte = 1 << 20, least = mebibyte / 16;
  return fmax(1, is_store ? pow(3.7 * mebibyte / fmax(least, bytes), 0.18)
                          : pow(0.75 * mebibyte / fmax(least, bytes), 0.16));
}

void gx_start_memory_system(gx_memory_system *system, const gx_memory_timing *timing, double clock_mhz,
                            int active_sms) {
  double bytes_a_cycle = timing->dram_gb_per_s * 1e3 / clock_mhz;
  *system = (gx_memory_system){.timing = timing,
                               .pace = gx_memory_pace(timing, clock_mhz),
                               .l2_share = gx_memory_pace(timing, clock_mhz) * active_sms / timing->sms,
                               .dram_sector_cycles = GX_SECTOR_BYTES * active_sms / bytes_a_cycle};
}

/* The longest of `count` exponential delays, less the mean of one, which is 1. The SM that ends last has been unlucky:
   among a hundred, by about 2.5 standard deviations of the sum of its draws. */
static double draw_delay(gx_memory_system *system, double count) {
  uint32_t bits = (FIRST_DRAW + ++system->draws) * 0x9e3779b9U;
  bits = (bits ^ bits >> 16) * 0x85ebca6bU;
  bits = (bits ^ bits >> 13) * 0xc2b2ae35U;
  double uniform = (bits + 0.5) / 4294967296.0;
  return -log1p(-(count > 1 ? pow(uniform, 1 / count) : uniform)) - 1 + 1.25 / sqrt(system->draws);
}

/* Requests that follow each other through a page share its delay. */
static double next_delay(gx_memory_system *system, const gx_traffic *traffic, double now) {
  system->page_filled += fmin(traffic->l2_sectors, PAGE_SECTORS);
  if (traffic->dram_pages > 0 || system->page_filled > PAGE_SECTORS || now >= system->page_closes) {
    system->page_filled = traffic->l2_sectors;
    system->page_closes = now + PAGE_CYCLES;
    system->delay = draw_delay(system, traffic->dram_pages);
  }
  return system->delay;
}

/* How much of a load that was noted at `then` still counts. */
static double fading_since(double then, double now) {
  return exp(fmin(0, then - now) / LOAD_WINDOW);
}

/* Notes a request, and returns how evenly reads and writes are mixed: 0 for one kind alone, 1 for half of each. */
static double note_load(gx_memory_system *system, double reads, double writes, double now) {
  double fading = fading_since(system->recent_time, now);
  system->recent_time = now;
  system->recent_reads = system->recent_reads * fading + reads;
  system->recent_writes = system->recent_writes * fading + writes;
  double all = system->recent_reads + system->recent_writes;
  return all > 0 ? 2 * fmin(system->recent_reads, system->recent_writes) / all : 0;
}

/* The wait behind other SMs' requests, which are taken to be like this one's. */
static double queueing(const gx_memory_system *system, double mix, double slowdown) {
  const gx_memory_timing *timing = system->timing;
  double all = system->recent_reads + system->recent_writes, use = all * slowdown / LOAD_WINDOW;
  double mixed = system->recent_writes > system->recent_reads ? 1 : mix;
  double scale = timing->dram_read_queue + mixed * (timing->dram_mixed_queue - timing->dram_read_queue);
  return use < 1 ? fmin(LONGEST_QUEUE, system->pace * scale * use / (1 - use)) : LONGEST_QUEUE;
}

/* Notes a request, and returns its wait behind other SMs' in L2, which shows only as L2 nears its limit. */
static double l2_queueing(gx_memory_system *system, double cycles, double now) {
  system->recent_l2 = system->recent_l2 * fading_since(system->recent_l2_time, now) + cycles;
  system->recent_l2_time = now;
  double use = fmin(1, system->recent_l2 / LOAD_WINDOW);
  return system->pace * L2_QUEUE * use * use * use;
}

gx_memory_times gx_request_memory(gx_memory_system *system, const gx_traffic *traffic, bool is_store, double now) {
  const gx_memory_timing *timing = system->timing;
  double sector_cycles = is_store ? timing->l2_write_sector : timing->l2_read_sector;
  double l2_cycles = traffic->l2_sectors * sector_cycles + traffic->extra_cycles;
  system->port_free = fmax(system->port_free, now) + l2_cycles / sector_cycles * link_cycles[is_store];
  system->l2_free = fmax(system->l2_free, now) + l2_cycles * system->l2_share;
  system->l2_busy += l2_cycles * system->l2_share;
  double served = fmax(system->port_free, system->l2_free - BURST_CYCLES), dram_wait = 0, delay;
  double l2_queue = fmax(served - now, l2_queueing(system, l2_cycles * system->l2_share, now));

  if (traffic->dram_sectors > 0) {
    double cycles = traffic->dram_sectors * system->dram_sector_cycles;
    double opposed = traffic->dram_opposed * system->dram_sector_cycles;
    double writes = is_store ? cycles - opposed : opposed, mix = note_load(system, cycles - writes, writes, now);
    double slowdown = 1 + timing->dram_mix_loss * mix * mix;
    system->dram_free = fmax(system->dram_free, now) + cycles * slowdown;
    system->dram_busy += cycles * slowdown;
    if (is_store) return (gx_memory_times){fmax(served, system->dram_free) - BACKLOG_CYCLES, served};
    delay = next_delay(system, traffic, now);
    double queue = fmax(queueing(system, mix, slowdown) + now, system->dram_free - BURST_CYCLES) - served;
    dram_wait =
        (1 - traffic->l2_hits) * (fmax(0, queue) + system->pace * (timing->dram_latency + timing->dram_spread * delay));
  } else {
    delay = draw_delay(system, traffic->dram_pages);
  }
  double l2_wait =
      (1 - traffic->l1_hits) * (l2_queue + system->pace * (timing->l2_latency + timing->l2_spread * delay));
  double backlog_end = traffic->dram_sectors > 0 ? fmax(served, system->dram_free - 2 * LONGEST_QUEUE) : served;
  return (gx_memory_times){.accepted = backlog_end - BACKLOG_CYCLES, .done = now + fmax(0, l2_wait + dram_wait)};
}
