// The command, as a user runs it.
#include "api/cli/common/cli.h"
#include "tests/support/support.h"

#include <stdio.h>

static const char adjit[] = ADJIT_BUILD_DIR "/adjit";
#define ADJIT(...) run((const char *[]){adjit, __VA_ARGS__, NULL}, "")

static void assert_prints(outcome done, const char *output) {
  assert_string_equal(done.errors, "");
  assert_string_equal(done.output, output);
  assert_int_equal(done.status, 0);
}

static void assert_quits(outcome done, int status, const char *words) {
  assert_contains(done.errors, words);
  assert_string_equal(done.output, "");
  assert_int_equal(done.status, status);
}

static const char cube[] = "double cube(double x) { return x * x * x; }";
static const char dot[] = SOURCE(double dot(int n, const double *a, const float *b, const int *index) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += a[i] * b[index[i]];
  return sum;
});

TEST(eval_takes_c_text_ir_and_bitcode) {
  static const char answer[] = "value: -8\ngradient:\n  argument 1: 12\n";
  outcome bitcode = bitcode_of(cube, "-O2");
  assert_prints(ADJIT("eval", source_file("a b;$(c).c", cube), "cube", "-2"), answer);
  assert_prints(ADJIT("eval", file_holding("cube.bc", bitcode.output, bitcode.output_size), "cube", "-2"),
                answer);
  assert_prints(ADJIT("eval", source_file("cube.ll", bitcode_of(cube, "-O0 -S").output), "cube", "-2"),
                answer);
}

TEST(eval_takes_arrays_inline) {
  assert_prints(ADJIT("eval", source_file("dot.c", dot), "dot", "2", "0.1,3", "[4, 0.5]", "i32:1,0"),
                "value: 12.05\ngradient:\n  argument 2: [0.5, 4]\n  argument 3: [3, 0.1]\n");
}

TEST(eval_prints_a_row_for_each_element_written_and_runs_the_function_once) {
  const char *path = source_file(
      "f.c", "int puts(const char *);"
             "void f(const double *x, double *y) { puts(\"hi\"); y[0] = x[0] * x[1]; y[1] = -x[1]; }");
  assert_prints(ADJIT("eval", path, "f", "2,3", "0,0"),
                "hi\nvalue of argument 2: [6, -3]\n"
                "gradient of its element 0:\n  argument 1: [3, 2]\n  argument 2: [0, 0]\n"
                "gradient of its element 1:\n  argument 1: [0, -1]\n  argument 2: [0, 0]\n");
}

TEST(eval_takes_arrays_from_files_columns_and_standard_input) {
  const char *table = source_file("t.csv", "\xef\xbb\xbfname;a;i\r\nx;0,1;1\r\ny;3;0\r\n");
  char a[256], index[256];
  snprintf(a, sizeof a, "%s:a", table);
  snprintf(index, sizeof index, "@%s:3", table);
  const char *path = source_file("dot.c", dot);
  assert_prints(run((const char *[]){adjit, "eval", path, "dot", "2", a, "const:-", index, NULL}, "4 0.5\n"),
                "value: 12.05\ngradient:\n  argument 2: [0.5, 4]\n");
  assert_quits(ADJIT("eval", path, "dot", "2", table, "1,2", "0,0"), 1, "t.csv: line 2: 'x' is not a number");
}

TEST(json_is_all_that_standard_output_gets) {
  const char *path =
      source_file("f.c", "int puts(const char *);"
                         "double f(int n, double x, double *y) { puts(\"hi\"); return x / y[n]; }"
                         "void g(float x, float *y) { y[0] = -x; y[1] = x * x; }");
  outcome done = ADJIT("eval", "--json", path, "f", "1", "1", "2,0");
  assert_string_equal(done.output, "{\"value\": \"inf\", \"gradient\": [null, \"inf\", [0, \"-inf\"]]}\n");
  assert_string_equal(done.errors, "hi\n");
  assert_prints(ADJIT("eval", path, "g", "-.5", "zeros:2", "--json"),
                "{\"outputs\": [{\"argument\": 2, \"value\": [0.5, 0.25], "
                "\"gradients\": [[-1, [0, 0]], [-1, [0, 0]]]}]}\n");
  assert_quits(ADJIT("eval", path, "g", "1", "0", "--json"), 1, "past the end of argument 2");
}

