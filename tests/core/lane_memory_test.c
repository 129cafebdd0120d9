// Memory that iterations which run side by side could get wrong, as its uses are hidden from the loop: in
// another call, behind another type, under a mask, or in a tangent whose value nobody wants.
#include "tests/support/support.h"

#include <setjmp.h>
#include <sys/mman.h>
#include <unistd.h>

TEST(a_turn_may_read_an_element_as_another_type) {
  adjit_program *program =
      program_with("typedef union { double number; int halves[2]; } bits;"
                   "double f(long n, bits *work, double x) {"
                   "  for (long i = 0; i < n; i++)"
                   "    for (long j = 0; j < n; j++) work[j].number = work[j].halves[0] ? 0.25 : 0.1;"
                   "  return x * work[0].number; }",
                   "-O2");
  const adjit_derivative *derivative =
      compile_with(program, "f", "Forward, Const, Const, Dual, Dual", without("llvm,weigh-nests"));
  double work[] = {0, 0.1}, dx = 1, slope = 0; // the low half of 0.25 is zero, and that of 0.1 isn't
  WHOLE(derivative, double, long, double *, double, double *, double *)(2, work, 1, &dx, &slope);
  assert_within(slope, 0.25, 0);
  assert_within(work[1], 0.1, 0);
}

// Each of the two calls sums 2 x[i + j], and the second adds the 2 x[n - 1] that the first left in its block.
TEST(a_block_that_the_function_reads_in_its_next_call_is_not_made_private) {
  adjit_program *program =
      program_with("#include <stdlib.h>\n"
                   "static double g(long n, const double *x, const double *last, long depth) {"
                   "  double sum = last[0], *work = malloc(n * 8);"
                   "  for (long i = 0; i < n; i++) {"
                   "    double u = 0;"
                   "    for (long j = 0; j < n; j++) work[j] = 2 * x[i + j];"
                   "    for (long j = 0; j < n; j++) u += work[n - 1 - j];"
                   "    sum += u; }"
                   "  if (depth) sum += g(n, x, work, depth - 1);"
                   "  free(work); return sum; }"
                   "double f(long n, const double *x) {"
                   "  double *none = calloc(n, 8), sum = g(n, x, none, n - 1);"
                   "  free(none); return sum; }",
                   "-O2");
  const adjit_derivative *derivative =
      compile_with(program, "f", "Forward, Const, Dual, Dual", without("llvm,weigh-nests"));
  double x[] = {1, 2, 3}, dx[] = {1, 1, 1}, slope = 0;
  const double result = WHOLE(derivative, double, long, double *, double *, double *)(2, x, dx, &slope);
  assert_within(result, (2 * 2 * (1 + 2 + 2 + 3)) + (2 * 2), 0);
  assert_within(slope, (2 * 2 * 4) + 2, 0);
}

TEST(scratch_that_hands_on_only_an_unwanted_output_is_not_made_private) {
  adjit_program *program = program_with("#include <stdlib.h>\n"
                                        "void f(long n, const double *x, double *restrict y) {"
                                        "  double *work = calloc(n, 8);"
                                        "  for (long i = 0; i < n; i++) {"
                                        "    for (long j = 0; j < n; j++) y[i * n + j] = 2 * work[j];"
                                        "    for (long j = 0; j < n; j++) work[j] = 3 * x[i + j]; }"
                                        "  free(work); }",
                                        "-O2");
  const adjit_derivative *derivative =
      compile_with(program, "f", "Forward, Const, Dual, DualOnly, None", without("llvm,weigh-nests"));
  double x[3] = {0}, dx[] = {1, 2, 3}, y[4], dy[4];
  WHOLE(derivative, void, long, double *, double *, double *, double *)(2, x, dx, y, dy);
  for (int k = 0; k < 4; k++) assert_within(dy[k], k < 2 ? 0 : 6 * dx[k - 2], 0);
}

