// Bad input gets a status and a message, and leaves the program usable. Odd input is ordinary.
#include "tests/support/support.h"

#define SQUARE "define double @square(double %x) {\n  %y = fmul double %x, %x\n  ret double %y\n}\n"
#define DEBUG_FLAG "!llvm.module.flags = !{!0}\n!0 = !{i32 2, !\"Debug Info Version\", i32 3}\n"
#define USE_BEFORE_DEFINITION                                                                                \
  "define double @f(double %x) {\n %a = fadd double %b, %x\n %b = fadd double %a, %x\n ret double %b\n}\n"

static void assert_squares(adjit_program *program) {
  assert_close(WHOLE(compile(program, "square", "Primal"), double, double)(3), 9);
}

static void assert_still_usable(adjit_program *program) {
  assert_ok(add_text(program, SQUARE));
  assert_squares(program);
}

static void assert_text_refused(const char *ir, const char *words) {
  adjit_program *program = empty_program();
  assert_fails(add_text(program, ir), ADJIT_INVALID_IR, words);
  assert_still_usable(program);
}

static void assert_function_refused(const char *ir, adjit_status status, const char *words) {
  adjit_program *program = program_of_ir(ir);
  assert_fails(try_compile(program, "f", "Primal"), status, words);
  assert_still_usable(program);
}

TEST(malformed_text_is_refused_with_its_line) {
  assert_text_refused("define double @f(double %x) {\n  %y = fmull double %x, %x\n}", "test.ll:2:");
  assert_text_refused("define double @f(double %x) {\n  ret dou", "test.ll:2:");
  assert_text_refused("", "empty");
}

TEST(text_that_parses_but_is_invalid_is_refused) { assert_text_refused(USE_BEFORE_DEFINITION, "dominate"); }

TEST(invalid_text_with_debug_info_does_not_abort) {
  assert_text_refused(USE_BEFORE_DEFINITION DEBUG_FLAG, "dominate");
}

TEST(invalid_bitcode_with_debug_info_does_not_abort) {
  const char *assembler = ADJIT_LLVM_TOOLS "/llvm-as";
  outcome bitcode =
      run((const char *[]){assembler, "-disable-verify", "-o", "-", NULL}, USE_BEFORE_DEFINITION DEBUG_FLAG);
  adjit_program *program = empty_program();
  assert_fails(adjit_program_add_ir(program, bitcode.output, bitcode.output_size, NULL), ADJIT_INVALID_IR,
               "dominate");
  assert_still_usable(program);
}

TEST(bitcode_cut_anywhere_is_refused) {
  outcome bitcode = bitcode_of("double f(double x) { return sin(x); }", "-O2 -g");
  adjit_program *program = empty_program();
  for (size_t size = 4; size < bitcode.output_size * 3 / 4; size += 37)
    assert_fails(adjit_program_add_ir(program, bitcode.output, size, NULL), ADJIT_INVALID_IR, "truncated");
  assert_still_usable(program);
}

TEST(a_file_that_is_no_ir_is_refused) {
  adjit_program *program = empty_program();
  assert_fails(adjit_program_add_file(program, "/proc/self/exe"), ADJIT_INVALID_IR, "-emit-llvm");
  assert_fails(adjit_program_add_file(program, "/no/such/file.ll"), ADJIT_NOT_FOUND, "/no/such/file.ll");
  assert_fails(adjit_program_add_file(program, "/"), ADJIT_INVALID_ARGUMENT, "directory");
  assert_ok(adjit_program_add_file(program, file_holding("square.ll", SQUARE, strlen(SQUARE))));
  assert_squares(program);
}

TEST(ir_for_another_target_is_refused) {
  assert_text_refused("target triple = \"aarch64-unknown-linux-gnu\"\n" SQUARE, "aarch64");
  assert_text_refused("target triple = \"x86_64-pc-windows-msvc\"\n" SQUARE, "windows");
  assert_text_refused("target triple = \"x86_64-unknown-linux-gnux32\"\n" SQUARE, "gnux32");
  assert_text_refused("target datalayout = \"e-p:32:32\"\n" SQUARE, "p:32:32");
}

