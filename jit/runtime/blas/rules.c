// The derivative of each routine, as forward mode takes it. No rule knows the mode, the width, the precision
// or the interface. Each reads all its arguments before its first step, as an invalid call must have none.
#include "jit/runtime/blas/recorder.h"

#include "base/abi/runtime.h"

#include <float.h>
#include <math.h>

enum { A = RT_BLAS_A, B, C, ALPHA, BETA, RESULT };

// The derivative of `to += factor left right`, but for the factor's.
static void vary_product(recorder *r, matrix to, double factor, matrix left, matrix right) {
  record_step(r, STEP_PRODUCT, to, factor, left, right);
  record_step(r, STEP_PRODUCT, transposed(to), factor, transposed(right), transposed(left));
}

// Of `x *= scalar`. By reference, the scalar may be one of the elements.
static void vary_scaling(recorder *r, matrix x, int scalar) {
  const matrix given = scalar_of(r, scalar), held = scalar_of(r, SPARE_SCALAR);
  record_add(r, held, 1, given);
  record_scale(r, x, r->call->scalars[scalar]);
  if (is_varied(r, given)) record_step(r, STEP_ALONG, x, 1, x, held);
}

// The part of `to += alpha left right` that is alpha's.
static void vary_alpha(recorder *r, matrix to, matrix left, matrix right) {
  if (!is_varied(r, scalar_of(r, ALPHA)) || to.rows <= 0 || to.columns <= 0 || left.columns <= 0) return;
  const matrix product = blas_zeros(r->call->site, to);
  blas_add_product(r->call->site, product, 1, left, right);
  record_step(r, STEP_ALONG, to, 1, product, scalar_of(r, ALPHA));
}

static void vary_update(recorder *r, matrix to, matrix left, matrix right) {
  vary_product(r, to, r->call->scalars[ALPHA], left, right);
  vary_alpha(r, to, left, right);
}

// Of `to = alpha left right + beta to`.
static void vary_blend(recorder *r, matrix to, matrix left, matrix right) {
  vary_scaling(r, to, BETA);
  vary_update(r, to, left, right);
}

// Of `x = triangle⁻¹ x`, given its result and the triangle's `values`.
static void vary_solve_with(recorder *r, matrix x, matrix triangle, matrix values, matrix solution) {
  record_step(r, STEP_PRODUCT, transposed(x), -1, transposed(solution), transposed(triangle));
  record_in_place(r, STEP_SOLVE, x, values);
}

static void vary_solve(recorder *r, matrix x, matrix triangle, matrix solution) {
  vary_solve_with(r, x, triangle, triangle, solution);
}

// A derivative that stays as it is while `to`'s changes.
static matrix apart_from(recorder *r, matrix x, matrix to) {
  const char *ends[2][2];
  for (int i = 0; i < 4; i++) {
    const matrix m = i < 2 ? x : to;
    ends[i / 2][i % 2] = element_at(r->call->site, m, i % 2 == (m.down > 0) ? m.rows - 1 : 0, 0);
  }
  if (!is_varied(r, x) || ends[0][1] < ends[1][0] || ends[1][1] < ends[0][0]) return x;
  record_add(r, spare_like(x), 1, x);
  return spare_like(x);
}

// BLAS

static void vary_dot(recorder *r, const blas_call *c) {
  vary_product(r, scalar_of(r, RESULT), 1, transposed(vector_of(r, A, c->n)), vector_of(r, B, c->n));
}

static void vary_axpy(recorder *r, const blas_call *c) {
  if (c->n <= 0) return;
  matrix x = vector_of(r, A, c->n), y = vector_of(r, C, c->n);
  x.lasting &= x.base != y.base;
  record_add(r, y, c->scalars[ALPHA], apart_from(r, x, y));
  record_step(r, STEP_ALONG, y, 1, x, scalar_of(r, ALPHA));
}

static void vary_scal(recorder *r, const blas_call *c) {
  if (c->strides[C] > 0) vary_scaling(r, vector_of(r, C, c->n), ALPHA);
}

