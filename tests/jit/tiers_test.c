// Quick code first, and optimised code from the background.
#include "api/core/handles.h"
#include "jit/code/background.h"
#include "tests/support/support.h"

#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static const char powers[] =
    "define double @square(double %x) {\n %y = fmul double %x, %x\n ret double %y\n}\n"
    "define double @cube(double %x) {\n %y = call double @square(double %x)\n"
    " %z = fmul double %x, %y\n ret double %z\n}\n";
static const char gradient[] = "Reverse, Active, Active";

static adjit_derivative *tiered(adjit_program *program, const char *function, const char *spec) {
  adjit_options *options = new_options();
  assert_ok(adjit_options_set_tiered(options, true));
  return compile_with(program, function, spec, options);
}

static bool is_quick(const adjit_derivative *d) {
  return jit_dispatcher_code(d->dispatcher)->upgrade != NULL;
}

// A job that keeps the background thread from all later ones, until `open_gate`.
static sem_t entered, opened;
static jit_job gate;

static void stand_in_gate(jit_job *job) {
  (void)job;
  sem_post(&entered);
  sem_wait(&opened);
}

static void close_gate(void) {
  sem_init(&entered, 0, 0);
  sem_init(&opened, 0, 0);
  gate = (jit_job){.run = stand_in_gate};
  jit_job_submit(&gate);
  sem_wait(&entered);
}

// Returns when the background thread has done all that was queued.
static void open_gate(void) {
  jit_job last = {.run = stand_in_gate};
  jit_job_submit(&last);
  sem_post(&opened);
  sem_wait(&entered);
  sem_post(&opened);
  jit_job_wait(&last);
}

TEST(without_llvms_optimiser_the_quick_code_stays) {
  adjit_program *program = program_of_ir(powers);
  adjit_options *options = without("llvm");
  assert_ok(adjit_options_set_tiered(options, true));
  adjit_derivative *d = compile_with(program, "cube", gradient, options);
  assert_ok(adjit_derivative_wait(d));
  assert_true(slope_at(d, 5) == 75);
  assert_int_equal(jit_frozen_cache(program->frozen)->made, 1);
  assert_true(slope_at(compile(program, "cube", gradient), 5) == 75);
  assert_int_equal(jit_frozen_cache(program->frozen)->made, 2);
}

TEST(the_background_puts_optimised_code_behind_the_same_entry) {
  adjit_program *program = program_of_ir(powers);
  close_gate();
  adjit_derivative *d = tiered(program, "cube", gradient), *again = tiered(program, "cube", gradient);
  adjit_fn entry = adjit_entry(d, ADJIT_WHOLE);
  const bool was_quick = is_quick(d);
  const double quick_slope = slope_at(d, 5);
  open_gate();
  assert_true(was_quick && !is_quick(d) && !is_quick(again) && entry == adjit_entry(d, ADJIT_WHOLE));
  assert_true(quick_slope == 75 && slope_at(d, 5) == 75);
  assert_ok(adjit_derivative_wait(d));
  assert_false(is_quick(tiered(program, "cube", gradient)));
  assert_int_equal(jit_frozen_cache(program->frozen)->made, 2);
  assert_ok(adjit_derivative_wait(compile(program, "square", gradient)));
}

TEST(the_background_follows_redirections_and_undoes_none) {
  adjit_program *program = program_of_ir(powers);
  adjit_derivative *plain = compile(program, "cube", gradient);
  adjit_derivative *follower = compile(program, "cube", gradient);
  close_gate();
  adjit_derivative *d = tiered(program, "square", gradient);
  const bool redirected = !adjit_redirect(follower, d) && !adjit_redirect(d, plain);
  open_gate();
  assert_true(redirected && !is_quick(follower));
  assert_close(slope_at(d, 5), 75);
  assert_close(slope_at(follower, 5), 10);
}

TEST(a_tape_from_the_quick_code_is_replayed_after_the_swap) {
  adjit_program *program = program_of(SOURCE(_Thread_local int calls; double f(long n, const double *x) {
    double p = ++calls;
    for (long i = 0; i < n; i++) p *= x[i];
    return p;
  }));
  double x[] = {2, 3, 5}, dx[3] = {0};
  void **arguments =
      ARGUMENTS(VALUE(long, 3), POINTER(x), POINTER(dx), POINTER(VALUE(double, 1)), POINTER(new_tape()));
  close_gate();
  adjit_derivative *d = tiered(program, "f", "ReverseSplit, Const, Duplicated, Active");
  const adjit_status recorded = adjit_call(d, ADJIT_RECORD, NULL, arguments);
  const adjit_status waited = adjit_derivative_wait(d); // which needs no help from the background
  open_gate();
  assert_true(recorded == ADJIT_OK && waited == ADJIT_OK && !is_quick(d));
  assert_ok(adjit_call(d, ADJIT_REPLAY, NULL, arguments));
  assert_close(dx[0], 15);
  assert_ok(adjit_call(d, ADJIT_RECORD, NULL, arguments));
  assert_ok(adjit_call(d, ADJIT_REPLAY, NULL, arguments));
  assert_close(dx[0], 15 + 30);
}

