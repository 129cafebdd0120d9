// BLAS and LAPACK, against OpenBLAS. Tangents are compared with differences, and adjoints with tangents.
#include "tests/data/routines.h"
#include "tests/support/gradients.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { LANES = 3, TRIALS = 150 };

static void load_libraries(void) {
  setenv("OPENBLAS_NUM_THREADS", "1", 1);
  assert_non_null(dlopen("libopenblas.so.0", RTLD_NOW | RTLD_GLOBAL));
  assert_non_null(dlopen("liblapacke.so.3", RTLD_NOW | RTLD_GLOBAL));
}

static adjit_program *algebra(const char *source) {
  load_libraries();
  return program_with(source, "-O2 -include cblas.h -include lapacke.h");
}

static unsigned short generator[3];
static int below(int limit) { return (int)(nrand48(generator) % limit); }
static double uniform(void) { return (float)((2 * erand48(generator)) - 1); }

static choice any_choice(int routine) {
  static const int increments[] = {1, 1, 2, -1, -3};
  choice c = {routine,  below(6), below(6), below(6), {0},
              below(2), below(2), below(2), below(2), {below(2), below(2)},
              {0}};
  for (int i = 0; i < 3; i++) c.increments[i] = increments[below(COUNT(increments))];
  for (int i = 0; i < 4; i++) c.constant[i] = !below(4);
  if (routine == NRM2 || routine == ASUM) c.increments[0] = abs(c.increments[0]); // or libraries differ
  c.k += routine == GESV;
  return c;
}

// Well conditioned, and far from any tie between pivots. Scalars of 0 and 1 take paths of their own.
static void choose_point(const choice *c, double *x) {
  const int order = c->m < c->n && c->routine == GETRF ? c->m : c->n;
  const bool pivots = c->routine == GETRF || c->routine == GESV;
  for (int i = 0; i < LENGTH; i++) x[i] = uniform();
  for (int i = 0; i < 5; i++) x[(i * LEADING) + (pivots && i < order ? (i + 1) % order : i)] += 8;
  for (int i = ALPHA; i <= BETA; i++)
    if (!below(3)) x[i] = below(2);
}

typedef struct {
  const adjit_derivative *derivative;
  bool single, split;
  int width;
} runner;

static void convert(const runner *r, void *stored, double *values, int count, bool store) {
  for (int i = 0; i < count; i++) {
    if (store && r->single) ((float *)stored)[i] = (float)values[i];
    if (store && !r->single) ((double *)stored)[i] = values[i];
    if (!store) values[i] = r->single ? ((float *)stored)[i] : ((double *)stored)[i];
  }
}

// Applies a derivative to the first lanes of `lanes`, in place. A replay finds the primals gone.
static void apply(const runner *r, const choice *c, double *point, double lanes[][LENGTH], adjit_tape *tape) {
  double x[LENGTH], data[LENGTH], packed[LENGTH * LANES], dx[LENGTH * LANES];
  for (int i = 0; i < LENGTH * r->width; i++) packed[i] = lanes[i % r->width][i / r->width];
  convert(r, x, point, LENGTH, true);
  convert(r, data, point, LENGTH, true);
  convert(r, dx, packed, LENGTH * r->width, true);
  void **arguments = ARGUMENTS(POINTER(c), POINTER(x), POINTER(dx), POINTER(data), POINTER(tape));
  assert_ok(adjit_call(r->derivative, r->split ? ADJIT_RECORD : ADJIT_WHOLE, NULL, arguments));
  memset(x, -1, sizeof x);
  memset(data, -1, sizeof data);
  if (r->split) assert_ok(adjit_call(r->derivative, ADJIT_REPLAY, NULL, arguments));
  convert(r, dx, packed, LENGTH * r->width, false);
  for (int i = 0; i < LENGTH * r->width; i++) lanes[i % r->width][i / r->width] = packed[i];
}

static void difference(const adjit_derivative *primal, const choice *c, const double *point,
                       const double *along, double *slopes) {
  const double step = 1e-6;
  double ends[2][LENGTH];
  for (int side = 0; side < 2; side++) {
    for (int i = 0; i < LENGTH; i++) ends[side][i] = point[i] + ((side ? step : -step) * along[i]);
    WHOLE(primal, void, const choice *, double *, const double *)(c, ends[side], point);
  }
  for (int i = 0; i < LENGTH; i++) slopes[i] = (ends[1][i] - ends[0][i]) / (2 * step);
}

static double dot(const double *a, const double *b) {
  double sum = 0;
  for (int i = 0; i < LENGTH; i++) sum += a[i] * b[i];
  return sum;
}

