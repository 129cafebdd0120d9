// What a host may do to the library, and hand to it, without coming to harm.
#include "tests/support/support.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static const char cube[] =
    "define double @f(double %x) {\n %s = fmul double %x, %x\n %c = fmul double %s, %x\n ret double %c\n}\n";
static const char gradient[] = "Reverse, Active, Active";

static adjit_program *program_in_own_engine(const adjit_options *options) {
  adjit_engine *engine = NULL;
  adjit_program *program = NULL;
  assert_ok(adjit_engine_create(options, &engine));
  assert_ok(adjit_program_create(engine, &program));
  adjit_engine_destroy(engine);
  return program;
}

static adjit_program *wary_program(void) {
  adjit_options *options = new_options();
  assert_ok(adjit_options_set_read_in_helper(options, true));
  return program_in_own_engine(options);
}

TEST(stored_bitcode_with_flipped_bits_is_contained_by_default) {
  const outcome sound =
      bitcode_of("double f(int n, double *x) { while (n--) *x *= sin(x[n]); return *x; }", "-O2 -g");
  unsigned short generator[3] = {1};
  int refused = 0;
  for (int trial = 0; trial < 200; trial++) {
    unsigned char *bytes = memcpy(zeros(sound.output_size, 1), sound.output, sound.output_size);
    for (int i = 0; i < 3; i++)
      bytes[nrand48(generator) % sound.output_size] ^= 1U << (nrand48(generator) % 8);
    adjit_program *program = program_in_own_engine(NULL);
    const adjit_status status =
        trial % 2 ? adjit_program_add_file(program, file_holding("model.bc", bytes, sound.output_size))
                  : adjit_program_add_stored_ir(program, bytes, sound.output_size, "model.bc");
    if (status != ADJIT_OK) assert_fails(status, ADJIT_INVALID_IR, "");
    refused += status != ADJIT_OK;
    adjit_program_destroy(program);
  }
  assert_true(refused > 100);
}

TEST(a_helpers_crash_is_an_error_whatever_the_host_does_with_its_children) {
  // LLVM aborts on invalid IR that has this flag, which the escape hides from adjit.
  static const char text[] = "define i8 @f() { %a = add i8 %a, 1 ret i8 %a }\n"
                             "!llvm.module.flags = !{!0}\n!0 = !{i32 2, !\"Debug\\20Info Version\", i32 3}";
  for (int ignoring = 0; ignoring < 2; ignoring++) {
    adjit_program *program = wary_program();
    adjit_derivative *d = NULL;
    (void)signal(SIGCHLD, ignoring ? SIG_IGN : SIG_DFL);
    assert_fails(add_text(program, text), ADJIT_INVALID_IR, "crashed");
    assert_fails(add_text(program, "define oops"), ADJIT_INVALID_IR, ":1:");
    assert_ok(add_text(program, cube));
    (void)signal(SIGCHLD, SIG_DFL);
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    assert_ok(adjit_compile(program, "f", gradient, NULL, &d));
    assert_close(slope_at(d, 2), 12);
    adjit_derivative_destroy(d);
    adjit_program_destroy(program);
  }
}

static atomic_int disturbances;
static void note_fork(void) { disturbances++; }
static void note_signal(int number) { disturbances += number > 0; }

TEST(the_host_does_not_notice_a_helper) {
  const char *path = source_file("cube.ll", cube);
  assert_int_equal(pthread_atfork(note_fork, NULL, NULL), 0);
  (void)signal(SIGCHLD, note_signal);
  assert_ok(adjit_program_add_file(empty_program(), path));
  (void)signal(SIGCHLD, SIG_DFL);
  assert_int_equal(disturbances, 0);
  assert_int_equal(waitpid(-1, NULL, WNOHANG | __WALL), -1);
}

static void *read_modules(void *failures) {
  for (int i = 0; i < 10; i++) {
    adjit_engine *engine = NULL;
    adjit_program *program = NULL;
    *(int *)failures += adjit_engine_create(NULL, &engine) || adjit_program_create(engine, &program) ||
                        adjit_program_add_stored_ir(program, cube, strlen(cube), NULL);
    adjit_program_destroy(program);
    adjit_engine_destroy(engine);
  }
  return NULL;
}

TEST(helpers_work_while_other_threads_take_the_locks_that_they_need) {
  int failures[4] = {0};
  on_threads(read_modules, failures, COUNT(failures), sizeof *failures);
  for (size_t i = 0; i < COUNT(failures); i++) assert_int_equal(failures[i], 0);
}