static void vary_copy(recorder *r, const blas_call *c) {
  if (c->n <= 0) return;
  const int64_t first = c->strides[C] ? 0 : c->n - 1; // only the last of many writes to one place counts
  const matrix y = block_of(vector_of(r, C, c->n), first, 0, c->n - first, 1),
               x = apart_from(r, block_of(vector_of(r, A, c->n), first, 0, y.rows, 1), y);
  record_scale(r, y, 0);
  record_add(r, y, 1, x);
}

// These two have slope 0 where they are 0, which is also what a library gives for an increment that it
// rejects.
static void vary_nrm2(recorder *r, const blas_call *c) {
  const matrix x = vector_of(r, A, c->n);
  if (c->scalars[RESULT] == 0 || !is_varied(r, x)) return;
  const matrix direction = blas_copy(c->site, x);
  const double tiny = c->site->single ? FLT_MIN : DBL_MIN;
  double norm = c->scalars[RESULT];
  if (norm < tiny) { // it has lost digits, and its reciprocal may overflow
    blas_scale(c->site, direction, 1 / tiny);
    norm = sqrt(blas_inner_product(c->site, direction, direction));
  }
  blas_scale(c->site, direction, 1 / norm);
  record_step(r, STEP_PRODUCT, scalar_of(r, RESULT), 1, transposed(direction), x);
}

static void vary_asum(recorder *r, const blas_call *c) {
  const matrix x = vector_of(r, A, c->n);
  if (c->scalars[RESULT] == 0 || !is_varied(r, x)) return;
  const matrix signs = blas_zeros(c->site, x);
  for (int64_t i = 0; i < x.rows; i++) {
    const double value = read_real(c->site, element_at(c->site, x, i, 0));
    write_real(c->site, element_at(c->site, signs, i, 0), (value > 0) - (value < 0));
  }
  record_step(r, STEP_PRODUCT, scalar_of(r, RESULT), 1, transposed(signs), x);
}

static void vary_gemv(recorder *r, const blas_call *c) {
  const matrix stored = matrix_of(r, A, c->m, c->n),
               a = option_of(r, OPTION_TRANSPOSE_A) ? transposed(stored) : stored;
  if (c->m && c->n) vary_blend(r, strict_vector_of(r, C, a.rows), a, strict_vector_of(r, B, a.columns));
}

static void vary_ger(recorder *r, const blas_call *c) {
  vary_update(r, matrix_of(r, C, c->m, c->n), strict_vector_of(r, A, c->m),
              transposed(strict_vector_of(r, B, c->n)));
}

static void vary_symv(recorder *r, const blas_call *c) {
  vary_blend(r, strict_vector_of(r, C, c->n), symmetric_of(r, A, c->n), strict_vector_of(r, B, c->n));
}

static void vary_trsv(recorder *r, const blas_call *c) {
  const matrix x = strict_vector_of(r, C, c->n);
  vary_solve(r, x, triangle_of(r, c->n), x);
}

static void vary_gemm(recorder *r, const blas_call *c) {
  vary_blend(r, matrix_of(r, C, c->m, c->n), operated(r, A, c->m, c->k), operated(r, B, c->k, c->n));
}

// An m by n operand, transposed if that brings the square one to its left.
static matrix sided(recorder *r, int operand) {
  const matrix x = matrix_of(r, operand, r->call->m, r->call->n);
  return option_of(r, OPTION_RIGHT) ? transposed(x) : x;
}

static void vary_symm(recorder *r, const blas_call *c) {
  vary_blend(r, sided(r, C), symmetric_of(r, A, option_of(r, OPTION_RIGHT) ? c->n : c->m), sided(r, B));
}

static void vary_syrk(recorder *r, const blas_call *c) {
  matrix both = symmetric_of(r, C, c->n);
  const matrix a = operated(r, A, c->n, c->k), stored = part_of(both, both.part);
  both.mirrored = both.part; // the product rule's second term is the transpose of its first
  vary_scaling(r, stored, BETA);
  record_step(r, STEP_PRODUCT, both, c->scalars[ALPHA], a, transposed(a));
  vary_alpha(r, stored, a, transposed(a));
}

