// Exceptions that compiled code throws, which the function catches or lets go. tests/data/throwers.cpp has
// both sides.
#include "tests/support/hosts.h"

#define THROWERS ADJIT_SOURCE_DIR "/tests/data/throwers.cpp"
#define SLOPE "Reverse, Const, Active, Active"

enum { NOTHING, CLASS, INTEGER, ADDRESS, STORED, UNEXPECTED };
static const char adjit[] = ADJIT_BUILD_DIR "/adjit";
static const double factors[] = {2, 3, 5, 30, 7};

static void *host(const char *name) {
  static void *library;
  if (!library) library = load(library_file("-DHOST -lstdc++", FILES(THROWERS)));
  return symbol(library, name);
}

static adjit_program *throwers(const char *level) {
  adjit_program *program = program_with("#include \"" THROWERS "\"", format("-xc++ %s", level));
  assert_ok(adjit_program_add_symbol(program, "risk", host("risk")));
  return program;
}

static void assert_no_exception_is_left(void) {
  assert_int_equal(((int (*)(void))host("exceptions_left"))(), 0);
}

static double slope_for(const adjit_derivative *d, long kind, double x) {
  double dx = 0;
  assert_ok(adjit_call(d, ADJIT_WHOLE, NULL, ARGUMENTS(&kind, &x, POINTER(&dx), POINTER(VALUE(double, 1)))));
  return dx;
}

static adjit_status try_slope(const adjit_derivative *d, long kind) {
  return adjit_call(d, ADJIT_WHOLE, NULL,
                    ARGUMENTS(&kind, VALUE(double, 1), POINTER(VALUE(double, 0)), POINTER(VALUE(double, 1))));
}

TEST(an_external_functions_exception_is_caught_by_its_type_after_destructors_and_a_rethrow) {
  for (int optimised = 0; optimised < 2; optimised++) {
    adjit_program *program = throwers(optimised ? "-O2" : "-O0");
    adjit_derivative *d = compile(program, "catching", SLOPE);
    for (long kind = NOTHING; kind < UNEXPECTED; kind++)
      assert_close(slope_for(d, kind, 2), factors[kind] * 12);
    assert_int_equal(*(long *)variable(program, "destroyed"), 1 + (4 * 11));
    assert_fails(try_slope(d, UNEXPECTED), ADJIT_EXCEPTION, "of the type char");
    assert_int_equal(*(long *)variable(program, "destroyed"), 1 + (5 * 11));
    assert_no_exception_is_left();
  }
}

TEST(it_is_caught_in_the_other_modes_and_orders) {
  adjit_program *program = throwers("-O2");
  adjit_derivative *forward = compile(program, "catching", "Forward, 2, Const, Dual, Dual"),
                   *split = compile(program, "catching", "ReverseSplit, Const, Active, Active"),
                   *second = differentiate(compile(program, "catching", SLOPE),
                                           "Forward, Const, Dual, Dual, Const, Const");
  adjit_tape *tape = new_tape();
  for (long kind = NOTHING; kind < UNEXPECTED; kind++) {
    double lanes[] = {1, -1}, tangents[2], dx = 0, ddx = 0, one = 1;
    WHOLE(forward, double, long, double, double *, double *)(kind, 2, lanes, tangents);
    assert_close(tangents[1], factors[kind] * -12);
    for (adjit_part part = ADJIT_RECORD; part <= ADJIT_REPLAY; part++)
      assert_ok(adjit_call(split, part, NULL,
                           ARGUMENTS(&kind, VALUE(double, 2), POINTER(&dx), POINTER(&one), POINTER(tape))));
    assert_close(dx, factors[kind] * 12);
    WHOLE(second, double, long, double, double *, double *, double *, double *)(kind, 3, &one, &dx, &ddx,
                                                                                &one);
    assert_close(ddx, factors[kind] * 18);
  }
  assert_int_equal(*(long *)variable(program, "destroyed"), 3 * (1 + (4 * 11)));
}

TEST(it_is_caught_from_a_call_through_a_pointer) {
  adjit_derivative *d = compile(throwers("-O2"), "through_pointer", SLOPE);
  assert_close(slope_for(d, (long)host("risk"), 2), 20);
}

