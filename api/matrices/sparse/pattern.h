// Patterns of sparse matrices, in compressed sparse rows.
#ifndef API_MATRICES_SPARSE_PATTERN_H
#define API_MATRICES_SPARSE_PATTERN_H

#include "base/pool.h"

typedef struct {
  size_t rows, columns;
  const size_t *starts, *indices;
} pattern;

// Declares `k` as the number of each of a row's entries in turn.
#define PATTERN_EACH(k, a, row) for (size_t k = (a).starts[row]; k < (a).starts[(row) + 1]; k++)

static inline size_t pattern_size(pattern a) { return a.starts[a.rows]; }
static inline size_t pattern_length(pattern a, size_t row) { return a.starts[row + 1] - a.starts[row]; }
size_t pattern_longest_row(pattern);
// The number of an entry, or SIZE_MAX if the pattern lacks it.
size_t pattern_find(pattern, size_t row, size_t column);
int pattern_compare_indices(const void *, const void *);

// Fails the job unless the caller's pattern is well formed.
void pattern_check(pool *, pattern);
pattern pattern_transposed(pool *, pattern);
// A square pattern's entries and their mirror images.
pattern pattern_symmetric(pool *, pattern);

#endif
