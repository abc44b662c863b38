/* What instructions ask of an SM, added up without simulating them. */
#ifndef GX_SM_DEMAND_H
#define GX_SM_DEMAND_H

#include "sm/machine.h"

typedef struct {
  double instructions;
  double cycles[GX_OP_COUNT]; /* for which each class holds a unit */
  int64_t arrivals[GX_BARRIERS];
} gx_demand;

/* Of the instructions from `first` up to `end`, or up to the end of the loop that they are in. */
gx_demand gx_demand_of(const gx_machine *machine, const gx_instruction *first, const gx_instruction *end);

/* Leaves the arrivals out. */
void gx_add_demand(gx_demand *sum, const gx_demand *demand, double times);

/* The cycles that it takes at the least, given what each scheduler's warps ask. */
double gx_least_cycles(const gx_machine *machine, const gx_demand demands[GX_MAX_SCHEDULERS]);

#endif
