// What gdb and perf see of generated code.
#include "tests/support/support.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char ir[] = "declare i32 @raise(i32)\n"
                         "define double @energy(double %x, i32 %signal) {\n call i32 @raise(i32 %signal)\n"
                         " %y = fmul double %x, %x\n ret double %y\n}";
static const char spec[] = "Reverse, Active, Const, Active";

static const char host[] = "#include <adjit.h>\n#include <signal.h>\n#include <string.h>\n" SOURCE(
    adjit_engine * engine; adjit_program * program; adjit_derivative * d; int main(int count, char **words) {
      adjit_engine_create(0, &engine);
      adjit_program_create(engine, &program);
      adjit_program_add_ir(program, words[1], strlen(words[1]), 0);
      adjit_compile(program, "energy", words[2], 0, &d);
      ((double (*)(double, double *, int, double *))adjit_entry(d, 0))(3, &(double){0}, SIGTRAP,
                                                                       &(double){1});
      adjit_derivative_destroy(d);
      raise(SIGTRAP);
    });

TEST(gdb_names_a_frame_of_generated_code_unwinds_through_it_and_forgets_it) {
  const char *executable = file_holding("host", "", 0);
  outcome done = run((const char *[]){ADJIT_CLANG, HOST_FLAG, "-I" ADJIT_SOURCE_DIR "/api", "-xc", "-",
                                      "-L" ADJIT_BUILD_DIR, "-ladjit", "-Wl,-rpath," ADJIT_BUILD_DIR, "-o",
                                      executable, NULL},
                     host);
  assert_string_equal(done.errors, "");
  static const char script[] = "set debuginfod enabled off\nrun\nbacktrace\ncontinue\n"
                               "echo afterwards:\nmaintenance info jit\n";
  done = run((const char *[]){"gdb", "-nx", "-batch", "-x", file_holding("script", script, strlen(script)),
                              "--args", executable, ir, spec, NULL},
             "");
  assert_contains(done.output, " in adjit.D00000000.energy ()");
  assert_contains(done.output, " in main ()");
  assert_null(strstr(done.output, " in ?? ()"));
  assert_contains(done.output, "afterwards:");
  assert_null(strstr(strstr(done.output, "afterwards:"), "0x"));
}

TEST(perf_gets_a_map_only_on_request) {
  char path[64], line[256] = "", *rest = NULL;
  (void)snprintf(path, sizeof path, "/tmp/perf-%d.map", (int)getpid());
  adjit_program *program =
      program_of_ir("define ptr @here() {\n %r = call ptr asm \"leaq (%rip), $0\", \"=r\"()\n ret ptr %r\n}");
  unsetenv("ADJIT_PERF_MAP");
  compile(program, "here", "Primal");
  assert_int_not_equal(access(path, F_OK), 0);
  setenv("ADJIT_PERF_MAP", "1", 1);
  const uintptr_t inside = (uintptr_t)WHOLE(compile(program, "here", "Primal"), void *, void)();
  unsetenv("ADJIT_PERF_MAP");
  FILE *map = fopen(path, "r");
  unlink(path);
  while (map && !strstr(line, ".here\n") && fgets(line, sizeof line, map)) continue;
  assert_true(map && fclose(map) == 0);
  const uintptr_t start = strtoul(line, &rest, 16);
  assert_true(inside - start < strtoul(rest, &rest, 16));
  assert_string_equal(rest, " adjit.D00000001.here\n");
}
