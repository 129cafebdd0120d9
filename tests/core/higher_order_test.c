// Derivatives of derivatives. Each first-order entry here is `double (x, companion, result's companion)`.
#include "tests/support/support.h"

static const char fifth_power[] = SOURCE(int five = 5; double f(double x) {
  double y = 1;
  for (int i = 0; i < five; i++) y *= x;
  return y;
});
static const char forward[] = "Forward, Dual, Dual";
static const char reverse[] = "Reverse, Active, Active";

// At x = 2, the derivatives of x^5.
enum { VALUE_AT_2 = 32, FIRST = 80, SECOND = 160, THIRD = 240 };

// x and its companion, then each of the first order's companions and its own, then the result's companion.
typedef double second_order(double, double *, double *, double *, double *, double *, double *);
typedef struct {
  double x, a, a_companion, b, b_companion, result;
} companions;

static companions call_second(const char *first, const char *second, companions c) {
  adjit_program *program = program_of(fifth_power);
  adjit_derivative *inner = compile(program, "f", first);
  adjit_derivative *outer = differentiate(inner, second);
  destroy_now(inner);
  destroy_now(program);
  second_order *entry = (second_order *)adjit_entry(outer, ADJIT_WHOLE);
  assert_close(entry(2, &c.x, &c.a, &c.a_companion, &c.b, &c.b_companion, &c.result), VALUE_AT_2);
  return c;
}

static const char all_dual[] = "Forward, Dual, Dual, Dual, Dual";
static const char all_active[] = "Reverse, Active, Duplicated, Duplicated, Active";

TEST(forward_over_forward_keeps_the_perturbations_apart) { // b = f'(x) a
  companions c = call_second(forward, all_dual, (companions){.x = 3, .a = 5, .a_companion = 7});
  assert_close(c.b, 5 * FIRST);
  assert_close(c.b_companion, (15 * SECOND) + (7 * FIRST));
  assert_close(c.result, 3 * FIRST);
}

TEST(forward_over_reverse_keeps_the_perturbations_apart) { // a += f'(x) b
  companions c =
      call_second(reverse, all_dual, (companions){.x = 3, .a_companion = 1, .b = 5, .b_companion = 7});
  assert_close(c.a, 5 * FIRST);
  assert_close(c.a_companion, 1 + (15 * SECOND) + (7 * FIRST));
  assert_close(c.result, 3 * FIRST);
}

TEST(reverse_over_forward_keeps_the_perturbations_apart) {
  companions c = call_second(forward, all_active, (companions){.a = 5, .b_companion = 3, .result = 7});
  assert_close(c.b, 5 * FIRST);
  assert_close(c.x, (15 * SECOND) + (7 * FIRST));
  assert_close(c.a_companion, 3 * FIRST);
  assert_close(c.b_companion, 0);
}

TEST(reverse_over_reverse_keeps_the_perturbations_apart) {
  companions c = call_second(reverse, all_active, (companions){.a_companion = 3, .b = 5, .result = 7});
  assert_close(c.a, 5 * FIRST);
  assert_close(c.x, (15 * SECOND) + (7 * FIRST));
  assert_close(c.b_companion, 3 * FIRST);
  assert_close(c.a_companion, 3);
}

TEST(a_third_derivative_comes_from_three_orders) {
  adjit_derivative *second =
      differentiate(compile(program_of(fifth_power), "f", reverse), "Forward, Dual, Dual, Const, Const");
  adjit_derivative *third = differentiate(second, "Forward, Dual, Const, Dual, Dual, Const, Const");
  double one = 1;
  double d[4] = {0};
  WHOLE(third, double, double, double *, double *, double *, double *, double *, double *, double *)
  (2, &one, &one, &d[0], &d[1], &d[2], &d[3], &one);
  assert_close(d[0], FIRST);
  assert_close(d[1], SECOND);
  assert_close(d[2], SECOND);
  assert_close(d[3], THIRD);
}

TEST(the_last_order_may_be_split_and_both_may_be_wide) {
  adjit_derivative *first = compile(program_of(fifth_power), "f", "Reverse, 2, Active, Active");
  adjit_derivative *second = differentiate(first, "ForwardSplit, 3, Dual, Dual, Const, Const");
  double tangents[] = {1, 2, 3};
  double seeds[] = {1, 10};
  double dx[2] = {0};
  double ddx[2][3] = {0};
  void **arguments = ARGUMENTS(VALUE(double, 2), POINTER(tangents), POINTER(dx), POINTER(ddx), POINTER(seeds),
                               POINTER(new_tape()));
  assert_ok(adjit_call(second, ADJIT_RECORD, NULL, arguments));
  assert_ok(adjit_call(second, ADJIT_REPLAY, NULL, arguments));
  for (int i = 0; i < 2; i++) {
    assert_close(dx[i], seeds[i] * FIRST);
    for (int k = 0; k < 3; k++) assert_close(ddx[i][k], seeds[i] * tangents[k] * SECOND);
  }
}

TEST(the_new_spec_is_checked_against_the_entry_and_a_split_one_is_refused) {
  adjit_program *program = program_of(fifth_power);
  adjit_derivative *made = NULL;
  assert_fails(adjit_differentiate(compile(program, "f", reverse), forward, NULL, &made),
               ADJIT_INVALID_ARGUMENT, "double @f'(double, ptr, ptr)");
  assert_fails(
      adjit_differentiate(compile(program, "f", "ReverseSplit, Active, Active"), all_dual, NULL, &made),
      ADJIT_INVALID_ARGUMENT, "split");
  assert_null(made);
}

TEST(a_least_squares_hessian_is_right_where_the_residual_is_zero) {
  adjit_program *program =
      program_of("double f(double x, double a) { double r = sin(x) - sin(a); return r * r; }");
  adjit_derivative *gradient = compile(program, "f", "Reverse, Active, Const, Active");
  double a = 0.7;
  double slope = 0;
  double one = 1;
  double curvatures[2] = {0};
  WHOLE(differentiate(gradient, "Forward, Dual, Dual, Const, Const, Const"), double, double, double *,
        double *, double *, double, double *)
  (a, &one, &slope, &curvatures[0], a, &one);
  WHOLE(differentiate(gradient, "Reverse, Active, Duplicated, Const, Const, Const"), double, double, double *,
        double *, double *, double, double *)
  (a, &curvatures[1], &slope, VALUE(double, 1), a, &one);
  assert_true(slope == 0);
  assert_close(curvatures[0], 2 * cos(a) * cos(a));
  assert_close(curvatures[1], 2 * cos(a) * cos(a));
}
