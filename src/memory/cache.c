/* Neighbouring lines lie in neighbouring sets, and each pass round the sets starts at a hashed one. So a contiguous
   range spreads evenly and no stride crowds a set, which is what the cards' own hashes achieve. */
#include "memory/cache.h"

#include <stdlib.h>
#include <string.h>

enum { CHUNK = 16, RUN_BITS = 5 };

bool gx_open_cache(gx_cache *cache, double lines, unsigned least_ways, unsigned choices) {
  *cache = (gx_cache){.choices = choices};
  while (lines >= 2.0 * least_ways) {
    lines /= 2;
    cache->set_bits++;
  }
  cache->ways = (unsigned)gx_larger(1, lines + 0.5);
  cache->stride = (cache->ways + CHUNK - 1) / CHUNK * CHUNK;
  cache->tags = calloc(gx_cache_places(cache), sizeof *cache->tags);
  cache->used = calloc(gx_cache_places(cache), sizeof *cache->used);
  cache->lines = calloc(gx_cache_places(cache), sizeof *cache->lines);
  return cache->tags && cache->used && cache->lines;
}

void gx_close_cache(gx_cache *cache) {
  free(cache->tags);
  free(cache->used);
  free(cache->lines);
  *cache = (gx_cache){0};
}

void gx_empty_cache(gx_cache *cache) {
  memset(cache->tags, 0, gx_cache_places(cache) * sizeof *cache->tags);
  memset(cache->used, 0, gx_cache_places(cache) * sizeof *cache->used);
}

typedef struct {
  unsigned first; /* way of its set */
  uint32_t tag;
} place;

GX_HOT place place_of(const gx_cache *cache, uint64_t line) {
  uint64_t hash = gx_hash((line >> cache->set_bits) + 1);
  unsigned set = (unsigned)((line ^ hash >> 32) & ((1U << cache->set_bits) - 1));
  return (place){set * cache->stride, (uint32_t)hash | 1};
}

GX_VECTORISED gx_line *gx_find_line(gx_cache *cache, uint64_t line) {
  place at = place_of(cache, line);
  for (unsigned first = at.first; first < at.first + cache->stride; first += CHUNK) {
    const uint32_t *tags = cache->tags + first;
    uint32_t found = 0;
    for (uint32_t way = 0; way < CHUNK; way++)
      found |= tags[way] == at.tag ? way + 1 : 0;
    if (!found) continue;
    cache->used[first + found - 1] = ++cache->clock;
    return &cache->lines[first + found - 1];
  }
  return NULL;
}

/* Ages stop at 2^25 uses, so that a way's number fits beside one. */
GX_HOT uint32_t age_and_way(const gx_cache *cache, uint32_t used, uint32_t tag, uint32_t way) {
  uint32_t age = tag ? cache->clock - used : UINT32_MAX;
  return (age < (1U << 25) - 1 ? age : (1U << 25) - 1) << 7 | way;
}

GX_VECTORISED gx_line *gx_choose_victim(gx_cache *cache, uint64_t line) {
  unsigned first = place_of(cache, line).first, ways = cache->ways;
  unsigned choices = cache->choices ? cache->choices : ways, start = gx_choice(gx_hash(cache->clock), ways);
  uint32_t oldest = 0;
  for (uint32_t chunk = 0; chunk < cache->stride; chunk += CHUNK) {
    const uint32_t *tags = cache->tags + first + chunk, *used = cache->used + first + chunk;
    for (uint32_t i = 0; i < CHUNK; i++) {
      uint32_t way = chunk + i, turn = way - start + (way < start ? ways : 0);
      uint32_t may = 0 - (uint32_t)((way < ways) & ((turn < choices) | (tags[i] == 0)));
      uint32_t key = age_and_way(cache, used[i], tags[i], way) & may;
      oldest = key > oldest ? key : oldest;
    }
  }
  return &cache->lines[first + oldest % 128];
}

void gx_replace_line(gx_cache *cache, gx_line *victim, uint64_t line) {
  cache->tags[victim - cache->lines] = place_of(cache, line).tag;
  cache->used[victim - cache->lines] = ++cache->clock;
  *victim = (gx_line){0};
}

gx_line *gx_excess_dirty_line(gx_cache *cache, const gx_line *member, unsigned most) {
  unsigned first = (unsigned)(member - cache->lines) / cache->stride * cache->stride, dirty = 0;
  uint32_t oldest = 0;
  for (unsigned way = 0; way < cache->ways; way++) {
    uint32_t is_dirty = cache->lines[first + way].dirty != 0;
    uint32_t key = age_and_way(cache, cache->used[first + way], 1, way) & (0 - is_dirty);
    dirty += is_dirty;
    oldest = key > oldest ? key : oldest;
  }
  return dirty > most ? &cache->lines[first + oldest % 128] : NULL;
}

uint64_t gx_run_of(const gx_cache *cache, const gx_line *line, unsigned bits) {
  unsigned index = (unsigned)(line - cache->lines);
  return (uint64_t)cache->tags[index] << 32 | index / cache->stride >> (bits < RUN_BITS ? bits : RUN_BITS);
}
