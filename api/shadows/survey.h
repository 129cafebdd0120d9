// Walks a caller's structure of pointers, to find the memory that needs a shadow and the words that link it.
#ifndef API_SHADOWS_SURVEY_H
#define API_SHADOWS_SURVEY_H

#include "ad/memory/layout.h"

typedef VEC(adjit_extent) extent_list;

typedef struct {
  pool *pool;
  extent_list given;       // by the caller: sorted, and disjoint
  extent_list found;       // the other objects that were reached
  VEC(const char *) words; // that may hold pointers
  map visits;              // from an address to the layouts that it was walked with
} survey;

// Sorts them, and joins those that overlap, or with `or_touch` merely touch.
void extents_join(extent_list *, bool or_touch);
// The last one that starts at or before the address, if it holds that or ends there.
const adjit_extent *extents_find(const adjit_extent *sorted, size_t count, const void *address);

// `parameter` counts from 0. Fails if an array of numbers has no extent.
void survey_argument(survey *, size_t parameter, const char *address, ad_pointer);

#endif
