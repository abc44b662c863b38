/* How much work each block of the grid has, found by following its branches alone. All blocks are counted where that is
   cheap. Otherwise an even sample is, and then the gaps across which the work changes most are halved. */
#ifndef GX_LAUNCH_CENSUS_H
#define GX_LAUNCH_CENSUS_H

#include "launch/launch.h"

typedef struct {
  uint64_t block;
  double work, longest; /* instructions of all its warps, and of the one that has most */
  double before;        /* the work of all blocks before it */
} gx_block_work;

typedef struct {
  const gx_launch_model *launch;
  gx_resident *resident;
  GX_LIST(gx_block_work) counted; /* in order */
  uint8_t *reached;               /* for each origin; NULL if the front end has no code */
  double total;
  double requests;      /* lines that the blocks ask for, for each instruction */
  double usual_longest; /* the mean of the counted blocks' */
  uint64_t effort;
  bool differs;
  bool waits; /* a block can't end by itself */
} gx_census;

/* Also runs the first and the last block in full, which finds most faults. `census` starts zeroed, and needs
   gx_free_census whatever the outcome. */
bool gx_take_census(gx_census *census, const gx_launch_model *launch);
void gx_free_census(gx_census *census);
/* That of the last block counted at or before it. */
gx_block_work gx_nearest_work(const gx_census *census, uint64_t block);
/* Far longer than most, so that it goes where no other block does. */
static inline bool gx_is_outlier(const gx_census *census, gx_block_work block) {
  return block.longest > 8 * census->usual_longest;
}
/* The longest block if it is one, else NULL. */
const gx_block_work *gx_find_outlier(const gx_census *census);
/* Counts the block now, unless that has been done. */
gx_block_work gx_work_of(gx_census *census, uint64_t block);
/* Of the blocks from `first` up to `end`. Where few were counted, a wider stretch stands for them. */
double gx_mean_work(const gx_census *census, double first, double end);

/* Resets memory, and runs the blocks before `end` one after another for what they write. `work` is that of the last, or
   0 where this would take too long. */
bool gx_run_all_before(const gx_census *census, uint64_t end, double *work);

/* Runs one block by itself. False, with a problem, if it fails or can't end alone; with none, past its effort. */
bool gx_preview_alone(const gx_launch_model *launch, gx_resident *resident, uint64_t block, gx_preview *preview);
/* The same, where only what would end any run is a problem. */
bool gx_try_preview(const gx_launch_model *launch, gx_resident *resident, uint64_t block, gx_preview *preview);
/* The first block, the last, and then others that are evenly spread however many are taken. */
uint64_t gx_sampled_block(const gx_launch_model *launch, uint64_t number);

#endif
