/* Rolls runs of like iterations into loops. The simulator looks for a steady state at the ends of loops, so the shorter
   a loop's body, the sooner it can skip. */
#include "launch/streams.h"

#include <stddef.h>

enum {
  LONGEST_PERIOD = 8, /* in taken branches of one kind: a load that misses every eighth iteration has such a period */
  LONGEST_BODY = 1 << 14,
  FEWEST_REPEATS = 4,
  AMOUNTS = sizeof(gx_traffic) / sizeof(float),
};

static bool has_traffic(const gx_instruction *instruction) {
  return instruction->op >= GX_OP_SHUFFLE && instruction->op <= GX_OP_ASYNC_COPY;
}

/* Accesses are alike if they reach the same level of memory; their amounts are then averaged. */
static bool alike(const gx_instruction *a, const gx_instruction *b) {
  if (a->origin != b->origin || a->op != b->op || a->work != b->work || a->barrier != b->barrier) return false;
  if (a->op == GX_OP_LOOP_BEGIN) return a->trips == b->trips;
  return !has_traffic(a) || ((a->traffic.l2_sectors > 0) == (b->traffic.l2_sectors > 0) &&
                             (a->traffic.dram_sectors > 0) == (b->traffic.dram_sectors > 0));
}

static size_t count_repeats(const gx_instruction *body, size_t length, size_t available) {
  size_t matched = 0;
  while (length + matched < available && alike(&body[matched], &body[length + matched]))
    matched++;
  return 1 + matched / length;
}

static void average_traffic(gx_instruction *body, size_t length, size_t repeats) {
  for (size_t i = 0; i < length; i++) {
    if (!has_traffic(&body[i])) continue;
    double sums[AMOUNTS] = {0};
    float amounts[AMOUNTS];
    for (size_t repeat = 0; repeat < repeats; repeat++) {
      memcpy(amounts, &body[repeat * length + i].traffic, sizeof amounts);
      for (int a = 0; a < AMOUNTS; a++)
        sums[a] += amounts[a];
    }
    for (int a = 0; a < AMOUNTS; a++)
      amounts[a] = (float)(sums[a] / (double)repeats);
    memcpy(&body[i].traffic, amounts, sizeof amounts);
  }
}

typedef struct {
  size_t length, repeats;
} run;

/* The shortest stretch from `start` that repeats, among those that end before its first instruction comes again. */
static run find_run(const gx_instruction *start, size_t available, int free_depth) {
  run best = {1, 1};
  int depth = 0, periods = 0;
  for (size_t length = 1; length <= available / FEWEST_REPEATS && length < LONGEST_BODY && periods < LONGEST_PERIOD;
       length++) {
    depth += (start[length - 1].op == GX_OP_LOOP_BEGIN) - (start[length - 1].op == GX_OP_LOOP_END);
    if (depth < 0 || depth >= free_depth) break;
    if (depth > 0 || start[length].origin != start->origin || start[length].op >= GX_OP_LOOP_BEGIN) continue;
    periods++;
    size_t repeats = count_repeats(start, length, available);
    if (repeats >= FEWEST_REPEATS && repeats * length > 2 * best.repeats * best.length) best = (run){length, repeats};
    if (best.repeats * best.length > available / 2) break;
  }
  return best;
}

size_t gx_fold_stream(const gx_analysis *analysis, gx_instruction *instructions, size_t count) {
  size_t kept = 0;
  int depth = 0;
  for (size_t at = 0; at < count;) {
    gx_instruction *next = &instructions[at];
    bool is_head = next->op < GX_OP_LOOP_BEGIN && analysis->notes[next->origin].heads != GX_NONE;
    run found = is_head ? find_run(next, count - at, GX_LOOP_DEPTH - depth) : (run){1, 1};
    if (found.repeats == 1) {
      depth += (next->op == GX_OP_LOOP_BEGIN) - (next->op == GX_OP_LOOP_END);
      instructions[kept++] = instructions[at++];
      continue;
    }
    average_traffic(next, found.length, found.repeats);
    at += found.length * found.repeats;
    bool fills_loop =
        kept > 0 && instructions[kept - 1].op == GX_OP_LOOP_BEGIN && instructions[at].op == GX_OP_LOOP_END;
    memmove(&instructions[kept + !fills_loop], next, found.length * sizeof *next);
    if (!fills_loop) {
      instructions[kept] = gx_plain_instruction(GX_OP_LOOP_BEGIN);
      instructions[kept++].trips = 1;
    }
    instructions[kept - 1].trips *= (int64_t)found.repeats;
    kept += found.length;
    if (!fills_loop) instructions[kept++] = gx_plain_instruction(GX_OP_LOOP_END);
  }
  return kept;
}
