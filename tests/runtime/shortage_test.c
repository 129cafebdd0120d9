// Fails the Nth of adjit's own allocations, for every N. The linker sends them here, and leaves LLVM's alone.
// Each call must then give ADJIT_OUT_OF_MEMORY and work when it is repeated; the sanitised build looks for
// leaks.
#include "tests/support/support.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static _Thread_local long until_failure; // or 0
static _Thread_local bool armed;
static pid_t host; // a helper process has only a copy of the count

static bool fails(void) {
  if (!armed || !until_failure || getpid() != host) return false;
  if (--until_failure) return false;
  errno = ENOMEM;
  return true;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,misc-use-internal-linkage): the linker's names
#define WRAP(result, name, failure, parameters, arguments)                                                   \
  result __real_##name parameters;                                                                           \
  result __wrap_##name parameters { return fails() ? failure : __real_##name arguments; }
WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *block, size_t size), (block, size))
WRAP(char *, strdup, NULL, (const char *text), (text))
WRAP(void *, aligned_alloc, NULL, (size_t alignment, size_t size), (alignment, size))
WRAP(void *, mmap, MAP_FAILED, (void *at, size_t size, int access, int flags, int file, off_t offset),
     (at, size, access, flags, file, offset))
// NOLINTEND(bugprone-reserved-identifier,cert-dcl*,misc-use-internal-linkage)

static int refusals;

// Whether to repeat the call. Some failures cost only a shortcut, such as the cache.
static bool was_refused(adjit_status status, long before, int line) {
  armed = false;
  if (status == ADJIT_OK) return false;
  check_status(status, before && !until_failure ? ADJIT_OUT_OF_MEMORY : ADJIT_OK, "", __FILE__, line);
  refusals++;
  return true;
}

#define INSIST(call)                                                                                         \
  for (long before = until_failure; armed = true, was_refused(call, before, __LINE__);                       \
       before = until_failure) {                                                                             \
  }

static void fail_each_allocation(void (*story)(const char *ir), const char *source) {
  const outcome bitcode = bitcode_of(source, "-O1");
  const char *path = file_holding("model.bc", bitcode.output, bitcode.output_size);
  refusals = 0;
  host = getpid();
  long n = 0;
  do {
    until_failure = ++n;
    story(path);
  } while (!until_failure);
  until_failure = 0;
  assert_true(refusals > n / 2);
}

static adjit_program *load(const char *path, const adjit_options *options) {
  adjit_engine *engine = NULL;
  adjit_program *program = NULL;
  INSIST(adjit_engine_create(options, &engine));
  INSIST(adjit_program_create(engine, &program));
  INSIST(adjit_program_add_file(program, path));
  adjit_engine_destroy(engine);
  return program;
}

enum { STEPS = 5000 }; // the tape grows several times
static const char power[] = SOURCE(double f(long n, const double *x) {
  double y = 1;
  while (n--) y *= *x;
  return y;
});
static const double one = 1;

static void record_and_replay(const char *path) {
  adjit_options *options = NULL;
  adjit_derivative *d = NULL;
  adjit_tape *tape = NULL;
  double slope = 0;
  INSIST(adjit_options_create(&options));
  INSIST(adjit_options_bind_integer(options, 0, STEPS));
  adjit_program *program = load(path, options);
  INSIST(adjit_program_add_symbol(program, "unused", &slope));
  INSIST(adjit_compile(program, "f", "ReverseSplit, Const, Duplicated, Active", NULL, &d));
  INSIST(adjit_tape_create(&tape));
  INSIST((ENTRY(d, ADJIT_RECORD, double, long, const double *, double *, const double *,
                adjit_tape *)(STEPS, &one, &slope, &one, tape),
          adjit_take_status()));
  INSIST(adjit_call(
      d, ADJIT_REPLAY, NULL,
      ARGUMENTS(VALUE(long, STEPS), POINTER(&one), POINTER(&slope), POINTER(&one), POINTER(tape))));
  assert_close(slope, STEPS);
  adjit_options_destroy(options);
  adjit_program_destroy(program);
  adjit_derivative_destroy(d);
  adjit_tape_destroy(tape);
}

