// Enzyme's markers. The programs in tests/markers check their own derivatives against closed forms.
#include "tests/support/support.h"

#include <stdio.h>

#define FOLDER ADJIT_SOURCE_DIR "/tests/markers/"
#define COMMAND(...) run((const char *[]){__VA_ARGS__, NULL}, "")
#define ADJIT(...) COMMAND(adjit, __VA_ARGS__)
#define DECLARED                                                                                             \
  "extern int enzyme_const, enzyme_dup, enzyme_out, enzyme_width, enzyme_byref, enzyme_novel;"               \
  "double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...), __enzyme_reverse(void *, ...);"     \
  "void *__enzyme_augmentfwd(void *, ...);"                                                                  \
  "double cube(double x) { return x * x * x; }"                                                              \
  "double first(double *x) { return *x * *x; }"

static const char adjit[] = ADJIT_BUILD_DIR "/adjit";

static outcome succeeding(outcome done) {
  if (done.status) fail_msg("status %d: %s", done.status, done.errors);
  return done;
}

static const char *compiled(const char *source, const char *level) {
  const char *ir = source_file("program.bc", "");
  succeeding(COMMAND(ADJIT_CLANG, "-c", "-emit-llvm", "-g", level, source, "-o", ir));
  return ir;
}

static void run_in_every_form(const char *source) {
  succeeding(ADJIT("run", compiled(source, "-O0")));
  succeeding(ADJIT("run", compiled(source, "-O3")));
}

static outcome link_and_run(const char *const *inputs) {
  const char *program = source_file("linked", "");
  succeeding(
      COMMAND(ADJIT_CLANG, "--driver-mode=g++", "-o", program, inputs[0], inputs[1] ? inputs[1] : "-lm"));
  return COMMAND(program);
}

static const char *lowered(const char *source, const char *name) {
  const char *path = source_file(name, "");
  succeeding(ADJIT("lower", source, "-o", path));
  return path;
}

TEST(arguments_and_results_follow_enzymes_conventions) { run_in_every_form(FOLDER "calls.c"); }
TEST(markers_nest) { run_in_every_form(FOLDER "nested.c"); }
TEST(split_markers_share_a_tape) { run_in_every_form(FOLDER "split.c"); }
TEST(each_lane_has_a_shadow_of_its_own) { run_in_every_form(FOLDER "widths.c"); }
TEST(registrations_become_rules) { run_in_every_form(FOLDER "registered.c"); }
TEST(an_unneeded_primal_may_be_null_or_a_dummy) { run_in_every_form(FOLDER "unneeded.c"); }
TEST(templates_lambdas_and_objects_are_understood) { run_in_every_form(FOLDER "templates.cpp"); }

TEST(run_passes_arguments_and_returns_the_status) {
  const char *main =
      source_file("main.c", "#include <stdio.h>\n#include <stdlib.h>\n"
                            "double slope(double);"
                            "static void end(void) { puts(\"end\"); }"
                            "int main(int argc, char **argv) {"
                            "  atexit(end); printf(\"%s %g\\n\", argv[1], slope(atof(argv[2])));"
                            "  return argc + 40; }");
  const char *other =
      source_file("other.c", DECLARED "double slope(double x) { return __enzyme_autodiff(cube, x); }");
  const outcome done = ADJIT("run", main, other, "--", "--help", "-2");
  assert_string_equal(done.output, "--help 12\nend\n");
  assert_int_equal(done.status, 43);
}

TEST(run_applies_the_attributes_of_enzymes_plugin) {
  const char *source =
      source_file("attributes.c", DECLARED SOURCE(
                                      __attribute__((enzyme_inactive)) double twice(double x) {
                                        return 2 * x;
                                      } __attribute__((enzyme_function_like("sqrt"))) double root(double x) {
                                        return x;
                                      } double f(double x) { return x * twice(x) + root(x); } int main(void) {
                                        return __enzyme_autodiff(f, 4.0) != 8.25;
                                      }));
  succeeding(ADJIT("run", source));
}

TEST(run_keeps_static_registrations_and_each_kind_of_inactive) {
  succeeding(ADJIT(
      "run", source_file("kept.c", DECLARED
                         "static void *__enzyme_inactivefn = cube;"
                         "__attribute__((enzyme_inactive_noblock)) double twice(double x) { return 2 * x; }"
                         "double f(double x) { return x + twice(x) + cube(x); }"
                         "int main(void) { return __enzyme_autodiff(f, 2.0) != 1; }")));
}

TEST(an_attribute_that_clang_drops_is_refused) {
  const outcome done =
      ADJIT("run", source_file("scoped.cpp", "[[enzyme::inactive]] double f(double); int main() {}"));
  assert_int_not_equal(done.status, 0);
  assert_contains(done.errors, "write it as __attribute__((enzyme_inactive))");
}

