// The replay's loops stay right when they are rearranged for speed.
#include "tests/support/gradients.h"

#include <stdio.h>

static const char early[] = "-O2 -ffast-math -fno-vectorize -fno-slp-vectorize -fno-unroll-loops";

// Each step rewrites 40 elements from others, at a distance of m that only the run knows.
static void assert_right_at_every_distance(const char *statement) {
  enum { ALL = 200 };
  char source[640];
  snprintf(source, sizeof source,
           "double f(long n, long m, const double *x) {"
           "  double *buffer = malloc(200 * sizeof *buffer), *a = buffer + 60, sum = 0;"
           "  memcpy(buffer, x, 200 * sizeof *buffer);"
           "  for (long s = 0; s < n; s++)"
           "    for (long i = 0; i < 37 + s; i++) %s;"
           "  for (long i = 0; i < 200; i++) sum += buffer[i] * buffer[i] * (i + 1) / 200;"
           "  free(buffer);"
           "  return sum;"
           "}",
           statement);
  adjit_program *program = program_with(source, early);
  adjit_derivative *d = compile(program, "f", reverse);
  adjit_derivative *reference = compile_with(program, "f", reverse, without("all"));
  for (long m = -42; m <= 42; m++) assert_same_gradient(d, reference, 3, m, ALL);
}

TEST(iterations_may_depend_on_each_other_at_any_distance) {
  assert_right_at_every_distance("a[i] -= 0.25 * x[s] * a[i + m]");
  assert_right_at_every_distance("a[i] = 0.5 * a[i + m] * x[i]");
  assert_right_at_every_distance("a[40 - i] += 0.125 * a[40 - i + m] * x[i]");
}

TEST(sweeps_with_different_strides_may_cross) {
  assert_right_at_every_distance("a[i] = 0.5 * a[2 * i + m] * x[i]");
  assert_right_at_every_distance("a[i] += 0.125 * a[40 - i + m] * x[i]");
}

TEST(a_factor_may_lie_among_the_elements_that_it_scales) {
  assert_right_at_every_distance("a[i] -= 0.125 * a[m] * a[i + 50]");
  assert_right_at_every_distance("a[i] = 0.5 * a[m] * x[i]");
  assert_right_at_every_distance("{ a[i] *= x[i]; sum += a[m] * x[i + 1]; }");
}

TEST(a_stencil_with_rows_that_overlap_is_not_gathered) {
  assert_right_at_every_distance("a[i + 70] += 0.25 * (a[i - 1] * a[i + 1] + a[i + m] * a[i + m + 1])");
}

TEST(terms_of_an_index_may_cancel) {
  adjit_program *program = program_with(SOURCE(double f(long n, long m, const double *x) {
                                          double a[64];
                                          memcpy(a, x, sizeof a);
                                          for (long i = m; i < n; i++) a[i] = sin(a[i - m]);
                                          return a[n - 1];
                                        }),
                                        early);
  adjit_derivative *d = compile(program, "f", reverse),
                   *wide = compile(program, "f", "Forward, 4, Const, Const, Dual, Dual");
  for (long n = 30, lag = 1; lag < n; lag++) {
    double value = samples(n)[(n - 1) % lag], slope = 1, tangents[4];
    for (long i = n - 1; i >= lag; i -= lag) slope *= cos(value), value = sin(value);
    assert_close(gradient_of(d, n, lag, 64).slopes[(n - 1) % lag], slope);
    assert_close(WHOLE(wide, double, long, long, double *, double *, double *)(n, lag, samples(64),
                                                                               samples(256), tangents),
                 value);
  }
}

TEST(elements_with_gaps_between_them_may_be_swapped) {
  assert_right_at_every_distance("for (long k = 2 * i; k < 2 * i + 2; k++) {"
                                 "  double t = a[k - 10];"
                                 "  a[k - 10] = a[k + m], a[k + m] = t * x[s];"
                                 "}");
}

