#ifndef GX_MEMORY_ACCESS_H
#define GX_MEMORY_ACCESS_H

#include <stdbool.h>
#include <stdint.h>

enum { GX_WARP_LANES = 32, GX_SECTOR_BYTES = 32, GX_LINE_BYTES = 128 };

/* One warp instruction's access. Nothing here allocates, so it can be asked in a hot loop. */
typedef struct {
  const uint64_t *addresses; /* one for each lane, a multiple of `bytes`; those of inactive lanes aren't read */
  uint32_t active;           /* bit i is lane i */
  int bytes;                 /* for each lane: 1, 2, 4, 8 or 16 */
  bool store;
} gx_access;

/* In the order of a device's `coalescing` names. */
typedef enum {
  GX_COALESCE_IN_ORDER,     /* 1.0, 1.1: lane k of a half warp must take word k of a segment */
  GX_COALESCE_SEGMENTS,     /* 1.2, 1.3: the segments that a half warp touches, shrunk to fit */
  GX_COALESCE_LINES,        /* 2.x to 5.x through L1: 128-byte lines */
  GX_COALESCE_CACHED_IN_L2, /* 2.x to 5.x past L1: 32-byte segments */
  GX_COALESCE_SECTORS       /* 6.0 on: the 32-byte sectors that the whole warp touches */
} gx_coalescing;

typedef struct {
  int requests; /* the parts that the warp is cut into and that have an active lane */
  int transactions;
  int bytes_moved;
  int bytes_used; /* distinct bytes that the lanes asked for */
  int sectors;    /* distinct 32-byte sectors */
  int lines;      /* distinct 128-byte lines */
  int wavefronts; /* cycles for which it holds L1, if it hits; the transactions, before 6.0 */
  /* The first `lines` entries, in order of first use: address / 128, and bit i for the line's sector i. */
  uint64_t line[GX_WARP_LANES];
  uint8_t sector_mask[GX_WARP_LANES];
} gx_global_cost;

void gx_coalesce(gx_coalescing rules, const gx_access *access, gx_global_cost *cost);

/* In the order of a device's `banking` names. */
typedef enum {
  GX_BANKS_HALF_WARP,  /* 1.x: 16 banks, one broadcast word at a time */
  GX_BANKS_FERMI,      /* 2.x */
  GX_BANKS_KEPLER,     /* 3.x, with successive 4-byte words in successive banks */
  GX_BANKS_PAIRED,     /* 5.0 on: wide loads go twice as fast when neighbouring lanes share addresses */
  GX_BANKS_KEPLER_WIDE /* 3.x, with successive 8-byte words in successive banks */
} gx_banking;

typedef struct {
  int ways;       /* the worst conflict among lanes that are served together */
  int wavefronts; /* passes through the banks */
  int conflicts;  /* the wavefronts that are due to conflicts */
  int cycles; /* for which it holds the pipe: wide data takes its time to or from the registers, idle lanes or not */
} gx_shared_cost;

gx_shared_cost gx_bank_conflicts(gx_banking rules, const gx_access *access);

/* The cycles that a global access takes of L1's data banks. */
int gx_l1_data_cycles(const gx_access *access);
/* The longer of those and its look-ups: one line a cycle in each of L1's four tag banks. */
int gx_l1_cycles(int data_cycles, const uint64_t *lines, int count);

#endif