static matrix trsm_triangle(recorder *r, const blas_call *c) {
  return option_of(r, OPTION_RIGHT) ? transposed(triangle_of(r, c->n)) : triangle_of(r, c->m);
}

static void vary_trsm_scaling(recorder *r, const blas_call *c) {
  trsm_triangle(r, c);
  vary_scaling(r, sided(r, C), ALPHA);
}

static void vary_trsm(recorder *r, const blas_call *c) {
  const matrix x = sided(r, C), triangle = trsm_triangle(r, c);
  if (c->scalars[ALPHA] != 0)
    vary_solve(r, x, triangle, x);
  else if (is_varied(r, scalar_of(r, ALPHA))) // otherwise A may be anything
    record_in_place(r, STEP_SOLVE, x, triangle);
}

// LAPACK. An `info` below 0 says that the routine has done nothing.

static void fail_if_varied(const recorder *r, matrix a) {
  if (is_varied(r, a) && (r->call->site->wanted >> a.operand) & 1)
    adjit_rt_fail(ADJIT_NOT_DIFFERENTIABLE, r->call->site->singular);
}

// The factors of a factorisation that failed have no derivative. A program that checks may do without them.
static bool has_factors(recorder *r, matrix a, bool failed) {
  if (failed && !r->call->site->checked) fail_if_varied(r, a);
  if (failed) record_in_place(r, STEP_UNDEFINED, a, (matrix){.lasting = true});
  return !failed && r->call->info >= 0 && is_varied(r, a);
}

// Nothing is divided by the last pivot, unless there are rows below it.
static bool has_early_zero_pivot(const blas_call *c, int64_t rows) { return c->info > 0 && c->info < rows; }

// A factorisation is halved down to this order. The formulas for a whole one take several times its work.
enum { SMALL_FACTORS = 24 };

// After a solve, nothing usually depends on the factors themselves.
static void bracket(recorder *r, matrix a) { record_in_place(r, STEP_BRACKET, a, (matrix){.lasting = true}); }

// With G = L⁻¹ dA U⁻¹, dL is L times what is below G's diagonal, and dU is the rest of G times U.
static void vary_small_lu(recorder *r, matrix a, matrix factors) {
  const matrix below = spare_like(a), l = part_of(factors, BELOW), u = transposed(part_of(factors, UPPER));
  record_in_place(r, STEP_SOLVE, a, l);
  record_in_place(r, STEP_SOLVE, transposed(a), u);
  record_scale(r, below, 0);
  record_add(r, below, 1, part_of(a, BELOW));
  record_scale(r, part_of(a, BELOW), 0);
  record_in_place(r, STEP_TRIANGLE, transposed(a), u);
  record_in_place(r, STEP_TRIANGLE, below, l);
  record_add(r, a, 1, part_of(below, BELOW));
}

// Of eliminating with the first `count` pivots, none of which is zero, once the rows have been interchanged.
static void vary_elimination(recorder *r, matrix a, matrix factors, int64_t count) {
  if (count <= 0) return;
  const int64_t n = count > SMALL_FACTORS ? count / 2 : count, rows = a.rows - n, columns = a.columns - n;
  const matrix square = block_of(a, 0, 0, n, n), l = block_of(factors, n, 0, rows, n),
               u = block_of(factors, 0, n, n, columns), corner = block_of(factors, 0, 0, n, n),
               rest = block_of(a, n, n, rows, columns);
  if (n > SMALL_FACTORS)
    vary_elimination(r, square, corner, n);
  else
    vary_small_lu(r, square, corner);
  vary_solve_with(r, block_of(a, 0, n, n, columns), part_of(square, BELOW), part_of(corner, BELOW), u);
  vary_solve_with(r, transposed(block_of(a, n, 0, rows, n)), transposed(part_of(square, UPPER)),
                  transposed(part_of(corner, UPPER)), transposed(l));
  record_step(r, STEP_PRODUCT, rest, -1, l, block_of(a, 0, n, n, columns));
  record_step(r, STEP_PRODUCT, transposed(rest), -1, transposed(u), transposed(block_of(a, n, 0, rows, n)));
  vary_elimination(r, rest, block_of(factors, n, n, rows, columns), count - n);
}

