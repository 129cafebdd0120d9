// The ready calls for array functions, and the check against differences.
#include "tests/support/support.h"

static const char rosenbrock[] = SOURCE(double f(long n, const double *x) {
  double sum = 0;
  for (long i = 0; i + 1 < n; i++)
    sum += 100 * (x[i + 1] - x[i] * x[i]) * (x[i + 1] - x[i] * x[i]) + (1 - x[i]) * (1 - x[i]);
  return sum;
});

static double rosenbrock_hessian(size_t n, const double *x, size_t i, size_t j) {
  if (i == j + 1 || j == i + 1) return -400 * x[i < j ? i : j];
  if (i != j) return 0;
  return (i ? 200 : 0) + (i + 1 < n ? 2 + (1200 * x[i] * x[i]) - (400 * x[i + 1]) : 0);
}

TEST(a_gradient_overwrites_its_answer_and_outlives_the_program) {
  adjit_program *program = program_of(rosenbrock);
  adjit_array_function *f = array_function(program, "f", 1, ADJIT_RESULT);
  destroy_now(program);
  static const double x[] = {-1.2, 1};
  double value = 0;
  double gradient[] = {9, 9};
  assert_ok(adjit_gradient(f, ARGUMENTS(VALUE(long, 2), POINTER(x)), 2, &value, gradient));
  assert_close(value, 24.2);
  assert_close(gradient[0], -215.6);
  assert_close(gradient[1], -88);
}

TEST(a_hessian_and_its_products_match_the_closed_form) {
  enum { N = 11 };
  adjit_array_function *f = array_function(program_of(rosenbrock), "f", 1, ADJIT_RESULT);
  double x[N];
  double vector[N];
  double product[N];
  double hessian[N][N];
  for (int i = 0; i < N; i++) {
    x[i] = sin(i + 1);
    vector[i] = i - 3;
  }
  void **arguments = ARGUMENTS(VALUE(long, N), POINTER(x));
  assert_ok(adjit_hessian(f, arguments, N, &hessian[0][0]));
  assert_ok(adjit_hessian_vector(f, arguments, N, vector, product));
  for (size_t i = 0; i < N; i++) {
    double sum = 0;
    for (size_t j = 0; j < N; j++) {
      assert_close(hessian[i][j], rosenbrock_hessian(N, x, i, j));
      sum += rosenbrock_hessian(N, x, i, j) * vector[j];
    }
    assert_close(product[i], sum);
  }
}

// It overwrites its input, and adds to its output: y[i] += sum over j of sin((i + 1) x[j]^2).
static const char waves[] = SOURCE(void f(double *y, long m, long n, double *x) {
  for (long j = 0; j < n; j++) x[j] *= x[j];
  for (long i = 0; i < m; i++)
    for (long j = 0; j < n; j++) y[i] += sin((i + 1) * x[j]);
});

static void check_jacobian(adjit_array_function *f, size_t m, size_t n) {
  double *x = zeros(n, sizeof *x);
  double *y = zeros(m, sizeof *y);
  double *jacobian = zeros(m * n, sizeof *jacobian);
  for (size_t j = 0; j < n; j++) x[j] = 0.1 * (double)(j + 1);
  y[0] = 100;
  assert_ok(adjit_jacobian(f, ARGUMENTS(POINTER(y), &m, &n, POINTER(x)), n, m, jacobian));
  for (size_t i = 0; i < m; i++) {
    double k = (double)i + 1;
    double value = i ? 0 : 100;
    for (size_t j = 0; j < n; j++) {
      assert_close(jacobian[(i * n) + j], 2 * k * x[j] * cos(k * x[j] * x[j]));
      value += sin(k * x[j] * x[j]);
    }
    assert_close(y[i], value);
  }
}

TEST(jacobians_of_every_shape_are_row_major_and_leave_the_input_alone) {
  adjit_array_function *f = array_function(program_of(waves), "f", 3, 0);
  static const size_t shapes[][2] = {{1, 1}, {20, 3}, {3, 20}, {11, 11}, {9, 30}};
  for (size_t i = 0; i < COUNT(shapes); i++) check_jacobian(f, shapes[i][0], shapes[i][1]);
}