TEST(loading_compiling_and_calling_survive_any_failed_allocation) {
  fail_each_allocation(record_and_replay, power);
}

static const char with_state[] = SOURCE(
    double scale; _Thread_local double last;
    __attribute__((constructor)) void start(void) { scale = atof("3"); } __attribute__((weak)) double twice(
        double x) { return 2 * x; } double slope(double x, double dx, double *dy) {
      return *dy = 2 * dx, 2 * x;
    } double f(const double *x) { return last = scale * twice(*x); });

static void use_rules_and_variables(const char *path) {
  adjit_program *program = load(path, NULL), *copy = NULL;
  adjit_array_function *f = NULL;
  double slope = 0;
  INSIST(adjit_program_add_rule(program, "twice", "Forward, Dual, Dual", "slope", NULL));
  INSIST(adjit_program_copy(program, &copy));
  INSIST(adjit_array_function_create(copy, "f", 0, ADJIT_RESULT, NULL, &f));
  INSIST(adjit_gradient(f, ARGUMENTS(POINTER(&one)), 1, NULL, &slope));
  assert_close(slope, 6);
  adjit_array_function_destroy(f);
  adjit_program_destroy(program);
  adjit_program_destroy(copy);
}

TEST(so_do_rules_variables_copies_and_ready_calls) {
  fail_each_allocation(use_rules_and_variables, with_state);
}

static const char square[] = "double f(double x) { return x * x; }", gradient[] = "Reverse, Active, Active";

static void inspect_and_embed(const char *path) {
  adjit_program *program = load(path, NULL);
  adjit_signature *signature = NULL;
  adjit_remark *remarks = NULL;
  adjit_derivative *d = NULL, *other = NULL;
  adjit_closure *closure = NULL;
  void *header = NULL;
  size_t size = 0;
  INSIST(adjit_program_describe(program, "f", &signature));
  INSIST(adjit_explain(program, "f", gradient, NULL, &remarks, &size));
  INSIST(adjit_export(program, "f", gradient, NULL, "df", ADJIT_FORMAT_HEADER, &header, &size));
  INSIST(adjit_compile(program, "f", gradient, NULL, &d));
  INSIST(adjit_compile(program, "f", gradient, NULL, &other));
  INSIST(adjit_redirect(d, other));
  INSIST(adjit_closure_create(d, "double (double x, double *dx)", "x, dx, _", ARGUMENTS(POINTER(&one)),
                              &closure));
  double slope = 0;
  ((double (*)(double, double *))adjit_closure_entry(closure))(3, &slope);
  assert_close(slope, 6);
  adjit_signature_destroy(signature);
  adjit_free(remarks);
  adjit_free(header);
  adjit_closure_destroy(closure);
  adjit_derivative_destroy(d);
  adjit_derivative_destroy(other);
  adjit_program_destroy(program);
}

TEST(so_do_descriptions_redirections_and_closures) { fail_each_allocation(inspect_and_embed, square); }

static void launch_a_map(const char *path) {
  adjit_program *program = load(path, NULL);
  adjit_device *device = NULL;
  adjit_stream *stream = NULL;
  adjit_map *map = NULL;
  double x[] = {1, 2, 3}, slopes[3], seed = 1;
  const adjit_array arrays[] = {
      {x, sizeof *x, sizeof x, false}, {slopes, sizeof *x, sizeof x, false}, {&seed, 0, sizeof seed, false}};
  INSIST(adjit_device_open("cpu:1", &device));
  INSIST(adjit_stream_create(device, &stream));
  INSIST(adjit_map_compile(program, "f", gradient, NULL, NULL, 0, NULL, &map));
  INSIST((memset(slopes, 0, sizeof slopes),
          adjit_map_launch(map, stream, ADJIT_WHOLE, COUNT(x), NULL, arrays, NULL)));
  assert_close(slopes[2], 6);
  adjit_map_destroy(map);
  adjit_stream_destroy(stream);
  adjit_device_destroy(device);
  adjit_program_destroy(program);
}

TEST(so_do_maps) { fail_each_allocation(launch_a_map, square); }
