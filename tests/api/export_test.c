// Exported derivatives, linked by a C compiler that is told nothing of adjit or LLVM.
#include "tests/support/support.h"

#include <stdio.h>

static const char *exported(adjit_program *program, const char *function, const char *spec,
                            const adjit_options *options, const char *name, adjit_format format) {
  static const char *const files[] = {"f.ll", "f.o", "f.h"};
  void *bytes = NULL;
  size_t size = 0;
  assert_ok(adjit_export(program, function, spec, options, name, format, &bytes, &size));
  assert_int_equal(((char *)bytes)[size], 0);
  const char *path = file_holding(files[format], bytes, size);
  adjit_free(bytes);
  return path;
}

typedef struct {
  const char *words[40];
  size_t count;
} command;

static void add(command *c, const char *word) { c->words[c->count++] = word; }

static command compiler(void) {
  return (command){{ADJIT_CLANG, "-Wall", "-Wextra", "-Werror", "-include", "stdio.h"}, 6};
}

static void add_export(command *c, adjit_program *program, const char *function, const char *spec,
                       const adjit_options *options, const char *name) {
  add(c, "-include");
  add(c, exported(program, function, spec, options, name, ADJIT_FORMAT_HEADER));
  add(c, exported(program, function, spec, options, name, ADJIT_FORMAT_OBJECT));
}

static const char *output_of(command c, const char *source) {
  const char *executable = file_holding("main", "", 0);
  add(&c, file_holding("main.c", source, strlen(source)));
  add(&c, "-lm");
  add(&c, "-o");
  add(&c, executable);
  outcome done = run(c.words, "");
  if (done.status) fail_msg("%s", done.errors);
  done = run((const char *[]){executable, NULL}, "");
  assert_int_equal(done.status, 0);
  return done.output;
}

// Its product needs the tape. At (2, 3, 5) it is 30, with the gradient (15, 10, 6).
static const char product[] = SOURCE(double f(long n, const double *x) {
  double p = 1;
  for (long i = 0; i < n; i++) p *= x[i];
  return p;
});

TEST(objects_of_every_mode_link_together_and_run) {
  adjit_program *program = program_of(product);
  command c = compiler();
  add_export(&c, program, "f", "Primal", NULL, "f");
  add_export(&c, program, "f", "Forward, 2, Const, Dual, Dual", NULL, "ahead");
  add_export(&c, program, "f", "Reverse, Const, Duplicated, Active", NULL, "back");
  add_export(&c, program, "f", "ReverseSplit, Const, Duplicated, Active", NULL, "split");
  add_export(&c, program, "f", "ForwardSplit, Const, Dual, Dual", NULL, "later");
  assert_string_equal(output_of(c, SOURCE(int main(void) {
                                  const double x[] = {2, 3, 5}, lanes[3][2] = {{1, 0}, {0, 1}, {0, 0}},
                                               one = 1;
                                  double dx[3] = {0}, slopes[2], slope;
                                  ahead(3, x, lanes, slopes);
                                  back(3, x, dx, &one);
                                  printf("%g, %g %g, %g, ", f(3, x), slopes[0], slopes[1], dx[2]);
                                  split_tape *tape;
                                  later_tape *other;
                                  if (split_tape_create(&tape) || later_tape_create(&other)) return 1;
                                  split_record(3, x, dx, &one, tape);
                                  split_replay(3, x, dx, &one, tape);
                                  later_record(3, x, x, &slope, other);
                                  later_replay(3, x, x, &slope, other);
                                  printf("%g, %g, %d ", dx[2], slope, split_take_status());
                                  split_replay(3, x, dx, &one, (split_tape *)other);
                                  printf("%d %.33s", split_take_status(), split_last_error());
                                  split_tape_destroy(tape);
                                  later_tape_destroy(other);
                                })),
                      "30, 15 10, 6, 12, 90, 0 1 the tape was recorded by another ");
}

TEST(exported_ir_compiles_by_itself) {
  adjit_program *program = program_of(product);
  command c = compiler();
  add(&c, "-Wno-override-module");
  add(&c, exported(program, "f", "Reverse, Const, Duplicated, Active", NULL, "df", ADJIT_FORMAT_IR));
  assert_string_equal(output_of(c, SOURCE(double df(long, double *, double *, double *); int main(void) {
                                  double x[] = {2, 3, 5}, dx[3] = {0}, one = 1;
                                  df(3, x, dx, &one);
                                  printf("%g %g %g", dx[0], dx[1], dx[2]);
                                })),
                      "15 10 6");
  assert_ok(add_text(program, "@still_open = global i32 0"));
}