TEST(compilers_get_the_users_flags_and_further_files) {
  const char *path =
      source_file("f.cpp", "double g(double); extern \"C\" double f(double x) { return K * g(x); }"
                           "static_assert(__cplusplus == 201703);");
  const char *other = source_file("g.cc", "double g(double x) { return x * x; }");
  assert_prints(ADJIT("eval", path, "f", "3", "-DK=2", "-X", "-std=c++17", "--with", other, "-lm"),
                "value: 18\ngradient:\n  argument 1: 12\n");
  assert_quits(ADJIT("eval", path, "f", "3", "-l", "absent"), 1, "libabsent.so");
  assert_quits(
      run((const char *[]){"env", "ADJIT_RUSTC=/no/rustc", adjit, "eval", source_file("f.rs", ""), "f", NULL},
          ""),
      1, "cannot run /no/rustc");
}

TEST(a_function_that_is_refused_can_be_declared_inactive) {
  const char *path = source_file("f.c", "double g(double); double f(double x) { return x * g(x); }");
  assert_quits(ADJIT("explain", path, "f", "Reverse, Active, Active"), 3, "declare it inactive");
  assert_prints(ADJIT("eval", path, "f", "3", "--with",
                      source_file("g.c", "double g(double x) { return x; }"), "--inactive", "g"),
                "value: 9\ngradient:\n  argument 1: 3\n");
}

TEST(an_array_in_fortrans_order_reaches_fortran_as_it_is_and_c_by_rows) {
  static const char header[] = "{'descr': '|u1', 'fortran_order': True, 'shape': (2, 2), }\n";
  char file[128] = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, sizeof header - 1};
  const char *end = stpcpy(stpcpy(file + 10, header), "\1\3\2\4"); // [[1, 2], [3, 4]]
  const char *matrix = file_holding("a.npy", file, (size_t)(end - file));
  static const char second[] = "define double @f(ptr %a) {\n%p = getelementptr double, ptr %a, i64 1\n"
                               "%x = load double, ptr %p\nret double %x\n}\n";
  const char *fortran =
      source_file("f.ll", format("%s!llvm.ident = !{!0}\n!0 = !{!\"flang version %s\"}", second, "22.1.0"));
  assert_contains(ADJIT("eval", fortran, "f", matrix).output, "value: 3\n");
  assert_contains(ADJIT("eval", source_file("c.ll", second), "f", matrix).output, "value: 2\n");
}

TEST(a_prefix_says_whether_a_first_row_of_numbers_is_a_header) {
  const char *path = source_file("f.c", "double f(const double *x) { return x[0] + x[1]; }");
  const char *data = source_file("x.csv", "0,1\n3.0,4.0\n");
  assert_quits(ADJIT("eval", path, "f", data), 1, "put header: or noheader: in front");
  assert_contains(ADJIT("eval", path, "f", format("header:%s", data)).output, "value: 7\n");
  assert_contains(ADJIT("eval", path, "f", format("noheader:%s:2", data)).output, "value: 5\n");
}

TEST(check_passes_a_right_derivative_and_locates_a_wrong_entry) {
  const char *path =
      source_file("f.c", "double right(int n, const double *x) { return x[0] * x[n] * x[n]; }"
                         "double wrong(const double *x) { return x[0] * (long)(x[1] * 1e9) / 1e9; }"
                         "float single(float x) { return x; }");
  outcome done = ADJIT("check", path, "right", "1", "2,3");
  assert_int_equal(done.status, 0);
  assert_contains(done.output, "Forward: agrees");
  assert_contains(done.output, "Reverse: agrees");
  done = ADJIT("check", path, "wrong", "2,3", "--mode=ReverseSplit", "--width", "3");
  assert_int_equal(done.status, 4);
  assert_contains(done.output,
                  "in the result with respect to element 1 of argument 1\n  derivative 0, differences ");
  assert_contains(ADJIT("check", path, "wrong", "2,3", "--json").output,
                  "\"input_element\": 1}], \"passed\": false}");
  assert_int_equal(ADJIT("check", path, "wrong", "2,3", "--tolerance", "0.7").status, 0);
  assert_quits(ADJIT("check", path, "right", "2", "2,3"), 1, "past the end of argument 2");
  assert_quits(ADJIT("check", path, "single", "2"), 1, "needs doubles");
}

