/* A few pilot blocks show whether the grid is even, differs only at its edges, or differs throughout. Edges get a block
   each, and an uneven inside gets evenly spread ones. Blocks that do about the same work then merge into one kind. */
#include "launch/sample.h"

#include <math.h>
#include <stdlib.h>

enum {
  SMALL_GRID = 8,
  MIN_SPREAD = 8,
  MAX_SPREAD = 96,
  SPREAD_ALLOWANCE = 1500000, /* executed instructions and sectors */
  MAX_PILOTS = 24,
  PILOT_ALLOWANCE = 60000,
  MAX_KINDS = 8,
};

static const double alike_within = 0.02;

typedef struct {
  uint32_t first[3], size[3];
} box;

typedef struct {
  gx_executor *executor;
  gx_sample *sample;
  gx_problem *problem;
  double cost;
} sampler;

static double volume(const box *b) {
  return (double)b->size[0] * b->size[1] * b->size[2];
}

static gx_block_run *kind(const sampler *s, int index) {
  return &s->sample->kinds.items[index];
}

/* Returns the index of the block's run, or GX_NONE after a problem. */
static int execute(sampler *s, const uint32_t block[3], double weight) {
  int count = (int)s->sample->kinds.count, index = 0;
  while (index < count && memcmp(kind(s, index)->block, block, sizeof kind(s, 0)->block) != 0)
    index++;
  if (index == count) {
    if (!GX_APPEND(s->problem, s->sample->kinds, (gx_block_run){.block = {block[0], block[1], block[2]}}))
      return GX_NONE;
    if (!gx_run_block(s->executor, kind(s, index))) return GX_NONE;
    s->sample->executed_blocks++;
    s->sample->executed_instructions += kind(s, index)->executed;
    s->cost += (double)(kind(s, index)->executed + kind(s, index)->sectors.count);
  }
  kind(s, index)->weight += weight;
  return index;
}

/* `place` runs from 0 to 1 along each axis. */
static void locate(const box *b, const double place[3], uint32_t block[3]) {
  for (int axis = 0; axis < 3; axis++)
    block[axis] = b->first[axis] + (uint32_t)fmin(place[axis] * b->size[axis], b->size[axis] - 1);
}

static int execute_at(sampler *s, const box *b, const double place[3], double weight) {
  uint32_t block[3];
  locate(b, place, block);
  return execute(s, block, weight);
}

/* Blocks often differ by blockIdx.x modulo a small number, so samples take the remainders in turn. The period is the
   longest that divides their count and fits the `room` that each has. */
static uint32_t take_remainder(const box *b, uint32_t x, int turn, int count, double room) {
  static const uint32_t periods[] = {24, 12, 8, 6, 4, 2, 1};
  const uint32_t *period = periods;
  while (*period > 1 && (*period > room || (uint32_t)count % *period != 0))
    period++;
  /* A stride that shares no factor with a period keeps the remainders from following the samples' places. */
  uint32_t moved = x - x % *period + (uint32_t)turn * 7 % *period;
  return moved < b->first[0] ? moved + *period : moved >= b->first[0] + b->size[0] ? moved - *period : moved;
}

/* In units of roughly an issue slot. */
static void measure(const gx_counts *counts, double work[3]) {
  work[0] = counts->instructions;
  work[1] = counts->global_sectors + counts->local_sectors;
  work[2] = counts->shared_wavefronts;
}

static double distance(const gx_counts *a, const gx_counts *b) {
  double x[3], y[3];
  measure(a, x);
  measure(b, y);
  return fabs(x[0] - y[0]) + fabs(x[1] - y[1]) + fabs(x[2] - y[2]);
}

static bool alike(const gx_counts *a, const gx_counts *b) {
  double x[3], y[3];
  measure(a, x);
  measure(b, y);
  for (int i = 0; i < 3; i++) {
    if (fabs(x[i] - y[i]) > alike_within * fmax(x[i], y[i])) return false;
  }
  return true;
}

static bool execute_all(sampler *s, const box *b, double weight) {
  for (uint32_t z = b->first[2]; z < b->first[2] + b->size[2]; z++) {
    for (uint32_t y = b->first[1]; y < b->first[1] + b->size[1]; y++) {
      for (uint32_t x = b->first[0]; x < b->first[0] + b->size[0]; x++) {
        if (execute(s, (const uint32_t[]){x, y, z}, weight) == GX_NONE) return false;
      }
    }
  }
  return true;
}

