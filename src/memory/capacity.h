/* Misses in a least-recently-used cache that several buffers compete for, by Che's approximation: data stays for
   one characteristic time, that in which the distinct data requested fills the cache. */
#ifndef GX_MEMORY_CAPACITY_H
#define GX_MEMORY_CAPACITY_H

#include <stdbool.h>
#include <stddef.h>

/* One buffer's requests over a launch, in sectors, spread evenly over its time. */
typedef struct {
  double requests, size;
  bool scattered; /* drawn at random; otherwise none repeats until all of the buffer has been requested */
} gx_demand;

/* The characteristic time in launches; infinite where everything fits. */
double gx_cache_lifetime(const gx_demand *demands, size_t count, double capacity);

/* The fraction of a buffer's requests that miss. A warm cache has just served the same launch. */
double gx_miss_ratio(const gx_demand *demand, double lifetime, bool warm);

/* The chance that a line is still cached after other data of `load` times the capacity has come in. Sets fill
   unevenly, so the edge is soft. */
double gx_survival(double load);

#endif