static void check_choice(const adjit_derivative *primal, const runner *r, bool reverses, choice c,
                         adjit_tape *tape) {
  double point[LENGTH], directions[LANES][LENGTH], seeds[LANES][LENGTH], lanes[LANES][LENGTH], slopes[LENGTH];
  choose_point(&c, point);
  for (int i = 0; i < LANES * LENGTH; i++)
    directions[i / LENGTH][i % LENGTH] = uniform(), seeds[i / LENGTH][i % LENGTH] = uniform();
  if (!below(3)) memset(seeds, 0, BLOCK * sizeof(double)); // nothing uses the factors in one lane
  memcpy(lanes, reverses ? seeds : directions, sizeof lanes);
  apply(r, &c, point, lanes, tape);
  for (int lane = 0; lane < r->width; lane++) {
    difference(primal, &c, point, directions[lane], slopes);
    const double got = dot(lanes[lane], reverses ? directions[lane] : seeds[lane]),
                 wanted = dot(slopes, seeds[lane]);
    if (!(fabs(got - wanted) < (r->single ? 1e-4 : 1e-6) * (1 + fabs(wanted))))
      fail_msg("routine %d of %d by %d by %d, in lane %d of %d, %s: %g, not %g", c.routine, c.m, c.n, c.k,
               lane, r->width, reverses ? "reverse" : "forward", got, wanted);
  }
}

static adjit_program *all_routines(bool fortran, bool single) {
  char flags[512];
  snprintf(flags, sizeof flags, "-O2 -w -std=c17 -I%s %s %s", ADJIT_SOURCE_DIR,
           fortran ? "-DFORTRAN" : "-UFORTRAN", single ? "-DP=s -Dreal=float" : "-DP=d -Dreal=double");
  load_libraries();
  return program_with("#include \"tests/data/routines.h\"", flags);
}

static void check_interface(bool fortran, bool single) {
  static const char *const modes[] = {"Forward", "Reverse", "ForwardSplit", "ReverseSplit"};
  const adjit_derivative *primal =
      compile(all_routines(fortran, false), "f", "Primal, Const, Const, Const, None");
  adjit_program *program = all_routines(fortran, single);
  adjit_tape *tape = new_tape();
  for (int mode = 0; mode < 4; mode++) {
    char spec[64];
    const int width = (mode / 2) == (fortran != single) ? 1 : LANES;
    snprintf(spec, sizeof spec, "%s, %d, Const, %s, Const, None", modes[mode], width,
             mode % 2 ? "Duplicated" : "Dual");
    const runner r = {compile(program, "f", spec), single, mode >= 2, width};
    for (int i = 0; i < ROUTINES * TRIALS; i++)
      check_choice(primal, &r, mode % 2, any_choice(i % ROUTINES), tape);
  }
}

TEST(cblas_and_lapacke_are_right_for_any_options) { check_interface(false, false); }
TEST(so_are_they_in_single_precision) { check_interface(false, true); }
TEST(the_fortran_interface_is_right_for_any_options) { check_interface(true, false); }
TEST(so_is_it_in_single_precision) { check_interface(true, true); }

static void assert_agrees_with_differences(adjit_program *program, const char *spec, long n, long m,
                                           size_t count) {
  adjit_discrepancy worst;
  assert_ok(adjit_check(compile(program, "f", spec), ARGUMENTS(&n, &m, POINTER(samples((long)count))),
                        (size_t[]){0, 0, count}, &worst));
  assert_within(worst.error, 0, 1e-6);
}

static void assert_right_in_all_modes(const char *source, long n, long m, size_t count) {
  static const char *const specs[] = {
      "Reverse, Const, Const, Duplicated, Active", "Forward, Const, Const, Dual, Dual",
      "ReverseSplit, 20, Const, Const, Duplicated, Active", "ForwardSplit, 2, Const, Const, Dual, Dual"};
  adjit_program *program = algebra(source);
  for (size_t i = 0; i < COUNT(specs); i++) assert_agrees_with_differences(program, specs[i], n, m, count);
}

