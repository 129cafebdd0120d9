// Programs: linking, freezing, variables, constructors, lifetimes and threads.
#include "tests/support/support.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static int call_int(adjit_program *program, const char *function) {
  return WHOLE(compile(program, function, "Primal"), int, void)();
}

TEST(modules_link_into_one_program_and_keep_their_own_statics) {
  adjit_program *program =
      program_with("static int n = 1; int g(void); int f(void) { return 10 * n++ + g(); }", "-O0");
  add_c(program, "static int n = 5; int g(void) { return n++; }", "-O0");
  assert_ok(add_text(program, "define internal i32 @unused() {\n ret i32 3\n}"));
  assert_int_equal(call_int(program, "f"), 15);
  assert_int_equal(call_int(program, "f"), 26);
  assert_int_equal(call_int(program, "unused"), 3);
}

static int not_random(void) { return 4; }

TEST(added_symbols_come_before_those_of_the_process) {
  int host_variable = 30;
  adjit_program *program = program_with(
      "extern int base; int f(void) { return base + rand() + abs(getenv(\"\") ? 1 : 0); }", "-O2 -fno-pic");
  assert_ok(adjit_program_add_symbol(program, "rand", (void *)not_random));
  assert_ok(adjit_program_add_symbol(program, "base", &host_variable));
  assert_fails(adjit_program_add_symbol(program, "base", program), ADJIT_INVALID_ARGUMENT, "already");
  assert_int_equal(call_int(program, "f"), 34);
}

TEST(only_a_successful_compilation_freezes) {
  adjit_program *program = program_of("int f(void) { return 1; }");
  adjit_signature *signature = NULL;
  assert_ok(adjit_program_describe(program, "f", &signature));
  adjit_signature_destroy(signature);
  assert_fails(try_compile(program, "f", "Reverse, Active"), ADJIT_INVALID_ARGUMENT, "");
  add_c(program, "int g(void) { return 2; }", "-O2");
  assert_int_equal(call_int(program, "g"), 2);
  assert_fails(add_text(program, "@v = global i32 0"), ADJIT_FROZEN, "frozen");
  assert_fails(adjit_program_add_file(program, "/no/such/file"), ADJIT_FROZEN, "frozen");
  assert_fails(adjit_program_add_symbol(program, "s", program), ADJIT_FROZEN, "frozen");
  assert_int_equal(call_int(program, "f"), 1);
}

TEST(a_variable_exists_once_for_all_derivatives_and_can_be_looked_up) {
  adjit_program *program = program_of(SOURCE(static int calls; double scale = 2; double f(double x) {
    calls++;
    return scale * x * calls;
  }));
  double dx = 0;
  adjit_derivative *first = compile(program, "f", "Primal");
  assert_close(WHOLE(first, double, double)(1), 2);
  destroy_now(first);
  *(double *)variable(program, "scale") = 5;
  WHOLE(compile(program, "f", "Reverse, Active, Active"), double, double, double *,
        double *)(1, &dx, VALUE(double, 1));
  assert_close(dx, 10);
  assert_int_equal(*(int *)variable(program, "calls"), 2);
  void *address = program;
  assert_fails(adjit_program_lookup(program, "sclae", &address), ADJIT_NOT_FOUND, "sclae");
  assert_null(address);
}

TEST(two_programs_share_nothing) {
  static const char source[] = "int n; int f(void) { return ++n; }";
  assert_int_equal(call_int(program_of(source), "f"), 1);
  assert_int_equal(call_int(program_of(source), "f"), 1);
}

TEST(a_static_may_have_the_name_of_a_library_function) {
  adjit_program *program = program_of_ir("@cos = internal global double 3.0\n"
                                         "define double @f(double %x) {\n %c = load double, ptr @cos\n"
                                         " %s = call double @llvm.sin.f64(double %x)\n"
                                         " %y = fmul double %c, %s\n ret double %y\n}");
  double dx = 0;
  *(double *)variable(program, "cos") = 4;
  WHOLE(compile(program, "f", "Reverse, Active, Active"), double, double, double *,
        double *)(1, &dx, VALUE(double, 1));
  assert_close(dx, 4 * cos(1));
}

