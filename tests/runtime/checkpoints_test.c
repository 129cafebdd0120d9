// Checkpointing. The limit holds the tape of a few dozen steps, and the reference has none.
#include "tests/support/gradients.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { N = 21, STEPS = 1500, LIMIT = 48 << 10 };
static const char split[] = "ReverseSplit, Const, Const, Duplicated, Active";

// libomp leaks whenever a team grows, in a plain program too.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl*,misc-use-internal-linkage): the sanitizer's own name
const char *__lsan_default_suppressions(void) { return "leak:libomp.so"; }

static int signals;
static double next_signal(void) { return 1 + (0.1 * (++signals % 7)); }
static void read_signal(float *to) { *to = (float)next_signal(); }

static adjit_program *time_loops(void) {
  adjit_program *program = program_of("#include \"" ADJIT_SOURCE_DIR "/tests/data/time_loops.h\"\n");
  assert_ok(adjit_program_add_symbol(program, "next_signal", (void *)next_signal));
  assert_ok(adjit_program_add_symbol(program, "read_signal", (void *)read_signal));
  *(void **)variable(program, "shared_words") = zeros(2, sizeof(double));
  return program;
}

static void assert_checkpointed(adjit_program *program, const char *name, adjit_options *options) {
  static const long steps[] = {0, 1, 2, 70, STEPS};
  assert_ok(adjit_options_set_tape_limit(options, LIMIT));
  const adjit_derivative *d = compile_with(program, name, reverse, options),
                         *reference = compile(program, name, reverse);
  for (size_t i = 0; i < COUNT(steps); i++) assert_same_gradient(d, reference, N, steps[i], N);
}

static void check_loop(const char *name) { assert_checkpointed(time_loops(), name, new_options()); }
static void check_calls(const char *name) { assert_checkpointed(time_loops(), name, without("inline")); }

TEST(a_loop_may_run_until_a_time) { check_loop("until_a_time"); }
TEST(the_state_may_be_one_number) { check_loop("one_number"); }
TEST(steps_see_the_variables_as_they_were_during_the_loop) { check_loop("in_variables"); }
TEST(the_state_may_be_swapped_behind_variables_and_freed_afterwards) {
  check_loop("swapped_behind_variables");
}
TEST(each_step_may_move_the_state_to_a_new_block) { check_loop("in_new_blocks"); }
TEST(steps_may_build_a_list_and_resize_an_array) { check_loop("with_a_growing_heap"); }
TEST(the_same_bytes_may_hold_pointers_and_numbers_in_turn) { check_loop("with_pointers_among_numbers"); }
TEST(such_bytes_may_be_shadowed_by_address) { check_loop("with_such_bytes_behind_a_variable"); }
TEST(stores_may_depend_on_data) { check_loop("scattered"); }
TEST(some_steps_may_take_far_more_tape_than_the_first) { check_loop("with_steps_that_grow"); }
TEST(loops_may_follow_each_other_in_a_callee_that_has_returned) { check_calls("in_a_callee_twice"); }
TEST(a_step_that_is_too_long_is_checkpointed_itself) {
  check_loop("within_another"), check_calls("within_another");
}

TEST(the_callers_memory_is_left_as_the_function_leaves_it) {
  adjit_program *program = time_loops();
  const adjit_derivative *both[] = {compile(program, "in_place", reverse),
                                    compile_with(program, "in_place", reverse, limited_to(LIMIT))};
  double *x[] = {samples(N), samples(N)}, *slopes[] = {samples(N), samples(N)};
  for (size_t i = 0; i < COUNT(both); i++)
    WHOLE(both[i], double, long, long, double *, double *, double *)(N, STEPS, x[i], slopes[i],
                                                                     VALUE(double, 1));
  assert_ok(adjit_take_status());
  for (int i = 0; i < N; i++) assert_close(x[1][i], x[0][i]);
  for (int i = 0; i < N; i++) assert_within(slopes[1][i], slopes[0][i], 1e-10);
}