TEST(a_scalar_output_may_be_written_through_a_pointer) {
  adjit_array_function *f = array_function(program_of(waves), "f", 3, 0);
  double x = 0.5;
  double y = 0;
  double value = 0;
  double slope = 0;
  double curvature = 0;
  void **arguments = ARGUMENTS(POINTER(&y), VALUE(long, 1), VALUE(long, 1), POINTER(&x));
  assert_ok(adjit_gradient(f, arguments, 1, &value, &slope));
  assert_ok(adjit_hessian(f, arguments, 1, &curvature));
  assert_close(value, sin(0.25));
  assert_close(slope, cos(0.25));
  assert_close(curvature, (2 * cos(0.25)) - sin(0.25));
}

// Each run has a factor of its own, as if it drew a random number. The first is 2.
static const char drawing[] = SOURCE(
    static double cubes(double factor, long n, long m, const double *x, double *y) {
      for (long i = 0; i < n; i++) y[i % m] += factor * x[i] * x[i] * x[i];
      return y[0];
    } int runs = 1;
    void counts(long n, long m, double *x, double *y, int *unused) {
      cubes(++runs, n, m, x, y);
    } void seeded(long n, long m, double *x, double *y, int *state) { cubes(++*state, n, m, x, y); });

static void check_one_run(const char *function, size_t n, size_t m) {
  adjit_program *program = program_of(drawing);
  adjit_array_function *f = array_function(program, function, 2, 3);
  double *x = zeros(n, sizeof *x), *y = zeros(m, sizeof *y), *matrix = zeros(n * n, sizeof *matrix);
  int *runs = variable(program, "runs");
  for (size_t j = 0; j < n; j++) x[j] = (double)j + 1;
  void **arguments = ARGUMENTS(&n, &m, POINTER(x), POINTER(y), POINTER(runs));
  assert_ok(m == 1 ? adjit_hessian(f, arguments, n, matrix) : adjit_jacobian(f, arguments, n, m, matrix));
  assert_int_equal(*runs, 2);
  for (size_t j = 0; j < n; j++) y[j % m] -= 2 * x[j] * x[j] * x[j];
  for (size_t i = 0; i < m; i++) assert_close(y[i], 0);
  const size_t rows = m == 1 ? n : m;
  for (size_t i = 0; i < rows; i++)
    for (size_t j = 0; j < n; j++)
      assert_close(matrix[(i * n) + j], j % rows == i ? 6 * x[j] * (m == 1 ? 2 : x[j]) : 0);
}

TEST(a_matrix_of_several_passes_comes_from_one_run_of_the_function) {
  check_one_run("counts", 20, 20);
  check_one_run("seeded", 30, 9);
  check_one_run("counts", 11, 1);
}

TEST(a_plan_keeps_what_is_given_and_splits_only_several_passes_with_effects) {
  static const struct {
    size_t n, m;
    bool may_rerun;
    adjit_plan given, wanted;
  } cases[] = {{6, 3, false, {0}, {ADJIT_FORWARD, 8, false}},
               {7, 3, false, {0}, {ADJIT_REVERSE, 4, false}},
               {9, 9, true, {0}, {ADJIT_FORWARD, 8, false}},
               {9, 9, false, {0}, {ADJIT_FORWARD, 8, true}},
               {7, 3, false, {ADJIT_FORWARD, 5, false}, {ADJIT_FORWARD, 5, true}}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    adjit_plan plan = cases[i].given;
    assert_ok(adjit_plan_jacobian(cases[i].n, cases[i].m, cases[i].may_rerun, &plan));
    assert_int_equal(plan.direction, cases[i].wanted.direction);
    assert_int_equal(plan.width, cases[i].wanted.width);
    assert_int_equal(plan.split, cases[i].wanted.split);
  }
}

