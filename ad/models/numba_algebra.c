// Numba's wrappers of BLAS and LAPACK, for `@`, np.dot and part of np.linalg. Matrices are in
// Fortran's order. `kind` is always a constant, so that only one of each model's branches stays.
#include "ad/models/model.h"
#include "api/adjit.h"

typedef ptrdiff_t count;

// Has no body, so that adjit names it when it refuses.
int complex_algebra(char kind, ...) __asm__("Numba's complex linear algebra");

INLINE bool is_real(char kind) { return kind == 'd' || kind == 's'; }

INLINE double get(char kind, const void *array, count i) {
  return kind == 'd' ? ((const double *)array)[i] : ((const float *)array)[i];
}

INLINE void set(char kind, void *array, count i, double value) {
  if (kind == 'd')
    ((double *)array)[i] = value;
  else
    ((float *)array)[i] = (float)value;
}

typedef struct {
  const void *data;
  count row_step, column_step;
} matrix;

INLINE matrix matrix_of(const void *data, char transpose, count leading) {
  return transpose == 'n' ? (matrix){data, 1, leading} : (matrix){data, leading, 1};
}

// c = alpha a b + beta c, in which a is m by k. With beta at 0, c may hold anything.
INLINE void multiply(char kind, count m, count n, count k, double alpha, matrix a, matrix b, double beta,
                     void *c, count leading) {
  for (count j = 0; j < n; j++)
    for (count i = 0; i < m; i++) {
      double sum = 0;
      for (count l = 0; l < k; l++) {
#pragma clang fp reassociate(on)
        sum += get(kind, a.data, (i * a.row_step) + (l * a.column_step)) *
               get(kind, b.data, (l * b.row_step) + (j * b.column_step));
      }
      count place = i + (j * leading);
      set(kind, c, place, beta == 0 ? alpha * sum : (alpha * sum) + (beta * get(kind, c, place)));
    }
}

MODEL(int, numba_xxdot, char kind, char conjugate, count n, void *x, void *y, void *result) {
  if (!is_real(kind)) return complex_algebra(kind, conjugate, x, y, result);
  multiply(kind, 1, 1, n, 1, (matrix){x, 0, 1}, (matrix){y, 1, 0}, 0, result, 0);
  return 0;
}

MODEL(int, numba_xxgemv, char kind, char transpose, count m, count n, void *alpha, void *a, count leading,
      void *x, void *beta, void *y) {
  if (!is_real(kind)) return complex_algebra(kind, a, x, y);
  multiply(kind, transpose == 'n' ? m : n, 1, transpose == 'n' ? n : m, get(kind, alpha, 0),
           matrix_of(a, transpose, leading), (matrix){x, 1, 0}, get(kind, beta, 0), y, 0);
  return 0;
}

MODEL(int, numba_xxgemm, char kind, char transpose_a, char transpose_b, count m, count n, count k,
      void *alpha, void *a, count leading_a, void *b, count leading_b, void *beta, void *c, count leading_c) {
  if (!is_real(kind)) return complex_algebra(kind, a, b, c);
  multiply(kind, m, n, k, get(kind, alpha, 0), matrix_of(a, transpose_a, leading_a),
           matrix_of(b, transpose_b, leading_b), get(kind, beta, 0), c, leading_c);
  return 0;
}

MODEL(int, numba_xxnrm2, char kind, count n, void *x, count step, void *result) {
  if (!is_real(kind)) return complex_algebra(kind, x, result);
  double largest = 0, sum = 0;
  for (count i = 0; i < n; i++) largest = __builtin_fmax(largest, __builtin_fabs(get(kind, x, i * step)));
  // The norm doesn't depend on the scale, which only keeps the squares in range.
  double scale = largest > 0 && __builtin_isfinite(largest) ? stop_gradient(largest) : 1;
  for (count i = 0; i < n; i++) sum += (get(kind, x, i * step) / scale) * (get(kind, x, i * step) / scale);
  set(kind, result, 0, scale * __builtin_sqrt(sum));
  return 0;
}

typedef struct {
  char kind;
  void *data;
  count columns, leading;
} rows;

INLINE double element(rows a, count i, count j) { return get(a.kind, a.data, i + (j * a.leading)); }
INLINE void assign(rows a, count i, count j, double value) {
  set(a.kind, a.data, i + (j * a.leading), value);
}

INLINE void swap_rows(rows a, count i, count k) {
  for (count j = 0; j < a.columns; j++) {
    double held = element(a, i, j);
    assign(a, i, j, element(a, k, j));
    assign(a, k, j, held);
  }
}

