// Sparse Jacobians and Hessians. A picture of a pattern has `x` for an entry, and a space after each row.
#include "tests/support/support.h"

#include <dlfcn.h>
#include <stdlib.h>

// Every function here is `void f(long n, const double *x, double *y)` or `double f(long n, const double *x)`.
static adjit_array_function *vector(adjit_program *program, const char *name) {
  return array_function(program, name, 1, 2);
}
static adjit_array_function *scalar(adjit_program *program, const char *name) {
  return array_function(program, name, 1, ADJIT_RESULT);
}

// A Hessian's has no `y`.
typedef struct {
  adjit_array_function *f;
  size_t rows, n;
  double *x, *y;
  size_t *starts, *columns;
} matrix;

static matrix jacobian_of(adjit_array_function *f, size_t m, size_t n) {
  matrix a = {.f = f, .rows = m, .n = n, .x = zeros(n, sizeof(double)), .y = zeros(m, sizeof(double))};
  for (size_t j = 0; j < n; j++) a.x[j] = sin((double)j + 1);
  return a;
}

static matrix hessian_of(adjit_array_function *f, size_t n) {
  matrix a = jacobian_of(f, n, n);
  a.y = NULL;
  return a;
}

#define POINT(a) ARGUMENTS(&(a).n, POINTER((a).x), POINTER((a).y))

static size_t *kept(size_t *items, size_t count) {
  size_t *copy = memcpy(zeros(count + 1, sizeof *copy), items, count * sizeof *copy);
  adjit_free(items);
  return copy;
}

static adjit_status try_detect(matrix *a) {
  return a->y ? adjit_jacobian_pattern(a->f, POINT(*a), a->n, a->rows, &a->starts, &a->columns)
              : adjit_hessian_pattern(a->f, POINT(*a), a->n, &a->starts, &a->columns);
}

static matrix detected(matrix a) {
  assert_ok(try_detect(&a));
  a.starts = kept(a.starts, a.rows + 1);
  a.columns = kept(a.columns, a.starts[a.rows]);
  return a;
}

static matrix at_zero(matrix a) {
  memset(a.x, 0, a.n * sizeof *a.x);
  return a;
}

static const char *picture_of(matrix a) {
  char *picture = memset(zeros(a.rows, a.n + 1), '.', (a.rows * (a.n + 1)) - 1);
  for (size_t i = 0; i < a.rows; i++) {
    if (i) picture[(i * (a.n + 1)) - 1] = ' ';
    for (size_t k = a.starts[i]; k < a.starts[i + 1]; k++) picture[(i * (a.n + 1)) + a.columns[k]] = 'x';
  }
  return picture;
}
#define assert_pattern(a, picture) assert_string_equal(picture_of(detected(a)), picture)

static matrix drawn(matrix a, const char *picture) {
  a.starts = zeros(a.rows + 1, sizeof *a.starts);
  a.columns = zeros(a.rows * a.n, sizeof *a.columns);
  for (size_t i = 0, count = 0; i < a.rows; a.starts[++i] = count)
    for (size_t j = 0; j < a.n; j++)
      if (picture[(i * (a.n + 1)) + j] == 'x') a.columns[count++] = j;
  return a;
}

static adjit_status try_colour(matrix a, adjit_sparse **sparse) {
  return a.y ? adjit_sparse_jacobian_create(a.f, a.n, a.rows, a.starts, a.columns, sparse)
             : adjit_sparse_hessian_create(a.f, a.n, a.starts, a.columns, sparse);
}

typedef struct {
  adjit_status status;
  size_t colours;
  double *values;
} evaluation;

static evaluation try_evaluate(matrix a) {
  adjit_sparse *sparse = NULL;
  assert_ok(try_colour(a, &sparse));
  evaluation e = {.colours = adjit_sparse_colours(sparse),
                  .values = zeros(a.starts[a.rows] + 1, sizeof(double))};
  e.status = adjit_sparse_evaluate(sparse, POINT(a), e.values);
  adjit_sparse_destroy(sparse);
  return e;
}

// Compares every element with the dense call's, and returns the number of colours.
static size_t check_values(matrix a) {
  const evaluation e = try_evaluate(a);
  assert_ok(e.status);
  double *dense = zeros(a.rows * a.n, sizeof *dense);
  assert_ok(a.y ? adjit_jacobian(a.f, POINT(a), a.n, a.rows, dense)
                : adjit_hessian(a.f, POINT(a), a.n, dense));
  for (size_t i = 0; i < a.rows; i++)
    for (size_t j = 0, k = a.starts[i]; j < a.n; j++)
      assert_close(k < a.starts[i + 1] && a.columns[k] == j ? e.values[k++] : 0, dense[(i * a.n) + j]);
  return e.colours;
}

