// Views of matrices, and arithmetic on them through the user's BLAS or our own kernels. A view's two strides
// stand for every layout, transpose and increment, so nothing that is written in views has such cases.
#ifndef JIT_RUNTIME_BLAS_MATRIX_H
#define JIT_RUNTIME_BLAS_MATRIX_H

#include "base/abi/blas.h"

#include <stdbool.h>
#include <stddef.h>

// Parts of a matrix.
enum {
  ABOVE = RT_PART_ABOVE,
  DIAGONAL = RT_PART_DIAGONAL,
  BELOW = RT_PART_BELOW,
  UPPER = ABOVE | DIAGONAL,
  LOWER = BELOW | DIAGONAL,
  FULL = UPPER | LOWER
};

typedef struct {
  char *base;
  int64_t start, down, across; // in elements: the first, and from one row or column to the next
  int64_t rows, columns;
  // It stands for `part` of its memory plus the transpose of `mirrored`, which is how a symmetric one is
  // stored.
  uint8_t part, mirrored;
  uint8_t operand; // whose derivative has the same shape
  bool lasting;    // a replay will find its elements as they are
} matrix;

static inline uint8_t opposite_part(unsigned part) {
  return (part & DIAGONAL) | (part & ABOVE ? BELOW : 0) | (part & BELOW ? ABOVE : 0);
}

static inline matrix transposed(matrix x) {
  return (matrix){x.base,
                  x.start,
                  x.across,
                  x.down,
                  x.columns,
                  x.rows,
                  opposite_part(x.part),
                  opposite_part(x.mirrored),
                  x.operand,
                  x.lasting};
}

static inline matrix part_of(matrix x, unsigned part) {
  x.part = part;
  x.mirrored = 0;
  return x;
}

static inline matrix block_of(matrix x, int64_t row, int64_t column, int64_t rows, int64_t columns) {
  x.start += (row * x.down) + (column * x.across);
  x.rows = rows;
  x.columns = columns;
  return x;
}

static inline int64_t element_size(const rt_blas_site *c) {
  return c->single ? sizeof(float) : sizeof(double);
}

static inline void *element_at(const rt_blas_site *c, matrix x, int64_t row, int64_t column) {
  return x.base + ((x.start + (row * x.down) + (column * x.across)) * element_size(c));
}

static inline double read_real(const rt_blas_site *c, const void *at) {
  return c->single ? *(const float *)at : *(const double *)at;
}

static inline void write_real(const rt_blas_site *c, void *at, double value) {
  if (c->single)
    *(float *)at = (float)value;
  else
    *(double *)at = value;
}

// New memory is on the tape, and is laid out along the same direction as `like`.
matrix blas_zeros(const rt_blas_site *, matrix like);
matrix blas_copy(const rt_blas_site *, matrix);

bool blas_is_zero(const rt_blas_site *, matrix);
double blas_inner_product(const rt_blas_site *, matrix, matrix); // a zero of the first wins over anything
void blas_scale(const rt_blas_site *, matrix, double factor);    // by 0 even if it held NaN
void blas_add(const rt_blas_site *, matrix to, double factor, matrix from);
void blas_add_product(const rt_blas_site *, matrix to, double factor, matrix left, matrix right);
// The same, where a zero of the derivative wins over any element of the primal.
void blas_add_varied_product(const rt_blas_site *, matrix to, double factor, matrix primal,
                             matrix derivative);
// Multiplies `x` from the left by a triangle, or by its inverse. One without its DIAGONAL has ones there.
void blas_apply_triangle(const rt_blas_site *, matrix x, matrix triangle, bool inverse);
// LAPACK's interchanges of rows, or their inverse.
void blas_swap_rows(const rt_blas_site *, matrix, const int32_t *pivots, int64_t count, bool inverse);

#endif