INLINE void subtract_row(rows a, count i, double factor, count k, count first_column) {
  for (count j = first_column; j < a.columns; j++)
    assign(a, i, j, element(a, i, j) - (factor * element(a, k, j)));
}

// Gaussian elimination with partial pivoting, of a square matrix. A result above 0 numbers a pivot of zero.
INLINE int factorise(rows a, int *pivots) {
  for (count k = 0; k < a.columns; k++) {
    count pivot = k;
    for (count i = k + 1; i < a.columns; i++)
      if (__builtin_fabs(element(a, i, k)) > __builtin_fabs(element(a, pivot, k))) pivot = i;
    pivots[k] = (int)pivot + 1;
    if (element(a, pivot, k) == 0) return (int)k + 1;
    swap_rows(a, k, pivot);
    for (count i = k + 1; i < a.columns; i++) {
      double factor = element(a, i, k) / element(a, k, k);
      assign(a, i, k, factor);
      subtract_row(a, i, factor, k, k + 1);
    }
  }
  return 0;
}

INLINE void substitute(rows factors, const int *pivots, rows b) {
  const count n = factors.columns;
  for (count k = 0; k < n; k++) swap_rows(b, k, pivots[k] - 1);
  for (count k = 0; k < n; k++)
    for (count i = k + 1; i < n; i++) subtract_row(b, i, element(factors, i, k), k, 0);
  for (count k = n - 1; k >= 0; k--) {
    for (count j = 0; j < b.columns; j++) assign(b, k, j, element(b, k, j) / element(factors, k, k));
    for (count i = 0; i < k; i++) subtract_row(b, i, element(factors, i, k), k, 0);
  }
}

MODEL(int, numba_xgesv, char kind, count n, count sides, void *system, count leading, int *pivots,
      void *right, count right_leading) {
  if (!is_real(kind)) return complex_algebra(kind, system, right);
  const rows a = {kind, system, n, leading};
  const int singular = factorise(a, pivots);
  if (!singular) substitute(a, pivots, (rows){kind, right, sides, right_leading});
  return singular;
}

// Numba factorises only square matrices, and takes a result below 0 for a failure of its own.
MODEL(int, numba_xxgetrf, char kind, count m, count n, void *a, count leading, int *pivots) {
  if (!is_real(kind)) return complex_algebra(kind, a);
  return m == n ? factorise((rows){kind, a, n, leading}, pivots) : -1;
}

// Python gives getrf this name in code that takes determinants. Where a pivot is zero Numba returns a
// constant, although the derivative there is the adjugate, which needn't be zero.
MODEL(int, numba_xxgetrf_for_det, char kind, count m, count n, void *a, count leading, int *pivots) {
  if (!is_real(kind)) return complex_algebra(kind, a);
  if (m != n) return -1;
  if (factorise((rows){kind, a, n, leading}, pivots))
    fail(ADJIT_NOT_DIFFERENTIABLE,
         "np.linalg.det or slogdet met a matrix that is exactly singular, where Numba "
         "returns a constant; expand the determinant as a sum of products instead");
  return 0;
}

MODEL(int, numba_ez_xxgetri, char kind, count n, void *data, count leading, int *pivots) {
  if (!is_real(kind)) return complex_algebra(kind, data);
  const rows a = {kind, data, n, leading}, factors = {'d', malloc(n * n * sizeof(double)), n, n};
  if (!factors.data) return -1;
  for (count j = 0; j < n; j++)
    for (count i = 0; i < n; i++) {
      assign(factors, i, j, element(a, i, j));
      assign(a, i, j, i == j);
    }
  substitute(factors, pivots, a);
  free(factors.data);
  return 0;
}

// Cholesky's factor. Numba asks only for the upper triangle.
MODEL(int, numba_xxpotrf, char kind, char triangle, count n, void *data, count leading) {
  if (!is_real(kind)) return complex_algebra(kind, data);
  if (triangle != 'U') return -1;
  const rows a = {kind, data, n, leading};
  for (count j = 0; j < n; j++)
    for (count i = 0; i <= j; i++) {
      double rest = element(a, i, j);
      for (count k = 0; k < i; k++) rest -= element(a, k, i) * element(a, k, j);
      if (i == j && !(rest > 0)) return (int)j + 1;
      assign(a, i, j, i == j ? __builtin_sqrt(rest) : rest / element(a, i, i));
    }
  return 0;
}