TEST(buffers_may_be_reused_and_freed_between_calls) {
  assert_right_in_all_modes(
      SOURCE(
          __attribute__((noinline)) static void step(long n, const double *a, double *v) {
            double w[8];
            cblas_dgemv(CblasRowMajor, CblasNoTrans, n, n, 0.5, a, n, v, 1, 0, w, 1);
            for (long i = 0; i < n; i++) v[i] = tanh(w[i]);
          } double f(long n, long m, const double *x) {
            double *a = malloc(n * n * sizeof *a), *v = malloc(n * sizeof *v), sum = 0;
            for (long i = 0; i < n * n; i++) a[i] = sin(x[i]);
            cblas_dcopy(n, x, n + 1, v, 1);
            for (long i = 0; i < n; i++) sum += v[i] * v[i];
            cblas_dscal(n, x[1], v, 1);
            for (long t = 0; t < m; t++) step(n, a, v), sum += cblas_ddot(n, v, 1, a + t, 1);
            cblas_daxpy(n, x[2], v, 1, v, 1);
            sum += cblas_ddot(n, v, 1, a, n);
            free(a);
            free(v);
            return sum;
          }),
      4, 3, 16);
}

TEST(a_constant_matrix_may_be_factorised_for_an_active_right_hand_side) {
  assert_right_in_all_modes(SOURCE(double f(long n, long m, const double *x) {
                              static double a[9];
                              double b[3] = {x[0], x[1] * x[2], x[2]};
                              int pivots[3];
                              for (int i = 0; i < 9; i++) a[i] = 1.0 / (1 + i * i % 7);
                              LAPACKE_dgesv_work(LAPACK_COL_MAJOR, 3, 1, a, 3, pivots, b, 3);
                              return b[0] * b[2];
                            }),
                            0, 0, 3);
}

TEST(an_infinite_element_in_a_row_that_is_not_used_adds_no_nan) {
  const char *source = SOURCE(double f(long n, long m, const double *x) {
    double a[64], y[8];
    for (int i = 0; i < 64; i++) a[i] = i < n ? x[i] : INFINITY;
    cblas_dgemv(CblasRowMajor, CblasNoTrans, 2, n, x[0], a, n, x, 1, 0, y, 1);
    cblas_dscal(2, x[1], y, 1);
    return y[0];
  });
  for (long n = 2; n <= 8; n *= 4) assert_right_in_all_modes(source, n, 0, 8);
}

TEST(nor_does_one_in_a_triangle_that_is_solved_with) {
  const char *source = SOURCE(double f(long n, long m, const double *x) {
    double a[] = {2 + x[0], 0, 0, x[1], 2 + x[2], 0, INFINITY, x[3], 1}, b[] = {x[4], x[5], x[6], x[7], 1, 1};
    double turned[9];
    for (int i = 0; i < 9; i++) turned[i] = a[i % 3 * 3 + i / 3];
    if (n == 0) cblas_dtrsv(CblasRowMajor, CblasLower, CblasNoTrans, CblasNonUnit, 3, a, 3, b, 2);
    if (n == 1)
      cblas_dtrsm(CblasRowMajor, CblasLeft, CblasUpper, CblasTrans, CblasUnit, 3, 2, 1, turned, 3, b, 2);
    return b[0] * b[2] + b[3];
  });
  for (long n = 0; n < 2; n++) assert_right_in_all_modes(source, n, 0, 8);
}

TEST(large_factorisations_go_in_blocks_whether_tall_wide_or_square) {
  const char *source = SOURCE(double f(long n, long m, const double *x) {
    double a[3600], sum = 0;
    int pivots[60];
    for (long i = 0; i < n * m; i++) a[i] = x[i % 3] * sin(i * i % 101) / 10;
    for (long i = 0; i < n && i < m; i++) a[i * m + (n == m ? i : i ^ 1)] += 4;
    if (n == m)
      LAPACKE_dpotrf(LAPACK_ROW_MAJOR, 'U', n, a, m);
    else
      LAPACKE_dgetrf(LAPACK_ROW_MAJOR, n, m, a, m, pivots);
    for (long i = 0; i < n * m; i++) sum += a[i] * cos(i);
    return sum;
  });
  adjit_program *program = algebra(source);
  static const long sizes[][2] = {{54, 60}, {60, 26}, {53, 53}};
  for (size_t i = 0; i < COUNT(sizes); i++) {
    assert_agrees_with_differences(program, reverse, sizes[i][0], sizes[i][1], 3);
    assert_agrees_with_differences(program, "Forward, 2, Const, Const, Dual, Dual", sizes[i][0], sizes[i][1],
                                   3);
  }
}

