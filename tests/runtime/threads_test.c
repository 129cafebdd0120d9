// Threads that compile, call, redirect and destroy, all at once. `./dev test` runs this under ThreadSanitizer
// too.
#include "tests/support/support.h"

#include <stdio.h>

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl*,misc-use-internal-linkage): the sanitizer's own name
__attribute__((visibility("default"))) const char *__tsan_default_options(void) {
  return "halt_on_error=1 ignore_noninstrumented_modules=1"; // it can't see how LLVM synchronises
}

static const char source[] =
    SOURCE(double scale = 1; _Thread_local double last; double f(long n, const double *x) {
      last = scale;
      for (long i = 0; i < n; i++) last *= x[i];
      return last;
    });
static const char whole[] = "Reverse, Const, Duplicated, Active";
static const char split[] = "ReverseSplit, Const, Duplicated, Active";
static const double x[] = {2, 3, 5}, one = 1;

typedef struct {
  adjit_program *program;
  const adjit_options *options;
  adjit_derivative *live_whole, *live_split;
  adjit_closure *closure;
  int faults;
} worker;

static int count_faults(const adjit_derivative *d, adjit_tape *tape) {
  double dx[3] = {0};
  void **arguments = ARGUMENTS(VALUE(long, 3), POINTER(x), POINTER(dx), POINTER(&one), POINTER(tape));
  int faults = adjit_call(d, tape ? ADJIT_RECORD : ADJIT_WHOLE, NULL, arguments) != ADJIT_OK;
  if (tape) faults += adjit_call(d, ADJIT_REPLAY, NULL, arguments) != ADJIT_OK;
  return faults + (dx[0] != 15 || dx[2] != 6);
}

static void *use_a_new_program(void *argument) {
  worker *w = argument;
  adjit_derivative *d = NULL;
  adjit_signature *signature = NULL;
  void *address = NULL, *header = NULL;
  w->faults += adjit_program_describe(w->program, "f", &signature) != ADJIT_OK;
  w->faults += adjit_compile(w->program, "f", whole, w->options, &d) || count_faults(d, NULL);
  w->faults += adjit_program_lookup(w->program, "last", &address) || *(double *)address != 30;
  w->faults += adjit_program_add_symbol(w->program, "late", w) != ADJIT_FROZEN;
  w->faults +=
      adjit_export(w->program, "f", whole, NULL, "df", ADJIT_FORMAT_HEADER, &header, &(size_t){0}) != 0;
  adjit_free(header);
  adjit_signature_destroy(signature);
  adjit_derivative_destroy(d);
  return NULL;
}

static void *swap_and_call(void *argument) {
  worker *w = argument;
  adjit_tape *tape = NULL;
  w->faults += adjit_tape_create(&tape) != ADJIT_OK;
  typedef double wanted(const double *, double *);
  wanted *callback = (wanted *)adjit_closure_entry(w->closure);
  for (int round = 0; round < 6; round++) {
    adjit_derivative *d = NULL, *live = round % 2 ? w->live_split : w->live_whole;
    w->faults += adjit_compile(w->program, "f", round % 2 ? split : whole, w->options, &d) != ADJIT_OK;
    if (round < 4) w->faults += adjit_redirect(live, d) != ADJIT_OK;
    adjit_derivative_destroy(d);
    for (int i = 0; i < 200; i++) {
      double dx[3];
      w->faults += count_faults(w->live_whole, NULL) + count_faults(w->live_split, tape);
      w->faults += callback(x, dx) != 30 || dx[1] != 10;
    }
    if (round == 3) w->faults += adjit_derivative_wait(live) != ADJIT_OK;
  }
  adjit_tape_destroy(tape);
  return NULL;
}

// One has the defaults, two are tiered, and two have a disk cache.
static void run_workers(void *(*work)(void *), worker like) {
  char folder[256];
  (void)snprintf(folder, sizeof folder, "%s.d", file_holding("cache", "", 0));
  worker workers[4];
  for (size_t i = 0; i < COUNT(workers); i++) {
    adjit_options *options = new_options();
    assert_ok(adjit_options_set_tiered(options, i % 2));
    assert_ok(adjit_options_set_cache(options, i / 2 ? folder : NULL, 0));
    assert_ok(adjit_options_set_inputs_unchanged(options, i == 3));
    workers[i] = like;
    workers[i].options = options;
  }
  on_threads(work, workers, COUNT(workers), sizeof *workers);
  run((const char *[]){"rm", "-r", folder, NULL}, "");
  for (size_t i = 0; i < COUNT(workers); i++) assert_int_equal(workers[i].faults, 0);
}

TEST(threads_race_to_freeze_a_program) {
  run_workers(use_a_new_program, (worker){.program = program_of(source)});
}

TEST(threads_compile_redirect_and_destroy_while_others_call) {
  adjit_program *first = program_of(source);
  worker like = {program_of(source), NULL, compile(first, "f", whole), compile(first, "f", split), NULL, 0};
  assert_ok(adjit_closure_create(like.live_whole, "double (const double *x, double *dx)",
                                 "3, x, double[3] dx, _", ARGUMENTS(POINTER(&one)), &like.closure));
  run_workers(swap_and_call, like);
  adjit_closure_destroy(like.closure);
}

static void *map_a_copy(void *argument) {
  enum { ITEMS = 1000 };
  worker *w = argument;
  adjit_program *copy = NULL;
  adjit_device *device = NULL;
  adjit_stream *stream = NULL;
  adjit_map *map = NULL;
  adjit_derivative *d = NULL;
  double in[ITEMS], out[ITEMS] = {0};
  for (int i = 0; i < ITEMS; i++) in[i] = i;
  w->faults +=
      adjit_program_copy(w->program, &copy) || adjit_compile(w->program, "f", "Primal", w->options, &d) ||
      adjit_map_compile(copy, "f", "Primal", NULL, NULL, 0, w->options, &map) ||
      adjit_device_open("cpu:2", &device) || adjit_stream_create(device, &stream) ||
      adjit_map_launch(map, stream, ADJIT_WHOLE, ITEMS, &(adjit_array){out, sizeof *out, sizeof out, false},
                       &(adjit_array){in, sizeof *in, sizeof in, false}, NULL);
  for (int i = 0; i < ITEMS; i++) w->faults += out[i] != i * i;
  adjit_stream_destroy(stream);
  adjit_device_destroy(device);
  adjit_map_destroy(map);
  adjit_derivative_destroy(d);
  adjit_program_destroy(copy);
  return NULL;
}

TEST(threads_copy_a_program_that_others_freeze_and_launch_maps) {
  run_workers(map_a_copy, (worker){.program = program_of("double f(double x) { return x * x; }")});
}