TEST(what_only_another_target_can_compile_is_refused) {
  assert_function_refused(
      "define i32 @f() {\n %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()\n ret i32 %t\n}", ADJIT_INVALID_IR,
      "nvvm");
  assert_function_refused("define void @f(ptr %p) {\n %v = load <vscale x 2 x double>, ptr %p\n"
                          " store volatile <vscale x 2 x double> %v, ptr %p\n ret void\n}",
                          ADJIT_INVALID_IR, "vscale");
  assert_function_refused("define void @f() {\n call void @llvm.set.loop.iterations.i32(i32 3)\n ret void\n}",
                          ADJIT_INVALID_IR, "hardware loops");
  assert_function_refused("define void @f() {\n call void @llvm.x86.tilezero(i8 0)\n ret void\n}",
                          ADJIT_INVALID_IR, "target-features");
  assert_function_refused("define ptx_kernel void @f() {\n ret void\n}", ADJIT_INVALID_IR, "convention");
  assert_function_refused("define void @f() gc \"mine\" {\n ret void\n}", ADJIT_INVALID_IR, "collector");
  assert_function_refused("@g = ifunc void (), ptr @pick\ndefine ptr @pick() {\n ret ptr null\n}\n"
                          "define void @f() {\n call void @g()\n ret void\n}",
                          ADJIT_INVALID_IR, "ifunc");
}

TEST(an_instruction_that_this_cpu_lacks_is_refused) {
  // No processor has both of these extensions.
  if (__builtin_cpu_supports("avx512f"))
    assert_function_refused("define void @f(ptr %p) {\n %v = load <2 x double>, ptr %p\n"
                            " %r = call <2 x double> @llvm.x86.xop.vfrcz.pd(<2 x double> %v)\n"
                            " store <2 x double> %r, ptr %p\n ret void\n}",
                            ADJIT_INVALID_IR, "a CPU with xop");
  else
    assert_function_refused(
        "define void @f(ptr %p) {\n %v = load <8 x double>, ptr %p\n"
        " %r = call <8 x double> @llvm.x86.avx512.rcp14.pd.512(<8 x double> %v, <8 x double> %v, i8 -1)\n"
        " store <8 x double> %r, ptr %p\n ret void\n}",
        ADJIT_INVALID_IR, "a CPU with avx512");
}

TEST(bad_inline_assembly_is_refused_and_good_assembly_runs) {
  assert_function_refused(
      "define void @f() {\n call void asm sideeffect \"frobnicate\", \"\"()\n ret void\n}", ADJIT_INVALID_IR,
      "frobnicate");
  adjit_program *program =
      program_of_ir("define i64 @f() {\n %r = call i64 asm \"movq $$7, $0\", \"=r\"()\n ret i64 %r\n}");
  assert_int_equal(WHOLE(compile(program, "f", "Primal"), long, void)(), 7);
}

TEST(an_unknown_function_is_not_found) {
  adjit_program *program = empty_program();
  assert_fails(try_compile(program, "square", "Primal"), ADJIT_NOT_FOUND, "empty");
  assert_ok(add_text(program, SQUARE "declare double @outside(double)\n"));
  assert_fails(try_compile(program, "sqare", "Primal"), ADJIT_NOT_FOUND, "'sqare'; it defines square");
  assert_fails(try_compile(program, "outside", "Primal"), ADJIT_NOT_FOUND, "only declares");
  assert_squares(program);
}

static int seven(void) { return 7; }

TEST(an_unresolved_symbol_is_named_and_can_then_be_added) {
  adjit_program *program = program_of("int missing(void); double f(double x) { return x * missing(); }");
  assert_fails(try_compile(program, "f", "Reverse, Active, Active"), ADJIT_NOT_FOUND, "'missing'");
  assert_ok(adjit_program_add_symbol(program, "missing", (void *)seven));
  assert_close(WHOLE(compile(program, "f", "Primal"), double, double)(2), 14);
}

TEST(an_unresolved_symbol_behind_a_variable_or_a_constructor_is_named) {
  assert_function_refused("@p = global ptr @absent\n@absent = external global i32\n"
                          "define ptr @f() {\n %v = load ptr, ptr @p\n ret ptr %v\n}",
                          ADJIT_NOT_FOUND, "'absent'");
  adjit_program *program = program_of(SOURCE(
      int missing(void); int n;
      int f(void) { return n; } __attribute__((constructor)) static void start(void) { n = missing(); }));
  assert_fails(try_compile(program, "f", "Primal"), ADJIT_NOT_FOUND, "'missing'");
  assert_ok(adjit_program_add_symbol(program, "missing", (void *)seven));
  assert_int_equal(WHOLE(compile(program, "f", "Primal"), int, void)(), 7);
}

