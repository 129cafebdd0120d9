// What makes derivatives fast, seen from outside and without a clock.
#include "tests/support/gradients.h"

#include <stdio.h>

// Maths functions. The program's symbols lead to these, which count the calls.

static int lone_calls, joint_calls;
static double counted_exp(double x) { return lone_calls++, exp(x); }
static double counted_sin(double x) { return lone_calls++, sin(x); }
static double counted_cos(double x) { return lone_calls++, cos(x); }
static void counted_sincos(double x, double *sine, double *cosine) {
  joint_calls++;
  sincos(x, sine, cosine);
}

static adjit_program *counting_program(const char *source, const char *flags) {
  adjit_program *program = program_with(source, flags);
  assert_ok(adjit_program_add_symbol(program, "exp", (void *)counted_exp));
  assert_ok(adjit_program_add_symbol(program, "sin", (void *)counted_sin));
  assert_ok(adjit_program_add_symbol(program, "cos", (void *)counted_cos));
  assert_ok(adjit_program_add_symbol(program, "sincos", (void *)counted_sincos));
  return program;
}

TEST(strict_code_gets_vector_maths_only_with_the_option) {
  enum { N = 1024 };
  adjit_program *program = counting_program(SOURCE(void f(long n, const double *x, double *y) {
                                              for (long i = 0; i < n; i++) y[i] = exp(x[i]);
                                            }),
                                            "-O2");
  for (int allowed = 0; allowed <= 1; allowed++) {
    adjit_options *options = new_options();
    assert_ok(adjit_options_set_vector_maths(options, allowed));
    double *x = samples(N), *y = zeros(N, sizeof *y), *dy = zeros(N, sizeof *dy);
    lone_calls = 0;
    WHOLE(compile_with(program, "f", "Forward, Const, Dual, Dual, None", options), void, long, double *,
          double *, double *, double *)(N, x, samples(N), y, dy);
    assert_int_equal(lone_calls, allowed ? 0 : N);
    for (int i = 0; i < N; i++) assert_within(dy[i], x[i] * exp(x[i]), 1e-14);
  }
}

TEST(a_sine_and_its_derivative_take_one_call_of_sincos) {
  static const char *const flags[] = {"-O2", "-O2 -fno-math-errno", "-O2 -ffast-math"};
  static const char *const specs[] = {"Forward, Dual, Dual", "Reverse, Active, Active"};
  for (size_t i = 0; i < COUNT(flags) * COUNT(specs); i++) {
    adjit_program *program = counting_program(SOURCE(double f(double x) { return sin(x); }), flags[i / 2]);
    double companions[2] = {0};
    companions[i % 2] = 1;
    lone_calls = joint_calls = 0;
    assert_close(WHOLE(compile(program, "f", specs[i % 2]), double, double, double *,
                       double *)(0.7, &companions[0], &companions[1]),
                 sin(0.7));
    assert_close(companions[1 - (i % 2)], cos(0.7));
    assert_int_equal(lone_calls, 0);
    assert_int_equal(joint_calls, 1);
  }
}

// Adjoint loops.

static const char stencil[] = SOURCE(void f(long n, const double *x, double *y) {
  for (long i = 0; i < n; i++) y[i] = x[i] * x[i + 1] - x[i + 2] / 4;
});
static const char of_stencil[] = "Reverse, Const, Duplicated, Duplicated, None";

TEST(a_stencils_adjoint_is_right_at_every_size_and_stays_within_its_bounds) {
  enum { ROOM = 48 };
  static const long sizes[] = {0, 1, 2, 3, 4, 5, 37};
  static const char *const flags[] = {"-O2", "-O3 -ffast-math"};
  for (size_t k = 0; k < COUNT(flags); k++) {
    adjit_derivative *d = compile(program_with(stencil, flags[k]), "f", of_stencil);
    for (const long *n = sizes; n < sizes + COUNT(sizes); n++) {
      const double *x = samples(ROOM), *seeds = samples(ROOM);
      double *dx = samples(ROOM), *dy = samples(ROOM), *wanted = samples(ROOM);
      for (long i = 4; i < 4 + *n; i++) {
        wanted[i] += seeds[i] * x[i + 1];
        wanted[i + 1] += seeds[i] * x[i];
        wanted[i + 2] -= seeds[i] / 4;
      }
      WHOLE(d, void, long, const double *, double *, double *, double *)(*n, x + 4, dx + 4, samples(ROOM),
                                                                         dy + 4);
      for (long i = 0; i < ROOM; i++) {
        assert_close(dx[i], wanted[i]);
        assert_close(dy[i], i >= 4 && i < 4 + *n ? 0 : seeds[i]);
      }
    }
  }
}