static void vary_lu(recorder *r, matrix a, matrix factors, matrix pivots) {
  bracket(r, a);
  record_in_place(r, STEP_SWAP, a, pivots);
  vary_elimination(r, a, factors, pivots.rows - (r->call->info > 0));
  bracket(r, a);
}

// A determinant is smooth where these factors aren't, and may send them no adjoint to show that it was taken.
static void vary_factors(recorder *r, matrix a) {
  if (has_early_zero_pivot(r->call, a.rows)) fail_if_varied(r, a);
  if (has_factors(r, a, has_early_zero_pivot(r->call, a.rows)))
    vary_lu(r, a, kept(r, a), pivots_of(r, a.rows < a.columns ? a.rows : a.columns, a.rows));
}

static void vary_getrf(recorder *r, const blas_call *c) { vary_factors(r, matrix_of(r, A, c->m, c->n)); }

// Of solving with one triangle and then with another, given the result.
static void vary_solves(recorder *r, matrix x, matrix first, matrix second, matrix solution) {
  matrix halfway = solution;
  if (is_varied(r, first))
    blas_apply_triangle(r->call->site, halfway = blas_copy(r->call->site, solution), second, false);
  vary_solve(r, x, first, halfway);
  vary_solve(r, x, second, solution);
}

static bool has_solved(const recorder *r, matrix a, matrix x) {
  return !r->call->info && x.columns > 0 && (is_varied(r, a) || is_varied(r, x));
}

static void vary_getrs(recorder *r, const blas_call *c) {
  const matrix a = operated(r, A, c->n, c->n), x = matrix_of(r, C, c->n, c->k);
  if (!has_solved(r, a, x)) return;
  const matrix pivots = pivots_of(r, c->n, c->n);
  if (option_of(r, OPTION_TRANSPOSE_A)) {
    const matrix solution = blas_copy(c->site, x);
    blas_swap_rows(c->site, solution, c->pivots, c->n, false);
    vary_solves(r, x, part_of(a, LOWER), part_of(a, ABOVE), solution);
    record_step(r, STEP_SWAP, x, -1, pivots, x);
  } else {
    record_in_place(r, STEP_SWAP, x, pivots);
    vary_solves(r, x, part_of(a, BELOW), part_of(a, UPPER), x);
  }
}

// dX = A⁻¹ (dB - dA X) costs only solves, where going through the factors' derivatives would cost n³.
static void vary_gesv(recorder *r, const blas_call *c) {
  const matrix a = matrix_of(r, A, c->n, c->n), x = matrix_of(r, C, c->n, c->k);
  if (c->info < 0 || (!is_varied(r, a) && !is_varied(r, x))) return;
  if (!c->k && is_varied(r, a))
    adjit_rt_fail(ADJIT_NOT_DIFFERENTIABLE,
                  "with no right-hand side, only some libraries' gesv factorises; call getrf");
  if (!c->k) return;
  const matrix factors = kept(r, a), pivots = pivots_of(r, c->n, c->n);
  if (has_solved(r, a, x)) {
    record_step(r, STEP_PRODUCT, transposed(x), -1, transposed(x), transposed(a));
    record_in_place(r, STEP_SWAP, x, pivots);
    record_in_place(r, STEP_SOLVE, x, part_of(factors, BELOW));
    record_in_place(r, STEP_SOLVE, x, part_of(factors, UPPER));
  }
  if (has_factors(r, a, has_early_zero_pivot(c, c->n))) vary_lu(r, a, factors, pivots);
}

// The stored triangle, as a lower one.
static matrix lower_of(recorder *r) {
  const matrix a = symmetric_of(r, A, r->call->n);
  return a.part == LOWER ? a : transposed(a);
}

