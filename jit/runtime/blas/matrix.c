// An operand that BLAS can't address, such as one lane of a packed shadow, is staged through the tape.
#include "jit/runtime/blas/matrix.h"

#include "base/abi/runtime.h"
#include "jit/runtime/blas/dense.h"
#include "jit/runtime/blas/library.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// Whether its elements lie closer along a row than along a column.
static bool runs_across(matrix x) {
  return x.rows == 1 || (x.columns > 1 && llabs(x.across) < llabs(x.down));
}

static matrix room_like(const rt_blas_site *c, matrix like) {
  const bool across = runs_across(like);
  return (matrix){.base = adjit_rt_grow(like.rows * like.columns * element_size(c)),
                  .down = across ? like.columns : 1,
                  .across = across ? 1 : like.rows,
                  .rows = like.rows,
                  .columns = like.columns,
                  .part = FULL,
                  .operand = like.operand,
                  .lasting = true};
}

matrix blas_zeros(const rt_blas_site *c, matrix like) {
  const matrix zeros = room_like(c, like);
  memset(zeros.base, 0, zeros.rows * zeros.columns * element_size(c));
  return zeros;
}

static blas_array column_array(const rt_blas_site *c, matrix x) {
  return (blas_array){element_at(c, x, x.down < 0 ? x.rows - 1 : 0, 0), (int)x.down, false};
}

static bool is_one_column(matrix x) { return x.part == FULL && x.across == x.rows * x.down; }

// Goes over the part that the two have in common.
static double elementwise(const rt_blas_site *c, elementwise_kind kind, matrix to, double factor,
                          matrix from) {
  if (runs_across(to)) to = transposed(to), from = transposed(from);
  if (is_one_column(to) && is_one_column(from)) to.rows *= to.columns, to.columns = 1;
  return dense_kernels_for(c)->elementwise(kind, &to, factor, &from);
}

matrix blas_copy(const rt_blas_site *c, matrix x) {
  matrix copy = room_like(c, x);
  elementwise(c, ELEMENTWISE_COPY, copy, 1, x);
  copy.part = x.part;
  copy.mirrored = x.mirrored;
  return copy;
}

bool blas_is_zero(const rt_blas_site *c, matrix x) {
  return elementwise(c, ELEMENTWISE_FIND_NONZERO, x, 0, x) == 0;
}

double blas_inner_product(const rt_blas_site *c, matrix x, matrix y) {
  return elementwise(c, ELEMENTWISE_MULTIPLY, x, 0, y);
}

void blas_scale(const rt_blas_site *c, matrix x, double factor) {
  elementwise(c, ELEMENTWISE_SCALE, x, factor, x);
}

void blas_add(const rt_blas_site *c, matrix to, double factor, matrix from) {
  elementwise(c, ELEMENTWISE_ADD, to, factor, from);
  if (from.mirrored) elementwise(c, ELEMENTWISE_ADD, transposed(to), factor, part_of(from, from.mirrored));
  if (to.mirrored) elementwise(c, ELEMENTWISE_ADD, part_of(to, to.mirrored), factor, transposed(from));
}

static bool is_by_columns(matrix x) {
  return (x.down == 1 || x.rows == 1) && (x.columns == 1 || (x.across >= x.rows && x.across <= INT_MAX));
}

static bool is_addressable(matrix x) { return is_by_columns(x) || is_by_columns(transposed(x)); }

static bool is_plain(matrix x) { return x.part == FULL && is_addressable(x); }

static blas_array matrix_array(const rt_blas_site *c, matrix x) {
  const bool turned = !is_by_columns(x);
  if (turned) x = transposed(x);
  return (blas_array){element_at(c, x, 0, 0), (int)(x.columns == 1 ? x.rows : x.across), turned};
}

static blas_array vector_array(const rt_blas_site *c, matrix x) {
  if (x.rows == 1) x = transposed(x);
  if (x.rows == 1) x.down = 1;
  return column_array(c, x);
}

static blas_triangle triangle_array(const rt_blas_site *c, matrix x, bool on_the_right) {
  const blas_array array = matrix_array(c, x);
  return (blas_triangle){array, on_the_right, !(x.part & ABOVE) != array.transposed, !(x.part & DIAGONAL)};
}

static matrix made_plain(const rt_blas_site *c, matrix x) {
  if (x.part == FULL) return is_addressable(x) ? x : blas_copy(c, x);
  const matrix whole = blas_zeros(c, x);
  blas_add(c, whole, 1, x);
  return whole;
}