static const char bratu[] = SOURCE(void f(long n, const double *u, double *r) {
  for (long i = 0; i < n; i++)
    r[i] = (i ? u[i - 1] : 0) - 2 * u[i] + 3 * (i + 1 < n ? u[i + 1] : 0) + exp(u[i]);
});

// A stencil's coefficients cancel under equal weights. Nothing depends on x where it starts with a zero.
static const char counted[] = SOURCE(
    int runs; void f(long n, const double *x, double *y) {
      runs++;
      for (long i = 1; i + 1 < n && x[0] != 0; i++) y[i % 50] += x[i - 1] - 2 * x[i] + x[i + 1];
    } double g(long n, const double *x) {
      runs++;
      return x[0] * x[0] * x[n - 1] + x[70] * x[9];
    });

// Compares every element with the dense call's, and returns the number of entries.
static size_t check_entries(matrix a, int *runs) {
  double *values = NULL, *dense = zeros(a.rows * a.n, sizeof *dense);
  *runs = 0;
  assert_ok(a.y ? adjit_jacobian_entries(a.f, POINT(a), a.n, a.rows, &a.starts, &a.columns, &values)
                : adjit_hessian_entries(a.f, POINT(a), a.n, &a.starts, &a.columns, &values));
  assert_int_equal(*runs, 1);
  assert_ok(a.y ? adjit_jacobian(a.f, POINT(a), a.n, a.rows, dense)
                : adjit_hessian(a.f, POINT(a), a.n, dense));
  for (size_t i = 0; i < a.rows; i++)
    for (size_t j = 0, k = a.starts[i]; j < a.n; j++)
      assert_close(k < a.starts[i + 1] && a.columns[k] == j ? values[k++] : 0, dense[(i * a.n) + j]);
  const size_t count = a.starts[a.rows];
  adjit_free(a.starts);
  adjit_free(a.columns);
  adjit_free(values);
  return count;
}

TEST(entries_are_found_without_a_pattern_in_one_run_of_the_function) {
  adjit_program *program = program_of(counted);
  adjit_array_function *f = vector(program, "f");
  int *runs = variable(program, "runs");
  assert_int_equal(check_entries(jacobian_of(f, 50, 5), runs), 3 * 3);
  assert_int_equal(check_entries(jacobian_of(f, 50, 99), runs), 3 * 97);
  assert_int_equal(check_entries(jacobian_of(f, 50, 1000), runs), 3 * 998); // in reverse mode
  assert_int_equal(check_entries(at_zero(jacobian_of(f, 50, 1000)), runs), 0);
  assert_int_equal(check_entries(hessian_of(scalar(program, "g"), 100), runs), 5);
}

TEST(a_large_tridiagonal_jacobian_takes_three_colours_and_matches_the_closed_form) {
  enum { N = 100000 };
  const matrix a = detected(jacobian_of(vector(program_of(bratu), "f"), N, N));
  assert_true(a.y[1] == 0);
  const evaluation e = try_evaluate(a);
  assert_ok(e.status);
  assert_int_equal(e.colours, 3);
  assert_close(a.y[1], a.x[0] - (2 * a.x[1]) + (3 * a.x[2]) + exp(a.x[1]));
  for (size_t i = 0, k = 0; i < N; i++) {
    for (size_t j = i - (i > 0); j <= i + 1 && j < N; j++, k++) {
      assert_int_equal(a.columns[k], j);
      assert_close(e.values[k], j < i ? 1 : j > i ? 3 : exp(a.x[i]) - 2);
    }
    assert_int_equal(a.starts[i + 1], k);
  }
}

TEST(vectorised_input_has_the_same_pattern) {
  const matrix plain = detected(jacobian_of(vector(program_of(bratu), "f"), 40, 40));
  assert_pattern(jacobian_of(vector(program_with(bratu, "-O3 -ffast-math"), "f"), 40, 40), picture_of(plain));
}

