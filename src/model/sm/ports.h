/* The register file's read ports. An instruction with a fixed latency can't wait once it has been issued, so when its
   operands or its place on the result bus aren't there in time, its whole scheduler freezes until they are. */
#ifndef GX_MODEL_SM_PORTS_H
#define GX_MODEL_SM_PORTS_H

#include "model/sm/state.h"

/* Operands can be read this many cycles before their instruction's dispatch, which is therefore at this bit. */
enum { GX_READ_AHEAD = 2, GX_LATEST_BIT = 48 };

/* Dispatches after an FP64 or a tensor instruction whose results would meet its own. */
enum { GX_FP64_RESULT = 1 << 2, GX_MMA_RESULT = 3 << 8 };

static inline void gx_advance_ports(gx_ports *ports, int64_t now) {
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

static inline int gx_take_port(const gx_ports *ports, uint64_t masks[GX_BANKS], int bank, int from) {
  int bit = gx_first_clear_bit(ports->busy[bank] | ports->wanted[bank], from);
  masks[bank] |= (uint64_t)(bit < GX_LATEST_BIT) << bit;
  return bit;
}

static inline int32_t gx_register_name(int warp, int number) {
  return (warp + 1) << 8 | number;
}

static inline int64_t gx_write_record(int64_t cycle, int32_t name) {
  return (int64_t)((uint64_t)cycle << 16 | (uint64_t)name);
}

static inline void gx_note_write(gx_ports *ports, int64_t cycle, int32_t name) {
  ports->written[cycle % GX_WRITE_HISTORY] = gx_write_record(cycle, name);
}

/* A register that has only just been written can't be read ahead. */
static inline int gx_first_readable_bit(const gx_ports *ports, int32_t name) {
  for (int bit = GX_READ_AHEAD; bit > 0; bit--) {
    int64_t cycle = ports->origin + bit;
    if (ports->written[cycle & (GX_WRITE_HISTORY - 1)] == gx_write_record(cycle, name)) return bit;
  }
  return 0;
}

/* Whether the operand is still in its buffer. Either way it then stays only if the instruction asks. */
static inline bool gx_reuses(gx_collector *collector, const gx_instruction *instruction, int slot, int bank, int warp) {
  int32_t name = gx_register_name(warp, instruction->source[slot]);
  bool hit = collector->holds[bank][slot] == name;
  collector->holds[bank][slot] = instruction->reuse >> slot & 1 ? name : 0;
  return hit;
}

static inline void gx_empty_reuse_caches(gx_ports *ports) {
  memset(ports->narrow.holds, 0, sizeof ports->narrow.holds);
  memset(ports->wide.holds, 0, sizeof ports->wide.holds);
}

/* Reads each operand in the first cycle in which its bank and its buffer are free. Returns the freeze. */
static inline int gx_collect(gx_ports *ports, gx_collector *collector, const gx_instruction *instruction, int warp,
                             uint64_t forbidden) {
  int dispatch = GX_READ_AHEAD, count = 0;
  int64_t *used[GX_BANKS * GX_OPERANDS];
  for (int slot = 0; slot < GX_OPERANDS; slot++) {
    if (instruction->source[slot] == GX_NO_REGISTER) continue;
    int readable = gx_first_readable_bit(ports, gx_register_name(warp, instruction->source[slot]));
    for (int half = 0; half <= (instruction->width[slot] > 1); half++) {
      int bank = (instruction->source[slot] + half) & 1;
      used[count++] = &collector->free[bank][slot];
      if (gx_reuses(collector, instruction, slot, bank, warp)) continue;
      int bit =
          gx_take_port(ports, ports->busy, bank, (int)gx_later(readable, collector->free[bank][slot] - ports->origin));
      if (bit > dispatch) dispatch = bit;
    }
  }
  dispatch = gx_first_clear_bit(forbidden, dispatch);
  while (count > 0)
    *used[--count] = ports->origin + dispatch + 1;
  return dispatch - GX_READ_AHEAD;
}

/* A matrix product reads both banks in a fixed rhythm: half of A and B up to its dispatch, then A's rest and C. */
static inline int gx_collect_mma(gx_ports *ports, const gx_instruction *instruction, int warp, int64_t *until) {
  static const uint64_t rhythm[GX_OPERANDS][2] = {{0x02, 0x12}, {0x04, 0x04}, {0x20, 0x60}};
  uint64_t reads[GX_BANKS] = {0};
  for (int slot = 0; slot < GX_OPERANDS; slot++) {
    for (int bank = 0; bank < GX_BANKS && instruction->source[slot] != GX_NO_REGISTER; bank++) {
      if (!gx_reuses(&ports->wide, instruction, slot, bank, warp))
        reads[bank] |= rhythm[slot][instruction->width[slot] > 2];
    }
  }
  int freeze = 0;
  while ((ports->busy[0] >> freeze & reads[0]) || (ports->busy[1] >> freeze & reads[1]))
    freeze++;
  *until = ports->origin + GX_READ_AHEAD + freeze + __builtin_popcountll(reads[0]);
  if (freeze < GX_LATEST_BIT - 16) {
    ports->busy[0] |= reads[0] << freeze;
    ports->busy[1] |= reads[1] << freeze;
    ports->taken |= (uint64_t)GX_MMA_RESULT << (GX_READ_AHEAD + freeze);
  }
  return freeze;
}

/* Instructions with a scoreboard read their operands afterwards, one every other cycle, and never freeze.
   They pass through the buffers of the FP64 and tensor instructions, and so empty those. */
static inline void gx_collect_later(gx_ports *ports, const gx_instruction *instruction) {
  int bit = GX_READ_AHEAD + 2;
  for (int slot = GX_OPERANDS - 1; slot >= 0; slot--) {
    if (instruction->source[slot] == GX_NO_REGISTER) continue;
    bit = gx_take_port(ports, gx_is_memory(instruction->op) ? ports->wanted : ports->busy,
                       instruction->source[slot] & 1, bit) +
          2;
    memset(ports->wide.holds, 0, sizeof ports->wide.holds);
  }
}

#endif