TEST(a_stencil_may_write_over_its_own_input) {
  enum { N = 21, ROOM = N + 10 };
  adjit_derivative *d = compile(program_of(stencil), "f", of_stencil);
  for (long shift = -3; shift <= 4; shift++) {
    double *x = samples(ROOM), *dx = samples(ROOM), *wanted = samples(ROOM), *v = samples(ROOM);
    double before[N][2];
    for (long i = 0; i < N; i++) {
      memcpy(before[i], v + 3 + i, sizeof before[i]);
      v[3 + i + shift] = (v[3 + i] * v[4 + i]) - (v[5 + i] / 4);
    }
    for (long i = N; i--;) {
      const double seed = wanted[3 + i + shift];
      wanted[3 + i + shift] = 0;
      wanted[3 + i] += seed * before[i][1];
      wanted[4 + i] += seed * before[i][0];
      wanted[5 + i] -= seed / 4;
    }
    WHOLE(d, void, long, double *, double *, double *, double *)(N, x + 3, dx + 3, x + 3 + shift,
                                                                 dx + 3 + shift);
    for (long i = 0; i < ROOM; i++) assert_within(dx[i], wanted[i], 1e-10);
  }
}

// Any addition makes a signalling NaN quiet, so it shows which shadows were touched.
TEST(a_loop_whose_adjoint_is_zero_is_skipped) {
  enum { ROWS = 3, COLUMNS = 5, ALL = ROWS * COLUMNS, WEIGHTED = 1 };
  adjit_program *program = program_with(SOURCE(double f(long n, long m, const double *x) {
                                          double sum = 0;
                                          for (long i = 0; i < n; i++) {
                                            double norm = 0;
                                            for (long k = 0; k < m; k++) norm += x[i * m + k] * x[i * m + k];
                                            sum += (i % m % 2) * norm;
                                          }
                                          return sum;
                                        }),
                                        "-O2 -ffast-math");
  for (int skipping = 0; skipping <= 1; skipping++) {
    double x[ALL], dx[ALL];
    for (int i = 0; i < ALL; i++) {
      x[i] = i / COLUMNS == WEIGHTED ? 1 : 2;
      dx[i] = i / COLUMNS == WEIGHTED ? 0 : __builtin_nans("");
    }
    WHOLE(compile_with(program, "f", reverse, without(skipping ? "" : "skip-zeros")), double, long, long,
          double *, double *, double *)(ROWS, COLUMNS, x, dx, VALUE(double, 1));
    for (int i = 0; i < ALL; i++)
      if (i / COLUMNS == WEIGHTED)
        assert_close(dx[i], 2);
      else
        assert_int_equal(issignaling(dx[i]) != 0, skipping);
  }
}

// Wide derivatives. Arrays hold doubles or long doubles, according to `size`.

static long double get(const void *array, size_t size, size_t i) {
  return size == sizeof(double) ? ((const double *)array)[i] : ((const long double *)array)[i];
}

static void *numbered(size_t count, size_t size, double step) {
  void *array = zeros(count, size);
  for (size_t i = 0; i < count; i++)
    if (size == sizeof(double))
      ((double *)array)[i] = step * (double)(i + 1);
    else
      ((long double *)array)[i] = step * (double)(i + 1);
  return array;
}

// y[i] = x[0] * ... * x[i]
static void check_lanes(adjit_program *program, size_t size, const char *mode, size_t width) {
  enum { N = 4 };
  const bool backwards = strstr(mode, "Reverse"), split = strstr(mode, "Split");
  const char *activity = backwards ? "Duplicated" : "Dual";
  char spec[64];
  snprintf(spec, sizeof spec, "%s, %zu, Const, %s, %s, None", mode, width, activity, activity);
  adjit_derivative *d = compile(program, "f", spec);
  void *x = numbered(N, size, 0.5), *y = zeros(N, size), *seeds = numbered(N * width, size, 0.25);
  void *in = numbered(N * width, size, 0.25), *out = zeros(N * width, size);
  void **arguments = ARGUMENTS(VALUE(long, N), POINTER(x), POINTER(backwards ? out : in), POINTER(y),
                               POINTER(backwards ? in : out), POINTER(new_tape()));
  assert_ok(adjit_call(d, split ? ADJIT_RECORD : ADJIT_WHOLE, NULL, arguments));
  if (split) assert_ok(adjit_call(d, ADJIT_REPLAY, NULL, arguments));
  assert_close(get(y, size, N - 1), 1.5);
  for (size_t at = 0; at < N * width; at++) {
    long double wanted = 0;
    for (size_t other = 0; other < N; other++) {
      const size_t row = backwards ? other : at / width, column = backwards ? at / width : other;
      if (column <= row)
        wanted += get(y, size, row) / get(x, size, column) * get(seeds, size, (other * width) + (at % width));
    }
    assert_close(get(out, size, at), wanted);
  }
}

static void check_widths(const char *flags, size_t size) {
  static const char *const modes[] = {"Forward", "Reverse", "ForwardSplit", "ReverseSplit"};
  static const size_t widths[] = {17, 24, 256};
  adjit_program *program = program_with(SOURCE(void f(long n, const REAL *x, REAL *y) {
                                          REAL product = 1;
                                          for (long i = 0; i < n; i++) y[i] = product *= x[i];
                                        }),
                                        flags);
  for (size_t i = 0; i < COUNT(modes); i++)
    for (size_t k = 0; k < COUNT(widths); k++) check_lanes(program, size, modes[i], widths[k]);
}