// The operand stays in memory until the code is optimised, and the assembler then refuses the register.
TEST(a_failure_in_the_background_is_reported_and_leaves_the_quick_code) {
  adjit_derivative *d =
      tiered(program_of_ir("define i32 @f() {\n %p = alloca i32\n store i32 7, ptr %p\n"
                           " %v = load i32, ptr %p\n"
                           " %r = call i32 asm \"movl $1, $0; testl $$1, $1\", \"=r,ri\"(i32 %v)\n"
                           " ret i32 %r\n}"),
             "f", "Primal");
  assert_fails(adjit_derivative_wait(d), ADJIT_INVALID_IR, "can't be compiled");
  assert_int_equal(WHOLE(d, int, void)(), 7);
}

TEST(a_symbol_that_only_unoptimised_code_needs_is_no_failure) {
  adjit_program *program =
      program_of_ir("declare double @nowhere(double) memory(none) nounwind willreturn\n"
                    "define double @f(double %x) {\n %y = call double @nowhere(double %x)\n"
                    " %p = alloca double\n store double %y, ptr %p\n ret double %x\n}");
  assert_close(WHOLE(tiered(program, "f", "Primal"), double, double)(3), 3);
}

static void count_call(void *calls) { ++*(int *)calls; }

TEST(the_last_handles_end_is_the_programs_end_whatever_the_background_is_doing) {
  for (int round = 0; round < 12; round++) {
    int finalised = 0;
    adjit_program *program = program_of_ir(powers);
    assert_ok(add_text(program, "declare double @g(double)\n@keep = global ptr @g"));
    assert_ok(adjit_program_add_native_rule(program, "g", "Forward, Dual, Dual", (adjit_fn)fabs, NULL,
                                            &finalised, count_call));
    adjit_derivative *d = tiered(program, "cube", gradient);
    usleep(1000 * round);
    destroy_now(program);
    destroy_now(d);
    assert_int_equal(finalised, 1);
  }
  close_gate();
  open_gate();
}

TEST(both_sides_of_a_fork_get_their_optimised_code) {
  adjit_program *program = program_of_ir(powers);
  adjit_derivative *d[] = {tiered(program, "cube", gradient), tiered(program, "square", gradient)};
  pid_t child = fork();
  const bool right = !adjit_derivative_wait(d[0]) && !adjit_derivative_wait(d[1]) && !is_quick(d[0]) &&
                     !is_quick(d[1]) && slope_at(d[0], 5) == 75 && slope_at(d[1], 5) == 10;
  if (!child) _exit(!right);
  int status = -1;
  assert_true(right && waitpid(child, &status, 0) == child);
  assert_int_equal(status, 0);
}

// It leaves while the background is busy, after as many milliseconds as its first argument says.
static const char hasty_host[] =
    "#include <adjit.h>\n#include <dlfcn.h>\n#include <stdlib.h>\n#include <string.h>\n#include <unistd.h>\n"
    "#define CALL(f, ...) if (((__typeof__(&f))dlsym(library, #f))(__VA_ARGS__)) return 1\n" SOURCE(
        adjit_options * options; adjit_engine * engine; adjit_program * program; adjit_derivative * d[2];
        int main(int count, char **words) {
          void *library = dlopen(words[2], RTLD_NOW);
          CALL(adjit_options_create, &options);
          CALL(adjit_options_set_tiered, options, 1);
          CALL(adjit_engine_create, options, &engine);
          CALL(adjit_program_create, engine, &program);
          CALL(adjit_program_add_ir, program, words[3], strlen(words[3]), 0);
          CALL(adjit_compile, program, "cube", "Reverse, Active, Active", 0, &d[0]);
          CALL(adjit_compile, program, "cube", "ReverseSplit, 8, Active, Active", 0, &d[1]);
          if (count > 4) dlclose(library);
          usleep(1000 * atoi(words[1]));
        });

TEST(a_host_may_exit_or_close_the_library_while_the_background_works) {
  const char *host = file_holding("host", "", 0);
  const char *include = "-I" ADJIT_SOURCE_DIR "/api", *library = ADJIT_BUILD_DIR "/libadjit.so";
  outcome built =
      run((const char *[]){ADJIT_CLANG, HOST_FLAG, include, "-xc", "-", "-o", host, NULL}, hasty_host);
  assert_string_equal(built.errors, "");
  static const char *const endings[][2] = {{"0"}, {"5"}, {"15"}, {"0", "close"}, {"50", "close"}};
  for (size_t i = 0; i < COUNT(endings); i++) {
    outcome done = run((const char *[]){host, endings[i][0], library, powers, endings[i][1], NULL}, "");
    assert_string_equal(done.errors, "");
    assert_int_equal(done.status, 0);
  }
}