TEST(scratch_that_only_an_unwanted_output_reads_afterwards_is_not_made_private) {
  adjit_program *program = program_with("#include <stdlib.h>\n"
                                        "void f(long n, const double *x, double *restrict y) {"
                                        "  double *work = calloc(n, 8);"
                                        "  for (long i = 0; i < n; i++) {"
                                        "    double u = 0;"
                                        "    for (long j = 0; j < n; j++) work[j] = 3 * x[i + j];"
                                        "    for (long j = 0; j < n; j++) u += work[n - 1 - j];"
                                        "    y[i + 1] = u * u; }"
                                        "  y[0] = 2 * work[n / 2]; free(work); }",
                                        "-O2");
  const adjit_derivative *derivative =
      compile_with(program, "f", "Forward, Const, Dual, DualOnly, None", without("llvm,weigh-nests,jam"));
  double x[3] = {0}, dx[] = {1, 2, 3}, y[3], dy[3];
  WHOLE(derivative, void, long, double *, double *, double *, double *)(2, x, dx, y, dy);
  assert_within(dy[0], 6 * dx[2], 0);
}

// Nothing after it can be read.
static double *last_of_a_page(double value) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert_int_equal(mprotect(pages + page, page, PROT_NONE), 0);
  double *last = (double *)(pages + page) - 1;
  *last = value;
  return last;
}

TEST(a_lane_that_skips_a_load_stays_within_the_array) {
  double *weight = last_of_a_page(3), x[] = {1, -1, 1, -1}, dx[] = {1, 1, 1, 1}, slope = 0;
  adjit_program *program =
      program_with("double f(long n, const double *weights, const double *x) {"
                   "  double sum = 0;"
                   "  for (long i = 0; i < n; i++) if (x[i] > 0) sum += x[i] * weights[i & 1];"
                   "  return sum; }",
                   "-O1");
  const adjit_derivative *derivative =
      compile_with(program, "f", "Forward, Const, Const, Dual, Dual", without("llvm,weigh-nests"));
  WHOLE(derivative, double, long, double *, double *, double *, double *)(4, weight, x, dx, &slope);
  assert_within(slope, 2 * *weight, 0);
}

TEST(no_lane_reads_past_a_sentinel_at_which_the_loop_fails) {
  static jmp_buf escape;
  static double y[64], dy[64];
  adjit_program *program =
      program_with("#include <setjmp.h>\n"
                   "void f(long n, double a, const double *x, double *y, jmp_buf *escape) {"
                   "  for (long i = 0; i < n; i++) {"
                   "    if (x[i] < 0) longjmp(*escape, 1);"
                   "    y[i] = a / x[i]; } }",
                   "-O2");
  const adjit_derivative *derivative =
      compile_with(program, "f", "Forward, Const, Dual, Const, Dual, Const, None", without("weigh-nests"));
  double *x = last_of_a_page(-1) - 2;
  x[0] = x[1] = 4;
  if (!setjmp(escape)) {
    WHOLE(derivative, void, long, double, double *, double *, double *, double *,
          jmp_buf *)(64, 1, VALUE(double, 1), x, y, dy, &escape);
    fail();
  }
  assert_within(dy[1], 0.25, 0);
}

// The stencil reads `work` from a copy on the tape, so that no load of the block is left after the first
// nest.
TEST(scratch_that_the_tape_copies_after_the_loop_is_not_made_private) {
  adjit_program *program = program_with(
      "#include <stdlib.h>\n"
      "double f(long n, long m, const double *x) {"
      "  double *work = calloc(m + 3, 8), *rows = calloc(n, 8), sum = 0;"
      "  for (long t = 0; t < m; t++) {"
      "    for (long i = 0; i < n; i++) {"
      "      double u = 0;"
      "      for (long j = 0; j < m + 3; j++) work[j] = i + j + t;"
      "      for (long j = 0; j < m; j++) u += work[m - 1 - j];"
      "      rows[i] = u; }"
      "    for (long j = 0; j < m; j++) sum = 0.5 * sum + (work[j] * x[j] + work[j + 3] * x[j + 1]);"
      "    sum += rows[t] * x[0]; }"
      "  free(work); free(rows); return sum; }",
      "-O1");
  const adjit_derivative *derivative = compile_with(program, "f", "Reverse, Const, Const, Duplicated, Active",
                                                    without("llvm,weigh-nests,jam"));
  double x[] = {1, 1}, gradient[2] = {0}, seed = 1;
  WHOLE(derivative, double, long, long, double *, double *, double *)(2, 1, x, gradient, &seed);
  assert_within(gradient[0], 1, 0); // the last row leaves 1 + j in work[j], and rows[0] is 0
  assert_within(gradient[1], 4, 0);
}