static const char zeros_and_kinks[] = SOURCE(
    double adjit_stop_gradient(double); void f(long n, const double *x, double *y) {
      y[0] = x[0] * 0;
      y[1] = x[1] - x[1];
      y[2] = x[0] * x[2];
      y[3] = cos(x[3]) + sqrt(x[1]);
      y[4] = fabs(x[2]);
      y[5] = fmax(x[0], x[3] + 1);
      y[6] = floor(x[0]) + adjit_stop_gradient(x[1]);
      y[7] = (float)x[2] * 1e-30F * 1e-30F + (long double)x[3];
    } double g(long n, const double *x) {
      return x[0] * x[1] * x[1] + 0 * x[1] * x[2] + fabs(x[3]) * x[4] + 5 * x[5];
    });

TEST(dependence_counts_where_the_derivative_is_zero) {
  for (int level = 0; level < 2; level++) {
    adjit_program *program = program_with(zeros_and_kinks, level ? "-O2" : "-O0");
    assert_pattern(at_zero(jacobian_of(vector(program, "f"), 8, 4)),
                   "x... .x.. x.x. .x.x ..x. x..x .... ..xx");
    assert_pattern(at_zero(hessian_of(scalar(program, "g"), 6)), ".x.... xxx... .x.... ....x. ...x.. ......");
  }
}

TEST(tracing_and_the_plain_derivative_of_one_spec_are_different_code) {
  adjit_array_function *f = vector(program_of(SOURCE(void f(long n, const double *x, double *y) {
                                     for (long i = 0; i < n; i++) y[i] = 3 * x[i];
                                   })),
                                   "f");
  assert_close(try_evaluate(detected(jacobian_of(f, 3, 3))).values[2], 3);
  assert_pattern(jacobian_of(f, 2, 2), "x. .x");
}

static const char branching[] = SOURCE(
    volatile int taken; void f(long n, const double *x, double *y) {
      if (x[0] > 0) {
        taken++;
        y[0] = x[0] * x[1];
      }
      y[1] = x[0] + x[2];
      y[2] = x[1] + x[2];
    } void masked(long n, const double *x, double *y) {
      for (long i = 0; i < n; i++) {
        double sum = 0;
        for (long j = 0; j < n; j++) {
          const double term = x[j];
          sum += i + j == n - 1 ? term : 0;
        }
        y[i] = sum;
      }
    });

TEST(a_pattern_holds_for_the_branches_taken) {
  adjit_program *program = program_of(branching);
  const matrix a = jacobian_of(vector(program, "f"), 3, 3);
  assert_pattern(a, "xx. x.x .xx");
  a.x[0] = -1;
  assert_pattern(a, "... x.x .xx");
  const matrix stale = detected(a);
  a.x[0] = 1;
  assert_fails(try_evaluate(stale).status, ADJIT_INVALID_ARGUMENT, "row 0 has a derivative of");
  assert_pattern(jacobian_of(vector(program, "masked"), 3, 3), "..x .x. x..");
}

// Evaluates with one handle, first where the pattern is whole, and then with `x[0]` turned to `later`.
static adjit_status evaluate_again(matrix a, double later) {
  adjit_sparse *sparse = NULL;
  double *values = zeros(a.starts[a.rows], sizeof *values);
  assert_ok(try_colour(a, &sparse));
  const adjit_status first = adjit_sparse_evaluate(sparse, POINT(a), values);
  const double earlier = a.x[0];
  a.x[0] = later;
  const adjit_status second = adjit_sparse_evaluate(sparse, POINT(a), values);
  a.x[0] = earlier;
  adjit_sparse_destroy(sparse);
  assert_ok(first);
  return second;
}

// A negative x[0] switches on one more term, of that size, whose column has the colour of one that is there.
static const char switching[] = SOURCE(
    volatile int taken; static double extra(const double *x, double term) {
      return x[0] < 0 ? taken++, floor(x[0] * 1e40) / 1e40 * term : 0;
    } //
    void by_columns(long n, const double *x, double *y) {
      for (long i = 0; i < n; i++) y[i] = x[i] * x[i];
      y[5] += extra(x, x[n - 1]);
    } void by_rows(long n, const double *x, double *y) {
      y[0] = y[1] = 0;
      for (long i = 0; i < n; i++) y[2 * i >= n] += x[i] * x[i];
      y[1] += extra(x, x[3]);
    } double curved(long n, const double *x) {
      double sum = extra(x, x[5] * x[n - 1]);
      for (long i = 0; i < n; i++) sum += exp(x[i]);
      return sum;
    });

