// LU factors with partial pivoting, for ad/models/solvers.c. They need no library, so a GPU has them too.
#ifndef AD_MODELS_DENSE_H
#define AD_MODELS_DENSE_H

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  size_t n;
  double *a;      // by rows: the matrix, and then its factors
  double *scales; // of the rows
  size_t *pivots; // the row that each was swapped with
} dense_lu;

enum { PANEL = 4 }; // the columns that one sweep over the matrix eliminates

// NaN if any element is. Magnitudes have the order of their bits, with NaN last, and that loop vectorises.
static inline double largest(size_t n, const double *x) {
  union {
    double real;
    int64_t bits;
  } most = {0}, next;
  for (size_t i = 0; i < n; i++) {
    next.real = fabs(x[i]);
    most.bits = next.bits > most.bits ? next.bits : most.bits;
  }
  return most.real;
}

static inline void subtract_multiple(size_t n, double *restrict from, double factor,
                                     const double *restrict row) {
  for (size_t j = 0; factor != 0 && j < n; j++) from[j] -= factor * row[j];
}

static inline void swap(double *a, double *b) {
  const double kept = *a;
  *a = *b;
  *b = kept;
}

static inline double dot(size_t n, const double *a, const double *b) {
#pragma clang fp reassociate(on) contract(fast)
  double sum = 0;
  for (size_t j = 0; j < n; j++) sum += a[j] * b[j];
  return sum;
}

// Scales each row to a largest element of 1, and finds the largest in each column after that. So neither the
// equations' units nor the unknowns' decide what is singular.
static inline bool equilibrate(const dense_lu *lu, double *restrict columns) {
  for (size_t i = 0, n = lu->n; i < n; i++) {
    double *row = &lu->a[i * n];
    const double scale = lu->scales[i] = 1 / largest(n, row);
    if (!isfinite(scale) || scale == 0) return false;
    for (size_t j = 0; j < n; j++) {
      row[j] *= scale; // NOLINT(clang-analyzer-core.uninitialized.Assign): the caller has filled it
      columns[j] = fabs(row[j]) > columns[j] ? fabs(row[j]) : columns[j];
    }
  }
  return true;
}

// Eliminates below one pivot, but only in the columns before `end`. Fails if the pivot is no more than
// `noise`.
static inline bool eliminate_in_panel(const dense_lu *lu, size_t k, size_t end, double noise) {
  const size_t n = lu->n;
  double *a = lu->a, most = 0;
  size_t pivot = k;
  for (size_t i = k; i < n; i++)
    if (fabs(a[(i * n) + k]) > most) most = fabs(a[((pivot = i) * n) + k]);
  lu->pivots[k] = pivot;
  if (!(most > noise)) return false;
  for (size_t j = 0; pivot != k && j < n; j++) swap(&a[(k * n) + j], &a[(pivot * n) + j]);
  const double *row = &a[(k * n) + k], inverse = 1 / *row;
  for (size_t i = k + 1; i < n; i++) {
    double *below = &a[(i * n) + k];
    *below *= inverse;
    for (size_t j = 1; j < PANEL; j++)
      if (k + j < end) below[j] -= *below * row[j];
  }
  return true;
}

// Skipping zeros makes a banded matrix cheap.
static inline void subtract_panel(size_t count, double *restrict from, const double *restrict factors,
                                  const double *restrict rows, size_t stride) {
#pragma clang fp contract(fast)
  if (factors[0] == 0 && factors[1] == 0 && factors[2] == 0 && factors[3] == 0) return;
  for (size_t j = 0; j < count; j++)
    for (size_t k = 0; k < PANEL; k++) from[j] -= factors[k] * rows[(k * stride) + j];
}

// `columns` is scratch for n zeros. Fails if the matrix is singular to within rounding, or isn't finite.
static inline bool lu_factor(const dense_lu *lu, double *columns) {
  const size_t n = lu->n;
  double *a = lu->a;
  if (!equilibrate(lu, columns)) return false;
  for (size_t first = 0; first < n; first += PANEL) {
    const size_t end = n - first < PANEL ? n : first + PANEL;
    for (size_t k = first; k < end; k++)
      if (!eliminate_in_panel(lu, k, end, 4 * (double)n * DBL_EPSILON * columns[k])) return false;
    for (size_t i = first + 1; i < end; i++)
      for (size_t k = first; k < i; k++)
        subtract_multiple(n - end, &a[(i * n) + end], a[(i * n) + k], &a[(k * n) + end]);
    for (size_t i = end; i < n; i++)
      subtract_panel(n - end, &a[(i * n) + end], &a[(i * n) + first], &a[(first * n) + end], n);
  }
  return true;
}

static inline void lu_solve(const dense_lu *lu, double *b) {
  const size_t n = lu->n;
  const double *a = lu->a;
  for (size_t i = 0; i < n; i++) b[i] *= lu->scales[i];
  for (size_t i = 0; i < n; i++) swap(&b[i], &b[lu->pivots[i]]);
  for (size_t i = 0; i < n; i++) b[i] -= dot(i, &a[i * n], b);
  for (size_t i = n; i-- > 0;)
    b[i] = (b[i] - dot(n - i - 1, &a[(i * n) + i + 1], &b[i + 1])) / a[(i * n) + i];
}

static inline void lu_solve_transposed(const dense_lu *lu, double *b) {
  const size_t n = lu->n;
  const double *a = lu->a;
  for (size_t i = 0; i < n; i++)
    subtract_multiple(n - i - 1, &b[i + 1], b[i] /= a[(i * n) + i], &a[(i * n) + i + 1]);
  for (size_t i = n; i-- > 0;) subtract_multiple(i, b, b[i], &a[i * n]);
  for (size_t i = n; i-- > 0;) swap(&b[i], &b[lu->pivots[i]]);
  for (size_t i = 0; i < n; i++) b[i] *= lu->scales[i];
}

#endif
