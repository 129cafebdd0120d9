// Closures with the signatures that optimisers want.
#include "tests/support/support.h"

#include <stdio.h>

static const char sums[] = SOURCE(
    double squares(long n, const double *x, double scale) {
      double sum = 0;
      for (long i = 0; i < n; i++) sum += scale * x[i] * x[i];
      return sum;
    } double cubes(long n, const double *x, double scale) {
      double sum = 0;
      for (long i = 0; i < n; i++) sum += scale * x[i] * x[i] * x[i];
      return sum;
    } float narrow(short n, float x) { return n * x; });
static const char gradient[] = "Reverse, Const, Duplicated, Const, Active";
static const char for_nlopt[] = "double (unsigned n, const double *x, double *grad, void *data)";
static const double one = 1, x[] = {2, 3};

static adjit_closure *closure_of(adjit_derivative *d, const char *signature, const char *arguments) {
  adjit_closure *closure = NULL;
  assert_ok(
      adjit_closure_create(d, signature, arguments, ARGUMENTS(VALUE(double, 10), POINTER(&one)), &closure));
  return closure;
}

TEST(a_gradient_may_be_uninitialised_or_null_and_the_closure_outlives_its_handle) {
  adjit_program *program = program_of(sums);
  adjit_derivative *d = compile(program, "squares", gradient);
  adjit_closure *closure = closure_of(d, for_nlopt, "n, x, double[n] grad, _, _");
  typedef double wanted(unsigned, const double *, double *, void *);
  wanted *f = (wanted *)adjit_closure_entry(closure);
  double grad[] = {NAN, 7, 7};
  assert_true(f(2, x, grad, NULL) == 130 && grad[0] == 40 && grad[1] == 60 && grad[2] == 7);
  assert_ok(adjit_redirect(d, compile(program, "cubes", gradient)));
  destroy_now(d);
  assert_true(f(2, x, NULL, NULL) == 350 && f(0, NULL, NULL, NULL) == 0);
  adjit_closure_destroy(closure);
}

TEST(parameters_are_reordered_and_ignored_and_a_bad_count_fails_the_call) {
  adjit_closure *closure =
      closure_of(compile(program_of(sums), "squares", "Reverse, 2, Const, Duplicated, Const, Const"),
                 "double evaluate(void *, const double *x, double *g, const int n, const double step)",
                 "n, x, double[n * 2] g, step");
  typedef double wanted(void *, const double *, double *, int, double);
  wanted *f = (wanted *)adjit_closure_entry(closure);
  double g[] = {7, 7, 7, 7, 7};
  assert_true(f(NULL, x, g, 2, 3) == 39 && g[3] == 0 && g[4] == 7);
  assert_true(isnan(f(NULL, x, g, -1, 3)));
  assert_fails(adjit_take_status(), ADJIT_INVALID_ARGUMENT, "negative");
  adjit_closure_destroy(closure);
}

TEST(arrays_may_be_members_of_structs_and_the_result_may_be_stored) {
  typedef struct {
    size_t size, stride;
    const double *data;
  } vector;
  adjit_closure *closure = closure_of(compile(program_of(sums), "squares", gradient),
                                      "void (const gsl_vector *x, void *params, double *f, gsl_vector *g)",
                                      "x@0, x@16, double[x@0] g@16, _, _ -> f");
  typedef void wanted(vector *, void *, double *, vector *);
  wanted *fdf = (wanted *)adjit_closure_entry(closure);
  double value = 0, g[] = {7, 7};
  fdf(&(vector){2, 1, x}, NULL, &value, &(vector){2, 1, g});
  assert_true(value == 130 && g[0] == 40 && g[1] == 60);
  fdf(&(vector){1, 1, x}, NULL, &value, NULL);
  assert_true(value == 40);
  fdf(NULL, NULL, &value, NULL);
  assert_true(isnan(value));
  assert_fails(adjit_take_status(), ADJIT_INVALID_ARGUMENT, "NULL");
  adjit_closure_destroy(closure);
}

static bool any_page_is_writable_and_executable(void) {
  FILE *maps = fopen("/proc/self/maps", "r");
  bool found = false;
  for (char line[1024]; maps && fgets(line, sizeof line, maps);) found |= strstr(line, " rwx") != NULL;
  assert_true(maps && fclose(maps) == 0);
  return found;
}

TEST(numbers_are_converted_if_they_fit_and_no_code_is_writable) {
  adjit_closure *closure =
      closure_of(compile(program_of(sums), "narrow", "Primal"), "double (double x, long n)", "n, x");
  typedef double wanted(double, long);
  wanted *f = (wanted *)adjit_closure_entry(closure);
  assert_true(f(0.5, -3) == -1.5 && isnan(f(0.5, 40000)));
  assert_fails(adjit_take_status(), ADJIT_INVALID_ARGUMENT, "40000");
  assert_false(any_page_is_writable_and_executable());
  adjit_closure_destroy(closure);
}

TEST(an_argument_map_that_does_not_fit_is_refused) {
  adjit_program *program = program_of(sums);
  adjit_derivative *d = compile(program, "squares", gradient);
  static const char *const cases[][3] = {{for_nlopt, "n, x, grad, _", "takes 5 arguments"},
                                         {for_nlopt, "n, x, grad, _, _, _", "takes 5 arguments"},
                                         {for_nlopt, "x, n, grad, _, _", "needs an integer"},
                                         {for_nlopt, "n, y, grad, _, _", "the name of one"},
                                         {for_nlopt, "n@0, x, grad, _, _", "only a pointer"},
                                         {for_nlopt, "n, x, double[n grad, _, _", "`]`"},
                                         {for_nlopt, "n, x, double[n*n*n*n*n] grad, _, _", "too many"},
                                         {for_nlopt, "n, x, grad, double[n] grad, _", "needs no pointer"},
                                         {for_nlopt, "n, x, grad, _, _ -> n", "a pointer to store"},
                                         {for_nlopt, "n, x, _, _, _", "argument 4"},
                                         {"int (int n, void *x)", "n, x, x, _, _", "result"},
                                         {"double (long double)", "", "expected a pointer"},
                                         {"double (int n, int n)", "", "two parameters"},
                                         {"double (int n", "", "`)`"},
                                         {"", "", "expected a pointer"}};
  adjit_closure *closure = NULL;
  for (size_t i = 0; i < COUNT(cases); i++)
    assert_fails(adjit_closure_create(d, cases[i][0], cases[i][1],
                                      ARGUMENTS(VALUE(double, 1), POINTER(&one), NULL), &closure),
                 ADJIT_INVALID_ARGUMENT, cases[i][2]);
  d = compile(program, "squares", "ReverseSplit, Const, Duplicated, Const, Active");
  assert_fails(adjit_closure_create(d, "void (void)", "", NULL, &closure), ADJIT_INVALID_ARGUMENT,
               "ADJIT_RECORD");
  assert_null(closure);
}
