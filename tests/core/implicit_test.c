// Implicit functions. Each solver of tests/data/implicit.h comes to exp(p), which is its own derivative.
#include "tests/support/support.h"

#include <stdlib.h>

static const char forward[] = "Forward, Dual, Dual", reverse[] = "Reverse, Active, Active";
static const double point = 0.3;

static adjit_program *with_solvers(const char *source, const char *level) {
  return program_with(format("#include \"tests/data/implicit.h\"\n%s", source),
                      format("%s -g -w -I%s", level, ADJIT_SOURCE_DIR));
}

// LLVM's optimiser would take most of the time.
static adjit_derivative *quick(adjit_program *program, const char *function, const char *spec) {
  return compile_with(program, function, spec, without("llvm"));
}

static void check_reverse(adjit_program *program, const char *function) {
  assert_close(slope_at(quick(program, function, reverse), point), exp(point));
  assert_ok(adjit_take_status());
}

static void check_forward(adjit_program *program, const char *function) {
  double dp[3] = {1, 0, -2}, dy[3] = {0};
  const adjit_derivative *wide = compile(program, function, "Forward, 3, Dual, Dual");
  assert_close(WHOLE(wide, double, double, double *, double *)(point, dp, dy), exp(point));
  for (size_t i = 0; i < COUNT(dp); i++) assert_close(dy[i], dp[i] * exp(point));
}

// Returns the size of the tape.
static size_t check_split(const adjit_derivative *split, bool is_reverse, adjit_tape *tape) {
  double in[2] = {1, 3}, out[2] = {0}, *dp = is_reverse ? out : in, *dy = is_reverse ? in : out;
  ENTRY(split, ADJIT_RECORD, double, double, double *, double *, adjit_tape *)(point, dp, dy, tape);
  const size_t size = adjit_tape_size(tape);
  for (int replay = 0; replay < 2; replay++) {
    out[0] = out[1] = 0;
    ENTRY(split, ADJIT_REPLAY, void, double, double *, double *, adjit_tape *)(point, dp, dy, tape);
    for (size_t i = 0; i < COUNT(in); i++) assert_close(out[i], in[i] * exp(point));
  }
  return size;
}

static void check_first_order(const char *function, const char *level) {
  adjit_program *program = with_solvers("", level);
  check_reverse(program, function);
  check_forward(program, function);
  check_split(quick(program, function, "ForwardSplit, 2, Dual, Dual"), false, new_tape());
  const adjit_derivative *split = quick(program, function, "ReverseSplit, 2, Active, Active");
  adjit_tape *tape = new_tape();
  const size_t size = check_split(split, true, tape);
  *(int *)variable(program, "iterations") *= 10;
  assert_int_equal(check_split(split, true, tape), size);
}

// The first order computes b = f'(p) a, or adds f'(p) b to a.
static void check_second_order(const char *function, const char *first, const char *second) {
  const adjit_derivative *inner = quick(with_solvers("", "-O2"), function, first);
  const bool is_forward = second == forward;
  const adjit_derivative *outer =
      differentiate(inner, is_forward ? "Forward, Dual, Dual, Dual, Dual"
                                      : "Reverse, Active, Duplicated, Duplicated, Active");
  double dp = is_forward, in[2] = {1, 0}, out[2] = {0, !is_forward}, result = 0;
  double *a = first == forward ? in : out, *b = first == forward ? out : in;
  WHOLE(outer, double, double, double *, double *, double *, double *, double *, double *)
  (point, &dp, &a[0], &a[1], &b[0], &b[1], &result);
  assert_close(is_forward ? out[1] : dp, exp(point));
}

TEST(a_scalar_root_has_its_derivative_in_every_mode_and_a_tape_of_one_size) {
  check_first_order("newton", "-O2");
}
TEST(so_has_the_solution_of_a_system) { check_first_order("dense", "-O0"); }
TEST(so_has_a_fixed_point) { check_first_order("fixed_point", "-O2"); }
TEST(so_has_a_system_with_its_own_linear_solver) { check_first_order("own_solver", "-O2"); }

TEST(second_derivatives_are_right_in_any_pair_of_modes) {
  check_second_order("warm_start", reverse, reverse);
  check_second_order("extremum", forward, forward);
  check_second_order("dense", reverse, forward);
  check_second_order("own_solver", forward, reverse);
  check_second_order("fixed_point", reverse, reverse);
}