/* One block in each slab of the longest axis; irrational steps keep clear of any period in the grid. */
static bool spread(sampler *s, const box *b, int count, double weight) {
  static const double steps[3] = {0.6180339887498949, 0.7548776662466927, 0.5698402909980532};
  if (volume(b) <= count) return execute_all(s, b, weight);
  count -= count % (count >= 24 ? 24 : count >= 12 ? 12 : count >= 4 ? 4 : 1);
  int longest = b->size[1] > b->size[0];
  if (b->size[2] > b->size[longest]) longest = 2;
  for (int i = 0; i < count; i++) {
    double place[3];
    for (int turn = 0; turn < 3; turn++)
      place[(longest + 1 + turn) % 3] = fmod(0.5 + i * steps[turn], 1);
    place[longest] = (i + fmod(0.5 + i * steps[2], 1)) / count;
    uint32_t block[3];
    locate(b, place, block);
    block[0] = take_remainder(b, block[0], i, count, b->size[0] / (longest == 0 ? 0.5 * count : 8.0));
    if (execute(s, block, weight * volume(b) / count) == GX_NONE) return false;
  }
  return true;
}

/* Sets `even` if the pilots in the box are all like the first, whose index is returned. */
static int send_pilots(sampler *s, const box *b, const double (*places)[3], int count, bool *even) {
  int first = execute_at(s, b, places[0], 0);
  for (int i = 1; i < count && first != GX_NONE; i++) {
    int other = execute_at(s, b, places[i], 0);
    if (other == GX_NONE) return GX_NONE;
    *even = *even && alike(&kind(s, first)->counts, &kind(s, other)->counts);
  }
  return first;
}

/* A neighbour shows blocks that alternate. Where blocks are cheap to execute, more get a chance to show the odd one. */
static bool send_more_pilots(sampler *s, const box *b, int inside, bool *even) {
  int before = (int)s->sample->kinds.count;
  const uint32_t *first = kind(s, inside)->block,
                 beside[3] = {first[0] + (first[0] + 1 < b->first[0] + b->size[0]), first[1], first[2]};
  if (execute(s, beside, 0) == GX_NONE) return false;
  double count = fmin(PILOT_ALLOWANCE / (s->cost / before + 1), MAX_PILOTS);
  if (count >= 2 && !spread(s, b, (int)count, 0)) return false;
  for (int i = before; i < (int)s->sample->kinds.count; i++)
    *even &= alike(&kind(s, inside)->counts, &kind(s, i)->counts);
  return true;
}

/* Along each axis a box is the first layer, the inside or the last layer; an axis of one or two has no inside. */
static box part_of(const uint32_t grid[3], int number) {
  box b;
  for (int axis = 0; axis < 3; axis++, number /= 3) {
    uint32_t size = grid[axis], first[] = {1, 0, size - 1}, sizes[] = {size < 3 ? 0 : size - 2, 1, size > 1};
    b.first[axis] = first[number % 3];
    b.size[axis] = sizes[number % 3];
  }
  return b;
}

static bool sample_parts(sampler *s, const uint32_t grid[3], int inside, bool even) {
  double all = (double)grid[0] * grid[1] * grid[2];
  double affordable = SPREAD_ALLOWANCE / (s->cost / (double)s->sample->executed_blocks + 1);
  double count = even ? 1 : fmin(fmax(affordable, MIN_SPREAD), MAX_SPREAD);
  for (int number = 0; number < 27; number++) {
    box b = part_of(grid, number);
    double share = volume(&b) / all;
    bool is_inside = number == 0 || share > 0.5;
    if (share == 0) continue;
    if (even && (is_inside || (share < 0.002 && volume(&b) > 1))) {
      kind(s, inside)->weight += volume(&b);
    } else if (!spread(s, &b, all <= count ? (int)all : (int)ceil(count * share), 1)) {
      return false;
    }
  }
  s->sample->uneven = !even && all > count;
  return true;
}

static bool choose_blocks(sampler *s, const uint32_t grid[3]) {
  static const double within[][3] = {{0.47, 0.53, 0.5}, {0, 0, 0}, {1, 1, 1}, {0.81, 0.19, 0.3}};
  box whole = {{0}, {grid[0], grid[1], grid[2]}}, inner = whole;
  if (volume(&whole) <= SMALL_GRID) return execute_all(s, &whole, 1);
  for (int axis = 0; axis < 3; axis++) {
    inner.first[axis] = grid[axis] > 2;
    inner.size[axis] -= 2 * inner.first[axis];
  }
  bool even = true, edges_alike = true;
  int corner = send_pilots(s, &whole, within + 1, 2, &edges_alike);
  int inside = corner == GX_NONE ? GX_NONE : send_pilots(s, &inner, within, 4, &even);
  if (inside == GX_NONE || (even && !send_more_pilots(s, &inner, inside, &even))) return false;
  if (!even || !edges_alike || !alike(&kind(s, corner)->counts, &kind(s, inside)->counts)) {
    return sample_parts(s, grid, inside, even);
  }
  kind(s, inside)->weight = volume(&whole);
  return true;
}