TEST(passes_give_the_jacobian_of_several_inputs_and_outputs_of_mixed_types) {
  adjit_program *program =
      program_of("double f(float s, double *x) { x[0] *= s * x[1]; return x[0] * x[0]; }");
  static const char *const specs[] = {[ADJIT_FORWARD] = "Forward, 2, Dual, Dual, Dual",
                                      [ADJIT_REVERSE] = "Reverse, 2, Active, Duplicated, Active"};
  for (adjit_direction direction = ADJIT_FORWARD; direction <= ADJIT_REVERSE; direction++) {
    const double initial[] = {2, 3};
    double x[] = {2, 3}, dx[2][2], dy[2], matrix[3][3];
    float s = 5, ds[2];
    adjit_block blocks[] = {{1, sizeof s, ds, NULL, NULL, true, false},
                            {2, sizeof *x, dx, x, initial, true, true},
                            {1, sizeof *dy, dy, NULL, NULL, false, true}};
    adjit_passes passes = {.plan = {direction, 2, false},
                           .blocks = blocks,
                           .block_count = COUNT(blocks),
                           .matrix = matrix,
                           .element_size = sizeof(double)};
    const adjit_derivative *d = compile(program, "f", specs[direction]);
    while (adjit_passes_advance(&passes) == ADJIT_OK && !passes.finished)
      assert_ok(
          adjit_call(d, ADJIT_WHOLE, NULL, ARGUMENTS(&s, POINTER(ds), POINTER(x), POINTER(dx), POINTER(dy))));
    assert_int_equal(passes.begun, 2);
    assert_memory_equal(matrix, ((double[]){6, 15, 10, 0, 0, 1, 360, 900, 600}), sizeof matrix);
    blocks[0].element_size = 2;
    passes.finished = false;
    assert_fails(adjit_passes_advance(&passes), ADJIT_INVALID_ARGUMENT, "block 0");
  }
}

TEST(the_default_input_is_no_output_and_is_in_doubt_where_it_may_be_one) {
  enum { OUTPUT = ADJIT_ROLE_OUTPUT, INPUT = ADJIT_ROLE_INPUT, FIRST = INPUT | ADJIT_ROLE_FIRST_INPUT };
  const adjit_operand none = {0}, number = {.floating = true},
                      read = {.floating = true, .is_array = true, .read = true},
                      written = {.floating = true, .is_array = true, .written = true, .written_first = true},
                      updated = {.floating = true, .is_array = true, .read = true, .written = true},
                      scratch = {true, true, true, true, true};
  const struct {
    adjit_operand operands[4];
    unsigned wanted[4];
  } cases[] = {{{none, written, read, none}, {0, OUTPUT, FIRST, 0}},
               {{updated, read, number, number}, {FIRST, INPUT, INPUT, OUTPUT}},
               {{updated, number, read, none}, {FIRST | OUTPUT, INPUT, FIRST, 0}},
               {{scratch, read, read, number}, {FIRST, FIRST, INPUT, OUTPUT}}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    unsigned roles[4];
    assert_ok(adjit_default_roles(cases[i].operands, 3, roles));
    assert_memory_equal(roles, cases[i].wanted, sizeof roles);
  }
}

TEST(a_signature_says_whether_a_function_may_be_run_again) {
  adjit_program *program = program_of(SOURCE(
      int counter; int *somewhere; double unknown(double); double pure(long n, double *x) {
        double *copy = malloc(n * sizeof *copy);
        if (!copy) abort();
        for (long i = 0; i < n; i++) copy[i] = exp(x[i]) * counter;
        x[0] = copy[n / 2];
        free(copy);
        return x[1];
      } void counts(void) { counter++; } void points(void) { *somewhere = 1; } void reaches(int **p) {
        **p = 1;
      } double draws(void) { return drand48(); } void prints(double x) {
        printf("%g", x);
      } void frees(double *x) { free(x); } double calls(double x) {
        return unknown(x);
      } void calls_back(void (*f)(void)) { f(); } int watches(volatile int *p) {
        return *p;
      } static int (*const table[])(void) = {rand, getchar};
      int (*chosen)(void) = rand; int looks_up(int i) { return table[i](); } int follows(void) {
        return chosen();
      } long times(void) { return __builtin_ia32_rdtsc(); }));
  static const char *const names[] = {"pure",   "counts",   "points", "reaches",    "draws",
                                      "prints", "frees",    "calls",  "calls_back", "watches",
                                      "times",  "looks_up", "follows"};
  for (size_t i = 0; i < COUNT(names); i++) {
    adjit_signature *signature = NULL;
    assert_ok(adjit_program_describe(program, names[i], &signature));
    const bool has_effects = adjit_signature_has_effects(signature);
    adjit_signature_destroy(signature);
    if (has_effects != (i > 0)) fail_msg("wrong about '%s'", names[i]);
  }
}

