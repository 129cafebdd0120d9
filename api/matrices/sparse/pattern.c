#include "api/matrices/sparse/pattern.h"

#include <stdlib.h>

size_t pattern_longest_row(pattern a) {
  size_t longest = 0;
  for (size_t i = 0; i < a.rows; i++)
    if (pattern_length(a, i) > longest) longest = pattern_length(a, i);
  return longest;
}

int pattern_compare_indices(const void *a, const void *b) {
  const size_t x = *(const size_t *)a, y = *(const size_t *)b;
  return (x > y) - (x < y);
}

size_t pattern_find(pattern a, size_t row, size_t column) {
  const size_t *found = bsearch(&column, a.indices + a.starts[row], pattern_length(a, row), sizeof column,
                                pattern_compare_indices);
  return found ? (size_t)(found - a.indices) : SIZE_MAX;
}

static void check_row(pool *p, pattern a, size_t i) {
  PATTERN_EACH (k, a, i) {
    const size_t j = a.indices[k];
    if (j >= a.columns)
      pool_fail(p, ADJIT_INVALID_ARGUMENT,
                "row %zu of the pattern has column %zu, but there are %zu, numbered from 0", i, j, a.columns);
    if (k == a.starts[i] || j > a.indices[k - 1]) continue;
    if (j == a.indices[k - 1])
      pool_fail(p, ADJIT_INVALID_ARGUMENT, "row %zu of the pattern has column %zu twice", i, j);
    pool_fail(p, ADJIT_INVALID_ARGUMENT, "row %zu of the pattern isn't sorted: column %zu comes after %zu", i,
              j, a.indices[k - 1]);
  }
}

// All of `starts` comes first, since only that says how much of `indices` may be read.
void pattern_check(pool *p, pattern a) {
  if (a.starts[0])
    pool_fail(p, ADJIT_INVALID_ARGUMENT, "the pattern's first row must start at 0, not at %zu", a.starts[0]);
  for (size_t i = 0; i < a.rows; i++)
    if (a.starts[i + 1] < a.starts[i] || pattern_length(a, i) > a.columns)
      pool_fail(p, ADJIT_INVALID_ARGUMENT,
                "row %zu of the pattern starts at %zu and ends at %zu, but must have from 0 to %zu entries",
                i, a.starts[i], a.starts[i + 1], a.columns);
  if (pattern_size(a) && !a.indices) pool_fail(p, ADJIT_INVALID_ARGUMENT, "the pattern's columns are NULL");
  for (size_t i = 0; a.indices && i < a.rows; i++) check_row(p, a, i);
}

pattern pattern_transposed(pool *p, pattern a) {
  // Until the entries are placed, each row's start is two places further on.
  size_t *starts = POOL_ARRAY(p, size_t, a.columns + 2), *indices = POOL_ARRAY(p, size_t, pattern_size(a));
  for (size_t k = 0; k < pattern_size(a); k++) starts[a.indices[k] + 2]++;
  for (size_t j = 0; j < a.columns; j++) starts[j + 2] += starts[j + 1];
  for (size_t i = 0; i < a.rows; i++)
    PATTERN_EACH (k, a, i) indices[starts[a.indices[k] + 1]++] = i;
  return (pattern){a.columns, a.rows, starts, indices};
}

static size_t index_at(pattern a, size_t row, size_t k) {
  return k < a.starts[row + 1] ? a.indices[k] : SIZE_MAX;
}

pattern pattern_symmetric(pool *p, pattern a) {
  const pattern b = pattern_transposed(p, a);
  size_t *starts = POOL_ARRAY(p, size_t, a.rows + 1), *indices = POOL_ARRAY(p, size_t, 2 * pattern_size(a));
  size_t count = 0;
  for (size_t i = 0; i < a.rows; i++) {
    for (size_t k = a.starts[i], l = b.starts[i]; k < a.starts[i + 1] || l < b.starts[i + 1];) {
      const size_t own = index_at(a, i, k), mirrored = index_at(b, i, l);
      indices[count++] = own < mirrored ? own : mirrored;
      k += own <= mirrored;
      l += mirrored <= own;
    }
    starts[i + 1] = count;
  }
  return (pattern){a.rows, a.columns, starts, indices};
}
