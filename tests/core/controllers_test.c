// The step controllers of other libraries, by small stand-ins that have their names and signatures. Each
// function takes one step of Euler's method for y' = p from 0, with a length that depends on p. With that
// length held constant, the slope is the length.
#include "tests/support/support.h"

static double slope_of(const char *source, const char *level) {
  return slope_at(compile_with(program_with(source, level), "f", "Reverse, Active, Active", without("llvm")),
                  4);
}

static const char norm[] =
    "__attribute__((weak)) double N_VWrmsNorm(double *x, double *w) { return fabs(*x * *w); }";

TEST(sundials_error_norm_is_a_constant_to_its_integrators) {
  static const char source[] = SOURCE(
      __attribute__((noinline)) int CVode(double *p, double *y) {
        *y = *p / N_VWrmsNorm(p, &(double){2});
        return 0;
      } double f(double p) {
        double y = 0;
        CVode(&p, &y);
        return y;
      });
  assert_close(slope_of(format("%s%s", norm, source), "-O0"), 1.0 / 8);
  assert_close(slope_of(format("%s%s", norm, source), "-O2"), 1.0 / 8);
}

TEST(but_not_to_the_users_own_code) {
  assert_close(
      slope_of(format("%s double f(double p) { return N_VWrmsNorm(&p, &(double){2}); }", norm), "-O2"), 2);
}

TEST(the_step_that_gsl_chooses_is_a_constant) {
  static const char source[] = SOURCE(
      static int std_control_hadjust(void *state, size_t n, unsigned order, const double y[],
                                     const double error[], const double slope[], double *h) {
        *h /= pow(error[0], 1.0 / order);
        return 1;
      } int (*volatile adjust)(void *, size_t, unsigned, const double *, const double *, const double *,
                               double *) = std_control_hadjust;
      double f(double p) {
        double h = 1;
        adjust(NULL, 1, 2, &p, &p, &p, &h);
        return h * p;
      });
  assert_close(slope_of(source, "-O2"), 0.5);
}

// The power in the system itself keeps its derivative, though it is inlined beside the controller's.
TEST(so_is_the_step_that_odeint_chooses) {
  static const char source[] = SOURCE(
      __attribute__((noinline)) double try_step(double p) __asm__(NAME); double try_step(double p) {
        const double error = 8 * p, h = error > 1 ? fmax(0.9 * pow(error, -0.2), 0.2) : 1;
        return h * (p > 1 ? pow(p, 1.5) : p);
      } double f(double p) { return try_step(p); });
  assert_close(slope_of(source, "-O2 -DNAME=\"_ZN5boost7numeric6odeint8try_stepEd\""), 0.45 * 3);
  assert_close(slope_of(source, "-O2 -DNAME=\"another_controller\""), 0.45 * 2.6);
}