// The matrix is x, or with `m` its Cholesky factor, whose failure is checked if `n` is set.
static const char determinant[] = SOURCE(double f(long n, long m, const double *x) {
  double a[9], product = 1;
  int pivots[3] = {1, 2, 3};
  for (int i = 0; i < 9; i++) a[i] = x[i];
  if (m && n && LAPACKE_dpotrf(LAPACK_ROW_MAJOR, 'L', 3, a, 3)) return x[0];
  if (m && !n) LAPACKE_dpotrf(LAPACK_COL_MAJOR, 'L', 3, a, 3);
  if (!m) LAPACKE_dgetrf(LAPACK_ROW_MAJOR, 3, 3, a, 3, pivots);
  for (int i = 0; i < 3; i++) product *= pivots[i] == i + 1 ? a[4 * i] : -a[4 * i];
  return product;
});

static adjit_status slopes_at(const adjit_derivative *d, long n, long m, const double *x, double *slopes) {
  memset(slopes, 0, sizeof(double[9]));
  return adjit_call(d, ADJIT_WHOLE, &(double){0},
                    ARGUMENTS(&n, &m, POINTER(x), POINTER(slopes), POINTER(&(double){1})));
}

TEST(a_singular_matrix_has_its_cofactors_or_fails_and_says_why) {
  static const double last_pivot[] = {4, 2, 1, 2, 1, 0.5, 1, 3, 2},
                      cofactors[] = {0.5, -3.5, 5, -1, 7, -10, 0, 0, 0},
                      first_pivot[] = {0, 1, 0, 0, 0, 1, 0, 0, 0};
  const adjit_derivative *d = compile(algebra(determinant), "f", reverse);
  double slopes[9];
  assert_ok(slopes_at(d, 0, 0, last_pivot, slopes));
  for (int i = 0; i < 9; i++) assert_within(slopes[i], cofactors[i], 1e-14);
  assert_fails(slopes_at(d, 0, 0, first_pivot, slopes), ADJIT_NOT_DIFFERENTIABLE,
               "'LAPACKE_dgetrf' met a pivot");
  assert_fails(slopes_at(d, 0, 1, first_pivot, slopes), ADJIT_NOT_DIFFERENTIABLE,
               "'LAPACKE_dpotrf' met a pivot");
  assert_ok(slopes_at(d, 1, 1, first_pivot, slopes));
  for (int i = 0; i < 9; i++) assert_within(slopes[i], i == 0, 0);
}

TEST(the_callers_unchanged_matrix_is_not_copied) {
  enum { N = 64 };
  adjit_options *options = new_options();
  assert_ok(adjit_options_set_inputs_unchanged(options, true));
  adjit_program *program = algebra(SOURCE(double f(long n, const double *x) {
    double y[64];
    cblas_dgemv(CblasRowMajor, CblasNoTrans, n, n, 1, x, n, x, 1, 0, y, 1);
    return cblas_ddot(n, y, 1, y, 1);
  }));
  size_t sizes[2];
  for (int promised = 0; promised < 2; promised++) {
    adjit_tape *tape = new_tape();
    const adjit_derivative *d =
        compile_with(program, "f", "ReverseSplit, Const, Duplicated, Active", promised ? options : NULL);
    ENTRY(d, ADJIT_RECORD, double, long, double *, double *, double *, adjit_tape *)
    (N, samples((long)N * N), zeros((size_t)N * N, sizeof(double)), &(double){1}, tape);
    sizes[promised] = adjit_tape_size(tape);
  }
  assert_true(sizes[0] > sizeof(double[N][N]) && sizes[1] < sizeof(double[N][N]) / 8);
}

TEST(what_has_no_rule_is_refused_by_name) {
  adjit_program *program = algebra(SOURCE(
      void rotate(double *x) { cblas_drot(2, x, 1, x + 2, 1, 0.6, 0.8); } double norm(const double *x) {
        return cblas_dnrm2(3, x, 1);
      }));
  assert_fails(adjit_differentiate(compile(program, "norm", "Forward, Dual, Dual"),
                                   "Reverse, Duplicated, Const, Const, Active", NULL,
                                   &(adjit_derivative *){0}),
               ADJIT_NOT_DIFFERENTIABLE, "'cblas_dnrm2' has only first derivatives");
  assert_fails(try_compile(program, "rotate", "Reverse, Duplicated, None"), ADJIT_NOT_DIFFERENTIABLE,
               "'cblas_drot'");
}

TEST(a_routine_may_write_to_const_scratch_memory) {
  adjit_program *program = algebra(SOURCE(double f(const double *x, double *work) {
    cblas_dcopy(3, x, 1, work, 1);
    return work[1] * work[1];
  }));
  double x[] = {1, 2, 3}, dx[3] = {0}, work[3];
  WHOLE(compile(program, "f", "Reverse, Duplicated, Const, Active"), double, double *, double *, double *,
        double *)(x, dx, work, VALUE(double, 1));
  assert_close(dx[1], 4);
}