TEST(functions_and_constants_have_one_address_that_outlives_a_derivative) {
  adjit_program *program = program_of(SOURCE(
      static int g(void) { return 8; } void *function(void) { return g; } const char *text(void) {
        return "still here";
      }));
  adjit_derivative *first = compile(program, "function", "Primal");
  adjit_derivative *second = compile(program, "text", "Primal");
  void *function = WHOLE(first, void *, void)();
  const char *text = WHOLE(second, const char *, void)();
  destroy_now(first);
  destroy_now(second);
  assert_ptr_equal(WHOLE(compile(program, "function", "Primal"), void *, void)(), function);
  assert_int_equal(((int (*)(void))function)(), 8);
  assert_string_equal(text, "still here");
}

TEST(an_alias_names_its_function) {
  adjit_program *program =
      program_of(SOURCE(int f(void) { return 6; } int g(void) __attribute__((alias("f")));));
  assert_int_equal(call_int(program, "g"), 6);
}

static char events[16];
static void note(int event) { events[strlen(events)] = (char)event; }

TEST(constructors_run_once_in_order_and_destructors_wait_for_the_last_handle) {
  adjit_program *program = program_of(SOURCE(
      void note(int); static void at_end(void) { note('x'); } int f(void) { return atexit(at_end); }
      __attribute__((constructor(300))) static void second(void) { note('b'); }
      __attribute__((constructor(200))) static void first(void) { note('a'); }
      __attribute__((destructor)) static void last(void) { note('z'); }));
  memset(events, 0, sizeof events);
  assert_ok(adjit_program_add_symbol(program, "note", (void *)note));
  assert_fails(try_compile(program, "f", "Nonsense"), ADJIT_INVALID_ARGUMENT, "");
  assert_string_equal(events, "");
  assert_ok(try_compile(program, "f", "Primal"));
  adjit_derivative *derivative = compile(program, "f", "Primal");
  destroy_now(program);
  assert_int_equal(WHOLE(derivative, int, void)(), 0);
  assert_string_equal(events, "ab");
  destroy_now(derivative);
  assert_string_equal(events, "abxz");
}

TEST(a_callback_that_a_constructor_stored_is_differentiated) {
  adjit_program *program = program_with(SOURCE(
                                            double (*rule)(double); static double cube(double x) {
                                              return x * x * x;
                                            } __attribute__((constructor)) static void start(void) {
                                              rule = cube;
                                            } double f(double x) { return rule(x); }),
                                        "-O0");
  double dx = 0;
  WHOLE(compile(program, "f", "Reverse, Active, Active"), double, double, double *,
        double *)(2, &dx, VALUE(double, 1));
  assert_close(dx, 12);
}

typedef struct {
  int (*count)(void);
  int last;
} counter;

static void *count_to_a_hundred(void *argument) {
  counter *c = argument;
  for (int i = 0; i < 100; i++) c->last = c->count();
  return NULL;
}

TEST(each_thread_has_its_own_thread_locals_in_all_derivatives) {
  adjit_program *program = program_of("_Thread_local int n[2] = {0, 7}; int f(void) { return ++n[1]; }");
  assert_int_equal(call_int(program, "f"), 8);
  counter c = {WHOLE(compile(program, "f", "Primal"), int, void), 0};
  counter counters[] = {c, c, c};
  on_threads(count_to_a_hundred, counters, COUNT(counters), sizeof c);
  for (size_t i = 0; i < COUNT(counters); i++) assert_int_equal(counters[i].last, 107);
  assert_int_equal(c.count(), 9);
  assert_int_equal(((int *)variable(program, "n"))[1], 9);
}

