/* The register file's read ports. An instruction with a fixed latency can't wait once it has been issued, so when its
   operands or its place on the result bus aren't there in time, its whole scheduler freezes until they are. */
#ifndef GX_SM_PORTS_H
#define GX_SM_PORTS_H

#include "sm/state.h"

/* Operands can be read this many cycles before their instruction's dispatch, which is therefore at this bit. */
enum { GX_READ_AHEAD = 2, GX_LATEST_BIT = 48 };

/* Dispatches after an FP64 or a tensor instruction whose results would meet its own. */
enum { GX_FP64_RESULT = 1 << 2, GX_MMA_RESULT = 3 << 8 };

GX_HOT void gx_advance_ports(gx_ports *ports, int64_t now) {
  int64_t elapsed = gx_earlier(now - GX_READ_AHEAD - ports->origin, 63);
  ports->origin = now - GX_READ_AHEAD;
  ports->busy[0] >>= elapsed;
  ports->busy[1] >>= elapsed;
  ports->wanted[0] >>= elapsed;
  ports->wanted[1] >>= elapsed;
  ports->taken >>= elapsed;
}

static inline int gx_first_clear_bit(uint64_t mask, int from) {
  return from + __builtin_ctzll(~(mask >> from));
}

GX_HOT int gx_take_port(const gx_ports *ports, uint64_t masks[GX_BANKS], unsigned bank, int from) {
  int bit = gx_first_clear_bit(ports->busy[bank] | ports->wanted[bank], from);
  masks[bank] |= (uint64_t)(bit < GX_LATEST_BIT) << bit;
  return bit;
}

static inline int64_t gx_write_record(int64_t cycle, int32_t name) {
  return (int64_t)((uint64_t)cycle << 16 | (uint64_t)name);
}

static inline void gx_note_write(gx_ports *ports, int64_t cycle, int32_t name) {
  ports->written[cycle & (GX_WRITE_HISTORY - 1)] = gx_write_record(cycle, name);
}

/* The warp's register whose result arrives in the cycle, or else a number that is no register's. */
static inline int64_t gx_written_in(const gx_ports *ports, int64_t cycle, int32_t registers) {
  return ports->written[cycle & (GX_WRITE_HISTORY - 1)] ^ gx_write_record(cycle, registers);
}

/* A freeze keeps the distance between a result and the instruction that waits for it. */
static inline void gx_postpone_writes(gx_ports *ports, int64_t now, int cycles) {
  for (int64_t cycle = now + GX_WRITE_HISTORY / 2; cycle > now; cycle--) {
    int64_t name = gx_written_in(ports, cycle, 0);
    if (name >> 16 != 0) continue;
    ports->written[cycle & (GX_WRITE_HISTORY - 1)] = 0;
    gx_note_write(ports, cycle + cycles, (int32_t)name);
  }
}

/* Whether the operand is still in its buffer. Either way it then stays only if the instruction asks. */
GX_HOT bool gx_reuses(gx_collector *collector, const gx_instruction *instruction, int slot, unsigned bank,
                      int32_t name) {
  bool hit = collector->holds[bank][slot] == name;
  collector->holds[bank][slot] = instruction->reuse >> slot & 1 ? name : 0;
  return hit;
}

static inline void gx_empty_reuse_caches(gx_ports *ports) {
  memset(ports->narrow.holds, 0, sizeof ports->narrow.holds);
  memset(ports->wide.holds, 0, sizeof ports->wide.holds);
}

/* Reads an operand in the first cycle in which its bank and its buffer are free, and returns that cycle's bit.
   One that arrives only now is read at the dispatch itself, whenever that is, and sets its bank's bit in `late`. */
GX_HOT int gx_read(gx_ports *ports, gx_collector *collector, const gx_instruction *instruction, int slot, unsigned bank,
                   int32_t name, int readable, unsigned *late) {
  if (gx_reuses(collector, instruction, slot, bank, name)) return 0;
  if (readable == GX_READ_AHEAD) {
    *late |= 1U << bank;
    return 0;
  }
  return gx_take_port(ports, ports->busy, bank, (int)gx_later(readable, collector->free[bank][slot] - ports->origin));
}