// `to` has one column.
static void add_column_product(const rt_blas_site *c, matrix to, double factor, matrix left, matrix right) {
  const int m = (int)left.rows, k = (int)left.columns;
  const blas_array a = matrix_array(c, left), x = vector_array(c, right), y = vector_array(c, to);
  if (m == 1)
    write_real(c, y.at, read_real(c, y.at) + (factor * library_dot(c, k, vector_array(c, left), x)));
  else if (k == 1)
    library_axpy(c, m, factor * read_real(c, x.at), vector_array(c, left), y);
  else
    library_gemv(c, a.transposed ? k : m, a.transposed ? m : k, factor, a, x, y);
}

static void add_own_product(const rt_blas_site *c, matrix to, double factor, matrix left, matrix right) {
  const dense_kernels *kernels = dense_kernels_for(c);
  if (to.rows == 1 ? to.columns > 1 && to.across == 1 : to.down != 1 && to.across == 1 && to.columns > 1) {
    add_own_product(c, transposed(to), factor, transposed(right), transposed(left));
  } else if (to.rows > 1 && to.down != 1) {
    const matrix sum = blas_zeros(c, to);
    add_own_product(c, sum, factor, left, right);
    blas_add(c, to, 1, sum);
  } else {
    kernels->product(&to, factor, &left, &right);
  }
}

static void add_plain_product(const rt_blas_site *c, matrix to, double factor, matrix left, matrix right) {
  const int m = (int)to.rows, n = (int)to.columns, k = (int)left.columns;
  if (c->own)
    add_own_product(c, to, factor, left, right);
  else if (n == 1)
    add_column_product(c, to, factor, left, right);
  else if (m == 1 || !is_by_columns(to))
    add_plain_product(c, transposed(to), factor, transposed(right), transposed(left));
  else if (k == 1)
    library_ger(c, m, n, factor, vector_array(c, left), vector_array(c, right), matrix_array(c, to));
  else
    library_gemm(c, m, n, k, factor, matrix_array(c, left), matrix_array(c, right), matrix_array(c, to));
}

// False unless the other two are laid out alike, as symm needs.
static bool add_symmetric_product(const rt_blas_site *c, matrix to, double factor, matrix left,
                                  matrix right) {
  const bool turned = !is_by_columns(to) || !is_by_columns(right);
  if (turned) to = transposed(to), right = transposed(right);
  if (!is_addressable(left) || !is_by_columns(to) || !is_by_columns(right)) return false;
  library_symm(c, (int)to.rows, (int)to.columns, factor, triangle_array(c, left, turned),
               matrix_array(c, right), matrix_array(c, to));
  return true;
}

void blas_add_product(const rt_blas_site *c, matrix to, double factor, matrix left, matrix right) {
  const matrix sum = is_plain(to) ? to : blas_zeros(c, to);
  right = made_plain(c, right);
  if (!left.mirrored || c->own || !add_symmetric_product(c, sum, factor, left, right))
    add_plain_product(c, sum, factor, made_plain(c, left), right);
  if (!is_plain(to)) blas_add(c, to, 1, sum);
}

// It errs towards false, for huge elements.
static bool is_finite(const rt_blas_site *c, matrix x) { return isfinite(blas_inner_product(c, x, x)); }

static void add_product_by_hand(const rt_blas_site *c, matrix to, double factor, matrix left, matrix right) {
  const matrix sum = blas_zeros(c, to);
  left = made_plain(c, left), right = made_plain(c, right);
  for (int64_t j = 0; j < to.columns; j++)
    for (int64_t k = 0; k < right.rows; k++) {
      const double derivative = read_real(c, element_at(c, right, k, j));
      if (derivative != 0)
        blas_add(c, block_of(sum, 0, j, to.rows, 1), derivative, block_of(left, 0, k, to.rows, 1));
    }
  blas_add(c, to, factor, sum);
}

// Either the primal or the product shows whether the library may meet 0 × ∞, so the smaller is looked at.
void blas_add_varied_product(const rt_blas_site *c, matrix to, double factor, matrix primal,
                             matrix derivative) {
  enum { PASSES_OVER_PRODUCT = 4 };
  const bool by_product = PASSES_OVER_PRODUCT * to.columns < primal.columns;
  const matrix product = by_product ? blas_zeros(c, to) : to;
  const bool single = derivative.rows * derivative.columns == 1; // and so not zero
  bool safe = by_product || single || (isfinite(factor) && is_finite(c, primal));
  if (safe) blas_add_product(c, product, factor, primal, derivative);
  if (by_product) safe = is_finite(c, product);
  if (by_product && safe) blas_add(c, to, 1, product);
  if (!safe) add_product_by_hand(c, to, factor, primal, derivative);
}

