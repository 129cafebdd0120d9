// Nests that the optimiser transforms, and their twins that it must leave alone. Each kernel is compiled into
// this program too, which gives the bits of its result, and its slopes by central differences.
#include "tests/support/support.h"

#pragma STDC FP_CONTRACT OFF

enum { MOST = 400, WIDE = 4 };

typedef double kernel(long n, long m, const double *x, double *work);

// Defines the kernel `name`, and `name##_source`. It has MOST inputs, and as many zeros to work in.
#define KERNEL(name, ...)                                                                                    \
  static double name(long n, long m, const double *x, double *work __attribute__((unused))) { __VA_ARGS__ }  \
  static const char name##_source[] =                                                                        \
      "#include <stdlib.h>\n"                                                                                \
      "static double g(long n, long m, const double *x, double *work) {" #__VA_ARGS__ "}"                    \
      "double f(long n, long m, const double *x) {"                                                          \
      "  double *work = calloc(400, 8), result = g(n, m, x, work); free(work); return result; }";

static double value_at(kernel *f, const long size[2], const double *x) {
  return f(size[0], size[1], x, (double[MOST]){0});
}

static double difference(kernel *f, const long size[2], const double *x, const double *direction) {
  const double step = 1e-6;
  double above[MOST], below[MOST];
  for (int i = 0; i < MOST; i++)
    above[i] = x[i] + (step * direction[i]), below[i] = x[i] - (step * direction[i]);
  return (value_at(f, size, above) - value_at(f, size, below)) / (2 * step);
}

// Each lane of the derivative is a multiple of the first.
static void check_size(kernel *f, const adjit_derivative *derivative, bool is_reverse, int width,
                       const long size[2]) {
  static const double multiples[WIDE] = {1, 0, -2, 0.5};
  double x[MOST], direction[MOST], shadow[MOST * WIDE], slopes[WIDE];
  for (int i = 0; i < MOST; i++) x[i] = sin((1.7 * i * i) + 0.3), direction[i] = cos(2.3 * i * i);
  for (int i = 0; i < MOST * width; i++)
    shadow[i] = is_reverse ? 0 : direction[i / width] * multiples[i % width];
  memcpy(slopes, multiples, sizeof slopes);
  const double result = WHOLE(derivative, double, long, long, const double *, double *,
                              double *)(size[0], size[1], x, shadow, slopes);
  assert_ok(adjit_take_status());
  assert_within(result, value_at(f, size, x), 0);
  if (is_reverse) memset(slopes, 0, sizeof slopes);
  for (int i = 0; is_reverse && i < MOST * width; i++) slopes[i % width] += shadow[i] * direction[i / width];
  for (int lane = 0; lane < width; lane++)
    assert_within(slopes[lane], multiples[lane] * difference(f, size, x, direction), 1e-6);
}

// The sizes leave groups of lanes empty, fill them, and leave some iterations over.
static void check_kernel(kernel *f, const char *source) {
  static const long sizes[][2] = {{0, 1}, {1, 1}, {2, 3}, {3, 2}, {37, 5}, {5, 37}, {18, 17}};
  adjit_program *program = program_with(source, "-O2 -ffp-contract=off");
  for (int i = 0; i < 6; i++) {
    const bool is_reverse = i % 2;
    const int width = i < 4 ? 1 : WIDE;
    const char *spec = format(is_reverse ? "Reverse, %d, Const, Const, Duplicated, Active"
                                         : "Forward, %d, Const, Const, Dual, Dual",
                              width);
    const adjit_derivative *derivative =
        compile_with(program, "f", spec, without(i < 2 ? "llvm" : "llvm,weigh-nests"));
    for (size_t k = 0; k < COUNT(sizes); k++) check_size(f, derivative, is_reverse, width, sizes[k]);
  }
}

