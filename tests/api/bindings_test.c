// Derivatives that are specialised for the values of arguments.
#include "tests/support/gradients.h"

static adjit_options *binding(size_t parameter, int64_t value) {
  adjit_options *options = new_options();
  assert_ok(adjit_options_bind_integer(options, parameter, value));
  return options;
}

static const char powers[] = SOURCE(int calls; double f(long n, long m, const double *x) {
  double sum = 0;
  calls++;
  for (long i = 0; i < n; i++) {
    double power = 1;
    for (long k = 0; k < m; k++) power *= x[i];
    sum += power;
  }
  return sum;
});

TEST(a_bound_argument_is_a_constant_in_the_code) {
  adjit_program *program =
      program_with(SOURCE(double f(long n, long m, const double *x) {
                     return (__builtin_constant_p(n) + 2 * __builtin_constant_p(m)) * x[0];
                   }),
                   "-O2 -Xclang -disable-llvm-passes");
  assert_close(gradient_of(compile(program, "f", reverse), 4, 5, 1).slopes[0], 0);
  assert_close(gradient_of(compile_with(program, "f", reverse, binding(0, 4)), 4, 5, 1).slopes[0], 1);
  assert_close(gradient_of(compile_with(program, "f", reverse, binding(1, 5)), 4, 5, 1).slopes[0], 2);
}

TEST(a_call_with_another_value_than_the_latest_binding_fails_before_any_effect) {
  adjit_program *program = program_of(powers);
  adjit_options *options = binding(1, 2);
  assert_ok(adjit_options_bind_integer(options, 0, 4));
  assert_ok(adjit_options_bind_integer(options, 1, 3));
  adjit_derivative *d = compile_with(program, "f", reverse, options);
  gradient g = gradient_of(d, 4, 2, 4);
  assert_fails(g.status, ADJIT_INVALID_ARGUMENT, "parameter 1 of 'f', counting from 0, is bound to 3");
  assert_true(isnan(g.value));
  assert_fails(gradient_of(d, 3, 3, 4).status, ADJIT_INVALID_ARGUMENT, "is bound to 4");
  assert_int_equal(*(int *)variable(program, "calls"), 0);
  g = gradient_of(d, 4, 3, 4);
  assert_ok(g.status);
  for (int i = 0; i < 4; i++) assert_close(g.slopes[i], 3 * pow(samples(4)[i], 2));
}

TEST(bindings_hold_in_the_primal_and_in_both_halves_of_a_split_derivative) {
  adjit_program *program = program_of(powers);
  adjit_derivative *primal = compile_with(program, "f", "Primal", binding(1, 3));
  adjit_derivative *d =
      compile_with(program, "f", "ReverseSplit, Const, Const, Duplicated, Active", binding(1, 3));
  double x = 2, dx = 0, value = 0;
  long m = 4;
  void **arguments = ARGUMENTS(VALUE(long, 1), &m, POINTER(&x), POINTER(&dx), POINTER(VALUE(double, 1)),
                               POINTER(new_tape()));
  assert_fails(adjit_call(primal, ADJIT_WHOLE, &value, arguments), ADJIT_INVALID_ARGUMENT, "bound to 3");
  assert_fails(adjit_call(d, ADJIT_RECORD, &value, arguments), ADJIT_INVALID_ARGUMENT, "bound to 3");
  m = 3;
  assert_ok(adjit_call(primal, ADJIT_WHOLE, &value, arguments));
  assert_close(value, 8);
  assert_ok(adjit_call(d, ADJIT_RECORD, &value, arguments));
  assert_ok(adjit_call(d, ADJIT_REPLAY, NULL, arguments));
  assert_close(dx, 12);
  m = 4;
  assert_fails(adjit_call(d, ADJIT_REPLAY, NULL, arguments), ADJIT_INVALID_ARGUMENT, "bound to 3");
}

TEST(a_function_with_a_bound_argument_still_calls_itself_with_others) {
  adjit_program *program = program_of(SOURCE(double f(long n, long m, const double *x) {
    return n < 2 ? x[0] : x[0] * f(n - 1, m, x) * f(n - 2, m, x);
  }));
  const gradient g = gradient_of(compile_with(program, "f", reverse, binding(0, 4)), 4, 0, 1);
  assert_close(g.slopes[0], 9 * pow(samples(1)[0], 8));
}

static const char scalars[] =
    SOURCE(double f(double x, float a, long double b, signed char c, unsigned char d, double *unused) {
      return x * (a + b + c + d);
    });
static const char of_scalars[] = "Reverse, Active, Const, Const, Const, Const, Const, Active";