TEST(it_is_caught_from_a_function_that_is_inactive) {
  adjit_program *program = program_with(
      "extern \"C\" [[gnu::weak]] double checked(long kind, double x) { if (kind) throw 5; return x; }"
      "extern \"C\" double f(long kind, double x) { try { return x * checked(kind, x); } catch (int n) { "
      "return n * x; } }",
      "-xc++ -O2");
  assert_ok(adjit_program_add_inactive(program, "checked"));
  const adjit_derivative *d = compile(program, "f", SLOPE);
  assert_close(slope_for(d, NOTHING, 2), 2);
  assert_close(slope_for(d, INTEGER, 2), 5);
}

TEST(it_is_caught_from_a_rule_for_numbers) {
  adjit_program *program = program_with(
      "extern \"C\" { [[gnu::weak]] double g(long kind, double x) { if (kind) throw 5; return x; }"
      "double rule(long kind, double x, double dx, double *dy) noexcept(false) { *dy = 7 * dx; return "
      "g(kind, x); }"
      "double f(long kind, double x) { try { return g(kind, x); } catch (int n) { return n * x; } } }",
      "-xc++ -O2");
  assert_ok(adjit_program_add_rule(program, "g", "Forward, Const, Dual, Dual, Pure, Sole", "rule", NULL));
  const adjit_derivative *reverse = compile(program, "f", SLOPE),
                         *forward = compile(program, "f", "Forward, Const, Dual, Dual");
  for (long kind = 0; kind < 2; kind++) {
    double tangent = 0;
    WHOLE(forward, double, long, double, double *, double *)(kind, 2, VALUE(double, 1), &tangent);
    assert_close(tangent, kind ? 5 : 7);
    assert_close(slope_for(reverse, kind, 2), kind ? 5 : 7);
  }
}

TEST(one_that_escapes_runs_destructors_that_are_virtual_or_only_store_a_pointer) {
  static const char *const guards[] = {
      "struct Base { virtual ~Base() {} }; struct Own : Base { ~Own() { *place = nullptr; } };"
      "struct Guard { Base *volatile owned = new Own; ~Guard() { delete owned; } };",
      "struct Guard { ~Guard() { *place = nullptr; } };"};
  for (size_t i = 0; i < COUNT(guards); i++) {
    adjit_program *program =
        program_with(format("extern \"C\" { long risk(long); void *mark = &mark, **place = &mark; } %s"
                            "extern \"C\" double f(long kind, double x) { Guard g; return x * risk(kind); }",
                            guards[i]),
                     "-xc++ -O2");
    assert_ok(adjit_program_add_symbol(program, "risk", host("risk")));
    assert_fails(try_slope(compile(program, "f", SLOPE), CLASS), ADJIT_EXCEPTION, "refused");
    assert_null(*(void **)variable(program, "mark"));
  }
}

TEST(one_that_escapes_gives_a_status_with_its_type_and_text) {
  adjit_program *program = throwers("-O2");
  adjit_derivative *d = compile(program, "passing", SLOPE);
  assert_fails(try_slope(d, CLASS), ADJIT_EXCEPTION, "threw an exception of the type Refusal: refused");
  assert_fails(try_slope(d, STORED), ADJIT_EXCEPTION, "of the type int");
  assert_fails(try_slope(d, ADDRESS), ADJIT_EXCEPTION, "of the type Refusal*");
  assert_fails(adjit_call(compile(program, "passing", "Primal"), ADJIT_WHOLE, NULL,
                          ARGUMENTS(VALUE(long, CLASS), VALUE(double, 1))),
               ADJIT_EXCEPTION, "refused");
  double x = 1, gradient = 0;
  assert_fails(adjit_gradient(array_function(program, "of_array", 1, ADJIT_RESULT),
                              ARGUMENTS(VALUE(long, CLASS), POINTER(&x)), 1, NULL, &gradient),
               ADJIT_EXCEPTION, "refused");
  assert_close(slope_for(d, NOTHING, 2), 24);
  assert_int_equal(*(long *)variable(program, "destroyed"), 6);
  assert_no_exception_is_left();
}