TEST(an_annotation_holds_in_a_program_without_markers) {
  adjit_program *program =
      program_of("__attribute__((weak, annotate(\"enzyme_inactive\"))) double same(double x) { return x; }"
                 "double f(double x) { return x * same(x); }");
  assert_close(slope_at(compile(program, "f", "Reverse, Active, Active"), 3), 3);
}

TEST(rules_and_inactive_values_may_be_metadata_and_attributes) {
  adjit_program *program = program_of_ir(
      "declare double @__enzyme_fwddiff(...)\n"
      "define double @snap(double %x) !enzyme_derivative !0 {\n  ret double 2.0\n}\n"
      "define double @snap_slope(double %x, double %dx) {\n  ret double %dx\n}\n"
      "define double @same(double %x) {\n  ret double %x\n}\n"
      "define double @frozen(double \"enzyme_inactive\" %x) {\n  ret double %x\n}\n"
      "define double @f(double %x) {\n"
      "  %a = call double @snap(double %x)\n  %b = call double @same(double %x) \"enzyme_inactive\"\n"
      "  %c = call double @frozen(double %x)\n  %d = fmul double %x, 2.0, !enzyme_inactive !{}\n"
      "  %p = fmul double %a, %b\n  %q = fmul double %c, %d\n  %r = fmul double %p, %q\n  ret double %r\n}\n"
      "define double @slope() {\n"
      "  %r = call double (...) @__enzyme_fwddiff(ptr @f, double 3.0, double 1.0)\n  ret double %r\n}\n"
      "!0 = !{ptr @snap_slope}\n");
  assert_close(WHOLE(compile(program, "slope", "Primal"), double, void)(), 3 * 3 * 6);
}

TEST(a_registered_function_that_may_have_been_inlined_is_refused) {
  const char *source =
      source_file("inlined.c", DECLARED "void *__enzyme_inactivefn = cube;"
                                        "double f(double x) { [[clang::noinline]] return x + cube(x); }"
                                        "double g(double x) { return f(x) + cube(2 * x); }"
                                        "int main(void) { return __enzyme_autodiff(g, 2.0) != 1; }");
  succeeding(ADJIT("run", compiled(source, "-O0")));
  assert_contains(ADJIT("run", compiled(source, "-O2")).errors, "may have inlined it");
}

TEST(so_is_one_that_the_api_calls_inactive_unless_it_is_safe) {
  static const struct {
    const char *definition, *flags;
    bool refused;
  } cases[] = {{"double stop(double x) { return 2 * x; }", "-O2", true},
               {"__attribute__((noinline)) double stop(double x) { return x; }", "-O2", true},
               {"__attribute__((always_inline)) double stop(double x) { return x; }", "-O0", true},
               {"__attribute__((noinline)) double stop(double x) { return 2 * x; }", "-O2", false},
               {"double stop(double x) { return x; }", "-O2 -Xclang -disable-llvm-passes", false},
               {"double stop(double);", "-O2", false}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    char source[200];
    snprintf(source, sizeof source, "%s double f(double x) { return x + stop(x); }", cases[i].definition);
    adjit_program *program = program_with(source, cases[i].flags);
    if (i + 1 == COUNT(cases))
      assert_ok(
          adjit_program_add_file(program, compiled(source_file("apart.c", cases[0].definition), "-O2")));
    assert_ok(adjit_program_add_inactive(program, "stop"));
    if (cases[i].refused)
      assert_fails(try_compile(program, "f", "Reverse, Active, Active"), ADJIT_NOT_DIFFERENTIABLE,
                   "'stop' has a rule or is inactive, but was optimised together with 'f'");
    else
      assert_close(slope_at(compile(program, "f", "Reverse, Active, Active"), 3), 1);
  }
}

TEST(a_helper_beside_it_is_accepted_where_inlining_would_have_left_a_call) {
  adjit_program *program = program_of("double snap(double x) { return round(4 * x) / 4; }"
                                      "double square(double x) { return x * x; }"
                                      "double snaps(double x) { return x * snap(x); }");
  assert_ok(adjit_program_add_inactive(program, "snap"));
  assert_close(slope_at(compile(program, "square", "Reverse, Active, Active"), 3), 6);
  assert_fails(try_compile(program, "snaps", "Reverse, Active, Active"), ADJIT_NOT_DIFFERENTIABLE,
               "together");
}

