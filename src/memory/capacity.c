#include "memory/capacity.h"

#include <math.h>

static double distinct(const gx_demand *demand, double time) {
  double requests = demand->requests * time;
  if (requests <= 0 || demand->size <= 0) return 0;
  return demand->scattered ? -demand->size * expm1(-requests / demand->size) : fmin(requests, demand->size);
}

static double footprint(const gx_demand *demands, size_t count, double time) {
  double sum = 0;
  for (size_t i = 0; i < count; i++)
    sum += distinct(&demands[i], time);
  return sum;
}

double gx_cache_lifetime(const gx_demand *demands, size_t count, double capacity) {
  double whole = footprint(demands, count, 1), low = 0, high = 1;
  if (whole <= capacity) return whole > 0 ? capacity / whole : INFINITY;
  for (int step = 0; step < 40; step++) {
    double middle = (low + high) / 2;
    *(footprint(demands, count, middle) < capacity ? &low : &high) = middle;
  }
  return high;
}

double gx_miss_ratio(const gx_demand *demand, double lifetime, bool warm) {
  if (demand->requests <= 0 || demand->size <= 0) return 1;
  double filling = fmin(lifetime, 1), held = distinct(demand, filling);
  double steady = 1 - held / demand->size;
  double cold = (held + (1 - filling) * demand->requests * steady) / demand->requests;
  if (!demand->scattered) {
    /* A single pass never meets what it left behind. */
    double compulsory = fmin(1, demand->size / demand->requests);
    cold = compulsory + (1 - compulsory) * steady;
    if (lifetime >= 1) cold = compulsory;
  }
  if (!warm) return cold;
  double kept = gx_survival(1 / lifetime);
  return (1 - kept) * (demand->scattered ? fmin(cold, steady) : cold);
}

double gx_survival(double load) {
  const double always = 0.75, never = 1.25;
  return fmin(1, fmax(0, (never - load) / (never - always)));
}
