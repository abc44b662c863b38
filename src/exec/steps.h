/* One slice of a kernel, made ready to run. Its registers are numbered afresh, as rows, so that a warp holds only those
   that the slice uses. Arithmetic has no effect that another warp could see, so it is done in runs, when the warp comes
   to its next event: an access, a branch or a barrier. */
#ifndef GX_EXEC_STEPS_H
#define GX_EXEC_STEPS_H

#include "exec/analysis.h"

enum { GX_LANES = GX_WARP_LANES, GX_PREDICATES = GX_SLOTS - GX_FIRST_PREDICATE, GX_LOOP_LEVELS = 8 };
/* Every warp's first rows: zeros; two for a constant that is fetched at run time; one for what no slice needs. */
enum { GX_ZERO_ROW, GX_FETCHED_ROW, GX_SPARE_ROW = GX_FETCHED_ROW + 2, GX_FIRST_ROW };

/* A uniform register holds the same in every lane. */
typedef struct {
  _Alignas(64) uint32_t lanes[GX_LANES];
} gx_vector;

/* The commonest operations, each with a loop of its own in arithmetic.c. */
typedef enum {
  GX_STEP_GENERAL,
  GX_STEP_MOVE,
  GX_STEP_THREAD,
  GX_STEP_BLOCK,
  GX_STEP_ADD,
  GX_STEP_MULTIPLY_ADD,
  GX_STEP_MULTIPLY_WIDE,
  GX_STEP_SHIFT_ADD,
  GX_STEP_LOGIC,
  GX_STEP_SHIFT,
  GX_STEP_SELECT,
  GX_STEP_COMPARE,
  GX_STEP_MIN_MAX,
  GX_STEP_ABSOLUTE,
  GX_STEP_PREDICATE_LOGIC,
} gx_step_kind;

typedef struct {
  uint8_t index;
  bool is_inverted;
} gx_predicate;

/* A row of the warp's, or with GX_POOLED one of the slice's constants. */
typedef uint32_t gx_row;
#define GX_POOLED 0x80000000U

typedef struct {
  uint8_t kind;
  uint8_t results; /* rows written */
  uint8_t fetched; /* 1 + the source that is a constant fetched at run time, or 0 */
  uint8_t ones;    /* added for the sources that are negated */
  bool is_uniform, is_signed, has_flags, has_carries;
  gx_predicate guard, conditions[GX_CONDITIONS];
  uint8_t flags[GX_FLAGS];
  uint16_t result;
  gx_row low[GX_SOURCES], high[GX_SOURCES];
  uint32_t flips[GX_SOURCES]; /* all ones for a source that is inverted or negated */
  int32_t index;
  uint32_t memo; /* 1 + the first of four pooled rows that hold its latest operand and result, or 0 */
  const gx_code *code;
} gx_step;

typedef struct {
  uint32_t first_step; /* at or after it */
  int32_t stop;        /* the next event at or after it, or the next loop's head after it if that comes first */
  int32_t event;       /* the next event at or after it */
  bool waits;          /* for a load, by its next event */
  int32_t heads;       /* the counted loop that starts with it, or GX_NONE */
} gx_place;

typedef struct {
  gx_analysis analysis;
  uint16_t rows[GX_SLOTS];
  unsigned vector_rows, row_count; /* predicates come after the vectors, and have rows only for what isn't known */
  GX_LIST(gx_step) steps;
  gx_step *events; /* for each instruction that is one */
  gx_place *places;
  gx_vector *pool;
  size_t pool_count, pool_capacity;
} gx_slice;

static inline unsigned gx_level_of(const gx_analysis *analysis, const gx_loop *loop) {
  unsigned level = loop->depth + (analysis->notes[loop->head].function > 0 ? GX_LOOP_LEVELS - 2 : 0);
  return level < GX_LOOP_LEVELS ? level : GX_LOOP_LEVELS;
}

#endif
