// Ties, shortcuts and norms at higher orders, and in explanations. tests/cases/points has the first order.
#include "tests/support/support.h"

#include <math.h>
#include <stdio.h>

static const char *const levels[] = {"-O0", "-O2 -ffast-math -fno-finite-math-only"};

// The second derivative at x, by forward mode over reverse and by reverse over forward.
static void check_curvature(const char *source, double x, double expected) {
  typedef double second_order(double, double *, double *, double *, double *, double *, double *);
  for (size_t level = 0; level < 2; level++) {
    adjit_program *program = program_with(source, levels[level]);
    adjit_derivative *inner =
        compile(program, "f", level ? "Reverse, Active, Active" : "Forward, Dual, Dual");
    adjit_derivative *outer = differentiate(inner, level ? "Forward, Dual, Dual, Dual, Dual"
                                                         : "Reverse, Active, Duplicated, Duplicated, Active");
    double dx = (double)level, a = !level, da = 0, b = (double)level, db = !level, result = 0;
    ((second_order *)adjit_entry(outer, ADJIT_WHOLE))(x, &dx, &a, &da, &b, &db, &result);
    assert_close(level ? da : dx, expected);
  }
}

TEST(kinks_cancel_in_the_second_derivative) {
  check_curvature(SOURCE(double f(double z) { return fmax(0, z) + log1p(exp(-fabs(z))); }), 0, 0.25);
  check_curvature(SOURCE(double f(double z) { return fabs(z) + log1p(exp(-2 * fabs(z))); }), 0, 1);
  check_curvature(SOURCE(double f(double r) {
                    const double size = fabs(r), inner = size < 1 ? size : 1;
                    return (0.5 * inner * inner) + (size - inner);
                  }),
                  0, 1);
  check_curvature(SOURCE(double f(double z) { return exp(z) * copysign(tanh(fabs(z)), z); }), 0, 2);
}

TEST(a_shortcut_has_the_second_derivative_of_its_general_arm) {
  check_curvature(SOURCE(double f(double p) { return p == 2 ? 9 : pow(3, p); }), 2, 9 * log(3) * log(3));
  check_curvature(SOURCE(int n = 3; double y[3]; double f(double a) {
                    for (int i = 0; i < n; i++) y[i] = exp(a) + i;
                    if (a != 0)
                      for (int i = 0; i < n; i++) y[i] += a * y[i];
                    return y[2];
                  }),
                  0, 3);
  check_curvature(SOURCE(int n = 3; double y[3]; double f(double a) {
                    for (int i = 0; i < n; i++) y[i] = exp(a) + i;
                    if (a == 0)
                      for (int i = 0; i < n; i++) y[i] = 0;
                    else
                      for (int i = 0; i < n; i++) y[i] *= a;
                    return y[2];
                  }),
                  0, 2);
}

TEST(a_shortcut_counts_where_only_the_second_order_makes_it_active) {
  adjit_derivative *inner =
      compile(program_of(SOURCE(double f(double x, double a) { return a == 0 ? x : x * exp(3 * a); })), "f",
              "Reverse, Active, Const, Active");
  adjit_derivative *outer = differentiate(inner, "Forward, Const, Dual, Dual, Const, Const");
  double slope = 0, mixed = 0, da = 1, seed = 1;
  ((double (*)(double, double *, double *, double, double *, double *))adjit_entry(outer, ADJIT_WHOLE))(
      2, &slope, &mixed, 0, &da, &seed);
  assert_close(mixed, 3);
}

TEST(the_square_of_a_norm_is_curved_at_the_origin) {
  check_curvature(SOURCE(double f(double x) {
                    const double r = sqrt((x * x) + (sin(x) * sin(x)));
                    return exp(-0.5 * r * r) + cos(2 * r);
                  }),
                  0, -2 - 8);
  check_curvature(SOURCE(double f(double x) { return pow(hypot(hypot(x, 2 * x), 2 * x) / 3, 2); }), 0, 2);
  check_curvature(SOURCE(double cabs(double _Complex); double f(double x) {
                    const double r = cabs(__builtin_complex(x, 3 * x));
                    return (r * r) + x;
                  }),
                  0, 20);
}

TEST(so_is_that_of_one_that_is_guarded_scaled_or_stored) {
  check_curvature(SOURCE(double f(double x) {
                    const double s = (x * x) + (sin(x) * sin(x)), r = s > 0 ? sqrt(s) : 0;
                    return r * r;
                  }),
                  0, 4);
  check_curvature(SOURCE(double f(double x) {
                    const double a = fabs(x), b = fabs(sin(2 * x)), top = fmax(a, b);
                    const double r = top == 0 ? 0 : top * sqrt((a / top * (a / top)) + (b / top * (b / top)));
                    return r * r;
                  }),
                  0, 10);
  check_curvature(SOURCE(volatile int n = 2; double f(double x) {
                    double r[2], sum = 0;
                    _Pragma("nounroll") for (int i = 0; i < n; i++) r[i] = hypot(x, i * x);
                    _Pragma("nounroll") for (int i = 0; i < n; i++) sum += r[i] * r[i];
                    return sum;
                  }),
                  0, 6);
  check_curvature(SOURCE(volatile int n = 2; double f(double x) {
                    const double r = n > 1 ? hypot(x, 2 * x) : tan(x + n);
                    return r * r;
                  }),
                  0, 10);
}

static void check_remark(const char *source, adjit_topic topic, const char *expected) {
  adjit_remark *remarks = NULL;
  size_t count = 0;
  char text[1000] = "";
  assert_ok(adjit_explain(program_of(source), "f", "Reverse, Active, Active", NULL, &remarks, &count));
  for (size_t i = 0; i < count; i++)
    if (remarks[i].topic == topic)
      snprintf(text + strlen(text), sizeof text - strlen(text), "%s\n", remarks[i].text);
  adjit_free(remarks);
  assert_contains(text, expected);
}

TEST(a_trial_appends_nothing_to_a_list_of_unknown_room) {
  check_remark(SOURCE(double *list; long count; double f(double x) {
                 if (x != 0) list[count++] = x;
                 return x * list[0];
               }),
               ADJIT_TOPIC_SHORTCUT, "memory of unknown length");
}

TEST(an_explanation_says_what_is_done_at_each_tie_and_shortcut) {
  check_remark(SOURCE(double f(double x) { return fmax(x, 0) - fabs(x); }), ADJIT_TOPIC_TIE,
               "takes one side");
  check_remark(SOURCE(double f(double x) { return fabs(x); }), ADJIT_TOPIC_TIE, "has slope 0 at 0");
  check_remark(SOURCE(double f(double x) { return x == 0 ? 0 : sin(x); }), ADJIT_TOPIC_SHORTCUT,
               "follows the general arm");
  check_remark(SOURCE(volatile int count; double f(double x) { return x == 0 ? 0 : x * count; }),
               ADJIT_TOPIC_SHORTCUT, "stands, and not the general one, as it touches volatile");
}