TEST(an_unresolved_symbol_that_is_not_reached_or_is_weak_does_no_harm) {
  adjit_program *program = program_of(SOURCE(
      void missing(void); void g(void) { missing(); } __attribute__((weak)) int maybe(void);
      int f(void) { return maybe ? maybe() : 5; }));
  assert_int_equal(WHOLE(compile(program, "f", "Primal"), int, void)(), 5);
}

static double opaque(double x) { return 3 * x; }

TEST(an_active_value_passed_to_a_function_without_a_body_is_refused) {
  adjit_program *program = program_with(
      "double opaque(double);\ndouble f(double x, double y) { return opaque(x) * y; }", "-O2 -g");
  assert_ok(adjit_program_add_symbol(program, "opaque", (void *)opaque));
  assert_fails(try_compile(program, "f", "Reverse, Active, Active, Active"), ADJIT_NOT_DIFFERENTIABLE,
               "opaque");
  assert_contains(adjit_last_error(), ":6"); // after the four lines that include headers
  assert_fails(try_compile(program, "f", "Forward, Dual, Const, Dual"), ADJIT_NOT_DIFFERENTIABLE, "opaque");
  double dy = 0;
  WHOLE(compile(program, "f", "Reverse, Const, Active, Active"), double, double, double, double *, double *)
  (2, 5, &dy, VALUE(double, 1));
  assert_close(dy, 6);
}

TEST(a_module_that_clashes_with_the_program_changes_nothing) {
  adjit_program *program = program_of_ir(SQUARE);
  assert_fails(add_text(program, "define void @extra() {\n ret void\n}\n" SQUARE), ADJIT_INVALID_IR,
               "square");
  assert_fails(try_compile(program, "extra", "Primal"), ADJIT_NOT_FOUND, "extra");
  assert_squares(program);
}

TEST(line_ends_and_byte_order_marks_are_ordinary) {
  assert_squares(program_of_ir("\xef\xbb\xbf; note\r\ndefine double @square(double %x) {\r\n"
                               "  %y = fmul double %x, %x\r\n  ret double %y\r\n}\r\n"));
  char wide[2 * sizeof SQUARE] = "\xff\xfe";
  for (size_t i = 0; i < strlen(SQUARE); i++) wide[2 + (2 * i)] = SQUARE[i];
  adjit_program *program = empty_program();
  assert_ok(adjit_program_add_ir(program, wide, sizeof wide, NULL));
  assert_squares(program);
}

TEST(text_needs_no_null_byte_at_its_end) {
  adjit_program *program = empty_program();
  assert_ok(adjit_program_add_ir(program, SQUARE "rubbish", strlen(SQUARE), NULL));
  assert_squares(program);
}

TEST(bitcode_from_llvm_14_is_ordinary) {
  adjit_program *program = empty_program();
  assert_ok(adjit_program_add_file(program, ADJIT_SOURCE_DIR "/tests/data/llvm14.bc"));
  double x[] = {2, 3};
  double dx[2] = {0};
  adjit_derivative *d = compile(program, "product", "Reverse, Duplicated, Active");
  assert_close(WHOLE(d, double, double *, double *, double *)(x, dx, VALUE(double, 1)), 6);
  assert_close(dx[0], 3);
  assert_close(dx[1], 2);
}