TEST(an_entry_that_hides_behind_another_of_its_colour_is_found_even_if_small) {
  adjit_program *program = program_of(switching);
  const matrix all[] = {detected(jacobian_of(vector(program, "by_columns"), 40, 40)),
                        detected(jacobian_of(vector(program, "by_rows"), 2, 40)),
                        detected(hessian_of(scalar(program, "curved"), 40))};
  for (size_t i = 0; i < COUNT(all); i++) {
    assert_int_equal(check_values(all[i]), 1);
    assert_ok(evaluate_again(all[i], 2));
    assert_fails(evaluate_again(all[i], -1), ADJIT_INVALID_ARGUMENT, "outside the pattern");
    assert_fails(evaluate_again(all[i], -1e-30), ADJIT_INVALID_ARGUMENT, "outside the pattern");
    assert_fails(evaluate_again(all[i], -1e-12), ADJIT_INVALID_ARGUMENT, i == 1 ? "column 3" : "row ");
    all[i].x[0] = -1e-30;
    assert_fails(try_evaluate(all[i]).status, ADJIT_INVALID_ARGUMENT, "outside the pattern");
  }
}

// Rows in floats, with cancellation, of any scale, and infinite. A negative x[0] gives row `flawed` one more
// entry.
static const char awkward[] = SOURCE(
    long flawed; volatile int taken; volatile double big = 1e9; void f(long n, const double *x, double *y) {
      for (long i = 1; i + 1 < n; i++) {
        const double a = x[i - 1], b = x[i], c = x[i + 1];
        y[i] = i % 5 == 0   ? sinf(a) * (float)b + expf(c)
               : i % 5 == 1 ? (a + b + c) * big + sin(b) - a * big - (b + c) * big
               : i % 5 == 2 ? 1e200 * a * b + 1e-200 * c
               : i % 5 == 3 ? a + sqrt(b - floor(b * 0x1p60) * 0x1p-60) + c
                            : 1e-200 * a * b * c;
      }
      if (x[0] < 0)
        taken++, y[flawed] += (flawed % 5 == 2 ? 1e197 : flawed % 5 == 4 ? 1e-203 : 1e-3) * x[flawed + 10];
    });

TEST(rounding_and_infinities_neither_raise_an_alarm_nor_hide_an_entry) {
  adjit_program *program = program_of(awkward);
  const matrix a = detected(jacobian_of(vector(program, "f"), 200, 200));
  assert_true(isinf(try_evaluate(a).values[a.starts[3] + 1]));
  assert_ok(evaluate_again(a, 0.3));
  for (long row = 50; row < 55; row++) {
    *(long *)variable(program, "flawed") = row;
    assert_fails(evaluate_again(a, -1), ADJIT_INVALID_ARGUMENT, format("'f': row %ld has", row));
  }
}

// A negative x[0] gives the last row a tiny entry, by way of BY. Each row has 20 entries, which take two
// passes.
static const char banded[] = SOURCE(
    volatile int taken; __attribute__((weak)) double ruled(double x) {
      return 2 * x;
    } double rule(double x, double dx, double *dy) {
      return *dy = 2 * dx, 2 * x;
    } void f(long n, const double *x, double *y) {
      for (long i = 0; i + 20 <= n; i++) {
        y[i] = 0;
        for (long j = 0; j < 20; j++) y[i] += BY(x[i + j]) * x[i];
      }
      if (x[0] < 0) taken++, y[n - 20] += BY(1e-30 * x[19]);
    });

TEST(a_tiny_entry_is_found_in_any_pass_through_any_precision_and_through_a_rule) {
  static const char *const ways[] = {"(float)", "(long double)", "ruled"};
  for (size_t i = 0; i < COUNT(ways); i++) {
    adjit_program *program = program_with(format("#define BY %s\n%s", ways[i], banded), "-O1");
    assert_ok(adjit_program_add_rule(program, "ruled", "Forward, Dual, Dual, Pure", "rule", NULL));
    const matrix a = detected(jacobian_of(vector(program, "f"), 41, 60));
    assert_int_equal(try_evaluate(a).colours, 20);
    assert_ok(evaluate_again(a, 0.3));
    assert_fails(evaluate_again(a, -1), ADJIT_INVALID_ARGUMENT, "row 40 has");
  }
}