TEST(roles_and_sizes_that_do_not_fit_are_refused) {
  adjit_program *program =
      program_of("void f(long n, double *x, float *y) { *y = x[n]; } double g(double *x) { return *x; }");
  adjit_array_function *f = NULL;
  assert_fails(adjit_array_function_create(program, "f", 0, 1, NULL, &f), ADJIT_INVALID_ARGUMENT,
               "parameter 0");
  assert_fails(adjit_array_function_create(program, "f", 1, 2, NULL, &f), ADJIT_INVALID_ARGUMENT,
               "parameter 2");
  assert_fails(adjit_array_function_create(program, "f", 1, 3, NULL, &f), ADJIT_INVALID_ARGUMENT,
               "no parameter 3");
  assert_fails(adjit_array_function_create(program, "f", 1, 1, NULL, &f), ADJIT_INVALID_ARGUMENT,
               "two arrays");
  assert_fails(adjit_array_function_create(program, "f", 1, ADJIT_RESULT, NULL, &f), ADJIT_INVALID_ARGUMENT,
               "returns void");
  assert_fails(adjit_array_function_create(program, "h", 0, 1, NULL, &f), ADJIT_NOT_FOUND, "'h'");
  f = array_function(program, "g", 0, ADJIT_RESULT);
  double x[2] = {0};
  assert_fails(adjit_jacobian(f, ARGUMENTS(POINTER(x)), 1, 2, x), ADJIT_INVALID_ARGUMENT, "1 values to 2");
  assert_fails(adjit_gradient(f, ARGUMENTS(POINTER(NULL)), 1, NULL, x), ADJIT_INVALID_ARGUMENT, "argument 0");
}

// With `flaw` set, the derivative of y[1] with respect to x[2] lacks that much.
static const char flawed[] =
    SOURCE(double adjit_stop_gradient(double); double f(double flaw, const double *x, double s, double *y) {
      y[0] = x[0] * x[1] * s;
      y[1] = sin(x[2]) + flaw * adjit_stop_gradient(x[2]);
      return y[0] * s;
    });

TEST(the_check_passes_a_right_derivative_and_locates_a_wrong_entry_in_every_mode) {
  static const char *const specs[] = {"Forward, 4, Const, Dual, Dual, Dual, DualOnly",
                                      "ForwardSplit, Const, Dual, Dual, Dual, Dual",
                                      "Reverse, Const, Duplicated, Active, DuplicatedOnly, Active",
                                      "ReverseSplit, 2, Const, Duplicated, Active, Duplicated, Active"};
  adjit_program *program = program_of(flawed);
  double x[] = {1, 2, 3};
  double y[2] = {0};
  double flaw = 0;
  void **arguments = ARGUMENTS(&flaw, POINTER(x), VALUE(double, 4), POINTER(y));
  const size_t counts[] = {0, 3, 0, 2};
  for (size_t i = 0; i < COUNT(specs); i++) {
    adjit_derivative *d = compile(program, "f", specs[i]);
    adjit_discrepancy worst;
    flaw = 0;
    assert_ok(adjit_check(d, arguments, counts, &worst));
    assert_within(worst.error, 0, 1e-9);
    flaw = 0.5;
    assert_ok(adjit_check(d, arguments, counts, &worst));
    assert_true(worst.output == 3 && worst.output_index == 1 && worst.input == 1 && worst.input_index == 2);
    assert_close(worst.derivative, cos(3));
    assert_within(worst.difference, cos(3) + 0.5, 1e-9);
    assert_true(y[0] == 0 && x[2] == 3);
  }
}

TEST(the_check_takes_a_higher_order_and_refuses_what_is_not_double) {
  adjit_program *program =
      program_of("double f(const double *x) { return exp(x[0] * x[1]); } float g(float x) { return x; }");
  adjit_derivative *second =
      differentiate(compile(program, "f", "Reverse, Duplicated, Active"), "Forward, Dual, Dual, Dual, Dual");
  double x[] = {0.3, 0.8};
  double dx[2] = {0};
  adjit_discrepancy worst;
  assert_ok(adjit_check(second, ARGUMENTS(POINTER(x), POINTER(dx), POINTER(VALUE(double, 2))),
                        (size_t[]){2, 2, 1}, &worst));
  assert_within(worst.error, 0, 1e-9);
  assert_fails(
      adjit_check(compile(program, "g", "Reverse, Active, Active"), ARGUMENTS(VALUE(float, 1)), NULL, &worst),
      ADJIT_INVALID_ARGUMENT, "is float");
}
