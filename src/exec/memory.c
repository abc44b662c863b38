/* What shared, local and global memory hold. Global memory is the buffers' recipes under this block's own writes. */
#include "exec/state.h"

#include <stdlib.h>

/* Memory that nothing has written holds 0 here, with this doubt; a load puts its own number in its place. */
#define UNWRITTEN (GX_DOUBT_FATAL - 1)

typedef struct {
  uint32_t *value;
  gx_doubt *doubt;
} word;

static gx_written_word *find_written(const gx_executor *executor, uint64_t address) {
  size_t mask = executor->written_capacity - 1, at = (size_t)(address * 0x9e3779b97f4a7c15U >> 32) & mask;
  while (executor->written[at].address != address && executor->written[at].address != 0)
    at = (at + 1) & mask;
  return &executor->written[at];
}

bool gx_was_written(const gx_executor *executor, uint64_t address) {
  return executor->written_count > 0 && find_written(executor, address & ~3ULL)->address != 0;
}

static bool make_room_to_write(gx_executor *executor) {
  enum { MAX_WORDS = 1 << 22 };
  if (2 * executor->written_count < executor->written_capacity) return true;
  if (executor->written_count >= MAX_WORDS) {
    return gx_report(executor->problem, GX_PROBLEM_UNSUPPORTED, "one block steers by more than %d words that it wrote",
                     MAX_WORDS);
  }
  size_t old_capacity = executor->written_capacity, capacity = old_capacity ? 4 * old_capacity : 1024;
  gx_written_word *old = executor->written, *larger = gx_zeroed(executor->problem, capacity, sizeof *larger);
  if (!larger) return false;
  executor->written = larger;
  executor->written_capacity = capacity;
  for (size_t i = 0; i < old_capacity; i++) {
    if (old[i].address) *find_written(executor, old[i].address) = old[i];
  }
  free(old);
  return true;
}

static gx_buffer_state *buffer_at(const gx_executor *executor, uint64_t address) {
  return &executor->buffers[(address >> GX_BUFFER_SHIFT) - 1];
}

static void read_recipe(const gx_recipe *recipe, uint64_t address, unsigned bytes, uint32_t *words) {
  uint64_t offset = address & ((1ULL << GX_BUFFER_SHIFT) - 1);
  memset(words, 0, (bytes + 3) / 4 * sizeof *words);
  if (offset < recipe->bytes)
    gx_recipe_read(recipe, offset, bytes < recipe->bytes - offset ? bytes : recipe->bytes - offset, words);
}

static gx_doubt load_global(const gx_issue *issue, uint64_t address, unsigned bytes, uint32_t *words) {
  gx_executor *executor = issue->executor;
  gx_buffer_state *buffer = buffer_at(executor, address);
  gx_doubt doubt = 0;
  buffer->steering_load = issue->index;
  executor->reread_own_store |= address < buffer->unkept_to && address + bytes > buffer->unkept_from;
  read_recipe(&buffer->recipe, address, bytes, words);
  for (unsigned i = 0; executor->written_count > 0 && buffer->written && i < bytes / 4; i++) {
    const gx_written_word *written = find_written(executor, address + 4ULL * i);
    if (!written->address) continue;
    words[i] = written->value;
    doubt = gx_worse(doubt, written->doubt);
  }
  return doubt;
}

static size_t stack_depth(uint64_t place) {
  return (size_t)(GX_STACK_TOP - 1 - place) / 4;
}

gx_doubt gx_load(const gx_issue *issue, gx_space space, uint64_t place, unsigned lane, unsigned bytes,
                 uint32_t *words) {
  const gx_warp *warp = issue->warp;
  uint64_t start = place & ~3ULL;
  unsigned count = (bytes + 3) / 4;
  gx_doubt doubt = space == GX_SPACE_GLOBAL ? load_global(issue, start, 4 * count, words) : 0;
  for (unsigned i = 0; space == GX_SPACE_SHARED && i < count; i++) {
    words[i] = issue->executor->shared[start / 4 + i];
    doubt = gx_worse(doubt, issue->executor->shared_doubts[start / 4 + i] ^ UNWRITTEN);
  }
  for (unsigned i = 0; space == GX_SPACE_LOCAL && i < count; i++) {
    size_t depth = stack_depth(start + 4ULL * i);
    words[i] = depth < warp->stack.count ? warp->stack.items[depth].lanes[lane] : 0;
    doubt = gx_worse(doubt, (depth < warp->stack.count ? warp->stack_doubts.items[depth].lanes[lane] : 0) ^ UNWRITTEN);
  }
  if (bytes < 4) words[0] = words[0] >> 8 * (place & 3) & ((1U << 8 * bytes) - 1);
  return doubt == UNWRITTEN ? (gx_doubt)issue->index + 1 : doubt;
}

static bool find_local_word(const gx_issue *issue, uint64_t place, unsigned lane, word *found) {
  gx_warp *warp = issue->warp;
  gx_problem *problem = issue->executor->problem;
  size_t depth = stack_depth(place);
  while (warp->stack.count <= depth) {
    if (!GX_APPEND(problem, warp->stack_doubts, (gx_vector){0}) || !GX_APPEND(problem, warp->stack, (gx_vector){0})) {
      return false;
    }
  }
  *found = (word){&warp->stack.items[depth].lanes[lane], &warp->stack_doubts.items[depth].lanes[lane]};
  return true;
}

static bool find_word(const gx_issue *issue, gx_space space, uint64_t place, unsigned lane, word *found) {
  gx_executor *executor = issue->executor;
  if (space == GX_SPACE_LOCAL) return find_local_word(issue, place, lane, found);
  if (space == GX_SPACE_SHARED) {
    *found = (word){&executor->shared[place / 4], &executor->shared_doubts[place / 4]};
    return true;
  }
  if (!make_room_to_write(executor)) return false;
  gx_written_word *written = find_written(executor, place);
  if (!written->address) {
    written->address = place;
    read_recipe(&buffer_at(executor, place)->recipe, place, 4, &written->value);
    executor->written_count++;
  }
  *found = (word){&written->value, &written->doubt};
  return true;
}

bool gx_store(const gx_issue *issue, gx_space space, uint64_t place, unsigned lane, unsigned bytes,
              const uint32_t *words, gx_doubt doubt) {
  /* Shared and local doubts are kept so that zeroed memory reads as unwritten. */
  gx_doubt encoding = space == GX_SPACE_GLOBAL ? 0 : UNWRITTEN;
  uint32_t shift = 8 * (place & 3), mask = bytes < 4 ? ((1U << 8 * bytes) - 1) << shift : UINT32_MAX;
  for (unsigned i = 0; i < (bytes + 3) / 4; i++) {
    word target;
    if (!find_word(issue, space, (place & ~3ULL) + 4ULL * i, lane, &target)) return false;
    uint32_t value = (*target.value & ~mask) | (words[i] << shift & mask);
    gx_doubt rest = bytes < 4 && (*target.doubt ^ encoding) != UNWRITTEN ? *target.doubt ^ encoding : 0;
    issue->executor->changes += value != *target.value && space != GX_SPACE_LOCAL;
    *target.value = value;
    *target.doubt = gx_worse(doubt, rest) ^ encoding;
  }
  return true;
}
