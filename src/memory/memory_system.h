/* L2 and DRAM as one SM sees them: its share of their bandwidth, and their latency. */
#ifndef GX_MEMORY_MEMORY_SYSTEM_H
#define GX_MEMORY_MEMORY_SYSTEM_H

#include "sm/stream.h"

/* The constants, by the names that lua/gpuexec/timing/memory.lua gives them. */
#define GX_MEMORY_CONSTANTS(X)                                                                                         \
  X(launch_us)                                                                                                         \
  X(l2_counted_mhz)                                                                                                    \
  X(l2_latency)                                                                                                        \
  X(l2_spread)                                                                                                         \
  X(l2_read_sector)                                                                                                    \
  X(l2_read_line)                                                                                                      \
  X(l2_write_sector)                                                                                                   \
  X(l2_partial_sector)                                                                                                 \
  X(l2_write_line)                                                                                                     \
  X(l2_reduction_sector)                                                                                               \
  X(l2_reduction_line)                                                                                                 \
  X(l2_atomic_sector)                                                                                                  \
  X(l2_atomic_line)                                                                                                    \
  X(l2_usable)                                                                                                         \
  X(l2_dirty)                                                                                                          \
  X(atomic_serial)                                                                                                     \
  X(atomic_serial_float)                                                                                               \
  X(dram_latency)                                                                                                      \
  X(dram_spread)                                                                                                       \
  X(dram_gb_per_s)                                                                                                     \
  X(dram_mix_loss)                                                                                                     \
  X(dram_read_queue)                                                                                                   \
  X(dram_mixed_queue)                                                                                                  \
  X(dram_read_opening)                                                                                                 \
  X(dram_write_opening)

typedef struct {
  int sms;
  double l2_bytes;
#define GX_DECLARE(name) double name;
  GX_MEMORY_CONSTANTS(GX_DECLARE)
#undef GX_DECLARE
} gx_memory_timing;

typedef struct {
  const gx_memory_timing *timing;
  double pace; /* the SM's cycles in each of those that the constants count */
  double l2_share, dram_sector_cycles;
  double port_free, l2_free, dram_free;
  double recent_reads, recent_writes, recent_time; /* DRAM cycles asked for, fading with age */
  double recent_l2, recent_l2_time;                /* the same for L2 */
  double delay, page_filled, page_closes;          /* of the DRAM page that consecutive requests are going through */
  double l2_busy, dram_busy;                       /* cycles so far */
  uint32_t draws;
} gx_memory_system;

typedef struct {
  double accepted; /* when the request has left the SM's queues */
  double done;     /* when its data is back in L1 */
} gx_memory_times;

/* L2 and DRAM have their own clocks, so they take fewer cycles of a slower SM. */
static inline double gx_memory_pace(const gx_memory_timing *timing, double clock_mhz) {
  return timing->l2_counted_mhz > 0 ? clock_mhz / timing->l2_counted_mhz : 1;
}

/* How much busier the busiest slice of L2 is than the average one, when all SMs keep to `bytes` of data. */
double gx_slice_imbalance(double bytes, bool is_store);

void gx_start_memory_system(gx_memory_system *system, const gx_memory_timing *timing, double clock_mhz, int active_sms);

/* Serves a request that misses L1. Requests come in order of issue. */
gx_memory_times gx_request_memory(gx_memory_system *system, const gx_traffic *traffic, bool is_store, double now);

#endif