TEST(explain_puts_remarks_under_their_lines) {
  const char *path = source_file("f.c", "double sin(double);\ndouble f(int n, double x) {\n"
                                        "  while (n--)\n    x = sin(x);\n  return x;\n}\n");
  outcome done = ADJIT("explain", path, "f");
  assert_contains(done.output, "f: Reverse, Const, Active, Active\n");
  assert_contains(done.output, "f.c:4: x = sin(x);\n  active      sin\n  tape        8 bytes for cos");
  assert_contains(ADJIT("explain", path, "f", "--bind", "0=1").output, "Nothing goes on the tape");
  assert_contains(ADJIT("explain", path, "f", "Forward, Const, Dual, Dual", "--json").output,
                  "f.c\", \"line\": 4, \"topic\": \"active\", \"bytes\": 0, \"text\": \"sin\"}]}\n");
  assert_quits(ADJIT("explain", path, "f", "--bind", "0=1.5"), 2, "takes an integer");
  assert_quits(ADJIT("explain", path, "f", "--bind", "1=2"), 2, "Const");
  assert_quits(ADJIT("explain", path, "f", "Reverse,", "Const"), 2, "put the spec in quotes");
}

TEST(compile_writes_an_object_and_its_header_or_nothing) {
  static const char spec[] = "Reverse, Active, Active";
  const char *path = source_file("cube.c", cube), *object = source_file("d.o", ""),
             *header = source_file("d.h", "old");
  assert_quits(ADJIT("compile", path, "cube", spec, "-o", header, "-o", "d.txt"), 2, "give --format");
  assert_prints(run((const char *[]){"cat", header, NULL}, ""), "old");
  assert_prints(ADJIT("compile", path, "cube", spec, "-o", object, "-o", header, "--json"),
                "{\"name\": \"d_cube\"}\n");
  const char *host = source_file("host.c", "int main(void) { double dx = 0, one = 1; "
                                           "return d_cube(2, &dx, &one) + dx; }");
  const char *program = source_file("host", "");
  assert_prints(
      run((const char *[]){ADJIT_CLANG, "-include", header, host, object, "-lm", "-o", program, NULL}, ""),
      "");
  assert_int_equal(run((const char *[]){program, NULL}, "").status, 8 + 12);
  assert_contains(ADJIT("compile", path, "cube", spec, "-o", "-", "--name", "slope").output,
                  "double @slope(");
  assert_quits(ADJIT("compile", path, "cube", spec), 2, "needs -o");
  assert_quits(ADJIT("compile", path, "cube", spec, "-o", object, "--shared", "0"), 2, "--target");
}

TEST(compile_writes_a_kernel_for_a_gpu_that_is_not_there) {
  static const char spec[] = "Reverse, Active, Active";
  const char *path = source_file("cube.c", cube);
  outcome done = ADJIT("compile", path, "cube", spec, "--target", "sm_90", "--shared", "0", "-o", "-");
  assert_contains(done.output, ".target sm_90");
  assert_contains(done.output, "atom.");
  assert_contains(done.errors, "target: sm_90\n");
  assert_contains(ADJIT("compile", path, "cube", spec, "--target=sm_90", "--json").output,
                  "{\"report\": {\"target\": \"sm_90\", ");
  assert_quits(ADJIT("compile", path, "cube", spec, "--target", "sm_90", "--shared", "0,x"), 2, "not 'x'");
  assert_quits(ADJIT("compile", path, "cube", spec, "--target", "z80"), 2, "z80");
  assert_quits(run((const char *[]){"env", "ADJIT_COMGR_LIBRARY=/no/comgr.so", adjit, "compile", path, "cube",
                                    spec, "--target", "gfx90a", NULL},
                   ""),
               5, "comgr");
}

TEST(devices_lists_the_host_and_names_what_is_missing) {
  assert_contains(ADJIT("devices", "cpu:3").output, "3 threads");
  static const char no_cuda[] = "ADJIT_CUDA_LIBRARY=/no/libcuda.so",
                    no_hip[] = "ADJIT_HIP_LIBRARY=/no/hip.so";
  outcome done = run((const char *[]){"env", no_cuda, no_hip, adjit, "devices", "--json", NULL}, "");
  assert_contains(done.output, "{\"devices\": [{\"name\": \"cpu\", \"target\": \"cpu\", ");
  assert_contains(done.output, "\"missing\": [{\"name\": \"cuda\", \"error\": ");
  assert_quits(run((const char *[]){"env", no_cuda, adjit, "devices", "cuda", NULL}, ""), 5, "libcuda");
}