TEST(a_wrong_spec_says_what_is_wrong_and_shows_the_signature) {
  static const char *const cases[][2] = {
      {"", "no mode"},
      {"Backward, Const, Const, Const, Const", "'Backward' is no mode"},
      {"Reverse", "has 0 activities, but needs 4"},
      {"Reverse, Const, Duplicated, Active", "has 3 activities, but needs 4"},
      {"Reverse, Const, Duplicated, Active, Active, Active", "has 5 activities"},
      {"Reverse, Const, Duplicate, Active, Active", "'Duplicate', which is no activity"},
      {"Reverse, Const, , Active, Active", "parameter 2"},
      {"Reverse, Active, Duplicated, Active, Active", "no floating-point value"},
      {"Reverse, Const, Active, Active, Active", "it takes: Const, Duplicated, DuplicatedOnly"},
      {"Reverse, Const, Duplicated, Duplicated, Active", "it takes: Const, Active, ActiveOnly"},
      {"Reverse, Const, Dual, Active, Active", "cannot be Dual in Reverse mode"},
      {"ForwardSplit, Const, Duplicated, Dual, Dual", "it takes: Const, Dual, DualOnly"},
      {"Forward, Dual, Dual, Dual, Dual", "no floating-point value"},
      {"Forward, None, Dual, Dual, Dual", "cannot be None"},
      {"Forward, Const, Dual, Dual, None", "the result, of type double"},
      {"Primal, Const, Const, Active, Const", "in Primal mode"},
      {"Primal, 2, Const, Const, Const, Const", "must be 1"},
      {"Reverse, 0, Const, Const, Active, Active", "is zero"},
      {"Reverse, -4, Const, Const, Active, Active", "is negative"},
      {"Reverse, 2.5, Const, Const, Active, Active", "not an integer"},
      {"Reverse, four, Const, Const, Active, Active", "not an integer"},
      {"Reverse, 257, Const, Const, Active, Active", "above the limit; give one from 1 to 256"},
      {"Reverse, 4294967295, Const, Const, Active, Active", "above the limit"},
      {"Reverse, 4294967297, Const, Const, Active, Active", "32 bits"},
      {"Reverse, 18446744073709551617, Const, Const, Active, Active", "32 bits"}};
  adjit_program *program =
      program_of("double f(long n, double *x, double s) { return x[n] * s; } void g(void) {}");
  for (size_t i = 0; i < COUNT(cases); i++) {
    assert_fails(try_compile(program, "f", cases[i][0]), ADJIT_INVALID_ARGUMENT, cases[i][1]);
    assert_contains(adjit_last_error(), "double @f(i64, ptr, double)");
  }
  assert_fails(try_compile(program, "g", "Reverse, Active"), ADJIT_INVALID_ARGUMENT, "it takes: None");
  assert_ok(try_compile(program, "f", " rEVERSE split,2 ,const,DUPLICATED ,\tActive,\nactive only, "));
}

TEST(null_arguments_are_errors_and_null_handles_can_be_destroyed) {
  adjit_program *program = program_of_ir(SQUARE);
  adjit_derivative *derivative = NULL;
  adjit_program *other = NULL;
  void *address = NULL;
  adjit_status statuses[] = {adjit_engine_create(NULL, NULL),
                             adjit_program_create(NULL, &other),
                             adjit_program_add_file(program, NULL),
                             adjit_program_add_ir(NULL, "", 0, NULL),
                             adjit_program_add_ir(program, NULL, 4, NULL),
                             adjit_program_add_symbol(program, "name", NULL),
                             adjit_program_lookup(program, NULL, &address),
                             adjit_program_describe(program, "square", NULL),
                             adjit_compile(NULL, "square", "Primal", NULL, &derivative),
                             adjit_compile(program, NULL, "Primal", NULL, &derivative),
                             adjit_compile(program, "square", NULL, NULL, &derivative),
                             adjit_compile(program, "square", "Primal", NULL, NULL),
                             adjit_differentiate(NULL, "Primal", NULL, &derivative),
                             adjit_call(NULL, ADJIT_WHOLE, NULL, NULL),
                             adjit_redirect(NULL, NULL),
                             adjit_tape_create(NULL),
                             adjit_options_create(NULL),
                             adjit_options_disable(NULL, "all"),
                             adjit_array_function_create(program, "square", 0, 1, NULL, NULL),
                             adjit_gradient(NULL, NULL, 1, NULL, NULL),
                             adjit_check(NULL, NULL, NULL, NULL)};
  for (size_t i = 0; i < COUNT(statuses); i++) assert_fails(statuses[i], ADJIT_INVALID_ARGUMENT, "NULL");
  assert_null(adjit_entry(NULL, ADJIT_WHOLE));
  assert_int_equal(adjit_tape_size(NULL), 0);
  adjit_engine_destroy(NULL);
  adjit_program_destroy(NULL);
  adjit_derivative_destroy(NULL);
  adjit_tape_destroy(NULL);
  adjit_options_destroy(NULL);
  adjit_signature_destroy(NULL);
  adjit_array_function_destroy(NULL);
  assert_squares(program);
}

TEST(an_unknown_optimisation_is_refused_with_the_names) {
  assert_fails(adjit_options_disable(new_options(), "fuse,inlin"), ADJIT_INVALID_ARGUMENT, "'inlin'");
  assert_contains(adjit_last_error(), "skip-zeros");
}
