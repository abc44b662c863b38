/* What the files of the survey share. */
#ifndef GX_LAUNCH_SURVEY_STATE_H
#define GX_LAUNCH_SURVEY_STATE_H

#include "launch/extents.h"
#include "launch/thinning.h"
#include "memory/sample.h"

/* The times that L2 is filled before its state is steady. */
#define GX_TURNOVERS 1.25
enum { GX_FIRST_EPOCH = 512 /* accesses */ };

/* Stands in for an L1. It may forget a line early, which costs only a look-up that hits. */
typedef struct {
  uint16_t tag;
  uint16_t sectors : 4, round : 12; /* in which it was asked for */
} gx_recent_line;

typedef struct gx_survey gx_survey;

typedef struct {
  gx_preview preview;
  gx_survey *survey;
  gx_resident *resident; /* NULL between blocks */
  gx_placement placement;
  bool is_outlier;
  int64_t round;
  float owed[GX_BLOCK_WARPS][2]; /* new lines, read and written, of the trips that each warp will jump */
} gx_survey_place;

struct gx_survey {
  const gx_launch_model *launch;
  gx_l2_sample *l2;
  gx_forecast *forecast; /* optional */
  gx_extent *extents;    /* optional */
  const gx_census *census;
  gx_thinning thinning;
  int64_t round;
  gx_survey_place *places;
  uint32_t *first_wave, *order;
  gx_resident **spare; /* with room for all places */
  size_t spare_count;
  gx_recent_line *recent; /* for each SM, up to twice as many as L1 has lines */
  unsigned filter_bits;
  gx_address_map map;
  uint64_t started, passed_over; /* the next block, and those before it that were left out */
  double effort, work, accesses, next_epoch, turn_requests;
  double new_lines, first_lines, owed[2], lines_taken[2], stand_in_writes, own_writes;
  double extent_lines, distinct_lines; /* that the launch uses, and has so far; 0 if the former aren't known */
  uint64_t stand_ins;
  double dirty_at[GX_MAX_EPOCHS + 1]; /* sectors, as each epoch begins */
  double ports[GX_MAX_SLICES], port_time, port_end;
  double read_lines, found_lines; /* that loads have asked L2 for, and that it had */
  bool may_stream, has_settled;
  bool covers_once; /* its extents, so that it is the same throughout */
  bool is_partial;  /* it has stopped before the launch's end */
};

static inline double gx_l2_lines(const gx_survey *s) {
  return s->launch->machine->memory.l2_bytes / GX_LINE_BYTES;
}

/* survey_accesses.c */
bool gx_watch_access(gx_preview *preview, int warp, uint32_t origin, const gx_footprint *footprint, double weight);
void gx_watch_jump(gx_preview *preview, int warp);
/* Brings lines into L2 for those that are owed. */
void gx_add_stand_ins(gx_survey *s);

/* survey_rounds.c */
bool gx_run_survey(gx_survey *s, const gx_census *census);

#endif