TEST(a_third_derivative_is_right) {
  const adjit_derivative *first = quick(with_solvers("", "-O2"), "by_product", "Forward, Dual, DualOnly");
  const adjit_derivative *second = differentiate(first, "Forward, Dual, Const, Dual, None");
  const adjit_derivative *third = differentiate(second, "Forward, Dual, Const, Const, Dual, Dual, None");
  double one = 1, y[4] = {0};
  WHOLE(third, void, double, double *, double *, double *, double *, double *, double *, double *)
  (point, &one, &one, &one, &y[0], &y[1], &y[2], &y[3]);
  for (size_t i = 0; i < COUNT(y); i++) assert_close(y[i], exp(point));
}

TEST(the_markers_serve_wherever_they_stand) {
  static const char *const functions[] = {"extremum",          "solved_beforehand",      "nested",
                                          "through_a_wrapper", "in_a_loop_with_globals", "with_scratch"};
  adjit_program *program = with_solvers("", "-O1");
  for (size_t i = 0; i < COUNT(functions); i++) check_reverse(program, functions[i]);
}

static void from_library(size_t n, double *x, const double *p) { x[n - 1] = exp(*p); }

TEST(a_solver_needs_no_body) {
  static const char source[] = SOURCE(
      void from_library(size_t n, double *x, void *p); static void equation(
          size_t n, const double *x, double *r, void *p) { *r = log_less(*x, p); } double f(double p) {
        double x = 0;
        adjit_solve(1, &x, from_library, equation, &p, 0);
        return x;
      });
  adjit_program *program = with_solvers(source, "-O2");
  assert_ok(adjit_program_add_symbol(program, "from_library", (void *)from_library));
  check_reverse(program, "f");
}

TEST(without_a_derivative_the_markers_only_run_the_solver) {
  adjit_program *program = with_solvers("", "-O2");
  static const char *const functions[] = {"newton", "extremum", "dense", "fixed_point", "own_solver"};
  for (size_t i = 0; i < COUNT(functions); i++)
    assert_close(WHOLE(quick(program, functions[i], "Primal, Const, Const"), double, double)(point),
                 exp(point));
}

TEST(a_marker_within_one_of_enzymes_has_a_second_derivative) {
  adjit_program *program = with_solvers("double __enzyme_autodiff(void *, double); double f(double p) { "
                                        "return __enzyme_autodiff(own_solver, p); }",
                                        "-O2");
  check_reverse(program, "f");
}

static const char troubled[] = SOURCE(
    static double square_less(double x, void *p) {
      return x * x - *(double *)p;
    } static void squares(size_t n, const double *x, double *r, void *p) {
      r[0] = x[0] + x[1];
      r[1] = square_less(x[1], p);
    } static void redundant(size_t n, const double *x, double *r, void *p) {
      r[0] = 0.1 * x[0] + 0.3 * x[1] - *(double *)p;
      r[1] = 0.7 * x[0] + 2.1 * x[1] - 7 * *(double *)p;
    } static void doubling(size_t n, const double *x, double *y, void *p) {
      *y = 2 * *x - *(double *)p;
    } double guess = 0,
    tolerance = 0;
    double scalar(double p) {
      return adjit_root(guess, square_less, &p, tolerance);
    } double system_of_two(double p) {
      double x[] = {-guess, guess};
      adjit_solve(2, x, NULL, squares, &p, tolerance);
      return x[1];
    } double rank_one(double p) {
      double x[] = {10 * p, 0};
      adjit_solve(2, x, NULL, redundant, &p, 0);
      return x[1];
    } double repelling(double p) {
      double x = guess;
      adjit_fixed_point(1, &x, NULL, doubling, &p, 0);
      return x;
    });

static adjit_status status_at(adjit_program *program, const adjit_derivative *derivative, double p,
                              double guess) {
  double dp = 1, dy = 1;
  *(double *)variable(program, "guess") = guess;
  WHOLE(derivative, double, double, double *, double *)(p, &dp, &dy);
  return adjit_take_status();
}