TEST(an_inactive_function_that_passes_no_numbers_may_have_been_inlined) {
  adjit_program *program =
      program_with(SOURCE(
                       unsigned state = 2; char line[40]; double last; double draw(void) {
                         return state *= 2;
                       } void note(double x) { snprintf(line, sizeof line, "%g", x); } void keep(double x) {
                         last = x;
                       } double f(double x) { return note(x), x * draw(); }),
                   "-O2");
  adjit_program *keeping = NULL;
  assert_ok(adjit_program_add_inactive(program, "draw"));
  assert_ok(adjit_program_add_inactive(program, "note"));
  assert_ok(adjit_program_copy(program, &keeping));
  assert_close(slope_at(compile(program, "f", "Reverse, Active, Active"), 3), 4);
  assert_ok(adjit_program_add_inactive(keeping, "keep"));
  assert_fails(try_compile(keeping, "f", "Reverse, Active, Active"), ADJIT_NOT_DIFFERENTIABLE, "'keep'");
  adjit_program_destroy(keeping);
}

TEST(a_parallel_region_runs_once) {
  const char *source =
      source_file("parallel.c", DECLARED "void f(double *a) {\n"
                                         "#pragma omp parallel for num_threads(2)\n"
                                         "for (int i = 0; i < 2; i++) a[i] *= a[i]; }"
                                         "int main(void) { double a[] = {3, 4}, d[] = {1, 1};"
                                         "__enzyme_autodiff(f, a, d); return a[0] + d[1]; }");
  assert_int_equal(COMMAND("env", "OMP_MAX_ACTIVE_LEVELS=1", adjit, "run", "-X-fopenmp", source).status,
                   9 + 8);
}

TEST(a_lowered_program_links_without_adjit) {
  succeeding(link_and_run((const char *[]){lowered(FOLDER "registered.c", "a.o"), NULL}));
  succeeding(link_and_run((const char *[]){lowered(compiled(FOLDER "templates.cpp", "-O1"), "b.ll"), NULL}));
}

TEST(a_tape_passes_between_objects_that_were_lowered_apart) {
  const char *record =
      source_file("record.c", DECLARED "void *record(double x) { return __enzyme_augmentfwd(cube, x); }");
  const char *replay =
      source_file("replay.c", "double cube(double), __enzyme_reverse(void *, ...); void *record(double);"
                              "int main(void) { return __enzyme_reverse(cube, 2.0, 3.0, record(2)); }");
  assert_int_equal(link_and_run((const char *[]){lowered(record, "a.o"), lowered(replay, "b.o")}).status, 36);
}

TEST(a_failure_in_a_marker_is_loud) {
  const char *source = source_file(
      "fails.c", DECLARED "int main(void) { double x = 1, dx, other;"
                          "__enzyme_reverse(first, &x, &other, __enzyme_augmentfwd(first, &x, &dx)); }");
  const outcome in_process = ADJIT("run", source),
                linked = link_and_run((const char *[]){lowered(source, "a.o"), NULL});
  assert_int_not_equal(in_process.status, 0);
  assert_contains(in_process.errors, "the same shadows");
  assert_int_not_equal(linked.status, 0);
  assert_contains(linked.errors, "the same shadows");
}

TEST(a_failure_in_a_marker_is_the_entrys) {
  adjit_program *program = program_of(DECLARED SOURCE(
      double apply(double (*g)(double), double x) { return g(x); } double inner(double (*g)(double),
                                                                                double x) {
        return __enzyme_autodiff(apply, enzyme_const, g, x);
      } double chosen(double (*g)(double), double x) { return __enzyme_autodiff(g, x); }));
  for (int i = 0; i < 2; i++) {
    adjit_derivative *d = compile(program, i ? "chosen" : "inner", "Primal");
    assert_true(isnan(WHOLE(d, double, double (*)(double), double)(cbrt, 8)));
    assert_fails(adjit_take_status(), ADJIT_NOT_DIFFERENTIABLE,
                 i ? "no function of the program" : "callback");
  }
}

TEST(the_api_differentiates_through_markers) {
  adjit_program *program =
      program_of(DECLARED "double slope(double x) { return __enzyme_autodiff(cube, x); }");
  assert_close(WHOLE(compile(program, "slope", "Primal"), double, double)(2), 12);
  adjit_derivative *d = compile(program, "slope", "Forward, 2, Dual, Dual");
  double dx[] = {1, 10}, dy[2];
  assert_close(WHOLE(d, double, double, double *, double *)(2, dx, dy), 12);
  assert_close(dy[0], 12);
  assert_close(dy[1], 120);
}

TEST(registrations_outlast_changes_to_the_program) {
  adjit_program *program = program_of(SOURCE(
      __attribute__((weak)) double opaque(double x) { return x * x; } void *__enzyme_inactivefn = opaque;
      double f(double x) { return x * opaque(x); }));
  assert_fails(try_compile(program, "absent", "Primal"), ADJIT_NOT_FOUND, "absent");
  assert_ok(adjit_program_add_inactive(program, "opaque"));
  double dx = 1, dy = 0;
  WHOLE(compile(program, "f", "Forward, Dual, Dual"), double, double, double *, double *)(3, &dx, &dy);
  assert_close(dy, 9);
}