// A C compiler takes it that no call unwinds, so such an entry has no chance to leave its tape.
TEST(one_that_passes_through_c_leaves_the_tape_fit_for_the_next_record) {
  adjit_program *program =
      program_of("long risk(long); double f(long kind, double x) { return sin(x * risk(kind)); }");
  assert_ok(adjit_program_add_symbol(program, "risk", host("risk")));
  adjit_derivative *d = compile(program, "f", "ReverseSplit, Const, Active, Active");
  long kind = CLASS;
  double dx = 0;
  void **arguments =
      ARGUMENTS(&kind, VALUE(double, 0), POINTER(&dx), POINTER(VALUE(double, 1)), POINTER(new_tape()));
  assert_fails(adjit_call(d, ADJIT_RECORD, NULL, arguments), ADJIT_EXCEPTION, "refused");
  assert_fails(adjit_call(d, ADJIT_REPLAY, NULL, arguments), ADJIT_INVALID_ARGUMENT, "holds no recording");
  kind = NOTHING;
  assert_ok(adjit_call(d, ADJIT_RECORD, NULL, arguments));
  assert_ok(adjit_call(d, ADJIT_REPLAY, NULL, arguments));
  assert_close(dx, 2);
}

TEST(a_host_that_calls_an_entry_itself_can_catch) {
  int (*caught_from)(adjit_fn) = (int (*)(adjit_fn))host("caught_from");
  assert_int_equal(caught_from(adjit_entry(compile(throwers("-O2"), "catching", SLOPE), ADJIT_WHOLE)), 'c');
  assert_no_exception_is_left();
}

TEST(a_constructor_that_throws_fails_the_compilation) {
  adjit_program *program =
      program_with("extern \"C\" { long risk(long), k = risk(1); long f() { return k; } }", "-xc++");
  assert_ok(adjit_program_add_symbol(program, "risk", host("risk")));
  assert_fails(try_compile(program, "f", "Primal"), ADJIT_EXCEPTION,
               "a constructor threw an exception of the type Refusal");
  assert_fails(try_compile(program, "f", "Primal"), ADJIT_EXCEPTION, "start afresh");
}

#define THROWS_IF_NEGATIVE                                                                                   \
  "#include <exception>\nextern \"C\" double f(double x) { if (x < 0) throw std::bad_exception(); return "   \
  "x; }"

TEST(the_command_reports_an_exception) {
  const char *source = source_file("f.cpp", THROWS_IF_NEGATIVE "int main(int n, char **) { return f(-n); }");
  const outcome done[] = {run((const char *[]){adjit, "eval", source, "f", "-1", NULL}, ""),
                          run((const char *[]){adjit, "run", source, NULL}, "")};
  for (size_t i = 0; i < COUNT(done); i++) {
    assert_int_equal(done[i].status, 1);
    assert_contains(done[i].errors, "adjit: the function threw an exception of the type std::bad_exception");
  }
}

TEST(a_lowered_program_catches_within_its_derivative) {
  const char *source = source_file(
      "main.cpp", "#include \"" THROWERS "\"\nint enzyme_const; double __enzyme_autodiff(void *, ...);"
                  "int main() { return __enzyme_autodiff((void *)catching, enzyme_const, INTEGER, 2.0); }");
  const char *object = source_file("lowered.o", "");
  assert_int_equal(run((const char *[]){adjit, "lower", source, "-o", object, NULL}, "").status, 0);
  const char *program = build("linked", "-DHOST -lstdc++", FILES(THROWERS, object));
  assert_int_equal(run((const char *[]){program, NULL}, "").status, 60);
}

TEST(so_does_one_that_is_linked_with_libcxx) {
  const char *source = source_file(
      "main.cpp",
      "#include \"" THROWERS "\"\nint enzyme_const; double __enzyme_autodiff(void *, ...);"
      "double slope(Kind kind) { return __enzyme_autodiff((void *)catching, enzyme_const, kind, 2.0); }"
      "int main() { return slope(CLASS) != 36 || slope(INTEGER) != 60 || slope(ADDRESS) != 360; }");
  const char *thrower = source_file(
      "risk.cpp",
      "struct Tagged { long tag = 3; }; struct Own : virtual Tagged {} own;"
      "extern \"C\" long risk(long kind) { if (kind == 1) throw own; if (kind == 2) throw 5; throw &own; }");
  const char *object = source_file("lowered.o", "");
  assert_int_equal(run((const char *[]){adjit, "lower", source, "-o", object, NULL}, "").status, 0);
  const char *program = build("linked", "-l:libc++abi.a -lgcc_s", FILES(thrower, object));
  assert_int_equal(run((const char *[]){program, NULL}, "").status, 0);
}
