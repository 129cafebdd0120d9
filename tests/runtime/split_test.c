// Split mode and its tapes.
#include "tests/support/support.h"

static const char sine_product[] = SOURCE(int calls; double f(long n, const double *x) {
  double product = 1;
  for (long i = 0; i < n; i++) product *= sin(x[i]);
  __atomic_fetch_add(&calls, 1, __ATOMIC_RELAXED);
  return product;
});
static const char reverse_split[] = "ReverseSplit, Const, Duplicated, Active";

static double record(const adjit_derivative *d, long n, const double *x, double *dx, adjit_tape *tape) {
  return ENTRY(d, ADJIT_RECORD, double, long, const double *, double *, double *,
               adjit_tape *)(n, x, dx, VALUE(double, 0), tape);
}

// Returns what the replay leaves in the result's companion.
static double replay(const adjit_derivative *d, long n, const double *x, double *dx, double seed,
                     adjit_tape *tape) {
  ENTRY(d, ADJIT_REPLAY, void, long, const double *, double *, double *, adjit_tape *)(n, x, dx, &seed, tape);
  return seed;
}

TEST(one_recording_serves_many_replays_after_the_inputs_are_freed) {
  adjit_program *program = program_of(sine_product);
  adjit_derivative *d = compile(program, "f", reverse_split);
  adjit_tape *tape = new_tape();
  double *x = memcpy(zeros(2, sizeof *x), (double[]){1, 2}, 2 * sizeof *x);
  double dx[2] = {0};
  assert_close(record(d, 2, x, dx, tape), sin(1) * sin(2));
  assert_true(dx[0] == 0 && dx[1] == 0);
  x[0] = x[1] = NAN;
  destroy_now(x);
  for (int seed = 1; seed <= 3; seed++) replay(d, 2, x, dx, seed, tape);
  assert_close(dx[0], 6 * cos(1) * sin(2));
  assert_close(dx[1], 6 * sin(1) * cos(2));
  assert_int_equal(*(int *)variable(program, "calls"), 1);
}

TEST(a_forward_replay_takes_new_tangents_each_time) {
  adjit_derivative *d = compile(program_of(sine_product), "f", "ForwardSplit, Const, Dual, Dual");
  adjit_tape *tape = new_tape();
  double x[] = {1, 2};
  double dx[2] = {0};
  assert_close(record(d, 2, x, dx, tape), sin(1) * sin(2));
  x[0] = x[1] = NAN;
  dx[0] = 1;
  assert_close(replay(d, 2, x, dx, 9, tape), cos(1) * sin(2));
  dx[1] = 2;
  assert_close(replay(d, 2, x, dx, 9, tape), (cos(1) * sin(2)) + (2 * sin(1) * cos(2)));
}

TEST(replaying_a_fresh_null_or_foreign_tape_is_an_error) {
  adjit_program *program = program_of(sine_product);
  adjit_derivative *d = compile(program, "f", reverse_split);
  adjit_derivative *twin = compile(program, "f", reverse_split);
  adjit_tape *tape = new_tape();
  double x = 1;
  double dx = 0;
  replay(d, 1, &x, &dx, 1, tape);
  assert_fails(adjit_take_status(), ADJIT_INVALID_ARGUMENT, "no recording");
  assert_true(isnan(record(d, 1, &x, &dx, NULL)));
  assert_fails(adjit_take_status(), ADJIT_INVALID_ARGUMENT, "NULL");
  replay(d, 1, &x, &dx, 1, NULL);
  assert_fails(adjit_take_status(), ADJIT_INVALID_ARGUMENT, "NULL");
  record(twin, 1, &x, &dx, tape);
  assert_fails(adjit_call(d, ADJIT_REPLAY, NULL,
                          ARGUMENTS(VALUE(long, 1), POINTER(&x), POINTER(&dx), POINTER(VALUE(double, 1)),
                                    POINTER(tape))),
               ADJIT_INVALID_ARGUMENT, "another derivative");
  assert_close(dx, 0);
  replay(twin, 1, &x, &dx, 1, tape);
  assert_close(dx, cos(1));
}

TEST(a_direct_entrys_failure_is_not_taken_for_that_of_adjit_call) {
  adjit_program *program = program_of(sine_product);
  double x = 1;
  replay(compile(program, "f", reverse_split), 1, &x, VALUE(double, 0), 1, new_tape());
  assert_ok(
      adjit_call(compile(program, "f", "Primal"), ADJIT_WHOLE, NULL, ARGUMENTS(VALUE(long, 1), POINTER(&x))));
  assert_fails(adjit_take_status(), ADJIT_INVALID_ARGUMENT, "no recording");
}

static double *spread(size_t n) {
  double *x = zeros(n, sizeof *x);
  for (size_t i = 0; i < n; i++) x[i] = M_PI_2 + (0.01 * sin((double)i));
  return x;
}

TEST(a_tape_reports_its_latest_recordings_size_and_serves_any_derivative) {
  enum { N = 10000 };
  adjit_program *program = program_of(sine_product);
  adjit_derivative *d = compile(program, "f", reverse_split);
  adjit_tape *tape = new_tape();
  double *x = spread(N);
  double *dx = zeros(N, sizeof *dx);
  assert_int_equal(adjit_tape_size(tape), 0);
  record(d, N, x, dx, tape);
  size_t large = adjit_tape_size(tape);
  assert_in_range(large, N * sizeof(double), N * sizeof(double) * 5);
  record(compile(program, "f", "ForwardSplit, Const, Dual, Dual"), 10, x, dx, tape);
  assert_in_range(adjit_tape_size(tape), 1, large / 100);
  double value = record(d, N, x, dx, tape);
  assert_in_range(adjit_tape_size(tape), large / 2, large);
  replay(d, N, x, dx, 1, tape);
  assert_close(dx[N - 1], value / tan(x[N - 1]));
}