TEST(a_wrong_command_line_says_what_is_wrong) {
  outcome bitcode = bitcode_of(dot, "-O2");
  const char *path = file_holding("dot.bc", bitcode.output, bitcode.output_size);
  assert_quits(ADJIT("evaluate"), 2, "'evaluate' is no command");
  assert_quits(ADJIT("eval", path), 2, "FILE FUNCTION");
  assert_quits(ADJIT("eval", path, "dot", "1"), 2, "dot(i32, ptr, ptr, ptr) takes 4 arguments, not 1");
  assert_quits(ADJIT("eval", path, "dot", "1.5", "1", "1", "i32:0"), 2,
               "argument 1: '1.5' is not an integer");
  assert_quits(ADJIT("eval", path, "dot", "4294967296", "1", "1", "i32:0"), 2, "out of range");
  assert_quits(ADJIT("eval", path, "dot", "1,2", "1", "1", "i32:0"), 2, "is an array");
  assert_quits(ADJIT("eval", path, "dot", "1", "1,x", "1", "i32:0"), 2, "argument 2: 'x' is not a number");
  assert_quits(ADJIT("eval", path, "dot", "1", "1", "1", "f64:0"), 2,
               "doesn't use it as an array of that type");
  assert_quits(ADJIT("eval", path, "dot", "1", "1", "zeros:-1", "0"), 2, "zeros:N takes a whole number");
  assert_quits(ADJIT("eval", path, "dot", "--fast"), 2, "eval has no option '--fast'");
  assert_quits(ADJIT("eval", path, "dot", "--decimal"), 2, "--decimal needs a value");
  assert_quits(ADJIT("eval", path, "dot", "1", "absent.csv", "1", "0"), 1, "cannot read absent.csv");
  assert_quits(ADJIT("eval", path, "dot", "3", "1,2", "1", "i32:0,0,0"), 1, "past the end of argument 2");
}

TEST(a_bad_file_or_function_says_what_is_wrong) {
  assert_quits(ADJIT("eval", "/no/such.c", "f"), 1, "cannot read /no/such.c");
  assert_quits(ADJIT("eval", source_file("bad.c", "double f(double x) { return y; }"), "f", "1"), 1,
               "undeclared");
  assert_quits(ADJIT("eval", source_file("bad.ll", "define oops"), "f", "1"), 1, "bad.ll:1:");
  assert_quits(ADJIT("eval", source_file("cube.c", cube), "square", "1"), 1, "it defines cube");
  assert_quits(ADJIT("eval", source_file("int.c", "int f(int n) { return n; }"), "f", "1"), 1, "no gradient");
  assert_quits(
      ADJIT("eval", source_file("f.c", "double g(double);\ndouble f(double x) { return g(x); }"), "f", "1"),
      3, "f.c:2");
}

TEST(help_and_version_go_to_standard_output) {
  assert_contains(ADJIT("--help").output, "eval FILE FUNCTION ARG...");
  assert_contains(ADJIT("--version").output, adjit_version());
  assert_contains(ADJIT("help", "check").output, "examples:\n  adjit check");
#define ASSERT_HELP(name) assert_contains(ADJIT(#name, "--help").output, "examples:\n  adjit " #name);
  SUBCOMMANDS(ASSERT_HELP)
  assert_quits(ADJIT(NULL), 2, "usage:");
}

TEST(the_environment_dumps_ir_and_disables_optimisations) {
  const char *path = source_file("cube.c", cube);
  outcome done = run((const char *[]){"env", "ADJIT_DUMP=optimised", "ADJIT_DISABLE=all", adjit, "eval", path,
                                      "cube", "2", NULL},
                     "");
  assert_contains(done.errors, "@cube.root.replay(");
  assert_contains(done.output, "argument 1: 12");
  assert_quits(
      run((const char *[]){"env", "ADJIT_DISABLE=speed", adjit, "eval", path, "cube", "2", NULL}, ""), 2,
      "'speed'");
}