TEST(steps_may_replace_the_blocks_of_the_callers_struct) {
  typedef struct {
    long n;
    double *u;
  } model;
  adjit_program *program = time_loops();
  model s[2], shadows[2];
  double slopes[2] = {0};
  for (int i = 0; i < 2; i++) {
    const adjit_derivative *d =
        compile_with(program, "in_the_callers_struct", "Reverse, Const, Duplicated, Active, Active",
                     limited_to(i ? LIMIT : 0));
    s[i] = (model){N, malloc(N * sizeof(double))}, shadows[i] = (model){N, calloc(N, sizeof(double))};
    assert_true(s[i].u && shadows[i].u);
    memcpy(s[i].u, samples(N), N * sizeof(double));
    WHOLE(d, double, long, model *, model *, double, double *, double *)(STEPS, &s[i], &shadows[i], 1,
                                                                         &slopes[i], VALUE(double, 1));
    assert_ok(adjit_take_status());
  }
  assert_within(slopes[1], slopes[0], 1e-10);
  for (int i = 0; i < N; i++) assert_close(s[1].u[i], s[0].u[i]);
  for (int i = 0; i < 2; i++) free(s[i].u), free(shadows[i].u);
}

static gradient gradient_and_output(const adjit_derivative *d, char **output) {
  enum { MOST_BYTES = 4096 };
  FILE *file = tmpfile();
  const int saved = dup(STDOUT_FILENO);
  if (!file || saved < 0) abort();
  assert_true(fflush(stdout) == 0 && dup2(fileno(file), STDOUT_FILENO) >= 0);
  signals = 0;
  const gradient g = gradient_of(d, N, STEPS, N);
  assert_true(fflush(stdout) == 0 && dup2(saved, STDOUT_FILENO) >= 0 && close(saved) == 0);
  assert_true(pread(fileno(file), *output = zeros(MOST_BYTES, 1), MOST_BYTES - 1, 0) > 0 &&
              fclose(file) == 0);
  assert_ok(g.status);
  return g;
}

static void assert_same_output(adjit_program *program, const char *name, adjit_options *options) {
  char *got = NULL, *wanted = NULL;
  assert_ok(adjit_options_set_tape_limit(options, LIMIT));
  const gradient reference = gradient_and_output(compile(program, name, reverse), &wanted),
                 g = gradient_and_output(compile_with(program, name, reverse, options), &got);
  assert_string_equal(got, wanted);
  assert_close(g.value, reference.value);
  for (int i = 0; i < N; i++) assert_within(g.slopes[i], reference.slopes[i], 1e-10);
}

TEST(effects_happen_once_and_repeated_steps_get_the_same_results) {
  adjit_program *program = time_loops();
  assert_same_output(program, "with_effects", without("inline"));
  assert_int_equal(signals, ((STEPS + 15) / 16) + (STEPS / 100));
  assert_int_equal(*(long *)variable(program, "steps_taken"), STEPS);
}

static adjit_program *cxx_loops(void) {
  return program_with("#include \"" ADJIT_SOURCE_DIR "/tests/data/time_loops.hpp\"\n", "-xc++ -O2");
}

TEST(a_step_may_return_a_vector_and_write_strings_to_a_stream) {
  assert_same_output(cxx_loops(), "with_streams", new_options());
}
TEST(a_handler_may_catch_what_an_untaped_step_throws) {
  assert_checkpointed(cxx_loops(), "with_a_handler", new_options());
}

TEST(what_an_untaped_step_throws_may_pass_through_the_entry) {
  adjit_program *program = cxx_loops();
  const adjit_derivative *d = compile_with(program, "with_a_check", reverse, limited_to(LIMIT));
  const adjit_derivative *caller = compile(program, "throws", "Primal");
  assert_true(WHOLE(caller, int, adjit_fn, long, long, double *,
                    double *)(adjit_entry(d, ADJIT_WHOLE), N, 2L * STEPS, samples(N), samples(N)));
  assert_same_gradient(d, compile(program, "with_a_check", reverse), N, STEPS, N);
}