TEST(annotations_and_shadows_may_be_metadata) {
  adjit_program *program = program_of_ir(
      "@g = global double 5.0, !enzyme_shadow !0\n"
      "@dg = global double 0.0\n"
      "declare double @__enzyme_autodiff(...)\n"
      "define double @f(double %x, double %y) {\n"
      "  %g = load double, ptr @g\n  %p = fmul double %g, %x\n  %q = fmul double %p, %y\n  ret double %q\n}\n"
      "define double @slope() {\n"
      "  %r = call double (...) @__enzyme_autodiff(ptr @f, metadata !\"enzyme_const\", double 2.0,"
      " metadata !\"enzyme_out\", double 3.0)\n  ret double %r\n}\n"
      "!0 = !{ptr @dg}\n");
  assert_close(WHOLE(compile(program, "slope", "Primal"), double, void)(), 10);
  assert_close(*(double *)variable(program, "dg"), 6);
}

TEST(what_cannot_be_resolved_is_refused_by_name_where_it_is_reached) {
  adjit_program *program = program_of(DECLARED SOURCE(
      double __enzyme_batch(void *, ...), outside(double); double other(void) {
        return __enzyme_batch(cube, 1.0);
      } double word(void) { return __enzyme_autodiff(cube, enzyme_novel, 1.0); } double few(double *x) {
        return __enzyme_autodiff(first, x);
      } double many(void) { return __enzyme_autodiff(cube, 1.0, 1.0); } double type(void) {
        return __enzyme_autodiff(cube, 1);
      } double out(void) { return __enzyme_fwddiff(cube, enzyme_out, 1.0); } double width(int n) {
        return __enzyme_fwddiff(cube, enzyme_width, n, 1.0, 1.0);
      } double bodiless(void) { return __enzyme_autodiff(outside, 1.0); } double itself(double x) {
        return x > 1 ? __enzyme_autodiff(itself, x - 1) : x;
      } double split(double x) {
        return __enzyme_reverse(cube, x, __enzyme_augmentfwd(cube, x));
      } double twice(void) { return __enzyme_autodiff(split, 1.0); }));
  static const char *const refusals[][2] = {{"other", "__enzyme_batch in 'other'"},
                                            {"word", "enzyme_novel"},
                                            {"few", "the shadow of parameter 1 is missing"},
                                            {"many", "too many arguments"},
                                            {"type", "parameter 1 should be double, but is i32"},
                                            {"out", "can't be enzyme_out"},
                                            {"width", "enzyme_width needs a constant"},
                                            {"bodiless", "'outside', which has no body"},
                                            {"itself", "its order has no bound"},
                                            {"twice", "a split marker can't be differentiated again"}};
  for (size_t i = 0; i < COUNT(refusals); i++)
    assert_fails(try_compile(program, refusals[i][0], "Primal"), ADJIT_NOT_DIFFERENTIABLE, refusals[i][1]);
  assert_close(WHOLE(compile(program, "split", "Primal"), double, double)(2), 12);
}

TEST(copied_bytes_that_may_be_a_count_or_a_number_fail_where_that_matters) {
  adjit_program *program = program_of(DECLARED SOURCE(
      void doubles(const double *from, double *to, long n) {
        memcpy(to, from, n * sizeof *to);
      } void words(const int *from, int *to) {
        memcpy(to, from, sizeof *to);
      } double seeded_late(long n, double seed) {
        double x = 0x1p-1074, dx = 0, y, dy = 0;
        void *tape = __enzyme_augmentfwd(doubles, &x, &dx, &y, &dy, n);
        if (seed) dy = seed;
        return __enzyme_reverse(doubles, &x, &dx, &y, &dy, n, tape), dx;
      } double counted(long n, double count) {
        int x = count, dx = count, y, dy = 0;
        return __enzyme_autodiff(words, &x, &dx, &y, &dy), dy;
      }));
  adjit_derivative *late = compile(program, "seeded_late", "Primal"),
                   *counted = compile(program, "counted", "Primal");
  assert_close(WHOLE(late, double, long, double)(1, 0), 0);
  assert_close(WHOLE(counted, double, long, double)(1, 1000), 1000);
  WHOLE(late, double, long, double)(1, 7);
  assert_fails(adjit_take_status(), ADJIT_NOT_DIFFERENTIABLE, "taken for a count");
  WHOLE(counted, double, long, double)(1, 1 << 24);
  assert_fails(adjit_take_status(), ADJIT_NOT_DIFFERENTIABLE, "a large count");
}