TEST(thread_locals_work_in_constant_expressions_and_in_the_host) {
  adjit_program *program = program_of_ir(
      "@v = thread_local global [2 x i32] [i32 1, i32 2]\n@errno = external thread_local global i32\n"
      "define i32 @f() {\n %n = load volatile i32, ptr getelementptr (i32, ptr @v, i64 1)\n"
      " %m = add i32 %n, 1\n store volatile i32 %m, ptr getelementptr (i32, ptr @v, i64 1)\n ret i32 %m\n}\n"
      "define ptr @g() {\n %p = call ptr @llvm.threadlocal.address(ptr @errno)\n ret ptr %p\n}");
  counter c = {WHOLE(compile(program, "f", "Primal"), int, void), 0};
  on_threads(count_to_a_hundred, &c, 1, sizeof c);
  assert_int_equal(c.last, 102);
  assert_int_equal(c.count(), 3);
  assert_ptr_equal(WHOLE(compile(program, "g", "Primal"), int *, void)(), &errno);
}

TEST(thread_local_objects_end_with_their_thread_or_their_program) {
  adjit_program *program = program_with(
      "extern \"C\" void note(int); struct T { int n = 0; ~T() { note('d'); } }; thread_local T t;"
      "extern \"C\" int f() { return ++t.n; }",
      "-xc++ -O2");
  memset(events, 0, sizeof events);
  assert_ok(adjit_program_add_symbol(program, "note", (void *)note));
  adjit_derivative *derivative = compile(program, "f", "Primal");
  counter c = {WHOLE(derivative, int, void), 0};
  assert_int_equal(c.count(), 1);
  on_threads(count_to_a_hundred, &c, 1, sizeof c);
  assert_string_equal(events, "d");
  destroy_now(program);
  destroy_now(derivative);
  assert_string_equal(events, "dd");
}

TEST(exceptions_unwind_through_generated_code_after_other_code_is_freed) {
  adjit_program *thrower =
      program_with("extern \"C\" int f(int n) { if (n) throw n; return 0; }", "-xc++ -O2");
  adjit_program *catcher = program_with(
      "extern \"C\" int f(int); extern \"C\" int g() { try { return f(9); } catch (int n) { return -n; } }",
      "-xc++ -O2");
  assert_ok(adjit_program_add_symbol(catcher, "f",
                                     (void *)adjit_entry(compile(thrower, "f", "Primal"), ADJIT_WHOLE)));
  adjit_derivative *first = compile(catcher, "g", "Primal");
  adjit_derivative *second = compile(catcher, "g", "Primal");
  destroy_now(first);
  assert_int_equal(WHOLE(second, int, void)(), -9);
}

TEST(the_compilers_support_routines_resolve) {
  adjit_program *program = program_of(SOURCE(double f(double x, int n, long k) {
    __int128 wide = ((__int128)k << 70) / (k + 1);
    return __builtin_powi(x, n) + (double)(wide >> 68);
  }));
  assert_close(WHOLE(compile(program, "f", "Primal"), double, double, int, long)(2, 5, 3), 35);
}

// Returns how many results differ from those of the scalar function.
static int sines_that_differ(const char *flags) {
  enum { N = 1024 };
  adjit_program *program = program_with(
      "void f(const double *x, double *restrict y) { for (int i = 0; i < 1024; i++) y[i] = sin(x[i]); }",
      flags);
  double x[N];
  double y[N];
  for (int i = 0; i < N; i++) x[i] = 0.37 * i;
  WHOLE(compile(program, "f", "Primal"), void, double *, double *)(x, y);
  int differing = 0;
  for (int i = 0; i < N; i++) {
    assert_close(y[i], sin(x[i]));
    differing += y[i] != sin(x[i]);
  }
  return differing;
}

TEST(vector_maths_is_used_only_where_the_ir_allows_it) {
  assert_int_equal(sines_that_differ("-O2 -fno-math-errno"), 0);
  assert_int_not_equal(sines_that_differ("-O2 -ffast-math -fno-vectorize -fno-unroll-loops"), 0);
}

