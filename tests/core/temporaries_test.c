// Blocks that a loop allocates in each iteration may share memory and shadows, but never their derivatives.
#include "tests/support/gradients.h"

static const char early[] = "-O2 -ffast-math -fno-vectorize -fno-slp-vectorize -fno-unroll-loops";
enum { INPUTS = 64, SMALL_TAPE = 16 << 10 };

// The sum, over i and j, of the square of x[i % 8] x[8 + j].
static const char *squares(const char *start, const char *assignment, const char *end) {
  return format("double f(long n, long m, const double *x) { double s = 0;"
                "  for (long i = 0; i < n; i++) {"
                "    %s;"
                "    for (long j = 0; j < m; j++) t[j] %s x[i %% 8] * x[8 + j];"
                "    for (long j = 0; j < m; j++) s += t[m - 1 - j] * t[m - 1 - j];"
                "    %s;"
                "  }"
                "  return s; }",
                start, assignment, end);
}

static void assert_gradient_of_squares(const adjit_derivative *d, long rounds, long m) {
  const gradient got = gradient_of(d, 8 * rounds, m, INPUTS);
  const double *x = samples(INPUTS);
  double sums[2] = {0};
  assert_ok(got.status);
  for (long i = 0; i < 8 + m; i++) sums[i >= 8] += x[i] * x[i];
  for (long i = 0; i < INPUTS; i++)
    assert_within(got.slopes[i], i < 8 + m ? 2 * (double)rounds * x[i] * sums[i < 8] : 0, 1e-10);
}

TEST(a_temporary_of_a_fixed_size_takes_no_room_on_the_tape) {
  const char *const sources[] = {
      squares("double *t = malloc(m * sizeof *t)", "=", "free(t)"),
      squares("double *t = calloc(m, sizeof *t)", "+=", "free(t)"),
      squares("double *t = m > 0 ? malloc(m * sizeof *t) : NULL", "=", "if (t) free(t)"),
      squares("double t[m + 1]", "=", "")};
  for (size_t k = 0; k < COUNT(sources); k++) {
    const adjit_derivative *d =
        compile_with(program_with(sources[k], early), "f", reverse, limited_to(SMALL_TAPE));
    assert_gradient_of_squares(d, 100, 20);
    assert_gradient_of_squares(d, 1, 0);
  }
}

TEST(temporaries_of_changing_sizes_reuse_their_shadows) {
  adjit_program *program = program_with(squares("double t[m + 1000 + i % 2]", "=", ""), early);
  assert_gradient_of_squares(compile(program, "f", reverse), 100, 20);
  // It is linear, so the replay needs no values, and the tape holds little but shadows.
  program = program_with(SOURCE(double f(long n, long m, const double *x) {
                           double s = 0;
                           for (long i = 0; i < n; i++) {
                             double t[m + i % 2];
                             for (long j = 0; j < m; j++) t[j] = 3 * x[j % 64];
                             for (long j = 0; j < m; j += 64) s += t[j + i % 64];
                           }
                           return s;
                         }),
                         early);
  const gradient got =
      gradient_of(compile_with(program, "f", reverse, limited_to(64 << 10)), 128, 640, INPUTS);
  assert_ok(got.status);
  for (int i = 0; i < INPUTS; i++) assert_close(got.slopes[i], 60);
}

TEST(a_block_that_outlives_its_iteration_keeps_its_own_shadow) {
  adjit_program *program = program_with(SOURCE(double f(long n, long m, const double *x) {
                                          double *u = malloc(m * sizeof *u), s = 0;
                                          memcpy(u, x, m * sizeof *u);
                                          for (long i = 0; i < n; i++) {
                                            double *v = malloc(m * sizeof *v);
                                            for (long j = 0; j < m; j++)
                                              v[j] = u[(j + 1) % m] / 2 + u[j] * x[i];
                                            free(u);
                                            u = v;
                                          }
                                          for (long j = 0; j < m; j++) s += sin(u[j]);
                                          free(u);
                                          return s;
                                        }),
                                        early);
  assert_same_gradient(compile(program, "f", reverse), compile_with(program, "f", reverse, without("all")), 9,
                       5, INPUTS);
}

static jmp_buf escape;
static void reject(void) { longjmp(escape, 1); }

TEST(a_size_that_the_loop_rejects_is_never_allocated) {
  const char *const checks[] = {"if (n > 1000) reject(), abort()", "if (n > 1000 + i) reject(), abort()",
                                "check(n + i)"};
  for (size_t k = 0; k < COUNT(checks); k++) {
    // The volatile store keeps clang from moving the check out of the loop.
    const char *loop =
        squares(format("round_number = i; %s; double t[m + (n / 1000 << 40)]", checks[k]), "=", "");
    adjit_program *program = program_with(
        format("void (*reject)(void); volatile long round_number;"
               "__attribute__((noinline)) void check(long n) { if (n > 1000) reject(), abort(); } %s",
               loop),
        early);
    const adjit_derivative *d = compile(program, "f", reverse);
    *(void (**)(void))variable(program, "reject") = reject;
    assert_gradient_of_squares(d, 1, 20);
    if (setjmp(escape)) continue;
    assert_ok(gradient_of(d, 2000, 20, INPUTS).status);
    fail();
  }
}
