#include "tests/support/support.h"

#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

void check_contains(const char *text, const char *words, const char *file, int line) {
  if (strstr(text, words)) return;
  print_error("\"%s\" lacks \"%s\"\n", text, words);
  _fail(file, line);
}

void check_status(adjit_status got, adjit_status wanted, const char *words, const char *file, int line) {
  if (got != wanted) {
    print_error("status %d, not %d: %s\n", got, wanted, got ? adjit_last_error() : "");
    _fail(file, line);
  }
  check_contains(adjit_last_error(), words, file, line);
}

void check_close(long double got, long double wanted, double tolerance, const char *file, int line) {
  if (fabsl(got - wanted) <= tolerance * (1 + fabsl(wanted))) return;
  print_error("%.20Lg is not %.20Lg\n", got, wanted);
  _fail(file, line);
}

typedef enum { MEMORY, FOLDER, PATH, OPTIONS, PROGRAM, DERIVATIVE, TAPE, ARRAY_FUNCTION } kind;
static struct {
  void *handle;
  kind kind;
} owned[4096];
static size_t owned_count;

static void *own(void *handle, kind of) {
  assert_non_null(handle);
  if (owned_count >= COUNT(owned)) abort();
  owned[owned_count].handle = handle;
  owned[owned_count++].kind = of;
  return handle;
}

static void destroy(size_t index) {
  void *handle = owned[index].handle;
  owned[index].handle = NULL;
  switch (owned[index].kind) {
  case MEMORY: free(handle); break;
  case FOLDER: rmdir(handle); break;
  case PATH: unlink(handle); break;
  case OPTIONS: adjit_options_destroy(handle); break;
  case PROGRAM: adjit_program_destroy(handle); break;
  case DERIVATIVE: adjit_derivative_destroy(handle); break;
  case TAPE: adjit_tape_destroy(handle); break;
  case ARRAY_FUNCTION: adjit_array_function_destroy(handle); break;
  }
}

void destroy_now(void *handle) {
  for (size_t i = 0; i < owned_count; i++)
    if (owned[i].handle == handle) destroy(i);
}

int destroy_all(void **state) {
  (void)state;
  while (owned_count) destroy(--owned_count);
  return adjit_take_status() != ADJIT_OK; // a failure in an entry that the test didn't expect
}

void *zeros(size_t count, size_t size) { return own(calloc(count ? count : 1, size), MEMORY); }

const char *format(const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  size_t size = (size_t)vsnprintf(NULL, 0, pattern, arguments) + 1;
  va_end(arguments);
  char *text = zeros(size, 1);
  va_start(arguments, pattern);
  vsnprintf(text, size, pattern, arguments);
  va_end(arguments);
  return text;
}

size_t occurrences(const char *text, const char *words) {
  size_t count = 0;
  for (; (text = strstr(text, words)); text++) count++;
  return count;
}

static char *contents(int file, size_t *size) {
  *size = (size_t)lseek(file, 0, SEEK_END);
  char *text = zeros(*size + 1, 1);
  assert_int_equal(pread(file, text, *size, 0), *size);
  close(file);
  return text;
}

outcome run(const char *const *command, const char *input) {
  int files[3];
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int i = 0; i < 3; i++) {
    files[i] = memfd_create("stream", MFD_CLOEXEC);
    posix_spawn_file_actions_adddup2(&actions, files[i], i);
  }
  assert_int_equal(pwrite(files[0], input, strlen(input), 0), strlen(input));
  pid_t child = 0;
  int status = 0;
  assert_int_equal(posix_spawnp(&child, command[0], &actions, NULL, (char *const *)command, environ), 0);
  assert_int_equal(waitpid(child, &status, 0), child);
  posix_spawn_file_actions_destroy(&actions);
  close(files[0]);
  outcome done = {.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status)};
  done.errors = contents(files[2], &done.output_size);
  done.output = contents(files[1], &done.output_size);
  return done;
}

static char *joined(const char *first, const char *second) {
  char *text = zeros(strlen(first) + strlen(second) + 1, 1);
  stpcpy(stpcpy(text, first), second);
  return text;
}

const char *file_holding(const char *name, const void *bytes, size_t size) {
  char *folder = own(mkdtemp(joined(P_tmpdir, "/adjit-test-XXXXXX")), FOLDER);
  char *path = own(joined(joined(folder, "/"), name), PATH);
  FILE *file = fopen(path, "wb");
  assert_true(file && fwrite(bytes, 1, size, file) == size);
  assert_true(file && fclose(file) == 0);
  return path;
}

const char *source_file(const char *name, const char *text) { return file_holding(name, text, strlen(text)); }

static outcome run_clang(const char *source, const char *flags) {
  static const char headers[] =
      "#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n";
  const char *command[32] = {ADJIT_CLANG, "-c", "-emit-llvm", "-o", "-", "-xc"};
  size_t count = 6;
  for (char *rest = joined(flags, " -"); rest && count + 1 < COUNT(command);)
    command[count++] = strsep(&rest, " ");
  outcome done = run(command, strstr(flags, "-xc++") ? source : joined(headers, source));
  if (done.status) fail_msg("%s", done.errors);
  return done;
}