// See jit/passes/address_workaround.c.
TEST(an_address_that_was_moved_as_a_float_is_read_without_the_optimiser) {
  static const char ir[] = "define double @f(ptr %p) {\n %moved = load double, ptr %p\n"
                           " %bits = bitcast double %moved to i64\n %address = inttoptr i64 %bits to ptr\n"
                           " %at = getelementptr i8, ptr %address, i64 8\n %x = load double, ptr %at\n"
                           " %copy = insertelement <2 x double> poison, double %moved, i64 0\n"
                           " store volatile <2 x double> %copy, ptr %p\n ret double %x\n}\n";
  const double numbers[] = {3, 7};
  _Alignas(16) const double *holder[2] = {numbers};
  adjit_derivative *d = compile_with(program_of_ir(ir), "f", "Forward, Const, Const", without("llvm"));
  assert_true(WHOLE(d, double, const double **)(holder) == 7);
}

// LLVM's code generator regroups the first sum into the second: see jit/passes/fma_workaround.c.
static const char one_sum_grouped_in_two_ways[] =
    "define void @f(ptr %y, double %a, double %b, double %c, double %d, double %e) {\n"
    " %cd = fmul reassoc contract double %c, %d\n"
    " %products = call reassoc contract double @llvm.fma.f64(double %a, double %b, double %cd)\n"
    " %first = fadd reassoc contract double %products, %e\n"
    " %rest = call reassoc contract double @llvm.fma.f64(double %c, double %d, double %e)\n"
    " %second = call reassoc contract double @llvm.fma.f64(double %a, double %b, double %rest)\n"
    " store double %first, ptr %y\n %y1 = getelementptr double, ptr %y, i64 1\n"
    " store double %second, ptr %y1\n ret void\n}\n";

TEST(a_sum_that_may_be_fused_and_regrouped_has_each_term_once) {
  for (int quick = 0; quick < 2; quick++) {
    adjit_options *options = new_options();
    if (quick) assert_ok(adjit_options_disable(options, "llvm"));
    adjit_derivative *d = compile_with(program_of_ir(one_sum_grouped_in_two_ways), "f",
                                       "Forward, Const, Const, Const, Const, Const, Const, None", options);
    double y[2] = {0};
    WHOLE(d, void, double *, double, double, double, double, double)(y, 2, 3, 5, 7, 100);
    assert_true(y[0] == 141 && y[1] == 141);
  }
}

typedef struct {
  adjit_program *program;
  double x, slope;
} job;

static void *compile_and_call(void *argument) {
  job *j = argument;
  for (int i = 0; i < 3; i++) {
    adjit_derivative *d = NULL;
    if (adjit_compile(j->program, "f", "Reverse, Active, Active", NULL, &d) != ADJIT_OK) return NULL;
    WHOLE(d, double, double, double *, double *)(j->x, &j->slope, VALUE(double, 1));
    adjit_derivative_destroy(d);
  }
  return NULL;
}

TEST(threads_compile_call_and_destroy_at_once) {
  adjit_program *program = program_of("double k = 3; double f(double x) { return k * sin(x); }");
  job jobs[] = {{program, 0, 0}, {program, 1, 0}, {program, 2, 0}, {program, 3, 0}};
  on_threads(compile_and_call, jobs, COUNT(jobs), sizeof *jobs);
  for (size_t i = 0; i < COUNT(jobs); i++) assert_close(jobs[i].slope, 9 * cos(jobs[i].x));
}

static int count_threads(void) {
  struct dirent **entries = NULL;
  int count = scandir("/proc/self/task", &entries, NULL, NULL);
  for (int i = 0; i < count; i++) free(entries[i]);
  free((void *)entries);
  return count - 2;
}

