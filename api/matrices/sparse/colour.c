// Greedy colouring. Each row lists the colours that its other entries must avoid, so the work is bounded by
// the entries times the colours, even where a row is dense.
#include "api/matrices/sparse/colour.h"

#include <string.h>

static const uint32_t no_colour = UINT32_MAX;

typedef struct {
  pattern rows, columns;
  bool symmetric;
  uint32_t *of;
  uint32_t *taken;      // each row's list, in the place of its entries
  size_t *taken_counts; // by row
  size_t *barred_to;    // for each colour, one more than the last column that couldn't have it
} colouring_state;

static uint32_t least_free_colour(const colouring_state *t, size_t j) {
  PATTERN_EACH (k, t->columns, j) {
    const size_t i = t->columns.indices[k];
    const uint32_t *taken = t->taken + t->rows.starts[i];
    for (size_t l = 0; l < t->taken_counts[i]; l++) t->barred_to[taken[l]] = j + 1;
    if (t->symmetric && t->of[i] != no_colour) t->barred_to[t->of[i]] = j + 1;
  }
  uint32_t colour = 0;
  while (t->barred_to[colour] == j + 1) colour++;
  return colour;
}

// Entries of higher colours will be read from their mirror images, so they may share.
static void release_higher_colours(const colouring_state *t, size_t i) {
  uint32_t *taken = t->taken + t->rows.starts[i];
  size_t kept = 0;
  for (size_t l = 0; l < t->taken_counts[i]; l++)
    if (taken[l] < t->of[i]) taken[kept++] = taken[l];
  t->taken_counts[i] = kept;
}

static void paint(const colouring_state *t, size_t j, uint32_t colour) {
  t->of[j] = colour;
  if (t->symmetric) release_higher_colours(t, j);
  PATTERN_EACH (k, t->columns, j) {
    const size_t i = t->columns.indices[k];
    if (!t->symmetric || colour < t->of[i]) t->taken[t->rows.starts[i] + t->taken_counts[i]++] = colour;
  }
}

// Takes the columns in this order, or in their own. Gives up on reaching `enough` colours.
static colouring colour_in_order(pool *p, colouring_state t, const size_t *order, size_t enough) {
  const size_t n = t.columns.rows;
  t.of = memset(POOL_ARRAY(p, uint32_t, n), UINT8_MAX, n * sizeof *t.of);
  t.taken = POOL_ARRAY(p, uint32_t, pattern_size(t.rows));
  t.taken_counts = POOL_ARRAY(p, size_t, t.rows.rows);
  t.barred_to = POOL_ARRAY(p, size_t, n);
  size_t count = 0;
  for (size_t step = 0; step < n && count < enough; step++) {
    const size_t j = order ? order[step] : step;
    const uint32_t colour = least_free_colour(&t, j);
    paint(&t, j, colour);
    if (colour == count) count++;
  }
  return (colouring){count, t.of};
}

static const size_t *longest_first(pool *p, pattern a) {
  const size_t longest = pattern_longest_row(a);
  size_t *places = POOL_ARRAY(p, size_t, longest + 2), *order = POOL_ARRAY(p, size_t, a.rows);
  for (size_t i = 0; i < a.rows; i++) places[longest - pattern_length(a, i) + 1]++;
  for (size_t rank = 0; rank < longest; rank++) places[rank + 1] += places[rank];
  for (size_t i = 0; i < a.rows; i++) order[places[longest - pattern_length(a, i)]++] = i;
  return order;
}

// The longest columns first suits irregular patterns, and their own order suits bands.
static colouring colour_in_best_order(pool *p, colouring_state t) {
  const colouring sorted = colour_in_order(p, t, longest_first(p, t.columns), SIZE_MAX);
  if (!t.symmetric && sorted.count <= pattern_longest_row(t.rows)) return sorted;
  const colouring natural = colour_in_order(p, t, NULL, sorted.count);
  return natural.count < sorted.count ? natural : sorted;
}

colouring colour_columns(pool *p, pattern a, pattern transposed) {
  return colour_in_best_order(p, (colouring_state){.rows = a, .columns = transposed});
}

colouring colour_symmetric(pool *p, pattern a) {
  return colour_in_best_order(p, (colouring_state){.rows = a, .columns = a, .symmetric = true});
}