// A rule that is promised to be Pure may run any number of times, which shows how many runs there are.
TEST(a_whole_pattern_is_checked_in_the_run_that_gives_the_values) {
  adjit_program *program = program_of(SOURCE(
      int runs; __attribute__((weak)) double ruled(double x) {
        return x * x;
      } double rule(double x, double dx, double *dy) {
        return runs += x == 7, *dy = 2 * x * dx, x * x;
      } void f(long n, const double *x, double *y) {
        for (long i = 0; i < n; i++) y[i] = ruled(x[i]) + floor(x[i] / 9) * x[(i + 1) % n];
      }));
  assert_ok(adjit_program_add_rule(program, "ruled", "Forward, Dual, Dual, Pure", "rule", NULL));
  const matrix a = drawn(jacobian_of(vector(program, "f"), 3, 3), "x.. .x. ..x");
  a.x[0] = 7;
  assert_close(try_evaluate(a).values[0], 14);
  assert_int_equal(*(int *)variable(program, "runs"), 2); // one lane of numbers, and one of marks
}

TEST(a_dependence_that_cancels_needs_no_entry) {
  adjit_program *program = program_of(SOURCE(void f(long n, const double *x, double *y) {
    for (long i = 0; i < n; i++) y[i] = (x[i] * x[i] + x[0]) - x[0];
  }));
  check_values(drawn(jacobian_of(vector(program, "f"), 3, 3), "x.. .x. ..x"));
}

TEST(seeds_are_renewed_after_a_proof_and_after_a_function_that_writes_its_input) {
  static const char *const bodies[] = {"y[i] = (3 * x[i] + x[0]) - x[0]", "y[i] = x[i] *= 3"};
  for (size_t i = 0; i < COUNT(bodies); i++) {
    adjit_program *program = program_of(
        format("void f(long n, double *x, double *y) { for (int i = 0; i < n; i++) %s; }", bodies[i]));
    matrix a = drawn(jacobian_of(vector(program, "f"), 3, 3), "x.. .x. ..x");
    adjit_sparse *sparse = NULL;
    double values[3] = {0};
    assert_ok(try_colour(a, &sparse));
    for (int call = 0; call < 2; call++) assert_ok(adjit_sparse_evaluate(sparse, POINT(a), values));
    adjit_sparse_destroy(sparse);
    for (size_t k = 0; k < COUNT(values); k++) assert_close(values[k], 3);
  }
}

TEST(checking_a_pattern_does_not_repeat_the_functions_effects) {
  adjit_program *program = program_of(SOURCE(int calls; void f(long n, const double *x, double *y) {
    calls++;
    for (long i = 0; i < n; i++) y[i] += (float)x[i] * (float)calls;
  }));
  const matrix a = drawn(jacobian_of(vector(program, "f"), 3, 3), "x.. .x. ..x");
  assert_close(try_evaluate(a).values[2], 1);
  assert_int_equal(*(int *)variable(program, "calls"), 1);
  assert_close(a.y[1], (float)a.x[1]);
}

static const char stepping[] = SOURCE(
    void f(long n, const double *x, double *y) {
      double *old = malloc(n * sizeof *old);
      memcpy(y, x, n * sizeof *y);
      for (int step = 0; step < 20; step++) {
        memcpy(old, y, n * sizeof *y);
        for (long i = 1; i + 1 < n; i++) y[i] += 0.2 * sin(old[i - 1] - old[i] * old[i + 1]);
      }
      free(old);
    }
    // A set for each partial result would be quadratic here.
    void long_chain(long n, const double *x, double *y) {
      double s = 0;
      for (long i = 0; i < n; i++) s = s * cos(x[i]) + sin(s);
      for (long i = 0; i < n; i++) y[i] = i == 7 ? s : x[i] * x[i];
    }
    // And so would a search from each row here.
    void shared_chain(long n, const double *x, double *y) {
      double s = 0;
      for (long i = 0; i < n; i++) s = s * x[0] / 2 + x[1];
      for (long i = 0; i < n; i++) y[i] = s * x[i];
    });

TEST(dependence_spreads_through_memory_and_many_colours_take_several_passes) {
  const matrix a = detected(jacobian_of(vector(program_of(stepping), "f"), 70, 70));
  assert_int_equal(a.starts[36] - a.starts[35], 41);
  assert_int_equal(check_values(a), 41);
}

TEST(detection_is_not_quadratic_in_long_chains) {
  enum { N = 200000 };
  adjit_program *program = program_of(stepping);
  assert_int_equal(detected(jacobian_of(vector(program, "long_chain"), N, N)).starts[N], (2 * N) - 1);
  assert_int_equal(detected(jacobian_of(vector(program, "shared_chain"), N, N)).starts[N], (3 * N) - 2);
}

static const char bordered[] = SOURCE(
    void dense_row(long n, const double *x, double *y) {
      y[0] = 0;
      for (long i = 1; i < n; i++) y[0] += y[i] = sin(x[i]);
    } void dense_column(long n, double *x, double *y) {
      for (long i = 1; i < n; i++) y[i] += x[i] *= x[0];
    } void nothing(long n, const double *x, double *y) { y[0] = 1; });