TEST(handles_may_be_destroyed_in_every_order) {
  enum { ENGINE, PROGRAM, DERIVATIVE, TAPE, HANDLES, ORDERS = 24 };
  for (int order = 0; order < ORDERS; order++) {
    adjit_engine *engine = NULL;
    adjit_program *program = NULL;
    adjit_derivative *d = NULL;
    adjit_tape *tape = NULL;
    assert_false(adjit_engine_create(NULL, &engine) || adjit_program_create(engine, &program) ||
                 add_text(program, cube) ||
                 adjit_compile(program, "f", "ReverseSplit, Active, Active", NULL, &d) ||
                 adjit_tape_create(&tape));
    double slope = 0;
    void **arguments = ARGUMENTS(VALUE(double, 2), POINTER(&slope), POINTER(VALUE(double, 1)), (void *)&tape);
    assert_ok(adjit_call(d, ADJIT_RECORD, NULL, arguments));
    int left[] = {ENGINE, PROGRAM, DERIVATIVE, TAPE};
    for (int count = HANDLES, choices = order; count; choices /= count, count--) {
      const int victim = left[choices % count];
      left[choices % count] = left[count - 1];
      if (victim == ENGINE) adjit_engine_destroy(engine);
      if (victim == PROGRAM) adjit_program_destroy(program);
      if (victim == DERIVATIVE) adjit_derivative_destroy(d), d = NULL;
      if (victim == TAPE) adjit_tape_destroy(tape), tape = NULL;
      if (!d || !tape) continue;
      slope = 0;
      assert_ok(adjit_call(d, ADJIT_REPLAY, NULL, arguments));
      assert_close(slope, 12);
    }
  }
}

TEST(an_entry_may_lead_to_another_engines_code) {
  adjit_program *programs[] = {program_in_own_engine(NULL), program_in_own_engine(NULL)};
  adjit_derivative *d[2] = {NULL};
  assert_ok(add_text(programs[0], cube));
  add_c(programs[1], "double f(double x) { return 5 * x; }", "-O2");
  for (int i = 0; i < 2; i++) assert_ok(adjit_compile(programs[i], "f", gradient, NULL, &d[i]));
  assert_close(slope_at(d[0], 2), 12);
  assert_ok(adjit_redirect(d[0], d[1]));
  adjit_derivative_destroy(d[1]);
  for (int i = 0; i < 2; i++) adjit_program_destroy(programs[i]);
  assert_close(slope_at(d[0], 2), 5);
  adjit_derivative_destroy(d[0]);
}

TEST(after_a_fork_each_side_compiles_and_redirects_alone) {
  adjit_derivative *d = compile(program_of_ir(cube), "f", gradient), *other = NULL;
  adjit_program *line = program_of("double f(double x) { return 5 * x; }");
  assert_close(slope_at(d, 2), 12);
  const pid_t child = fork();
  if (!child)
    _exit(slope_at(d, 2) != 12 || adjit_compile(line, "f", gradient, NULL, &other) ||
          adjit_redirect(d, other) || slope_at(d, 2) != 5);
  int status = -1;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
  assert_close(slope_at(d, 2), 12);
  assert_close(slope_at(compile(line, "f", gradient), 2), 5);
}

TEST(the_first_derivative_that_is_not_finite_is_named_by_its_line) {
  static const char *const specs[] = {"Forward, 3, Dual, Dual", "Reverse, Active, Active",
                                      "Reverse, 20, Active, Active"};
  adjit_options *options = new_options();
  assert_ok(adjit_options_set_check_finite(options, true));
  adjit_program *program = program_with(
      "#line 1\ndouble f(double x) {\n double y = x - 1;\n y = sqrt(y);\n return y * 4 + x;\n}", "-O2 -g");
  for (size_t i = 0; i < COUNT(specs); i++) {
    const adjit_derivative *d = compile_with(program, "f", specs[i], options);
    double companions[2][20] = {{1}, {1}};
    assert_ok(adjit_call(d, ADJIT_WHOLE, NULL,
                         ARGUMENTS(VALUE(double, 5), POINTER(companions[0]), POINTER(companions[1]))));
    assert_close(companions[!i][0], i ? 3 : 2);
    assert_fails(adjit_call(d, ADJIT_WHOLE, NULL,
                            ARGUMENTS(VALUE(double, 1), POINTER(companions[0]), POINTER(companions[1]))),
                 ADJIT_NOT_FINITE, ":3: ");
  }
}

TEST(a_name_cannot_put_control_characters_in_a_message_or_a_remark) {
  adjit_program *program = program_of_ir(
      "declare double @\"g\\1B[2J\"(double)\n"
      "define double @f(double %x) {\n %y = call double @\"g\\1B[2J\"(double %x)\n ret double %y\n}\n"
      "define double @h(ptr %\"x\\1B\\0A\") {\n %y = load double, ptr %\"x\\1B\\0A\"\n ret double %y\n}\n");
  assert_fails(try_compile(program, "f", gradient), ADJIT_NOT_DIFFERENTIABLE, "'g?[2J'");
  adjit_remark *remarks = NULL;
  assert_ok(adjit_explain(program, "h", "Reverse, Duplicated, Active", NULL, &remarks, &(size_t){0}));
  assert_contains(remarks[0].text, "'x?"
                                   "?'");
  adjit_free(remarks);
}
