#include "sm/demand.h"

#include "sm/state.h"

static double unit_cycles(const gx_machine *machine, const gx_instruction *instruction) {
  double cycles = machine->routes[instruction->op].cycles;
  if (gx_is_memory(instruction->op)) return cycles * gx_larger(1, instruction->traffic.wavefronts);
  return (double)gx_cycle_of(gx_is_wide_multiply(machine, instruction) ? cycles : cycles * instruction->work);
}

gx_demand gx_demand_of(const gx_machine *machine, const gx_instruction *first, const gx_instruction *end) {
  gx_demand demand = {0};
  double trips[GX_LOOP_DEPTH + 1] = {1};
  int depth = 0;
  for (const gx_instruction *instruction = first; instruction != end && depth >= 0; instruction++) {
    if (instruction->op == GX_OP_LOOP_BEGIN) {
      trips[depth + 1] = trips[depth] * (double)instruction->trips;
      depth++;
    } else if (instruction->op == GX_OP_LOOP_END) {
      depth--;
    } else {
      demand.instructions += trips[depth];
      demand.cycles[instruction->op] += trips[depth] * unit_cycles(machine, instruction);
      if (instruction->op >= GX_OP_BARRIER_SYNC) demand.arrivals[instruction->barrier] += (int64_t)trips[depth];
    }
  }
  return demand;
}

void gx_add_demand(gx_demand *sum, const gx_demand *demand, double times) {
  sum->instructions += demand->instructions * times;
  for (int op = 0; op < GX_OP_COUNT; op++)
    sum->cycles[op] += demand->cycles[op] * times;
}

double gx_least_cycles(const gx_machine *machine, const gx_demand demands[GX_MAX_SCHEDULERS]) {
  double least = 0, shared[GX_PIPE_COUNT] = {0};
  for (int index = 0; index < machine->schedulers; index++) {
    double own[GX_PIPE_COUNT] = {0};
    least = gx_larger(least, demands[index].instructions * machine->issue_interval / machine->dispatch);
    for (int op = 0; op < GX_OP_COUNT; op++) {
      gx_pipe pipe = machine->routes[op].pipe;
      /* A class with two pipes is held back by the issue of its instructions. */
      if (pipe == GX_PIPE_NONE || machine->routes[op].alternate != GX_PIPE_NONE) continue;
      bool is_stage = pipe == GX_PIPE_LOAD_STORE, is_shared = is_stage || machine->pipes[pipe].shared;
      double *busy = is_shared ? &shared[pipe] : &own[pipe];
      *busy += demands[index].cycles[op] / (is_shared && !is_stage ? machine->pipes[pipe].units : 1);
      least = gx_larger(least, *busy);
    }
  }
  return least;
}