TEST(the_tape_does_not_grow_with_the_width) {
  enum { N = 1000, WIDTH = 16 };
  adjit_program *program = program_of(sine_product);
  adjit_tape *tapes[] = {new_tape(), new_tape()};
  double *x = spread(N);
  double *dx = zeros(N, WIDTH * sizeof *dx);
  record(compile(program, "f", reverse_split), N, x, dx, tapes[0]);
  adjit_derivative *wide = compile(program, "f", "ReverseSplit, 16, Const, Duplicated, Active");
  assert_ok(adjit_call(wide, ADJIT_RECORD, NULL,
                       ARGUMENTS(VALUE(long, N), POINTER(x), POINTER(dx), POINTER(zeros(WIDTH, sizeof *dx)),
                                 POINTER(tapes[1]))));
  assert_in_range(adjit_tape_size(tapes[1]), 1, adjit_tape_size(tapes[0]) + 1024);
}

TEST(a_promise_of_unchanged_inputs_shrinks_the_tape) {
  enum { N = 1000 };
  adjit_program *program = program_of("double f(long n, const double *x) { double s = 0; for (long i = 0; i "
                                      "< n; i++) s += x[i] * x[i]; return s; }");
  adjit_options *options = new_options();
  assert_ok(adjit_options_set_inputs_unchanged(options, true));
  adjit_derivative *trusting = compile_with(program, "f", reverse_split, options);
  adjit_tape *tape = new_tape();
  double *x = spread(N);
  double *dx = zeros(N, sizeof *dx);
  record(compile(program, "f", reverse_split), N, x, dx, tape);
  assert_true(adjit_tape_size(tape) >= N * sizeof(double));
  record(trusting, N, x, dx, tape);
  assert_true(adjit_tape_size(tape) < N);
  replay(trusting, N, x, dx, 1, tape);
  for (int i = 0; i < N; i++) assert_close(dx[i], 2 * x[i]);
}

TEST(a_callee_that_records_nothing_still_runs) {
  adjit_program *program = program_of(SOURCE(
      __attribute__((noinline)) static void set(double *out, long n) { *out = n; } double f(long n,
                                                                                            double *x) {
        set(x + 1, n);
        return x[0] * x[1];
      }));
  adjit_options *options = without("inline");
  adjit_derivative *d = compile_with(program, "f", reverse_split, options);
  adjit_tape *tape = new_tape();
  double x[] = {3, 0};
  double dx[2] = {0};
  assert_close(record(d, 7, x, dx, tape), 21);
  assert_close(x[1], 7);
  replay(d, 7, x, dx, 1, tape);
  assert_true(dx[0] == 7 && dx[1] == 0);
}

static int endings;
static void count_ending(void) { endings++; }

TEST(a_tape_keeps_the_code_that_recorded_it_until_it_is_reused) {
  adjit_program *program = program_of(SOURCE(
      void count_ending(void); __attribute__((destructor)) static void end(void) {
        count_ending();
      } double f(long n, const double *x) {
        double *copy = memcpy(malloc(8 * n), x, 8 * n);
        for (long i = 1; i < n; i++) copy[i] *= copy[i - 1];
        double last = copy[n - 1];
        free(copy);
        return last;
      }));
  assert_ok(adjit_program_add_symbol(program, "count_ending", (void *)count_ending));
  adjit_derivative *d = compile(program, "f", reverse_split);
  adjit_tape *tapes[] = {new_tape(), new_tape()};
  double x[] = {2, 3};
  double dx[2] = {0};
  record(d, 2, x, dx, tapes[0]);
  record(d, 2, x, dx, tapes[1]);
  destroy_now(program);
  destroy_now(d);
  destroy_now(tapes[0]);
  assert_int_equal(endings, 0);
  record(compile(program_of(sine_product), "f", reverse_split), 2, x, dx, tapes[1]);
  assert_int_equal(endings, 1);
}

enum { TAPES_EACH = 50 };
typedef struct {
  const adjit_derivative *derivative;
  adjit_tape *tapes[TAPES_EACH];
  double x[TAPES_EACH][2], dx[TAPES_EACH][2];
} batch;

static void *record_batch(void *argument) {
  batch *b = argument;
  for (int i = 0; i < TAPES_EACH; i++) record(b->derivative, 2, b->x[i], b->dx[i], b->tapes[i]);
  return NULL;
}

static void *replay_batch(void *argument) {
  batch *b = argument;
  for (int round = 0; round < 100; round++)
    for (int i = TAPES_EACH; i--;) replay(b->derivative, 2, b->x[i], b->dx[i], 0.01, b->tapes[i]);
  return NULL;
}

TEST(many_tapes_are_recorded_on_some_threads_and_replayed_on_others) {
  enum { THREADS = 4 };
  adjit_derivative *d = compile(program_of(sine_product), "f", reverse_split);
  batch *batches = zeros(THREADS, sizeof *batches);
  for (int t = 0; t < THREADS; t++)
    for (int i = 0; i < TAPES_EACH; i++) {
      batches[t].derivative = d;
      batches[t].tapes[i] = new_tape();
      batches[t].x[i][0] = t;
      batches[t].x[i][1] = i;
    }
  on_threads(record_batch, batches, THREADS, sizeof *batches);
  on_threads(replay_batch, batches, THREADS, sizeof *batches);
  for (int t = 0; t < THREADS; t++)
    for (int i = 0; i < TAPES_EACH; i++) {
      assert_close(batches[t].dx[i][0], cos(t) * sin(i));
      assert_close(batches[t].dx[i][1], sin(t) * cos(i));
    }
}