TEST(a_jacobian_takes_rows_or_columns_whichever_is_cheaper) {
  adjit_program *program = program_of(bordered);
  assert_int_equal(check_values(detected(jacobian_of(vector(program, "dense_row"), 30, 30))), 2);
  assert_int_equal(check_values(detected(jacobian_of(vector(program, "dense_column"), 30, 30))), 2);
}

TEST(a_pattern_may_be_empty_or_larger_than_it_need_be) {
  adjit_program *program = program_of(bordered);
  const matrix empty = detected(jacobian_of(vector(program, "nothing"), 2, 3));
  assert_int_equal(empty.starts[2], 0);
  check_values(empty);
  assert_true(empty.y[0] == 1);
  check_values(drawn(jacobian_of(vector(program, "dense_row"), 3, 3), "xxx xx. .xx"));
}

static const char energies[] = SOURCE(
    double arrow(long n, const double *x) {
      double sum = 0;
      for (long i = 0; i + 1 < n; i++) sum += sin(x[i] * x[n - 1]);
      return sum;
    } double springs(long n, const double *x) {
      double sum = 0;
      unsigned long state = n;
      for (long k = 0; k < n * (n % 7 + 1); k++) {
        state = state * 6364136223846793005 + 1442695040888963407;
        const long i = (state >> 20) % n, j = (state >> 40) % (k % 3 ? n : 3);
        sum += k % 2 ? x[i] * x[j] : cos(x[i] + 2 * x[j]);
      }
      return sum;
    });

TEST(a_hessian_with_a_dense_row_takes_two_colours) {
  enum { N = 100000 };
  const matrix a = detected(hessian_of(scalar(program_of(energies), "arrow"), N));
  assert_int_equal(a.starts[N], (3 * N) - 2);
  const evaluation e = try_evaluate(a);
  assert_ok(e.status);
  assert_int_equal(e.colours, 2);
  for (size_t i = 0; i + 1 < N; i++) {
    const double hub = a.x[N - 1], angle = a.x[i] * hub;
    assert_close(e.values[2 * i], -hub * hub * sin(angle));
    assert_close(e.values[(2 * i) + 1], cos(angle) - (angle * sin(angle)));
    assert_true(e.values[a.starts[N - 1] + i] == e.values[(2 * i) + 1]);
  }
}

TEST(irregular_hessians_match_the_dense_ones) {
  static const size_t sizes[] = {7, 35, 50, 66, 97};
  adjit_array_function *f = scalar(program_of(energies), "springs");
  for (size_t i = 0; i < COUNT(sizes); i++)
    assert_true(check_values(detected(hessian_of(f, sizes[i]))) < sizes[i]);
}

TEST(a_hessians_pattern_may_be_a_triangle) {
  const matrix a = hessian_of(scalar(program_of(energies), "arrow"), 3);
  const evaluation lower = try_evaluate(drawn(a, "x.. .x. xxx")),
                   upper = try_evaluate(drawn(a, "x.x .xx ..x"));
  assert_ok(lower.status);
  assert_ok(upper.status);
  const double angle = a.x[1] * a.x[2];
  assert_close(lower.values[3], cos(angle) - (angle * sin(angle)));
  assert_close(upper.values[3], lower.values[3]);
  assert_close(upper.values[2], -a.x[2] * a.x[2] * sin(angle));
}

TEST(threads_share_one_detection) {
  setenv("OMP_WAIT_POLICY", "passive", false);
  assert_non_null(dlopen("libomp.so.5", RTLD_NOW | RTLD_GLOBAL));
  static const char source[] = SOURCE(void f(long n, const double *x, double *y) {
    double sum = 0;
    _Pragma("omp parallel for num_threads(3) reduction(+ : sum)") for (long i = 1; i < n; i++) {
      y[i] = x[i] * x[i - 1];
      sum += x[i];
      _Pragma("omp atomic") y[0] += x[0];
    }
    y[0] += sum;
  });
  enum { N = 50000 };
  const matrix a = detected(jacobian_of(vector(program_with(source, "-O2 -fopenmp"), "f"), N, N));
  assert_int_equal(a.starts[1], N);
  assert_int_equal(a.starts[N], (3 * N) - 2);
  for (size_t i = 1; i < N; i++) assert_int_equal(a.columns[a.starts[i]], i - 1);
}