#define TEST_KERNEL(name, ...)                                                                               \
  KERNEL(name##_kernel, __VA_ARGS__)                                                                         \
  TEST(name) { check_kernel(name##_kernel, name##_kernel_source); }

// clang-format off
TEST_KERNEL(a_sum_over_samples_with_branches_and_scratch_keeps_its_bits,
  double sum = 0;
  for (long i = 0; i < n; i++) {
    double u = x[i];
    for (long j = 0; j < m; j++) work[j] = u = (0.5 * u) + (x[j] > u ? x[(i * m) + j] * u : x[j]);
    for (long j = 0; j < m; j++) u += work[j] * work[m - 1 - j];
    if (u > 0.3) sum += u;
  }
  return sum;)

TEST_KERNEL(scratch_that_a_sample_leaves_to_the_next_is_not_made_private,
  double sum = 0;
  for (long i = 0; i < n; i++) {
    double u = 0;
    for (long j = 0; j < m - (m % 2); j++) work[j] = x[(i * m) + j];
    for (long j = 0; j < m; j++) u += work[j] = (0.5 * work[j]) + x[i];
    sum += u * u;
  }
  return sum;)

TEST_KERNEL(a_product_of_matrices_may_overlap_its_factor,
  double sum = 0, *c = work + (n % 2 ? 3 * m : m);
  for (long i = 0; i < 3 * m; i++) work[i] = x[i + 7];
  for (long i = 0; i < n; i++)
    for (long k = 0; k < 3; k++)
      for (long j = 0; j < m; j++) c[(i * m) + j] += x[(i * 3) + k] * work[(k * m) + j];
  for (long i = 0; i < n * m; i++) sum += c[i] * x[i];
  return sum;)

TEST_KERNEL(a_turn_at_an_element_is_not_cut_in_two_by_a_loop,
  double sum = 0;
  for (long i = 0; i < n; i++)
    for (long j = 0; j < m; j++) {
      double t = work[j];
      for (long k = 0; k < m; k++) t = (0.9 * t) + (x[i + k] * x[j + k]);
      work[j] = t;
    }
  for (long j = 0; j < m; j++) sum += work[j] * x[j];
  return sum;)

TEST_KERNEL(each_turn_at_an_element_branches_on_its_own_value,
  double sum = 0;
  for (long i = 0; i < n; i++)
    for (long j = 0; j < m; j++) {
      const double t = work[j];
      work[j] = (0.5 * t) + x[(i * m) + j];
      if (t > 0.1) work[m + (i * m) + j] = t * x[j];
    }
  for (long j = 0; j < (n + 1) * m; j++) sum += work[j] * x[j];
  return sum;)

TEST_KERNEL(a_sum_that_inner_loops_continue_keeps_its_order,
  double sum = 0;
  for (long i = 0; i < n; i++) {
    double u = x[i];
    for (long j = 0; j < m; j++) {
      u = (0.7 * u * x[j]) + x[(i * m) + j];
      if (u > -0.5) sum += u * u;
    }
    work[i] = 1;
  }
  return sum;)

TEST_KERNEL(samples_whose_results_are_stored_share_a_tape_with_their_replay,
  double sum = 0;
  for (long i = 0; i < n; i++) {
    double u = x[i];
    for (long j = 0; j < m; j++)
      if (x[i + j] > -0.6)
        for (long k = 0; k <= j % 3; k++) u = u * x[j + k] / (1 + (u * u)) + 0.3;
    work[i] = u;
  }
  for (long i = 0; i < n; i++) sum += work[i] * work[n - 1 - i];
  return sum;)

TEST_KERNEL(a_sweep_in_place_may_read_ahead_but_not_behind,
  for (long j = 0; j < n + 3; j++) work[j] = x[j];
  for (long i = 0; i < m; i++) {
    for (long j = 0; j < n; j++) work[j] = (0.4 * work[j]) + (0.5 * work[j + 1]) - (0.1 * work[j + 2]);
    for (long j = 0; j < n; j++) work[j + 1] = (0.7 * work[j + 1]) + (0.3 * work[j]);
  }
  return work[0] + (work[n / 2] * work[n]);)

TEST_KERNEL(a_row_is_taped_once_only_if_the_nest_leaves_it_alone,
  double sum = 0, *row = work + (n % 2 ? n * m : m);
  for (long i = 0; i < (n + 1) * m; i++) work[i] = x[i];
  for (long i = 0; i < n; i++)
    for (long j = 0; j < m; j++) work[(i * m) + j] -= x[i] * row[j];
  for (long i = 0; i < n * m; i++) sum += work[i] * x[i];
  return sum;)

TEST_KERNEL(neighbours_may_be_clamped_or_periodic_in_any_type,
  double sum = 0;
  for (long i = 0; i < n; i++) sum += x[i > 0 ? i - 1 : i] * x[(i + n - 1) % n] * x[(i + 2) % n];
  for (int i = 0; i < (int)n; i++)
    for (int j = 0; j < (int)m; j++) sum += x[(i * (int)m) + (j + 2 < m ? j + 2 : (int)m - 1)] * x[j < 3 ? 0 : j - 3];
  for (unsigned i = (unsigned)m; i-- > 0;) sum += (i - 1 < (unsigned)m ? x[i - 1] : 2) * x[(i + 1) % (unsigned)m];
  for (unsigned i = 0; i < 64; i++) work[i] = i == 0 || i == 63 ? x[i] : x[(i - 2) & 63] * x[(i + 2) & 63];
  for (long i = 0; i < 64; i++) sum += work[i] * x[i];
  return sum;)

// Each bound has the count's low 32 bits, and others besides if m is odd.
TEST_KERNEL(a_bound_that_only_looks_like_the_count_makes_no_edge,
  const long far = n + ((m % 2) << 32);
  double sum = 0;
  for (long i = 0; i < (int)far; i++) sum += x[i] * x[(i + 2) % far];
  for (long i = 0; i < (int)far; i++) sum += x[i] * x[i + 3 < far ? i + 3 : 0];
  for (long i = 0; i < (int)far; i++) sum += x[i] * x[i + far > (int)far + 2L ? i : i + 5];
  return sum;)

// If m is odd, the parts add up to 2^32.
TEST_KERNEL(an_index_of_32_bits_may_wrap_round,
  const unsigned half = (unsigned)m << 31, other = (unsigned)(m * m) << 31;
  double sum = 0;
  for (unsigned i = 0; i < (unsigned)n; i++)
    for (unsigned j = 0; j < (unsigned)m; j++) work[half + (i * (unsigned)m) + j + other] = x[i] * x[j + 1];
  for (long i = 0; i < n * m; i++) sum += work[i] * x[i];
  return sum;)

TEST_KERNEL(loops_with_offsets_and_steps_make_as_many_iterations_as_in_the_source,
  double u = 1;
  for (int i = 0; i + 3 < (int)n; i += 4) u = (0.9 * u) + (x[i] * x[i + 3]);
  for (int i = 1; i < (int)n; i += (int)m) u = (0.9 * u) + (x[i] * x[i + 1]);
  for (long i = n; i >= 2; i -= m) u = (0.9 * u) + (x[i] * x[i + 2]);
  for (unsigned i = 0; i < (unsigned)n; i += 2) u = (0.9 * u) + (x[i] * x[i + 4]);
  for (unsigned i = 1; i <= (unsigned)n; i++) u = (0.9 * u) + (x[i] * x[i + 5]);
  for (unsigned i = 0; i < (size_t)m; i++) u = (0.9 * u) + (x[i] * x[i + 6]);
  for (size_t i = 0; i + 3 <= (size_t)n; i += 3) u = (0.9 * u) + (x[i] * x[i + 7]);
  for (size_t i = (size_t)n + 2; i >= 3; i -= 3) u = (0.9 * u) + (x[i] * x[i + 8]);
  return u;)
// clang-format on

TEST(a_failing_check_comes_after_the_iterations_before_it_and_before_all_others) {
  enum { LENGTH = 64, BAD = 21 };
  static jmp_buf escape;
  static double x[LENGTH], dx[LENGTH], y[LENGTH], dy[LENGTH];
  adjit_program *program =
      program_with("#include <setjmp.h>\n"
                   "void f(long n, long bad, const double *x, double *y, jmp_buf *escape) {"
                   "  for (long i = 0; i < n; i++) {"
                   "    if (i * i >= bad * bad) longjmp(*escape, 1);"
                   "    y[i] += 1 / x[i]; } }",
                   "-O2");
  const adjit_derivative *derivative =
      compile_with(program, "f", "Forward, Const, Const, Dual, Dual, Const, None", without("weigh-nests"));
  for (int i = 0; i < LENGTH; i++) x[i] = 2, dx[i] = 1;
  if (!setjmp(escape)) {
    WHOLE(derivative, void, long, long, double *, double *, double *, double *, jmp_buf *)(LENGTH, BAD, x, dx,
                                                                                           y, dy, &escape);
    fail();
  }
  for (int i = 0; i < LENGTH; i++) {
    assert_within(y[i], i < BAD ? 0.5 : 0, 0);
    assert_within(dy[i], i < BAD ? -0.25 : 0, 0);
  }
}

TEST(a_zero_adjoint_in_one_lane_meets_an_infinite_partial_without_a_nan) {
  enum { LENGTH = 40 };
  adjit_program *program =
      program_with("void f(long n, double a, const double *x, const double *w, double *y) {"
                   "  for (long i = 0; i < n; i++) y[i] = a * x[i] + w[i] * x[i]; }",
                   "-O2");
  const adjit_derivative *derivative =
      compile(program, "f", "Reverse, Const, Const, Duplicated, Const, Duplicated, None");
  for (int is_fixed = 0; is_fixed < 2; is_fixed++) {
    double x[LENGTH] = {0}, dx[LENGTH] = {0}, w[LENGTH], y[LENGTH], dy[LENGTH];
    for (int i = 0; i < LENGTH; i++) w[i] = i % 3 ? 2 : INFINITY, dy[i] = i % 3 && !is_fixed;
    WHOLE(derivative, void, long, double, double *, double *, double *, double *,
          double *)(LENGTH, is_fixed ? INFINITY : 1, x, dx, w, y, dy);
    for (int i = 0; i < LENGTH; i++) assert_within(dx[i], i % 3 && !is_fixed ? 3 : 0, 0);
  }
}