TEST(lagged_products_have_their_closed_form) {
  enum { N = 50, LAGS = 12 };
  adjit_program *program = program_with(SOURCE(double f(long n, long m, const double *x) {
                                          double u = 0;
                                          for (long lag = 0; lag < m; lag++) {
                                            double sum = 0;
                                            for (long i = 0; i < n; i++) sum += x[i] * x[i + lag];
                                            u = 0.5 * u + sum;
                                          }
                                          return u;
                                        }),
                                        early);
  const gradient got = gradient_of(compile(program, "f", reverse), N, LAGS, N + LAGS);
  const double *x = samples(N + LAGS);
  double wanted[N + LAGS] = {0};
  for (int lag = 0; lag < LAGS; lag++)
    for (int i = 0; i < N; i++) {
      wanted[i] += ldexp(x[i + lag], lag + 1 - LAGS);
      wanted[i + lag] += ldexp(x[i], lag + 1 - LAGS);
    }
  for (int i = 0; i < N + LAGS; i++) assert_close(got.slopes[i], wanted[i]);
}

// As clang leaves a loop whose body ends under a test that what follows the loop repeats.
static const char threaded[] = "define double @f(i64 %n, i64 %m, ptr %x) {\n"
                               "entry:\n"
                               "  %any = icmp sgt i64 %m, 0\n"
                               "  br label %loop\n"
                               "loop:\n"
                               "  %i = phi i64 [0, %entry], [%after.work, %work], [%after.rest, %rest]\n"
                               "  %sum = phi double [0.0, %entry], [%more, %work], [%less, %rest]\n"
                               "  br i1 %any, label %work, label %rest\n"
                               "work:\n"
                               "  %at = getelementptr inbounds double, ptr %x, i64 %i\n"
                               "  %v = load double, ptr %at\n"
                               "  %term = call double @llvm.exp.f64(double %v)\n"
                               "  %more = fadd double %sum, %term\n"
                               "  %after.work = add nuw nsw i64 %i, 1\n"
                               "  %end.work = icmp eq i64 %after.work, %n\n"
                               "  br i1 %end.work, label %worked, label %loop\n"
                               "rest:\n"
                               "  %less = fsub double %sum, 1.0\n"
                               "  %after.rest = add nuw nsw i64 %i, 1\n"
                               "  %end.rest = icmp eq i64 %after.rest, %n\n"
                               "  br i1 %end.rest, label %rested, label %loop\n"
                               "worked:\n"
                               "  %twice = fmul double %more, 2.0\n"
                               "  ret double %twice\n"
                               "rested:\n"
                               "  %first = load double, ptr %x\n"
                               "  ret double %first\n"
                               "}\n";

TEST(a_loop_whose_end_was_copied_into_two_branches_is_still_counted) {
  enum { N = 4000 };
  adjit_derivative *d = compile_with(program_of_ir(threaded), "f", reverse, limited_to(N));
  const gradient worked = gradient_of(d, N, 1, N), rested = gradient_of(d, N, 0, N);
  const double *x = samples(N);
  assert_ok(worked.status);
  assert_ok(rested.status);
  for (int i = 0; i < N; i++) {
    assert_close(worked.slopes[i], 2 * exp(x[i]));
    assert_close(rested.slopes[i], i == 0);
  }
}

TEST(a_stencil_that_scales_its_own_element_is_right_at_every_distance) {
  assert_right_at_every_distance("a[i] -= 0.125 * a[i] * (x[i] * x[i + 1] - x[i + 2])");
  assert_right_at_every_distance("a[i] -= 0.125 * a[i] * (a[i + m] - a[i + m + 1])");
  assert_right_at_every_distance("a[i] += 0.125 * a[i] * a[i] * x[i] / x[s]");
}