static const char ruled[] = SOURCE(
    __attribute__((weak)) double first(double a, double b) { return a; } //
    double first_rule(double a, double da, double b, double db, double *dy) {
      *dy = da;
      return a;
    } //
    __attribute__((weak)) void twice(long n, const double *x, double *y) {
      for (long i = 0; i < n; i++) y[i] = 2 * x[i];
    } //
    void twice_rule(long n, const double *x, const double *dx, double *y, double *dy) {
      for (long i = 0; i < n; i++) y[i] = 2 * x[i], dy[i] = 2 * dx[i];
    } //
    void f(long n, const double *x, double *y) {
      twice(n - 3, x, y);
      y[2] = first(x[2], x[3]);
      y[3] = x[4] * y[0];
    } //
    double g(long n, const double *x) { return first(x[0] * x[0], x[1]) * x[2]; });

static adjit_program *with_rules(const char *spec) {
  adjit_program *program = program_of(ruled);
  assert_ok(adjit_program_add_rule(program, "first", "Forward, Dual, Dual, Dual", "first_rule", NULL));
  assert_ok(adjit_program_add_rule(program, "twice", spec, "twice_rule", NULL));
  return program;
}

TEST(what_a_rule_writes_depends_on_all_that_it_reads) {
  adjit_program *program = with_rules("Forward, Const, Dual(const double[%0]), Dual(double[%0]), None, Pure");
  const matrix a = detected(jacobian_of(vector(program, "f"), 4, 5));
  assert_string_equal(picture_of(a), "xx... xx... ..xx. xx..x");
  check_values(a);
  check_values(detected(hessian_of(scalar(program, "g"), 3)));
}

TEST(a_rule_that_serves_only_one_lane_still_has_its_pattern_checked) {
  adjit_program *program = with_rules("Forward, Const, Dual, Dual, None, Pure");
  add_c(program,
        SOURCE(void twice(long, const double *, double *); void h(long n, const double *x, double *y) {
          twice(n, x, y);
          if (x[0] < 0) twice(1, x + 2, y + 1);
        }),
        "-O2");
  const matrix a = drawn(jacobian_of(vector(program, "h"), 3, 3), "x.. .x. ..x");
  assert_close(try_evaluate(a).values[1], 2);
  assert_fails(evaluate_again(a, -1), ADJIT_INVALID_ARGUMENT, "row 1 has");
}

TEST(detection_refuses_a_rule_without_extents) {
  matrix a = jacobian_of(vector(with_rules("Forward, Const, Dual, Dual, None"), "f"), 4, 5);
  assert_fails(try_detect(&a), ADJIT_NOT_DIFFERENTIABLE, "'twice': its rule gives no extent for argument 2");
  assert_null(a.starts);
  assert_null(a.columns);
}

TEST(a_jacobian_falls_back_on_the_direction_that_has_a_derivative) {
  adjit_program *program = program_of(SOURCE(
      void twice(long, const double *, double *); void f(long n, const double *x, double *y) {
        double all[8];
        twice(n, x, all);
        for (long i = 0; i < n; i++) y[0] += all[i] * x[i];
      } void twice_rule(long n, const double *x, const double *dx, double *y, double *dy) {
        for (long i = 0; i < n; i++) y[i] = 2 * x[i], dy[i] = 2 * dx[i];
      }));
  assert_ok(adjit_program_add_rule(program, "twice",
                                   "Forward, Const, Dual(const double[%0]), Dual(double[%0]), None, Pure",
                                   "twice_rule", NULL));
  const matrix a = drawn(jacobian_of(vector(program, "f"), 1, 5), "xxxxx");
  const evaluation e = try_evaluate(a);
  assert_ok(e.status);
  assert_int_equal(e.colours, 5);
  assert_close(e.values[4], 4 * a.x[4]);
}

TEST(detection_fails_at_a_callback_that_the_program_lacks) {
  adjit_array_function *f =
      vector(program_of("void f(double (*g)(double), const double *x, double *y) { y[0] = g(x[0]); }"), "f");
  double x = 1, y = 2, (*callback)(double) = sin;
  size_t *starts = NULL, *columns = NULL;
  assert_fails(adjit_jacobian_pattern(f, ARGUMENTS((void *)&callback, POINTER(&x), POINTER(&y)), 1, 1,
                                      &starts, &columns),
               ADJIT_NOT_DIFFERENTIABLE, "adjit_program_add_pointer");
}