// By columns of the triangle, so that each is skipped where the derivative is zero.
static void apply_triangle_by_hand(const rt_blas_site *c, matrix x, matrix triangle, bool inverse) {
  const bool lower = triangle.part & BELOW;
  for (int64_t step = 0; step < x.rows; step++) {
    const int64_t k = lower == inverse ? step : x.rows - 1 - step, first = lower ? k + 1 : 0,
                  count = lower ? x.rows - first : k;
    const double own = read_real(c, element_at(c, x, k, 0));
    if (own == 0) continue;
    const double pivot = triangle.part & DIAGONAL ? read_real(c, element_at(c, triangle, k, k)) : 1;
    write_real(c, element_at(c, x, k, 0), inverse ? own / pivot : own * pivot);
    if (count && (!inverse || own / pivot != 0))
      blas_add(c, block_of(x, first, 0, count, 1), inverse ? -own / pivot : own,
               block_of(part_of(triangle, FULL), first, k, count, 1));
  }
}

// Halving leaves most of the work to products. The elements of a row of `x` are adjacent.
static void apply_own_triangle(const rt_blas_site *c, matrix x, matrix triangle, bool inverse) {
  enum { SMALL = 24, WHOLE_TILES = 12 };
  const int64_t n = x.rows, half = ((n / 2) + WHOLE_TILES - 1) / WHOLE_TILES * WHOLE_TILES;
  const bool lower = triangle.part & BELOW;
  if (n <= SMALL) {
    if (!lower) { // with its rows and columns in the opposite order, it is a lower one
      x = block_of(x, n - 1, 0, n, x.columns), triangle = block_of(triangle, n - 1, n - 1, n, n);
      x.down = -x.down, triangle.down = -triangle.down, triangle.across = -triangle.across;
    }
    dense_kernels_for(c)->triangle(&x, &triangle, inverse);
    return;
  }
  // The rows of the source take part in the target's.
  const int64_t source = lower ? 0 : half, sources = lower ? half : n - half, target = half - source,
                targets = n - sources, starts[] = {source, target}, counts[] = {sources, targets};
  for (int step = 0; step < 2; step++) {
    const int i = step == inverse;
    apply_own_triangle(c, block_of(x, starts[i], 0, counts[i], x.columns),
                       block_of(triangle, starts[i], starts[i], counts[i], counts[i]), inverse);
    if (step == 0)
      add_own_product(c, block_of(x, target, 0, targets, x.columns), inverse ? -1 : 1,
                      part_of(block_of(triangle, target, source, targets, sources), FULL),
                      block_of(x, source, 0, sources, x.columns));
  }
}

static matrix staged_by_rows(const rt_blas_site *c, matrix x) {
  const matrix by_rows = {.down = x.columns, .across = 1, .rows = x.rows, .columns = x.columns},
               staged = x.part == FULL ? room_like(c, by_rows) : blas_zeros(c, by_rows);
  if (x.part == FULL)
    elementwise(c, ELEMENTWISE_COPY, staged, 1, x);
  else
    blas_add(c, staged, 1, x);
  return staged;
}

static matrix with_triangle_applied(const rt_blas_site *c, matrix x, matrix triangle, bool inverse) {
  const matrix staged = c->own ? staged_by_rows(c, x) : x.part == FULL ? blas_copy(c, x) : made_plain(c, x);
  const bool turned = !is_by_columns(staged);
  const matrix b = turned ? transposed(staged) : staged;
  if (c->own)
    apply_own_triangle(c, staged, triangle, inverse);
  else
    library_triangle(c, (int)b.rows, (int)b.columns,
                     triangle_array(c, turned ? transposed(triangle) : triangle, turned), matrix_array(c, b),
                     inverse);
  return staged;
}

// The kernel may meet 0 × ∞ or 0 / 0, so it works on a copy.
void blas_apply_triangle(const rt_blas_site *c, matrix x, matrix triangle, bool inverse) {
  const matrix staged = with_triangle_applied(c, x, triangle, inverse);
  const bool safe = is_finite(c, staged);
  const matrix result = safe ? staged : made_plain(c, x);
  for (int64_t j = 0; !safe && j < x.columns; j++)
    apply_triangle_by_hand(c, block_of(result, 0, j, x.rows, 1), triangle, inverse);
  if (result.base != x.base) elementwise(c, ELEMENTWISE_COPY, x, 1, result);
}

void blas_swap_rows(const rt_blas_site *c, matrix x, const int32_t *pivots, int64_t count, bool inverse) {
  for (int64_t j = 0; j < x.columns; j++)
    for (int64_t step = 0; step < count; step++) {
      const int64_t i = inverse ? count - 1 - step : step;
      void *one = element_at(c, x, i, j), *other = element_at(c, x, pivots[i] - 1, j);
      const double held = read_real(c, one);
      write_real(c, one, read_real(c, other));
      write_real(c, other, held);
    }
}