// For each point and step the replay needs two words: the factor, and the sum of the neighbours.
TEST(a_buffer_is_not_restored_when_storing_a_result_is_cheaper) {
  enum { N = 64, STEPS = 50 };
  adjit_program *program = program_with(SOURCE(double f(long n, long m, const double *x) {
                                          double *u = calloc(n, sizeof *u), *v = calloc(n, sizeof *v);
                                          for (long s = 0; s < m; s++) {
                                            u[1] += 1;
                                            for (long i = 2; i < n - 2; i++)
                                              v[i] = x[i] * (u[i - 2] + u[i - 1] + u[i + 1] + u[i + 2]);
                                            for (long i = 0; i < n; i++) u[i] = 0.5 * u[i] + 0.1 * v[i];
                                          }
                                          const double result = u[3];
                                          free(u), free(v);
                                          return result;
                                        }),
                                        early);
  assert_same_gradient(compile(program, "f", reverse), compile_with(program, "f", reverse, without("all")), N,
                       STEPS, N);
  adjit_derivative *d = compile(program, "f", "ReverseSplit, Const, Const, Duplicated, Active");
  adjit_tape *tape = new_tape();
  assert_ok(
      adjit_call(d, ADJIT_RECORD, NULL,
                 ARGUMENTS(VALUE(long, N), VALUE(long, STEPS), POINTER(samples(N)),
                           POINTER(zeros(N, sizeof(double))), POINTER(VALUE(double, 1)), POINTER(tape))));
  assert_true(adjit_tape_size(tape) < sizeof(double) * N * STEPS * 5 / 2);
}

// Forward mode's loops.

static void tangents_of(adjit_program *program, int width, long n, double *x, double *dx, double *out) {
  char spec[64];
  snprintf(spec, sizeof spec, "Forward, %d, Const, Dual, Dual", width);
  out[width] = WHOLE(compile(program, "f", spec), double, long, double *, double *, double *)(n, x, dx, out);
}

TEST(a_zero_tangent_silences_an_infinite_partial_within_a_sum) {
  enum { N = 20, SINGULAR = 11, WIDEST = 20 };
  static const int widths[] = {1, 3, WIDEST};
  adjit_program *program = program_with(SOURCE(double f(long n, const double *x) {
                                          double sum = x[0];
                                          for (long i = 1; i < n; i++) sum += sqrt(x[i]);
                                          return sum;
                                        }),
                                        "-O2 -fno-math-errno");
  for (size_t k = 0; k < COUNT(widths); k++) {
    const int width = widths[k];
    double x[N], dx[N * WIDEST], out[WIDEST + 1];
    for (int i = 0; i < N; i++) x[i] = i == SINGULAR ? 0 : 4;
    for (int i = 0; i < N * width; i++) dx[i] = i == (SINGULAR * width) + width - 1 ? 0 : 1;
    tangents_of(program, width, N, x, dx, out);
    assert_close(out[width], 4 + (2 * (N - 2)));
    assert_close(out[width - 1], 1 + (0.25 * (N - 2)));
    for (int lane = 0; lane < width - 1; lane++) assert_true(out[lane] == INFINITY);
  }
}

TEST(regrouped_sums_keep_their_signs_in_every_lane) {
  enum { N = 9, WIDTH = 4 };
  adjit_program *program = program_with(SOURCE(double f(long n, const double *x) {
                                          double sum = 1, other = 2;
                                          for (long i = 0; i < n; i++) {
                                            sum = sum - x[i] * x[i + 1] + x[i + 2] / x[0];
                                            other = x[i] * x[i + 2] - other;
                                          }
                                          return sum + other;
                                        }),
                                        early);
  double *x = samples(N + 2), *dx = samples((N + 2L) * WIDTH), out[WIDTH + 1];
  tangents_of(program, WIDTH, N, x, dx, out);
  for (int lane = 0; lane < WIDTH; lane++) {
    double value = 1 - 2, slope = 0;
    for (long i = 0; i < N; i++) {
      const double *d = dx + (i * WIDTH) + lane, sign = i % 2 ? -1 : 1;
      value += (x[i + 2] / x[0]) - (x[i] * x[i + 1]) + (sign * x[i] * x[i + 2]);
      slope +=
          ((d[2L * WIDTH] - (x[i + 2] / x[0] * dx[lane])) / x[0]) - (d[0] * x[i + 1]) - (x[i] * d[WIDTH]);
      slope += sign * ((d[0] * x[i + 2]) + (x[i] * d[2L * WIDTH]));
    }
    assert_close(out[WIDTH], value);
    assert_close(out[lane], slope);
  }
}

// Sums whose adjoints aren't known before their loops.