TEST(a_false_solution_or_a_multiple_root_fails_the_entry) {
  static const char *const functions[] = {"scalar", "system_of_two"};
  adjit_program *program = with_solvers(troubled, "-O2");
  for (size_t i = 0; i < COUNT(functions); i++) {
    const adjit_derivative *d = quick(program, functions[i], forward);
    *(double *)variable(program, "tolerance") = 0;
    assert_ok(status_at(program, d, 4, 2));
    assert_fails(status_at(program, d, 4, 2.01), ADJIT_NOT_DIFFERENTIABLE, "residual isn't small");
    assert_fails(status_at(program, d, 4, NAN), ADJIT_NOT_DIFFERENTIABLE, "residual isn't small");
    assert_fails(status_at(program, d, 0, 0), ADJIT_NOT_DIFFERENTIABLE, "singular");
    assert_fails(status_at(program, d, 0, 1e-9), ADJIT_NOT_DIFFERENTIABLE, "singular");
    assert_contains(adjit_last_error(), format("'%s' at ", functions[i]));
    *(double *)variable(program, "tolerance") = 0.1;
    assert_ok(status_at(program, d, 4, 2.01));
  }
  assert_fails(status_at(program, quick(program, "rank_one", reverse), 1, 0), ADJIT_NOT_DIFFERENTIABLE,
               "singular");
}

TEST(a_fixed_point_must_be_one_and_attract) {
  adjit_program *program = with_solvers(troubled, "-O2");
  const adjit_derivative *d = quick(program, "repelling", reverse);
  assert_fails(status_at(program, d, 1, 2), ADJIT_NOT_DIFFERENTIABLE, "still moves");
  assert_fails(status_at(program, d, 1, 1), ADJIT_NOT_DIFFERENTIABLE, "doesn't contract");
}

TEST(what_no_site_can_serve_is_refused_with_a_remedy) {
  adjit_program *program = with_solvers(
      SOURCE(
          adjit_scalar_function * chosen; double unknown(double);
          double at_run_time(double p) { return adjit_root(1, chosen, &p, 0); } double mistyped(double p) {
            return adjit_root(1, (adjit_scalar_function *)newton, &p, 0);
          } static double opaque(double x, void *p) { return unknown(x); } double underivable(double p) {
            return adjit_root(1, opaque, &p, 0);
          } static double again(double x, void *p) {
            return adjit_root(x, again, p, 0);
          } double endless(double p) { return again(1, &p); }),
      "-O0");
  assert_ok(adjit_program_add_symbol(program, "unknown", (void *)sin));
  assert_fails(try_compile(program, "at_run_time", reverse), ADJIT_NOT_DIFFERENTIABLE, "name it in the call");
  assert_fails(try_compile(program, "mistyped", reverse), ADJIT_NOT_DIFFERENTIABLE,
               "declare it as double (double x");
  assert_fails(try_compile(program, "underivable", reverse), ADJIT_NOT_DIFFERENTIABLE,
               "a derivative of 'opaque'");
  assert_fails(try_compile(program, "endless", reverse), ADJIT_NOT_DIFFERENTIABLE,
               "the nesting has no bound");
}

TEST(maps_solve_a_system_for_each_item_and_compile_for_gpus) {
  static const char source[] = SOURCE(double f(const double *p, double shift) {
    double x[3], sum = *p + shift;
    adjit_solve(3, x, relax, chain, &(problem){p, 0}, 0);
    return x[0] * warm_start(shift) + fixed_point(sum);
  });
  static const char spec[] = "Reverse, Duplicated, Const, Active";
  adjit_program *program = with_solvers(source, "-O2");
  adjit_device *device = NULL;
  adjit_stream *stream = NULL;
  adjit_map *map = NULL;
  assert_ok(adjit_map_compile(program, "f", spec, "sm_80", (size_t[]){0}, 1, NULL, &map));
  adjit_map_destroy(map);
  assert_ok(
      adjit_map_compile(program, "f", "Primal, Const, Const, Const", "sm_80", (size_t[]){0}, 1, NULL, &map));
  adjit_map_destroy(map);
  assert_ok(adjit_device_open("cpu:2", &device));
  assert_ok(adjit_stream_create(device, &stream));
  assert_ok(adjit_map_compile(program, "f", spec, adjit_device_target(device), (size_t[]){0}, 1, NULL, &map));
  double p = point, dp = 0, shifts[] = {0, -0.5}, seed = 1, values[2];
  const adjit_array arguments[] = {{&p, 0, sizeof p, false},
                                   {&dp, 0, sizeof dp, false},
                                   {shifts, sizeof *shifts, sizeof shifts, false},
                                   {&seed, 0, sizeof seed, false}};
  assert_ok(adjit_map_launch(map, stream, ADJIT_WHOLE, COUNT(shifts),
                             &(adjit_array){values, sizeof *values, sizeof values, false}, arguments, NULL));
  assert_close(dp, 2 * (exp(point) + exp(point - 0.5)));
  adjit_map_destroy(map);
  adjit_stream_destroy(stream);
  adjit_device_destroy(device);
}