TEST(blas_needs_a_pattern_from_the_caller) {
  setenv("OPENBLAS_NUM_THREADS", "1", true);
  assert_non_null(dlopen("libopenblas.so.0", RTLD_NOW | RTLD_GLOBAL));
  adjit_program *program =
      program_of("double cblas_ddot(int, const double *, int, const double *, int);"
                 "void f(long n, const double *x, double *y) {"
                 "  for (long i = 0; i + 1 < n; i++) y[i] = cblas_ddot(2, x + i, 1, x + i, 1);"
                 "}");
  matrix a = jacobian_of(vector(program, "f"), 3, 4);
  assert_fails(try_detect(&a), ADJIT_NOT_DIFFERENTIABLE, "no pattern can be detected through 'cblas_ddot'");
  assert_int_equal(check_values(drawn(a, "xx.. .xx. ..xx")), 2);
}

// A label means nothing to another rank. The numbers are MPICH's MPI_DOUBLE, MPI_SUM and MPI_COMM_WORLD.
TEST(detection_refuses_a_message_of_active_numbers) {
  adjit_program *program = program_of("int MPI_Allreduce(const void *, void *, int, int, int, int);"
                                      "void f(long n, const double *x, double *y) {"
                                      "  MPI_Allreduce(x, y, n, 0x4c00080b, 0x58000003, 0x44000000); }");
  matrix a = jacobian_of(vector(program, "f"), 2, 2);
  assert_fails(try_detect(&a), ADJIT_NOT_DIFFERENTIABLE,
               "no pattern can be detected through 'MPI_Allreduce'");
}

TEST(detection_refuses_numbers_too_narrow_for_it) {
  adjit_program *program =
      program_of("void f(long n, const double *x, double *y) { y[0] = (_Float16)x[0]; }");
  matrix a = jacobian_of(vector(program, "f"), 1, 1);
  assert_fails(try_detect(&a), ADJIT_NOT_DIFFERENTIABLE, "narrower than a float");
}

TEST(a_malformed_pattern_is_refused_with_its_row) {
  static const struct {
    size_t starts[3], columns[4];
    const char *words;
  } faults[] = {{{0, 1, 3}, {0, 1, 0}, "row 1 of the pattern isn't sorted: column 0 comes after 1"},
                {{0, 2, 3}, {1, 1, 0}, "row 0 of the pattern has column 1 twice"},
                {{0, 1, 2}, {0, 2}, "row 1 of the pattern has column 2, but there are 2"},
                {{1, 2, 3}, {0, 0, 1}, "must start at 0"},
                {{0, 2, 1}, {0, 1}, "row 1 of the pattern starts at 2 and ends at 1"},
                {{0, 1, SIZE_MAX}, {0}, "must have from 0 to 2 entries"}};
  adjit_array_function *f = vector(program_of(bratu), "f");
  adjit_sparse *sparse = NULL;
  for (size_t i = 0; i < COUNT(faults); i++) {
    assert_fails(adjit_sparse_jacobian_create(f, 2, 2, faults[i].starts, faults[i].columns, &sparse),
                 ADJIT_INVALID_ARGUMENT, faults[i].words);
    assert_fails(adjit_sparse_hessian_create(f, 2, faults[i].starts, faults[i].columns, &sparse),
                 ADJIT_INVALID_ARGUMENT, faults[i].words);
  }
  assert_fails(adjit_sparse_jacobian_create(f, 2, 2, faults[0].starts, NULL, &sparse), ADJIT_INVALID_ARGUMENT,
               "NULL");
  assert_fails(adjit_sparse_jacobian_create(f, 0, 2, faults[0].starts, NULL, &sparse), ADJIT_INVALID_ARGUMENT,
               "cannot map 0 values to 2");
  assert_null(sparse);
}

TEST(a_sparse_matrix_outlives_its_function_and_serves_new_points) {
  adjit_program *program = program_of(bratu);
  matrix a = drawn(jacobian_of(vector(program, "f"), 3, 3), "xx. xxx .xx");
  adjit_sparse *sparse = NULL;
  assert_ok(try_colour(a, &sparse));
  destroy_now(a.f);
  destroy_now(program);
  double values[7];
  for (int point = 0; point < 2; point++) {
    a.x[1] = point;
    assert_ok(adjit_sparse_evaluate(sparse, POINT(a), values));
    assert_close(values[3], exp(point) - 2);
  }
  assert_fails(adjit_sparse_evaluate(sparse, POINT(a), NULL), ADJIT_INVALID_ARGUMENT, "'values' is NULL");
  adjit_sparse_destroy(sparse);
}