// The limit is a fraction of what a word for each term would take.
static void assert_fits_a_small_tape(const char *source) {
  enum { N = 3000, M = 6, LIMIT = 4096 };
  adjit_program *program = program_of(source);
  adjit_derivative *d = compile_with(program, "f", reverse, limited_to(LIMIT));
  adjit_derivative *reference = compile_with(program, "f", reverse, without("all"));
  for (long n = 0; n <= 2; n++) assert_same_gradient(d, reference, n, M, N + M);
  assert_same_gradient(d, reference, N, M, N + M);
}

TEST(a_log_sum_exp_fits_a_small_tape) {
  assert_fits_a_small_tape(SOURCE(double f(long n, long m, const double *x) {
    double sum = x[0];
    for (long i = 0; i < n; i++) sum += exp(x[i] * x[i + 1]);
    return log(sum);
  }));
}

TEST(a_sum_that_is_run_again_starts_from_the_state_that_it_first_had) {
  assert_fits_a_small_tape(SOURCE(double f(long n, long m, const double *x) {
    double *weights = malloc(m * sizeof *weights), top = 1, bottom = x[1];
    unsigned random = 7;
    for (long k = 0; k < m; k++) weights[k] = x[k] * x[k];
    for (long i = 0; i < n; i++) {
      double u = 1;
      for (long k = 0; k < m; k++) {
        random = random * 1664525 + 1013904223;
        u = sin(u * weights[k] + x[i + (random >> 30)]);
      }
      top += u, bottom += u * u;
    }
    for (long k = 0; k < m; k++) weights[k] = cos(top / bottom * k);
    top = weights[m - 1] * weights[m / 2];
    free(weights);
    return top;
  }));
}

TEST(a_buffer_that_only_the_value_needs_is_kept_for_the_second_run) {
  assert_fits_a_small_tape(SOURCE(double f(long n, long m, const double *x) {
    double *offsets = malloc(m * sizeof *offsets), sum = 1;
    for (long k = 0; k < m; k++) offsets[k] = -k;
    for (long i = 0; i < n; i++) sum += exp(x[i] + offsets[i % m]);
    free(offsets);
    return sqrt(sum);
  }));
}

// The loop reads x and writes y, which lies m elements further on in the same array.
static void assert_batches_are_right(const char *statement) {
  enum { ALL = 500, WIDTH = 3, START = 100, TRIPS = 150 };
  char source[256];
  snprintf(source, sizeof source,
           "void f(long n, double *x, double *y) { for (long i = 0; i < n; i++) { %s; } }", statement);
  static const char spec[] = "Forward, 3, Const, Dual, Dual, None";
  static const long distances[] = {-70, -64, -5, -1, 0, 1, 2, 63, 64, 65, 200};
  adjit_program *program = program_with(source, early);
  const adjit_derivative *both[] = {compile(program, "f", spec),
                                    compile_with(program, "f", spec, without("batch"))};
  for (size_t k = 0; k < COUNT(distances); k++) {
    double a[2][ALL], da[2][ALL][WIDTH];
    for (int d = 0; d < 2; d++) {
      for (int i = 0; i < ALL; i++) a[d][i] = sin(i);
      for (int i = 0; i < ALL * WIDTH; i++) da[d][i / WIDTH][i % WIDTH] = cos(i);
      const long to = START + distances[k];
      WHOLE(both[d], void, long, double *, void *, double *, void *)(TRIPS, &a[d][START], &da[d][START],
                                                                     &a[d][to], &da[d][to]);
    }
    for (int i = 0; i < ALL; i++) assert_close(a[0][i], a[1][i]);
    for (int i = 0; i < ALL * WIDTH; i++)
      assert_close(da[0][i / WIDTH][i % WIDTH], da[1][i / WIDTH][i % WIDTH]);
  }
}

TEST(calls_that_are_made_ahead_see_what_earlier_iterations_stored) {
  assert_batches_are_right("y[i] = sin(x[i]) / 2 + exp(cos(x[i + 1]) - 3)");
  assert_batches_are_right("y[n - i] = sin(x[2 * i]) / 2");
  assert_batches_are_right("y[i] /= 2; y[i + 1] += sin(x[i]) / 4");
  assert_batches_are_right("y[i * i % 7] = sin(x[i]) / 2");
}
