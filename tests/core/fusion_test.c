// Sums and calls that are replayed at once give the gradient that a tape gives, and need no tape.
#include "tests/support/gradients.h"

static const char early[] = "-O2 -ffast-math -fno-vectorize -fno-slp-vectorize -fno-unroll-loops";
enum { INPUTS = 64, SMALL_TAPE = 16 << 10 };

typedef void storing(long n, double *x, double *dx, double *out, double *seeds);

static storing *storing_entry(const char *body, const adjit_options *options) {
  const char *source =
      format("void f(long n, double *x, double *out) { double s = 0, q = 0;"
             "  for (long i = 0; i < n; i++) s += sin(x[i %% 4]), q += x[i %% 4] * x[i %% 4];"
             "  %s }",
             body);
  return (storing *)adjit_entry(
      compile_with(program_with(source, early), "f", "Reverse, Const, Duplicated, Duplicated, None", options),
      ADJIT_WHOLE);
}

TEST(results_that_are_stored_take_their_seeds_and_no_tape) {
  enum { ROUNDS = 10000 };
  storing *f = storing_entry("out[0] = s; if (n > 4) out[1] += 2 * s + q / 2;", limited_to(SMALL_TAPE));
  double x[] = {0.5, 1, 1.5, 2}, dx[4] = {0}, out[] = {7, 8}, seeds[] = {3, 5};
  f(4L * ROUNDS, x, dx, out, seeds);
  assert_ok(adjit_take_status());
  const double s = ROUNDS * (sin(0.5) + sin(1) + sin(1.5) + sin(2)), q = ROUNDS * 7.5;
  assert_within(out[0], s, 1e-10);
  assert_within(out[1], 8 + (2 * s) + (q * 0.5), 1e-10);
  assert_true(seeds[0] == 0 && seeds[1] == 5);
  for (int i = 0; i < 4; i++) assert_within(dx[i], (ROUNDS * ((13 * cos(x[i])) + (5 * x[i]))), 1e-10);
}

TEST(a_store_that_is_skipped_leaves_its_seed) {
  double x[] = {0.5, 1, 1.5, 2}, dx[4] = {0}, out[] = {7, 8}, seeds[] = {3, 5};
  storing_entry("out[0] = s; if (n > 4) out[1] = q;", NULL)(4, x, dx, out, seeds);
  assert_true(out[1] == 8 && seeds[0] == 0 && seeds[1] == 5);
  for (int i = 0; i < 4; i++) assert_close(dx[i], 3 * cos(x[i]));
}

TEST(results_may_overwrite_the_inputs_and_each_other) {
  const char *const endings[] = {"out[0] = s;",
                                 "out[0] = s; out[1] = q;",
                                 "out[0] = s * q;",
                                 "out[0] = s; out[n - 4] = q;",
                                 "out[0] = s; out[1] = q * x[1];",
                                 "if (s > 0) out[1] = q; else out[0] = q;"};
  for (size_t k = 0; k < COUNT(endings); k++) {
    storing *both[] = {storing_entry(endings[k], NULL), storing_entry(endings[k], without("all"))};
    for (int at = 0; at < 3; at++) {
      double x[2][4] = {{0.5, 1, 1.5, 2}, {0.5, 1, 1.5, 2}}, dx[2][4] = {{1, 2, 3, 4}, {1, 2, 3, 4}};
      for (int d = 0; d < 2; d++) both[d](4, x[d], dx[d], x[d] + at, dx[d] + at);
      assert_ok(adjit_take_status());
      for (int i = 0; i < 4; i++) assert_close(x[0][i], x[1][i]);
      for (int i = 0; i < 4; i++) assert_close(dx[0][i], dx[1][i]);
    }
  }
}

static void assert_right(const char *source, long n, long m) {
  const char *const flags[] = {early, "-O2"};
  for (size_t i = 0; i < COUNT(flags); i++) {
    adjit_program *program = program_with(source, flags[i]);
    assert_same_gradient(compile(program, "f", reverse), compile_with(program, "f", reverse, without("all")),
                         n, m, INPUTS);
  }
}

static const char *recurrences(const char *result) {
  return format("double f(long n, long m, const double *x) { double s = 0, q = 0;"
                "  for (long i = 0; i < n; i++) {"
                "    double v = x[i];"
                "    for (long j = 0; j < m; j++) v = v * x[j] / 2 + 0.25;"
                "    s += v, q += v * v;"
                "  }"
                "  return %s; }",
                result);
}

TEST(sums_may_go_on_through_any_function) {
  const char *const results[] = {"log(q)", "q / n - s * s / n / n",
                                 "m > 3 ? s * x[1] + q : s / 3 - 2 * s * x[n]", "s > q ? s : q"};
  for (size_t k = 0; k < COUNT(results); k++)
    for (long m = 3; m < 5; m++) assert_right(recurrences(results[k]), 37, m);
}

TEST(a_sum_that_is_not_used_adds_no_nan) {
  adjit_program *program = program_of(SOURCE(double f(long n, long m, const double *x) {
    double s = 0;
    for (long i = 0; i < n; i++) {
      double v = x[i] - x[0];
      for (long j = 0; j < m; j++) v = v * v;
      s += sqrt(v);
    }
    return s > 1e9 ? s * s : x[1];
  }));
  const gradient got = gradient_of(compile(program, "f", reverse), 40, 2, INPUTS);
  for (int i = 0; i < INPUTS; i++) assert_true(got.slopes[i] == (i == 1));
}