static void add_counts(gx_counts *sum, const gx_counts *counts, double times) {
  sum->instructions += times * counts->instructions;
  sum->thread_instructions += times * counts->thread_instructions;
  sum->global_requests += times * counts->global_requests;
  sum->global_sectors += times * counts->global_sectors;
  sum->global_bytes += times * counts->global_bytes;
  sum->local_sectors += times * counts->local_sectors;
  sum->shared_wavefronts += times * counts->shared_wavefronts;
  sum->bank_conflicts += times * counts->bank_conflicts;
}

typedef struct {
  gx_counts mean;
  double weight;
  int home; /* the cluster that this run is in */
} cluster;

/* Joins the two clusters that it costs least to confuse. False once all differ and are few enough. */
static bool join_nearest(cluster *clusters, int count) {
  int left = 0, from = GX_NONE, into = GX_NONE;
  double least = INFINITY;
  for (int a = 0; a < count; a++) {
    left += clusters[a].weight > 0;
    for (int b = 0; b < a && clusters[a].weight > 0; b++) {
      const cluster *x = &clusters[a], *y = &clusters[b];
      if (y->weight == 0) continue;
      double gap = alike(&x->mean, &y->mean) ? 0 : distance(&x->mean, &y->mean);
      double cost = gap * gap * x->weight * y->weight / (x->weight + y->weight);
      if (cost >= least) continue;
      least = cost;
      from = a;
      into = b;
    }
  }
  if (from == GX_NONE || (least > 0 && left <= MAX_KINDS)) return false;
  cluster joined = {.weight = clusters[from].weight + clusters[into].weight, .home = into};
  add_counts(&joined.mean, &clusters[from].mean, clusters[from].weight / joined.weight);
  add_counts(&joined.mean, &clusters[into].mean, clusters[into].weight / joined.weight);
  clusters[into] = joined;
  clusters[from].weight = 0;
  for (int i = 0; i < count; i++)
    clusters[i].home = clusters[i].home == from ? into : clusters[i].home;
  return true;
}

static int by_falling_weight(const void *left, const void *right) {
  const gx_block_run *a = left, *b = right;
  return a->weight != b->weight ? (a->weight < b->weight) - (a->weight > b->weight)
                                : memcmp(a->block, b->block, sizeof a->block);
}

/* Each cluster keeps the block nearest its mean. */
static bool merge_kinds(sampler *s) {
  int count = (int)s->sample->kinds.count;
  cluster *clusters = gx_zeroed(s->problem, (size_t)count, sizeof *clusters);
  if (!clusters) return false;
  for (int i = 0; i < count; i++) {
    clusters[i] = (cluster){kind(s, i)->counts, kind(s, i)->weight, i};
    add_counts(&s->sample->counts, &kind(s, i)->counts, kind(s, i)->weight);
    kind(s, i)->weight = 0;
  }
  while (join_nearest(clusters, count))
    continue;
  for (int c = 0; c < count; c++) {
    int nearest = c;
    for (int i = 0; i < count && clusters[c].weight > 0; i++) {
      double gap = distance(&kind(s, i)->counts, &clusters[c].mean);
      if (clusters[i].home == c && gap < distance(&kind(s, nearest)->counts, &clusters[c].mean)) nearest = i;
    }
    if (clusters[c].weight > 0) kind(s, nearest)->weight = clusters[c].weight;
  }
  free(clusters);
  qsort(kind(s, 0), (size_t)count, sizeof(gx_block_run), by_falling_weight);
  while (kind(s, count - 1)->weight == 0)
    gx_free_block_run(kind(s, --count));
  s->sample->kinds.count = (size_t)count;
  return true;
}

bool gx_sample_grid(gx_executor *executor, const gx_sass_launch *launch, gx_sample *sample, gx_problem *problem) {
  sampler s = {executor, sample, problem, 0};
  return choose_blocks(&s, launch->grid) && merge_kinds(&s);
}

void gx_free_sample(gx_sample *sample) {
  for (size_t i = 0; i < sample->kinds.count; i++)
    gx_free_block_run(&sample->kinds.items[i]);
  free(sample->kinds.items);
  *sample = (gx_sample){0};
}