TEST(a_step_may_call_blas_and_lapack) {
  setenv("OPENBLAS_NUM_THREADS", "1", 1); // NOLINT(concurrency-mt-unsafe): no thread has started
  assert_non_null(dlopen("libopenblas.so.0", RTLD_NOW | RTLD_GLOBAL));
  adjit_program *program =
      program_with(SOURCE(void dgesv_(int *, int *, double *, int *, int *, double *, int *, int *);
                          double f(long n, long m, double *x) {
                            double a[9], force[3];
                            int three = 3, one = 1, pivots[3], info = 0;
                            for (long t = 0; t < m; t++) {
                              cblas_dcopy(9, x + 6, 1, a, 1);
                              for (int i = 0; i < 3; i++) a[4 * i] += 3 + sin(x[2 * i]);
                              cblas_dgemv(CblasRowMajor, CblasTrans, 2, 3, 1, x + 15, 3, x, 2, 0, force, 1);
                              dgesv_(&three, &one, a, &three, pivots, force, &three, &info);
                              cblas_daxpy(3, -1e-3, force, 1, x, -2);
                            }
                            return cblas_ddot(n, x, 1, x, 1);
                          }),
                   "-O2 -include cblas.h");
  assert_checkpointed(program, "f", new_options());
}

TEST(a_step_may_have_parallel_regions) {
  setenv("OMP_WAIT_POLICY", "passive", false); // NOLINT(concurrency-mt-unsafe): as above
  assert_non_null(dlopen("libomp.so.5", RTLD_NOW | RTLD_GLOBAL));
  adjit_program *program = program_with(
      SOURCE(double f(long n, long m, double *x) {
        double *force = malloc(n * sizeof *x), sum = 0;
        for (long t = 0; t < m / 4; t++) {
          _Pragma("omp parallel for num_threads(3) reduction(+ : sum)") for (long i = 0; i < n; i++) sum +=
              force[i] = sin(x[(i + 1) % n] * x[i]);
          _Pragma("omp parallel for num_threads(2) schedule(dynamic)") for (long i = 0; i < n; i++) x[i] +=
              1e-3 * force[i] * cos(1e-4 * sum);
        }
        free(force);
        return sum;
      }),
      "-O2 -fopenmp");
  assert_checkpointed(program, "f", new_options());
}

// Replays twice, after `meddle` has had its way.
static void check_split(adjit_program *program, const char *name, adjit_options *options,
                        void (*meddle)(adjit_program *, double *x)) {
  const gradient wanted = gradient_of(compile(program, name, reverse), N, STEPS, N);
  const adjit_derivative *d = compile_with(program, name, split, options);
  adjit_tape *tape = new_tape();
  double *x = samples(N), *slopes = zeros(N, sizeof *slopes);
  void **arguments = ARGUMENTS(VALUE(long, N), VALUE(long, STEPS), POINTER(x), POINTER(slopes),
                               POINTER(VALUE(double, 1)), POINTER(tape));
  assert_ok(adjit_call(d, ADJIT_RECORD, NULL, arguments));
  assert_true(adjit_tape_size(tape) <= LIMIT);
  for (int times = 1; times <= 2; times++) {
    if (meddle) meddle(program, x);
    assert_ok(adjit_call(d, ADJIT_REPLAY, NULL, arguments));
    for (int i = 0; i < N; i++) assert_within(slopes[i], times * wanted.slopes[i], 1e-10);
  }
}