/* Returns the freeze. */
GX_HOT int gx_collect(gx_ports *ports, gx_collector *collector, const gx_instruction *instruction, int32_t registers,
                      uint64_t forbidden) {
  /* A register that has only just been written can't be read ahead. */
  int64_t newest = gx_written_in(ports, ports->origin + 2, registers);
  int64_t newer = gx_written_in(ports, ports->origin + 1, registers);
  int64_t dispatch = GX_READ_AHEAD;
  unsigned late = 0;
#pragma GCC unroll 3
  for (int slot = 0; slot < GX_OPERANDS; slot++) {
    int32_t source = instruction->source[slot], name = registers | source;
    if (source == GX_NO_REGISTER) continue;
    int readable = source == newest ? 2 : source == newer;
    dispatch = gx_later(dispatch, gx_read(ports, collector, instruction, slot, source & 1, name, readable, &late));
    if (instruction->width[slot] <= 1) continue;
    dispatch = gx_later(dispatch, gx_read(ports, collector, instruction, slot, ~source & 1, name, readable, &late));
  }
  if (late & 1) forbidden |= ports->busy[0] | ports->wanted[0];
  if (late & 2) forbidden |= ports->busy[1] | ports->wanted[1];
  if (forbidden) dispatch = gx_first_clear_bit(forbidden, (int)dispatch);
  if (late && dispatch < GX_LATEST_BIT) {
    ports->wanted[0] |= (uint64_t)(late & 1) << dispatch;
    ports->wanted[1] |= (uint64_t)(late >> 1) << dispatch;
  }
  int64_t free = ports->origin + dispatch + 1;
#pragma GCC unroll 3
  for (int slot = 0; slot < GX_OPERANDS; slot++) {
    unsigned source = instruction->source[slot];
    if (source == GX_NO_REGISTER) continue;
    collector->free[source & 1][slot] = free;
    if (instruction->width[slot] > 1) collector->free[~source & 1][slot] = free;
  }
  return (int)dispatch - GX_READ_AHEAD;
}

/* A matrix product reads both banks in a fixed rhythm: half of A and B up to its dispatch, then A's rest and C. */
static inline int gx_collect_mma(gx_ports *ports, const gx_instruction *instruction, int32_t registers,
                                 int64_t *until) {
  static const uint8_t rhythm[GX_OPERANDS][2] = {{0x02, 0x12}, {0x04, 0x04}, {0x20, 0x60}};
  static const uint8_t lengths[GX_OPERANDS][2] = {{1, 2}, {1, 1}, {1, 2}};
  uint64_t reads[GX_BANKS] = {0};
  int length = 0;
#pragma GCC unroll 3
  for (int slot = 0; slot < GX_OPERANDS; slot++) {
    if (instruction->source[slot] == GX_NO_REGISTER) continue;
    int32_t name = registers | instruction->source[slot];
    bool is_wide = instruction->width[slot] > 2;
    if (!gx_reuses(&ports->wide, instruction, slot, 0, name)) {
      reads[0] |= rhythm[slot][is_wide];
      length += lengths[slot][is_wide];
    }
    if (!gx_reuses(&ports->wide, instruction, slot, 1, name)) reads[1] |= rhythm[slot][is_wide];
  }
  int freeze = 0;
  while ((ports->busy[0] >> freeze & reads[0]) || (ports->busy[1] >> freeze & reads[1]))
    freeze++;
  *until = ports->origin + GX_READ_AHEAD + freeze + length;
  if (freeze < GX_LATEST_BIT - 16) {
    ports->busy[0] |= reads[0] << freeze;
    ports->busy[1] |= reads[1] << freeze;
    ports->taken |= (uint64_t)GX_MMA_RESULT << (GX_READ_AHEAD + freeze);
  }
  return freeze;
}

/* Instructions with a scoreboard read their operands afterwards, one every other cycle, and never freeze.
   They pass through the buffers of the FP64 and tensor instructions, and so empty those. */
GX_HOT void gx_collect_later(gx_ports *ports, uint64_t masks[GX_BANKS], const gx_instruction *instruction) {
  int bit = GX_READ_AHEAD;
#pragma GCC unroll 3
  for (int slot = GX_OPERANDS - 1; slot >= 0; slot--) {
    if (instruction->source[slot] == GX_NO_REGISTER) continue;
    bit = gx_take_port(ports, masks, instruction->source[slot] & 1, bit + 2);
  }
  if (bit > GX_READ_AHEAD) memset(ports->wide.holds, 0, sizeof ports->wide.holds);
}

#endif