TEST(every_lane_of_a_wide_derivative_is_right_in_every_mode) {
  check_widths("-O2 -DREAL=double", sizeof(double));
}

TEST(every_lane_of_a_wide_derivative_is_right_for_long_doubles) {
  check_widths("-O2 -DREAL=__typeof__(1.0L)", sizeof(long double));
}

// The `...Only` activities.

TEST(an_output_that_is_not_needed_keeps_its_derivative_even_where_the_function_reads_it_back) {
  adjit_program *program = program_of(SOURCE(double f(long n, const double *x, double *y) {
    for (long i = 0; i < n; i++) y[i] = x[i] * x[i];
    double sum = 0;
    for (long i = 0; i < n; i++) sum += y[i] * y[n - 1 - i];
    return sum;
  }));
  double x[] = {2, 3}, y[2] = {0}, dx[] = {1, 0}, dy[2] = {0}, result = 0;
  WHOLE(compile(program, "f", "Forward, Const, Dual, DualOnly, DualOnly"), void, long, double *, double *,
        double *, double *, double *)(2, x, dx, y, dy, &result);
  assert_true(dy[0] == 4 && dy[1] == 0);
  assert_close(result, 72);
  dx[0] = y[0] = y[1] = 0;
  WHOLE(compile(program, "f", "Reverse, Const, Duplicated, DuplicatedOnly, ActiveOnly"), void, long, double *,
        double *, double *, double *, double *)(2, x, dx, y, dy, VALUE(double, 1));
  assert_close(dx[0], 72 + (4 * 4));
  assert_close(dx[1], 48);
}

TEST(work_that_only_an_unneeded_output_takes_is_dropped) {
  enum { N = 5 };
  adjit_program *program = counting_program(SOURCE(double f(long n, const double *x, double *restrict y) {
                                              double sum = 0;
                                              for (long i = 0; i < n; i++) sum += sin(x[i]);
                                              for (long i = 0; i < n; i++) y[i] = sin(2 * x[i]);
                                              return sum;
                                            }),
                                            "-O2");
  static const char *const specs[] = {"Forward, Const, Dual, DualOnly, DualOnly",
                                      "Reverse, Const, Duplicated, DuplicatedOnly, ActiveOnly"};
  for (size_t i = 0; i < COUNT(specs); i++) {
    lone_calls = joint_calls = 0;
    WHOLE(compile(program, "f", specs[i]), void, long, double *, double *, double *, double *,
          double *)(N, samples(N), samples(N), samples(N), samples(N), VALUE(double, 1));
    assert_int_equal(joint_calls, 0);
    assert_int_equal(lone_calls, 2 * N); // the cosines
  }
}

// Huge functions, which are optimised in pieces.

// A time step of many stages, each with a branch and a loop. Values cross stages, steps and both sweeps.
TEST(a_huge_function_has_the_derivative_of_its_rolled_up_form) {
  static const char common[] = "static inline __attribute__((always_inline)) "
                               "void stage(long n, const double *x, int k, double *u, double *v) {"
                               "  *u = *u > x[k % 7] ? sin(*u) * x[k % 5] : *u + *v / 8;"
                               "  for (long i = 0; i < n + k % 3; i++) *v += (x[i] * *u - *v) / 64;"
                               "}\n"
                               "#define FOUR(M, k) M(4 * (k)) M(4 * (k) + 1) M(4 * (k) + 2) M(4 * (k) + 3)\n"
                               "#define A(k) stage(n, x, k, &u, &v);\n"
                               "#define B(k) A(4 * (k)) A(4 * (k) + 1) A(4 * (k) + 2) A(4 * (k) + 3)\n"
                               "#define C(k) B(4 * (k)) B(4 * (k) + 1) B(4 * (k) + 2) B(4 * (k) + 3)\n"
                               "double f(long n, long m, const double *x) {"
                               "  double u = x[0], v = x[1];"
                               "  STAGES;"
                               "  for (long step = 0; step < m; step++) { STAGES; }"
                               "  return u * v;"
                               "}";
  char unrolled[sizeof common + 64], rolled[sizeof common + 64];
  snprintf(unrolled, sizeof unrolled, "#define STAGES FOUR(C, 0)\n%s", common);
  snprintf(rolled, sizeof rolled, "#define STAGES for (int k = 0; k < 64; k++) A(k)\n%s", common);
  adjit_derivative *d = compile(program_with(unrolled, "-O1"), "f", reverse);
  adjit_derivative *reference = compile(program_with(rolled, "-O1"), "f", reverse);
  for (long steps = 0; steps <= 3; steps++) assert_same_gradient(d, reference, steps, steps, 7);
}