// With G = L⁻¹ dA L⁻ᵀ, dL is L times the lower triangle of G, with its diagonal halved.
static void vary_small_cholesky(recorder *r, matrix a, matrix l) {
  const matrix g = spare_like(a);
  record_scale(r, g, 0);
  record_add(r, g, 1, a);
  record_in_place(r, STEP_SOLVE, g, l);
  record_in_place(r, STEP_SOLVE, transposed(g), l);
  record_scale(r, part_of(g, ABOVE), 0);
  record_scale(r, part_of(g, DIAGONAL), 0.5);
  record_in_place(r, STEP_TRIANGLE, g, l);
  record_scale(r, part_of(a, LOWER), 0);
  record_add(r, part_of(a, LOWER), 1, g);
}

// Of making the first `n` columns of the factor, and then of taking them from the rest if it `updates`.
static void vary_columns(recorder *r, matrix a, matrix l, int64_t n, bool updates) {
  const int64_t rows = a.rows - n, half = n / 2;
  const matrix square = block_of(a, 0, 0, n, n), corner = block_of(l, 0, 0, n, n),
               below = part_of(block_of(a, n, 0, rows, n), FULL),
               solved = part_of(block_of(l, n, 0, rows, n), FULL);
  if (n > SMALL_FACTORS) {
    vary_columns(r, square, corner, half, true);
    vary_columns(r, block_of(square, half, half, n - half, n - half),
                 block_of(corner, half, half, n - half, n - half), n - half, false);
  } else {
    vary_small_cholesky(r, square, corner);
  }
  vary_solve_with(r, transposed(below), part_of(square, LOWER), corner, transposed(solved));
  matrix both = block_of(a, n, n, rows, rows);
  both.mirrored = both.part; // as in syrk
  if (updates) record_step(r, STEP_PRODUCT, both, -1, solved, transposed(below));
}

static void vary_cholesky(recorder *r, matrix a, matrix l) {
  bracket(r, a);
  vary_columns(r, a, l, a.rows, false);
  bracket(r, a);
}

static void vary_potrf(recorder *r, const blas_call *c) {
  const matrix a = lower_of(r);
  if (has_factors(r, a, c->info > 0)) vary_cholesky(r, a, kept(r, part_of(a, LOWER)));
}

static void vary_potrs(recorder *r, const blas_call *c) {
  const matrix l = part_of(lower_of(r), LOWER), x = matrix_of(r, C, c->n, c->k);
  if (has_solved(r, l, x)) vary_solves(r, x, l, transposed(l), x);
}

static void vary_posv(recorder *r, const blas_call *c) {
  const matrix a = lower_of(r), x = matrix_of(r, C, c->n, c->k);
  if (c->info < 0 || (!is_varied(r, a) && !is_varied(r, x))) return;
  const matrix l = kept(r, part_of(a, LOWER));
  if (has_solved(r, a, x)) {
    record_step(r, STEP_PRODUCT, transposed(x), -1, transposed(x), transposed(a));
    record_in_place(r, STEP_SOLVE, x, l);
    record_in_place(r, STEP_SOLVE, x, transposed(l));
  }
  if (has_factors(r, a, c->info > 0)) vary_cholesky(r, a, l);
}

// Routines on views

// The ones on a triangle's diagonal pass the other factor on.
static void vary_ones(recorder *r, matrix to, matrix other) {
  const int64_t rows = to.rows < other.rows ? to.rows : other.rows;
  to = block_of(to, 0, 0, rows, to.columns), other = block_of(other, 0, 0, rows, to.columns);
  record_add(r, to, r->call->scalars[ALPHA], other);
  record_step(r, STEP_ALONG, to, 1, other, scalar_of(r, ALPHA));
}

static void vary_view_product(recorder *r, const blas_call *c) {
  const matrix to = view_of(r, C, c->m, c->n), a = view_of(r, A, c->m, c->k), b = view_of(r, B, c->k, c->n);
  vary_update(r, to, a, b);
  if (c->parts[A] & RT_PART_UNIT) vary_ones(r, to, b);
  if (c->parts[B] & RT_PART_UNIT) vary_ones(r, transposed(to), transposed(a));
}

