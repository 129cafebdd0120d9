// Where the caller's memory has pointers, as far as the function follows them. api/shadows/ builds on this.
#ifndef AD_MEMORY_LAYOUT_H
#define AD_MEMORY_LAYOUT_H

#include "ad/ir/ir.h"

typedef struct ad_layout ad_layout;

// A pointer leads to this offset in an object of that layout, which is null if nothing is known of it.
typedef struct {
  const ad_layout *layout;
  int64_t offset;
} ad_pointer;

typedef struct {
  int64_t offset; // of a word that may be a pointer
  ad_pointer target;
} ad_link;

struct ad_layout {
  VEC(ad_link) links;
  int64_t stride;    // if it isn't 0, the links repeat in both directions
  int64_t low, high; // the offsets that the function may touch, if it `is_bounded`
  bool is_bounded;
  bool leads_to_numbers;
};

// Once the memory is analysed: one for each of the function's parameters.
ad_pointer *ad_find_layouts(ad_context *);

#endif