TEST(a_checkpointed_recording_can_be_replayed_many_times) {
  static const char *const names[] = {"until_a_time",        "in_new_blocks",  "in_new_blocks_that_change",
                                      "with_a_growing_heap", "within_another", "with_pointers_among_numbers"};
  for (size_t i = 0; i < COUNT(names); i++) check_split(time_loops(), names[i], limited_to(LIMIT), NULL);
}

static void change_memory(adjit_program *program, double *x) {
  *(double *)variable(program, "field") = 42;
  memset(x, 0, N * sizeof *x);
}

TEST(the_caller_may_change_variables_before_a_replay_and_keeps_its_changes) {
  adjit_program *program = time_loops();
  check_split(program, "in_variables", limited_to(LIMIT), change_memory);
  assert_close(*(double *)variable(program, "field"), 42);
}

TEST(repeated_steps_read_copies_of_the_arguments) {
  check_split(time_loops(), "one_number", limited_to(LIMIT), change_memory);
}

TEST(a_recording_works_in_the_callers_memory_again_only_on_a_promise) {
  adjit_program *program = time_loops();
  adjit_options *options = limited_to(LIMIT);
  void **arguments = ARGUMENTS(VALUE(long, N), VALUE(long, STEPS), POINTER(samples(N)), POINTER(samples(N)),
                               POINTER(VALUE(double, 1)), POINTER(new_tape()));
  assert_fails(adjit_call(compile_with(program, "in_scratch", split, options), ADJIT_RECORD, NULL, arguments),
               ADJIT_LIMIT, "promise that inputs stay unchanged");
  assert_ok(adjit_options_set_inputs_unchanged(options, true));
  check_split(program, "in_scratch", options, NULL);
}

TEST(a_loop_that_can_not_be_repeated_is_taped_and_the_failure_says_why) {
  adjit_program *program =
      program_of(SOURCE(void read_signal(float *); float *place; double f(long n, long m, double *x) {
        double u = x[0];
        for (long t = 0; t < m; t++) read_signal(place), u = sin(u) + *place;
        return u;
      }));
  assert_ok(adjit_program_add_symbol(program, "read_signal", (void *)read_signal));
  const adjit_derivative *d = compile_with(program, "f", reverse, limited_to(LIMIT));
  *(float **)variable(program, "place") = VALUE(float, 0);
  assert_ok(gradient_of(d, 1, 100, 1).status);
  assert_fails(gradient_of(d, 1, 100000, 1).status, ADJIT_LIMIT,
               "can't be checkpointed: 'read_signal' may change");
}

TEST(a_loop_that_a_shortcut_skips_is_taped) {
  const adjit_derivative *d = compile_with(time_loops(), "with_skipped_loops", reverse, limited_to(LIMIT));
  assert_same_gradient(d, compile(time_loops(), "with_skipped_loops", reverse), N, 2, N);
  assert_fails(gradient_of(d, N, STEPS, N).status, ADJIT_LIMIT, "a shortcut skips it");
}

TEST(a_step_that_can_not_be_repeated_counts_only_once_it_is_reached) {
  adjit_program *program =
      program_of(SOURCE(void read_signal(float *); float *place; double f(long n, long m, double *x) {
        double u = x[0];
        for (long t = 0; t < m; t++) {
          if (t == n) read_signal(place);
          u += 1e-5 * sin(u * *place);
        }
        return u;
      }));
  assert_ok(adjit_program_add_symbol(program, "read_signal", (void *)read_signal));
  const adjit_derivative *d = compile_with(program, "f", reverse, limited_to(LIMIT));
  *(float **)variable(program, "place") = VALUE(float, 1);
  assert_same_gradient(d, compile(program, "f", reverse), -1, 100000, 1);
  assert_ok(gradient_of(d, 0, 1000, 1).status);
  assert_fails(gradient_of(d, 0, 100000, 1).status, ADJIT_LIMIT, "'read_signal' may change");
  assert_fails(gradient_of(d, 90000, 100000, 1).status, ADJIT_LIMIT, "'read_signal' may change");
}
