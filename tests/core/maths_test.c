// Each function of scalars against differences of its own values, and its second derivative against
// differences of its first.
#include "tests/support/support.h"

#include <stdio.h>

// Each is smooth in x around the point below. `v` and `w` move with x, so that every operand is tested.
// clang-format off
static const char *const formulas[] = {
    "x / v", "-x * v", "fma(x, v, w)", "fabs(w)", "copysign(x, w)", "fdim(v, x)", "fmin(x, w)", "fmin(w, x)",
    "fmax(x, w)", "fmax(w, x)", "fminimum(x, w)", "fmaximum(x, w)", "fminimum_num(w, x)", "fmaximum_num(w, x)",
    "fminmag(x, w)", "fmaxmag(x, w)", "llvm_minimum(x, w)", "llvm_maximum(x, w)",
    "x * floor(v) + ceil(w) + trunc(v) + round(v) + roundeven(v) + rint(v) + nearbyint(v) + logb(v)",
    "fmod(v * 7, x)", "remainder(v * 7, x)", "drem(v * 7, x)", "nextafter(x, v)", "nexttoward(x, 9)", "nextup(x)",
    "nextdown(x)", "ldexp(x, three)", "scalbn(x, three)", "scalbln(x, three)", "scalb(x, three)", "significand(v * 3)",
    "sqrt(x)", "cbrt(w)", "hypot(x, w)", "__builtin_powi(w, three)", "pow(x, v)", "exp(x)", "exp2(x)", "exp10(x)",
    "expm1(x)", "log(x)", "log2(x)", "log10(x)", "log1p(x)", "sin(x)", "cos(x)", "tan(x)", "asin(x)", "acos(x)",
    "atan(x)", "atan2(x, w)", "sinh(x)", "cosh(x)", "tanh(x)", "asinh(w)", "acosh(v)", "atanh(x)", "sinpi(x)",
    "cospi(x)", "tanpi(x)", "erf(x)", "erfc(x)", "lgamma(x)", "lgamma(w)", "lgamma(40 * v)", "gamma(v)", "tgamma(w)",
    "j0(v)", "j1(v)", "jn(three, v)", "y0(v)", "y1(v)", "yn(three, v)"};
// clang-format on
static const double point = 0.37, step = 1e-4;

// Older C libraries lack these three.
static double sine_of_half_turns(double x) { return sin(M_PI * x); }
static double cosine_of_half_turns(double x) { return cos(M_PI * x); }
static double tangent_of_half_turns(double x) { return tan(M_PI * x); }

static adjit_program *all_formulas(void) {
  enum { ROOM = 1 << 14 };
  char *source = zeros(ROOM, 1);
  int used = snprintf(source, ROOM,
                      "int three = 3; double sinpi(double), cospi(double), tanpi(double);\n"
                      "double llvm_minimum(double, double) __asm__(\"llvm.minimum.f64\");\n"
                      "double llvm_maximum(double, double) __asm__(\"llvm.maximum.f64\");\n");
  for (size_t i = 0; i < COUNT(formulas); i++)
    used += snprintf(source + used, (size_t)(ROOM - used),
                     "double f%zu(double x) { double v = 1.2 + x * x, w = x * x * x - 1.4; return %s; }\n", i,
                     formulas[i]);
  adjit_program *program = program_with(source, "-O1 -D_GNU_SOURCE");
  assert_ok(adjit_program_add_symbol(program, "sinpi", (void *)sine_of_half_turns));
  assert_ok(adjit_program_add_symbol(program, "cospi", (void *)cosine_of_half_turns));
  assert_ok(adjit_program_add_symbol(program, "tanpi", (void *)tangent_of_half_turns));
  return program;
}

typedef struct {
  double value, slope, curvature;
} jet;

static jet jet_at(const adjit_derivative *second, double x) {
  jet j = {0};
  double one = 1, zero = 0, unused = 0;
  j.value = WHOLE(second, double, double, double *, double *, double *, double *, double *,
                  double *)(x, &one, &j.slope, &j.curvature, &one, &zero, &unused);
  return j;
}

static void check_formula(size_t i, double got, double ahead, double behind) {
  const double difference = (ahead - behind) / (2 * step);
  if (!(fabs(got - difference) <= 1e-5 * (1 + fabs(difference))))
    fail_msg("%s: the derivative is %g, and the difference %g", formulas[i], got, difference);
}

TEST(every_function_has_its_first_and_second_derivative) {
  adjit_program *program = all_formulas();
  for (size_t i = 0; i < COUNT(formulas); i++) {
    char name[16];
    snprintf(name, sizeof name, "f%zu", i);
    adjit_derivative *second =
        differentiate(compile(program, name, "Reverse, Active, Active"), "Forward, Dual, Dual, Dual, Dual");
    const jet here = jet_at(second, point), ahead = jet_at(second, point + step),
              behind = jet_at(second, point - step);
    check_formula(i, here.slope, ahead.value, behind.value);
    check_formula(i, here.curvature, ahead.slope, behind.slope);
  }
}

static double slope_of(const char *source, const char *flags, double x) {
  return slope_at(compile(program_with(source, flags), "f", "Reverse, Active, Active"), x);
}

TEST(fabs_has_no_slope_at_zero) {
  assert_close(slope_of(SOURCE(double f(double x) { return fabs(x); }), "-O2", 0), 0);
}

TEST(a_tie_goes_to_the_first_operand) {
  assert_close(slope_of(SOURCE(double f(double x) { return fmin(2 * x, 3 * x); }), "-O2", 0), 2);
  assert_close(slope_of(SOURCE(double f(double x) { return fmax(2 * x, 3 * x); }), "-O2", 0), 2);
}

TEST(a_branch_not_taken_adds_no_nan_even_under_fast_math) {
  assert_close(
      slope_of(SOURCE(double f(double x) { return x + (x > 0 ? x * log(x) : 0); }), "-O2 -ffast-math", 0), 1);
}

TEST(a_partial_leaves_errno_alone) { // that of pow takes the logarithm of a negative base
  static const char source[] = "#include <errno.h>\n" SOURCE(double f(double x) {
    errno = 0;
    double y = pow(x - 4, x);
    return errno ? 100 : y;
  });
  double one = 1, tangent = 0;
  adjit_derivative *d = compile(program_of(source), "f", "Forward, Dual, Dual");
  assert_close(WHOLE(d, double, double, double *, double *)(2, &one, &tangent), 4);
}

TEST(arithmetic_on_the_bits_of_a_number_is_refused) {
  adjit_program *program = program_of(SOURCE(double f(double x) {
    unsigned long bits;
    memcpy(&bits, &x, sizeof x);
    bits *= 0x9e3779b97f4a7c15;
    memcpy(&x, &bits, sizeof x);
    return x;
  }));
  assert_fails(try_compile(program, "f", "Reverse, Active, Active"), ADJIT_NOT_DIFFERENTIABLE,
               "integer operation");
}