// Many tests share a fixture, and starting clang costs more than most of them do. Each gets a copy of its
// own.
outcome bitcode_of(const char *source, const char *flags) {
  typedef struct compiled {
    struct compiled *next;
    size_t size;
    char bytes[]; // the bitcode, and then the flags and the source as a string
  } compiled;
  static compiled *all;
  const char *key = joined(joined(flags, "\n"), source);
  compiled *found = all;
  while (found && strcmp(found->bytes + found->size, key) != 0) found = found->next;
  if (!found) {
    const outcome done = run_clang(source, flags);
    if (!(found = malloc(sizeof *found + done.output_size + strlen(key) + 1))) abort();
    found->next = all, found->size = done.output_size;
    stpcpy(mempcpy(found->bytes, done.output, found->size), key);
    all = found;
  }
  return (outcome){.output = memcpy(zeros(found->size + 1, 1), found->bytes, found->size),
                   .output_size = found->size,
                   .errors = zeros(1, 1)};
}

adjit_program *empty_program(void) {
  adjit_engine *engine = NULL;
  adjit_program *program = NULL;
  assert_ok(adjit_engine_create(NULL, &engine));
  assert_ok(adjit_program_create(engine, &program));
  adjit_engine_destroy(engine);
  return own(program, PROGRAM);
}

void add_c(adjit_program *program, const char *source, const char *flags) {
  outcome bitcode = bitcode_of(source, flags);
  assert_ok(adjit_program_add_ir(program, bitcode.output, bitcode.output_size, "test.c"));
}

adjit_status add_text(adjit_program *program, const char *ir) {
  return adjit_program_add_ir(program, ir, strlen(ir), "test.ll");
}

adjit_program *program_with(const char *source, const char *flags) {
  adjit_program *program = empty_program();
  add_c(program, source, flags);
  return program;
}

adjit_program *program_of(const char *source) { return program_with(source, "-O2"); }

adjit_program *program_of_ir(const char *ir) {
  adjit_program *program = empty_program();
  assert_ok(add_text(program, ir));
  return program;
}

adjit_options *new_options(void) {
  adjit_options *options = NULL;
  assert_ok(adjit_options_create(&options));
  return own(options, OPTIONS);
}

adjit_options *without(const char *optimisations) {
  adjit_options *options = new_options();
  assert_ok(adjit_options_disable(options, optimisations));
  return options;
}

adjit_options *limited_to(size_t bytes) {
  adjit_options *options = new_options();
  assert_ok(adjit_options_set_tape_limit(options, bytes));
  return options;
}

adjit_tape *new_tape(void) {
  adjit_tape *tape = NULL;
  assert_ok(adjit_tape_create(&tape));
  return own(tape, TAPE);
}

adjit_derivative *compile_with(adjit_program *program, const char *function, const char *spec,
                               const adjit_options *options) {
  adjit_derivative *derivative = NULL;
  assert_ok(adjit_compile(program, function, spec, options, &derivative));
  return own(derivative, DERIVATIVE);
}

adjit_derivative *compile(adjit_program *program, const char *function, const char *spec) {
  return compile_with(program, function, spec, NULL);
}

adjit_derivative *differentiate(const adjit_derivative *of, const char *spec) {
  adjit_derivative *derivative = NULL;
  assert_ok(adjit_differentiate(of, spec, NULL, &derivative));
  return own(derivative, DERIVATIVE);
}

adjit_status try_compile(adjit_program *program, const char *function, const char *spec) {
  adjit_derivative *derivative = (adjit_derivative *)program;
  adjit_status status = adjit_compile(program, function, spec, NULL, &derivative);
  assert_true((status == ADJIT_OK) == (derivative != NULL));
  adjit_derivative_destroy(derivative);
  return status;
}

adjit_array_function *array_function(adjit_program *program, const char *function, size_t input,
                                     size_t output) {
  adjit_array_function *made = NULL;
  assert_ok(adjit_array_function_create(program, function, input, output, NULL, &made));
  return own(made, ARRAY_FUNCTION);
}

double slope_at(const adjit_derivative *derivative, double x) {
  double dx = 0;
  WHOLE(derivative, double, double, double *, double *)(x, &dx, &(double){1});
  assert_ok(adjit_take_status());
  return dx;
}

void *variable(adjit_program *program, const char *name) {
  void *address = NULL;
  assert_ok(adjit_program_lookup(program, name, &address));
  return address;
}

void on_threads(void *(*work)(void *), void *arguments, size_t count, size_t size) {
  pthread_t *threads = zeros(count, sizeof *threads);
  for (size_t i = 0; i < count; i++)
    assert_int_equal(pthread_create(&threads[i], NULL, work, (char *)arguments + (i * size)), 0);
  for (size_t i = 0; i < count; i++) assert_int_equal(pthread_join(threads[i], NULL), 0);
}