TEST(a_programs_variables_and_constructors_exist_once_for_all_its_objects_and_its_host) {
  adjit_program *program = program_of(SOURCE(
      double scale = 1; static double power; static _Thread_local int calls;
      double adjit_stop_gradient(double); __attribute__((constructor)) static void start(void) {
        power += 2;
        printf("start ");
      } int raise_power(void) {
        power += 1;
        return ++calls;
      } double f(double x) {
        calls++;
        return scale * pow(x, power) + adjit_stop_gradient(x);
      }));
  adjit_options *options = new_options();
  assert_ok(adjit_options_add_active_global(options, "scale", VALUE(double, 0)));
  command c = compiler();
  add_export(&c, program, "f", "Reverse, Active, Active", options, "df");
  add_export(&c, program, "raise_power", "Primal", NULL, "more");
  assert_string_equal(output_of(c, SOURCE(
                                       double scale = 10, df_shadow_0; int main(void) {
                                         double dx[2] = {0}, one = 1;
                                         df(2, &dx[0], &one);
                                         int calls = more();
                                         df(2, &dx[1], &one);
                                         printf("%g %g %g %d", dx[0], dx[1], df_shadow_0, calls);
                                       })),
                      "start 40 120 12 2");
}

TEST(the_header_declares_small_integers_vectors_and_pairs) {
  adjit_program *program = program_of(SOURCE(
      typedef float v __attribute__((vector_size(16))); typedef struct {
        int n;
        double x;
      } pair;
      pair f(signed char a, unsigned short b, _Bool c, v d, long double e, float x) {
        return (pair){a + b + c, d[3] * e * x};
      }));
  command c = compiler();
  add_export(&c, program, "f", "Primal", NULL, "g");
  assert_string_equal(output_of(c, SOURCE(int main(void) {
                                  float __attribute__((vector_size(16))) d = {1, 2, 3, 4};
                                  g_result r = g(-3, 60000, true, d, 0.5L, 3);
                                  printf("%d %g", r.first, r.second);
                                })),
                      "59998 6");
}

TEST(a_name_from_the_ir_stays_a_comment_in_the_header) {
  adjit_program *program = program_of_ir(
      "define double @\"f*/\\0A#error ?\?/\\0A\\5C\"(double %\"int x\") { ret double %\"int x\" }");
  command c = compiler();
  add_export(&c, program, "f*/\n#error ?\?/\n\\", "Primal", NULL, "same");
  assert_string_equal(output_of(c, "int main(void) { printf(\"%g\", same(4)); }"), "4");
}

static adjit_status try_export(adjit_program *program, const char *function, const char *spec,
                               const char *name, adjit_format format) {
  void *bytes = program;
  size_t size = 1;
  adjit_status status = adjit_export(program, function, spec, NULL, name, format, &bytes, &size);
  assert_true(!bytes && !size);
  return status;
}

TEST(what_would_not_link_or_compile_is_refused) {
  adjit_program *program = program_of_ir("declare double @g(double)\n"
                                         "define double @f(double %x) { %y = call double @g(double %x)\n"
                                         "ret double %y }\ndefine void @h({float, float} %x) { ret void }");
  assert_ok(
      adjit_program_add_native_rule(program, "g", "Forward, Dual, Dual", (adjit_fn)fabs, NULL, NULL, NULL));
  static const char *const names[] = {"", "1f", "f-g", "double", "adjit_call", "g"};
  for (size_t i = 0; i < COUNT(names); i++)
    assert_fails(try_export(program, "f", "Primal", names[i], ADJIT_FORMAT_OBJECT), ADJIT_INVALID_ARGUMENT,
                 "name");
  assert_fails(try_export(program, "f", "Primal", "df", (adjit_format)7), ADJIT_INVALID_ARGUMENT, "format");
  assert_fails(try_export(program, "f", "Forward, Dual, Dual", "df", ADJIT_FORMAT_OBJECT),
               ADJIT_INVALID_ARGUMENT, "only in this process");
  assert_fails(try_export(program, "h", "Primal", "dh", ADJIT_FORMAT_HEADER), ADJIT_INVALID_ARGUMENT,
               "C cannot declare");
}