TEST(compiling_starts_no_thread_and_maps_no_page_writable_and_executable) {
  int threads = count_threads();
  compile(program_of("double f(double x) { return x * x; }"), "f", "ReverseSplit, Active, Active");
  assert_in_range(count_threads(), 1, threads);
  FILE *maps = fopen("/proc/self/maps", "r");
  assert_non_null(maps);
  for (char line[1024]; maps && fgets(line, sizeof line, maps);) assert_null(strstr(line, " rwx"));
  if (maps) fclose(maps);
}

TEST(a_signature_gives_types_and_what_the_code_does_with_memory) {
  adjit_program *program =
      program_with(SOURCE(float f(short n, const double *in, float *out, const int *index, void *unused) {
                     for (int i = 0; i < n; i++) out[i] = (float)in[index[i]];
                     return 0;
                   }),
                   "-O2 -fno-discard-value-names");
  adjit_signature *signature = NULL;
  assert_fails(adjit_program_describe(program, "g", &signature), ADJIT_NOT_FOUND, "'g'");
  assert_ok(adjit_program_describe(program, "f", &signature));
  destroy_now(program);
  const adjit_type wanted[] = {
      {ADJIT_KIND_INTEGER, "i16", 2, 0, false, false, .integer_size = 0, .name = "n"},
      {ADJIT_KIND_POINTER, "ptr", 8, 1U << ADJIT_KIND_DOUBLE, true, false, .integer_size = 0, .name = "in"},
      {ADJIT_KIND_POINTER, "ptr", 8, 1U << ADJIT_KIND_FLOAT, false, true, .integer_size = 0, .name = "out"},
      {ADJIT_KIND_POINTER, "ptr", 8, 1U << ADJIT_KIND_INTEGER, true, false, .integer_size = 4,
       .name = "index"},
      {ADJIT_KIND_POINTER, "ptr", 8, 0, false, false, .integer_size = 0, .name = "unused"}};
  assert_int_equal(adjit_signature_count(signature), COUNT(wanted));
  for (size_t i = 0; i < COUNT(wanted); i++) {
    const adjit_type *type = adjit_signature_parameter(signature, i);
    assert_int_equal(type->kind, wanted[i].kind);
    assert_string_equal(type->text, wanted[i].text);
    assert_int_equal(type->size, wanted[i].size);
    assert_int_equal(type->holds, wanted[i].holds);
    assert_int_equal(type->read, wanted[i].read);
    assert_int_equal(type->written, wanted[i].written);
    assert_int_equal(type->integer_size, wanted[i].integer_size);
    assert_string_equal(type->name, wanted[i].name);
  }
  assert_null(adjit_signature_parameter(signature, COUNT(wanted)));
  assert_int_equal(adjit_signature_result(signature)->kind, ADJIT_KIND_FLOAT);
  adjit_signature_destroy(signature);
}

TEST(code_that_only_a_panic_reaches_still_runs) {
  adjit_program *program = program_with(
      "static inline __attribute__((always_inline)) int twice(int n) { return 2 * n; }"
      "[[noreturn, gnu::cold, gnu::noinline]] static void panic(int n) { throw twice(n); }"
      "extern \"C\" int f(int n) { try { if (n < 0) panic(n); return n; } catch (int m) { return m; } }",
      "-xc++ -Os -Xclang -disable-llvm-passes");
  int (*f)(int) = WHOLE(compile(program, "f", "Primal"), int, int);
  assert_int_equal(f(4), 4);
  assert_int_equal(f(-4), -8);
}

TEST(a_constant_cannot_be_an_active_global) {
  adjit_program *program = program_of(SOURCE(const double rate = 3; double f(double x) { return rate * x; }));
  adjit_options *options = new_options();
  adjit_derivative *d = NULL;
  assert_ok(adjit_options_add_active_global(options, "rate", VALUE(double, 0)));
  assert_fails(adjit_compile(program, "f", "Reverse, Active, Active", options, &d), ADJIT_INVALID_ARGUMENT,
               "remove its `const`");
}