static void vary_view_solve(recorder *r, const blas_call *c) {
  const matrix x = view_of(r, C, c->m, c->n);
  vary_solve(r, x, view_of(r, A, c->m, c->m), x);
}

// One that stops early has done its whole blocks, and some columns of the next block on the diagonal.
static void vary_view_cholesky(recorder *r, const blas_call *c) {
  const matrix a = view_of(r, A, c->n, c->n);
  if (!is_varied(r, a)) return;
  const matrix l = kept(r, part_of(a, LOWER));
  if (!c->info) {
    vary_cholesky(r, a, l);
    return;
  }
  const int64_t done = c->info - 1, whole = done / c->k * c->k, n = c->n - whole < c->k ? c->n - whole : c->k;
  vary_columns(r, a, l, whole, true);
  vary_columns(r, block_of(a, whole, whole, n, n), block_of(l, whole, whole, n, n), done - whole, false);
}

static void vary_view_lu(recorder *r, const blas_call *c) { vary_factors(r, view_of(r, A, c->m, c->n)); }

// Each rule runs while memory holds the values that it needs: before the routine, or after it.
typedef void (*blas_rule)(recorder *, const blas_call *);
static const blas_rule blas_rules[][2] = {[RT_BLAS_dot] = {vary_dot},
                                          [RT_BLAS_axpy] = {vary_axpy},
                                          [RT_BLAS_scal] = {vary_scal},
                                          [RT_BLAS_copy] = {vary_copy},
                                          [RT_BLAS_nrm2] = {NULL, vary_nrm2},
                                          [RT_BLAS_asum] = {NULL, vary_asum},
                                          [RT_BLAS_gemv] = {vary_gemv},
                                          [RT_BLAS_ger] = {vary_ger},
                                          [RT_BLAS_symv] = {vary_symv},
                                          [RT_BLAS_trsv] = {NULL, vary_trsv},
                                          [RT_BLAS_gemm] = {vary_gemm},
                                          [RT_BLAS_symm] = {vary_symm},
                                          [RT_BLAS_syrk] = {vary_syrk},
                                          [RT_BLAS_trsm] = {vary_trsm_scaling, vary_trsm},
                                          [RT_BLAS_getrf] = {NULL, vary_getrf},
                                          [RT_BLAS_getrs] = {NULL, vary_getrs},
                                          [RT_BLAS_gesv] = {NULL, vary_gesv},
                                          [RT_BLAS_potrf] = {NULL, vary_potrf},
                                          [RT_BLAS_potrs] = {NULL, vary_potrs},
                                          [RT_BLAS_posv] = {NULL, vary_posv},
                                          [RT_BLAS_product] = {vary_view_product},
                                          [RT_BLAS_solve] = {NULL, vary_view_solve},
                                          [RT_BLAS_cholesky] = {NULL, vary_view_cholesky},
                                          [RT_BLAS_lu] = {NULL, vary_view_lu}};

static void apply_rule(rt_blas_recording *recording, const rt_blas_word *words, bool after) {
  const blas_rule rule = blas_rules[recording->site->routine][after];
  if (!rule) return;
  const blas_call call = read_blas_call(recording, words, after);
  rule(&(recorder){.call = &call, .recording = recording}, &call);
}

rt_blas_recording *adjit_rt_blas_before(const rt_blas_site *site, const rt_blas_word *words, int32_t varied,
                                        int32_t lasting) {
  char *mark = adjit_rt_tape()->top;
  rt_blas_recording *recording = adjit_rt_grow(sizeof *recording);
  *recording = (rt_blas_recording){.site = site, .mark = mark, .varied = varied, .lasting = lasting};
  apply_rule(recording, words, false);
  return recording;
}

void adjit_rt_blas_after(rt_blas_recording *recording, const rt_blas_word *words) {
  apply_rule(recording, words, true);
}
