// adjit_check at points where one fixed step would mislead. Each function's derivative comes from a custom
// rule with the closed form, which `flaw` scales.
#include "tests/support/support.h"

static const struct {
  const char *value, *slope;
  double x;
  double flaw; // the least, as a fraction of the slope, that must be reported
} cases[] = {
    {"1e10 + 2 * x * x", "4 * x", 1, 1e-3},
    {"1e-12 * sin(x)", "1e-12 * cos(x)", 1, 1e-5},
    {"exp(x)", "exp(x)", 600, 1e-5},
    {"x * x * x", "3 * x * x", -1e100, 1e-5},
    {"sin(x)", "cos(x)", 1e9, 1e-4},
    {"log(x)", "1 / x", 1e-12, 1e-5},
    {"1 + x + x * x", "1 + 2 * x", 1e-9, 1e-5},
    {"2 * x + (exp(x) - 1)", "2 + exp(x)", 1e-15, 1e-5},
    {"sin(1e9 * x)", "1e9 * cos(1e9 * x)", 0, 1e-5},
    {"sqrt(1 - x)", "-0.5 / sqrt(1 - x)", 1 - 1e-10, 1e-3},
    {"1 / (x - 1)", "-1 / (x - 1) / (x - 1)", 1 + 1e-6, 1e-5},
    {"exp(-1e12 * (x - 1) * (x - 1))", "-2e12 * (x - 1) * exp(-1e12 * (x - 1) * (x - 1))", 1 + 1e-6, 1e-4},
    {"x * sqrt(x) + x", "1.5 * sqrt(x) + 1", 0, 1e-3},
    {"fmax(x, 1) + 100 * x", "101", 1 + 1e-7, 0.1},
    {"(big + x * x) - big", "2 * x", 0.7, 1e-3},
    {"3.1 * sinf(x)", "3.1 * cos(x)", 0.7, 1e-3},
    {"x + (float)x", "2", 0.7, 1e-3}};

static const char source[] =
    "double flaw; volatile double big = 1e9;"
    "__attribute__((weak)) double g(double x) { return %s; }"
    "double rule(double x, double dx, double *dy) { *dy = dx * (%s) * (1 + flaw); return g(x); }"
    "double f(double x) { return g(x); }";

static double error_at(const adjit_derivative *d, double x) {
  adjit_discrepancy worst;
  assert_ok(adjit_check(d, ARGUMENTS(&x), NULL, &worst));
  return worst.error;
}

TEST(a_right_derivative_passes_at_any_scale_and_a_slightly_wrong_one_fails) {
  for (size_t i = 0; i < COUNT(cases); i++) {
    adjit_program *program = program_of(format(source, cases[i].value, cases[i].slope));
    assert_ok(adjit_program_add_rule(program, "g", "Forward, Dual, Dual", "rule", NULL));
    const adjit_derivative *d = compile(program, "f", "Forward, Dual, Dual");
    const double flaws[] = {0, cases[i].flaw, -1};
    for (size_t k = 0; k < COUNT(flaws); k++) {
      *(double *)variable(program, "flaw") = flaws[k];
      const double error = error_at(d, cases[i].x);
      if (k ? error <= 1e-6 : error > 1e-9)
        fail_msg("%s at %g, with a flaw of %g, has an error of %g", cases[i].value, cases[i].x, flaws[k],
                 error);
    }
  }
}

TEST(a_small_entry_is_judged_by_its_own_size) {
  adjit_program *program =
      program_of(SOURCE(double adjit_stop_gradient(double); void f(double flaw, const double *x, double *y) {
        y[0] = x[0] * x[0] + 2 * x[1] * x[1];
        y[1] = 1e-9 * (x[1] + flaw * adjit_stop_gradient(x[1]));
      }));
  const adjit_derivative *d = compile(program, "f", "Reverse, Const, Duplicated, Duplicated, None");
  double flaw = 0, x[] = {1e5, 1}, y[2] = {0};
  adjit_discrepancy worst;
  assert_ok(adjit_check(d, ARGUMENTS(&flaw, POINTER(x), POINTER(y)), (size_t[]){0, 2, 2}, &worst));
  assert_true(worst.error <= 1e-9);
  flaw = 1e-4;
  assert_ok(adjit_check(d, ARGUMENTS(&flaw, POINTER(x), POINTER(y)), (size_t[]){0, 2, 2}, &worst));
  assert_true(worst.error > 1e-5 && worst.output_index == 1 && worst.input_index == 1);
  assert_within(worst.difference * 1e9, 1.0001, 1e-9);
}