TEST(bound_values_take_their_parameters_types_and_are_compared_by_their_bits) {
  adjit_options *options = binding(3, -128);
  assert_ok(adjit_options_bind_integer(options, 4, 255));
  assert_ok(adjit_options_bind_float(options, 1, 0.1));
  assert_ok(adjit_options_bind_float(options, 2, 0));
  double (*df)(double, double *, float, long double, signed char, unsigned char, void *, double *) =
      WHOLE(compile_with(program_of(scalars), "f", of_scalars, options), double, double, double *, float,
            long double, signed char, unsigned char, void *, double *);
  double slope = 0;
  df(1, &slope, 0.1F, 0, -128, 255, NULL, VALUE(double, 1));
  assert_ok(adjit_take_status());
  assert_close(slope, 127.0 + 0.1F);
  df(1, &slope, 0.1F, -0.0L, -128, 255, NULL, VALUE(double, 1));
  assert_fails(adjit_take_status(), ADJIT_INVALID_ARGUMENT, "parameter 2");
}

TEST(a_binding_that_does_not_fit_is_refused) {
  static const struct {
    size_t parameter;
    bool is_float;
    double value;
    const char *words;
  } mistakes[] = {{6, false, 1, "has only 6"},    {5, false, 0, "no integer"},
                  {0, true, 1, "must be Const"},  {1, false, 1, "use adjit_options_bind_float"},
                  {1, true, 1e39, "can't hold"},  {3, true, 1, "use adjit_options_bind_integer"},
                  {3, false, -129, "can't hold"}, {4, false, 256, "can't hold"}};
  adjit_program *program = program_of(scalars);
  for (size_t i = 0; i < COUNT(mistakes); i++) {
    adjit_options *options = new_options();
    assert_ok(mistakes[i].is_float
                  ? adjit_options_bind_float(options, mistakes[i].parameter, mistakes[i].value)
                  : adjit_options_bind_integer(options, mistakes[i].parameter, (int64_t)mistakes[i].value));
    adjit_derivative *d = NULL;
    assert_fails(adjit_compile(program, "f", of_scalars, options, &d), ADJIT_INVALID_ARGUMENT,
                 mistakes[i].words);
  }
}

TEST(the_ready_calls_keep_a_binding_behind_the_companions_of_two_orders) {
  adjit_program *program = program_of(SOURCE(double f(const double *x, int n) { return pow(x[0], n); }));
  adjit_options *options = binding(1, 4);
  adjit_array_function *f = NULL;
  assert_ok(adjit_array_function_create(program, "f", 0, ADJIT_RESULT, options, &f));
  destroy_now(options);
  double x = 3, hessian = 0;
  assert_ok(adjit_hessian(f, ARGUMENTS(POINTER(&x), VALUE(int, 4)), 1, &hessian));
  assert_close(hessian, 12 * 9);
  assert_fails(adjit_hessian(f, ARGUMENTS(POINTER(&x), VALUE(int, 5)), 1, &hessian), ADJIT_INVALID_ARGUMENT,
               "bound to 4");
  adjit_array_function_destroy(f);
}

TEST(a_higher_order_has_only_its_own_bindings_and_cannot_vary_them) {
  adjit_program *program = program_of(SOURCE(double f(double x, double a) { return a * x * x; }));
  adjit_options *options = new_options();
  assert_ok(adjit_options_bind_float(options, 1, 2));
  adjit_derivative *first = compile_with(program, "f", "Reverse, Active, Const, Active", options), *refused;
  const char by_a[] = "Forward, Const, Dual, Dual, Const, Const";
  assert_fails(adjit_differentiate(first, by_a, options, &refused), ADJIT_INVALID_ARGUMENT, "must be Const");
  double slope = 0, mixed = 0;
  WHOLE(differentiate(first, by_a), double, double, double *, double *, double, double *,
        double *)(3, &slope, &mixed, 5, VALUE(double, 1), VALUE(double, 1));
  assert_close(slope, 30);
  assert_close(mixed, 6);
}

TEST(a_redirected_entry_and_adjit_check_go_by_the_bindings_of_the_code_that_runs) {
  adjit_program *program = program_of(powers);
  adjit_derivative *d = compile_with(program, "f", reverse, binding(1, 2));
  assert_ok(adjit_redirect(d, compile_with(program, "f", reverse, binding(1, 3))));
  long m = 2;
  void **arguments = ARGUMENTS(VALUE(long, 2), &m, POINTER(samples(2)));
  const size_t counts[] = {0, 0, 2};
  adjit_discrepancy worst;
  assert_fails(adjit_check(d, arguments, counts, &worst), ADJIT_INVALID_ARGUMENT, "bound to 3");
  m = 3;
  assert_ok(adjit_check(d, arguments, counts, &worst));
  assert_true(worst.error < 1e-9);
}
