// Copies of programs.
#include "tests/support/hosts.h"

#define SLOPE "Reverse, Active, Active"

static adjit_program *copy_of(adjit_program *program) {
  adjit_program *copy = NULL;
  assert_ok(adjit_program_copy(program, &copy));
  return copy;
}

TEST(a_frozen_programs_copy_can_be_changed_and_has_variables_of_its_own) {
  static double offset = 10;
  adjit_program *program = program_of(SOURCE(
      extern double offset; volatile double k; __attribute__((constructor)) void start(void) {
        k += 2;
      } double f(double x) { return (k + offset) * x; }));
  assert_ok(adjit_program_add_symbol(program, "offset", &offset));
  adjit_derivative *d = compile(program, "f", SLOPE);
  *(double *)variable(program, "k") = 5;
  adjit_program *copy = copy_of(program);
  add_c(copy, "double f(double); double g(double x) { return f(x) * x; }", "-O2");
  assert_close(slope_at(compile(copy, "g", SLOPE), 1), 24);
  assert_close(slope_at(d, 1), 15);
  assert_fails(try_compile(program, "g", SLOPE), ADJIT_NOT_FOUND, "'g'");
  assert_fails(add_text(program, "@v = global i32 0"), ADJIT_FROZEN, "adjit_program_copy");
  assert_fails(add_text(copy, "@v = global i32 0"), ADJIT_FROZEN, "frozen");
  adjit_program_destroy(copy);
}

TEST(an_unfrozen_program_and_its_copy_go_their_own_ways) {
  adjit_program *program = empty_program(), *empty = copy_of(program);
  add_c(program, "double g(double); double f(double x) { return g(x); }", "-O2");
  adjit_program *copy = copy_of(program);
  add_c(program, "double g(double x) { return 2 * x; }", "-O2");
  add_c(copy, "double g(double x) { return 3 * x; }", "-O2");
  assert_close(slope_at(compile(copy, "f", SLOPE), 1), 3);
  assert_close(slope_at(compile(program, "f", SLOPE), 1), 2);
  assert_fails(try_compile(empty, "f", SLOPE), ADJIT_NOT_FOUND, "empty");
  adjit_program_destroy(copy);
  adjit_program_destroy(empty);
  assert_fails(adjit_program_copy(NULL, &copy), ADJIT_INVALID_ARGUMENT, "NULL");
  assert_null(copy);
}

static double rule(double x, const double *dx, double *dy, void *context) {
  (void)context;
  *dy = 42 * *dx;
  return x;
}
static void finalise(void *count) { ++*(int *)count; }

TEST(a_copy_shares_the_rules_so_far_and_a_finaliser_runs_once_after_both) {
  int shared = 0, later = 0;
  const char *spec = "Forward, Dual, Dual, Pure";
  adjit_program *program =
      program_of("__attribute__((weak)) double g(double x) { return x; } double h(double x) { return x; }");
  assert_ok(adjit_program_add_native_rule(program, "g", spec, (adjit_fn)rule, NULL, &shared, finalise));
  adjit_program *copy = copy_of(program);
  assert_ok(adjit_program_add_native_rule(program, "h", spec, (adjit_fn)rule, NULL, &later, finalise));
  destroy_now(program);
  assert_true(shared == 0 && later == 1);
  const char *const names[] = {"g", "h"};
  for (size_t i = 0; i < COUNT(names); i++) {
    double dy = 0;
    adjit_derivative *d = compile(copy, names[i], "Forward, Dual, Dual");
    WHOLE(d, double, double, double *, double *)(1, &(double){1}, &dy);
    assert_close(dy, i ? 1 : 42);
    destroy_now(d);
  }
  adjit_program_destroy(copy);
  assert_true(shared == 1 && later == 1);
}

TEST(a_copy_keeps_its_pointers_and_the_hosts_variables) {
  void *library = library_of(
      "double k = 2; double f(double x) { return k * x; } double g(double x) { return f(x) * k++; }", EMBED);
  adjit_program *program = empty_program();
  compile(program, add_pointer(program, symbol(library, "f")), SLOPE);
  adjit_program *copy = copy_of(program);
  destroy_now(program);
  assert_close(slope_at(compile(copy, add_pointer(copy, symbol(library, "g")), SLOPE), 1), 4);
  assert_close(slope_at(compile(copy, "f", SLOPE), 1), 3);
  assert_ptr_equal(variable(copy, "k"), symbol(library, "k"));
  adjit_program_destroy(copy);
}

TEST(a_frozen_program_refuses_a_pointer_and_a_failed_compilation_does_not_freeze) {
  void *libm = load("libm.so.6");
  adjit_program *program = empty_program();
  add_pointer(program, symbol(libm, "sin"));
  assert_fails(try_compile(program, "sin", "Reverse"), ADJIT_INVALID_ARGUMENT, "");
  add_pointer(program, symbol(libm, "exp"));
  compile(program, "sin", SLOPE);
  assert_fails(try_pointer(program, symbol(libm, "cos")), ADJIT_FROZEN, "frozen");
  assert_fails(try_compile(program, "cos", SLOPE), ADJIT_NOT_FOUND, "'cos'");
  assert_close(slope_at(compile(program, "exp", SLOPE), 1), exp(1));
}