static void assert_needs_no_tape(const char *source, long n, long m) {
  adjit_program *program = program_with(source, early);
  assert_same_gradient(compile_with(program, "f", reverse, limited_to(SMALL_TAPE)),
                       compile_with(program, "f", reverse, without("all")), n, m, INPUTS);
}

TEST(a_loop_without_a_count_needs_no_tape) {
  assert_needs_no_tape(SOURCE(double f(long n, long m, const double *x) {
                         double s = 0;
                         for (long i = m; n > 0; i = (i * 5 + 1) % 64, n -= 1 + i % 2) s += exp(x[i]);
                         return s;
                       }),
                       20000, 3);
}

// The sum over all paths down a tree of the products of their weights, which factorises.
static const char paths[] = SOURCE(
    static double below(const double *w, long depth, long m) {
      if (!depth) return 1;
      double sum = 0;
      for (long i = 0; i < m; i++) {
        const double rest = below(w + m, depth - 1, m);
        sum += w[i] * rest;
      }
      return sum;
    } double f(long n, long m, const double *x) { return below(x, n, m); });

TEST(a_recursion_over_sums_needs_no_tape) {
  enum { DEPTH = 9, FAN = 3 };
  const gradient got =
      gradient_of(compile_with(program_of(paths), "f", reverse, limited_to(SMALL_TAPE)), DEPTH, FAN, INPUTS);
  assert_ok(got.status);
  const double *x = samples(INPUTS);
  for (int i = 0; i < DEPTH * FAN; i++) {
    double others = 1;
    for (int k = 0; k < DEPTH * FAN; k += FAN) others *= k == i - (i % FAN) ? 1 : x[k] + x[k + 1] + x[k + 2];
    assert_close(got.slopes[i], others);
  }
}

static const char *halving(const char *join, const char *result) {
  return format("static double g(const double *x, double a, double b, long depth) {"
                "  if (!depth) return (b - a) * sin(x[2] * a);"
                "  const double c = (a + b) / 2, l = g(x, a, c, depth - 1), r = g(x, c, b, depth - 1);"
                "  return %s; }"
                "double f(long n, long m, const double *x) { return %s; }",
                join, result);
}

TEST(a_fused_call_hands_back_the_adjoints_of_its_arguments) {
  assert_needs_no_tape(halving("l + c * r", "g(x, x[0], exp(x[1]), n) - x[3] * g(x, 0, x[4], m)"), 12, 3);
  assert_needs_no_tape(halving("depth & 1 ? l - r : x[depth] * l + r", "g(x, x[0], x[1], n)"), 12, 0);
}

TEST(one_call_whose_adjoint_comes_late_keeps_the_tape_for_all) {
  assert_right(halving("l + l * r", "g(x, x[0], x[1], n)"), 4, 0);
  assert_right(halving("l + r", "g(x, x[0], x[1], n) + exp(g(x, x[1], x[3], m))"), 4, 3);
}

TEST(a_call_is_not_fused_if_what_it_reads_is_then_overwritten) {
  assert_right(SOURCE(
                   static double g(const double *v, long n) {
                     return n == 1 ? v[0] * v[0] : g(v, n / 2) + 2 * g(v + n / 2, n - n / 2);
                   } double f(long n, long m, const double *x) {
                     double v[64];
                     for (long i = 0; i < n; i++) v[i] = sin(x[i]);
                     const double first = g(v, n);
                     v[m] = x[0];
                     return first + g(v, n);
                   }),
               9, 2);
}

// The recursion is the mean of x[0] to x[m] with binomial weights, and each term squares that times i.
TEST(a_sum_of_squares_of_a_recursion_has_its_closed_form) {
  enum { TERMS = 3000, DEGREE = 4 };
  adjit_program *program = program_of(SOURCE(
      static double blend(const double *x, long m, double weight) {
        return m ? (blend(x, m - 1, weight) + blend(x + 1, m - 1, weight)) / 2 : weight * *x;
      } double f(long n, long m, const double *x) {
        double sum = 0;
        for (long i = 0; i < n; i++) sum += pow(blend(x, m, i), 2);
        return sum;
      }));
  const gradient got = gradient_of(compile(program, "f", reverse), TERMS, DEGREE, INPUTS);
  assert_ok(got.status);
  static const double weights[] = {1 / 16.0, 4 / 16.0, 6 / 16.0, 4 / 16.0, 1 / 16.0};
  const double *x = samples(INPUTS), squares = (TERMS - 1.0) * TERMS * (2.0 * TERMS - 1) / 6;
  double mean = 0;
  for (int i = 0; i <= DEGREE; i++) mean += weights[i] * x[i];
  for (int i = 0; i <= DEGREE; i++) assert_close(got.slopes[i], 2 * squares * mean * weights[i]);
}

TEST(a_recursion_that_ends_at_different_depths_has_its_closed_form) {
  adjit_program *program = program_of(SOURCE(
      static double product(const double *x, long n) {
        return n == 1 ? x[0] : product(x, n / 2) * product(x + n / 2, n - n / 2);
      } double f(long n, long m, const double *x) { return product(x, n); }));
  const adjit_derivative *d = compile(program, "f", reverse);
  const double *x = samples(INPUTS);
  for (long n = 1; n < 12; n++) {
    const gradient got = gradient_of(d, n, 0, INPUTS);
    for (long i = 0; i < n; i++) assert_close(got.slopes[i] * x[i], got.value);
  }
}
