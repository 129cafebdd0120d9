// usage: soak SECONDS. Eight threads compile, call, redirect and destroy. Every answer must be right, and in
// a run of a minute or more the resident size must stay flat after the first quarter.
#include <adjit.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { THREADS = 8, SAMPLES = 4, CALLS = 2000, STEPS = 200, MOST_GROWTH = 10 << 20 };

// A derivative that is redirected keeps all code that it has led to, so the threads take turns to replace it.
static adjit_derivative *shared;
static pthread_rwlock_t replacing = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static adjit_engine *engine;
static atomic_long cycles, faults;
static atomic_bool over;

static void expect(bool holds) {
  if (!holds) fprintf(stderr, "soak: a wrong answer, or else: %s\n", adjit_last_error()), faults++;
}

// Of the sum of scale x² over n steps.
static adjit_derivative *compile(long scale, bool tiered) {
  char ir[512];
  const int size =
      snprintf(ir, sizeof ir,
               "define double @f(i64 %%n, double %%x) {\nstart:\n br label %%loop\nloop:\n %%i = phi i64 [1, "
               "%%start], [%%j, %%loop]\n"
               " %%s = phi double [0.0, %%start], [%%t, %%loop]\n %%a = fmul double %%x, %ld.0\n %%b = fmul "
               "double %%a, %%x\n"
               " %%t = fadd double %%s, %%b\n %%j = add i64 %%i, 1\n %%more = icmp slt i64 %%i, %%n\n"
               " br i1 %%more, label %%loop, label %%end\nend:\n ret double %%t\n}\n",
               scale);
  adjit_options *options = NULL;
  adjit_program *program = NULL;
  adjit_derivative *d = NULL;
  expect(!adjit_options_create(&options) && !adjit_options_set_tiered(options, tiered) &&
         !adjit_program_create(engine, &program) && !adjit_program_add_ir(program, ir, (size_t)size, NULL) &&
         !adjit_compile(program, "f", "ReverseSplit, Const, Active, Active", options, &d));
  adjit_options_destroy(options);
  adjit_program_destroy(program);
  return d;
}

// Returns the scale. The slope must be that of the code that recorded, whichever it was.
static double call(const adjit_derivative *d, adjit_tape *tape) {
  long steps = STEPS;
  double x = 4, value = NAN, slope = 0, seed = 1, *companions[] = {&slope, &seed};
  void *arguments[] = {&steps, &x, (void *)&companions[0], (void *)&companions[1], (void *)&tape};
  expect(!adjit_call(d, ADJIT_RECORD, &value, arguments) && !adjit_call(d, ADJIT_REPLAY, NULL, arguments));
  expect(slope == 2 * value / x);
  return value / (STEPS * x * x);
}

static void *work(void *unused) {
  adjit_tape *tape = NULL;
  expect(!adjit_tape_create(&tape));
  while (!over && !faults) {
    const long cycle = ++cycles;
    adjit_derivative *d = compile(cycle, cycle % 3 == 0);
    expect(call(d, tape) == (double)cycle);
    (cycle % 16 ? pthread_rwlock_rdlock : pthread_rwlock_wrlock)(&replacing);
    expect(!adjit_redirect(shared, d));
    adjit_derivative_destroy(cycle % 16 ? d : shared);
    if (cycle % 16 == 0) shared = d;
    for (int i = 0; i < CALLS; i++) expect(call(shared, tape) >= 1);
    pthread_rwlock_unlock(&replacing);
  }
  adjit_tape_destroy(tape);
  return unused;
}

static long resident_bytes(void) {
  char text[128] = "", *rest = NULL;
  FILE *file = fopen("/proc/self/statm", "r");
  expect(file && fgets(text, sizeof text, file));
  if (file) fclose(file);
  return strtol(text, &rest, 10) ? strtol(rest, NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}

int main(int count, char **words) {
  const long seconds = count == 2 ? strtol(words[1], NULL, 10) : 0;
  if (seconds <= 0) return fputs("usage: soak SECONDS\n", stderr), 2;
  expect(!adjit_engine_create(NULL, &engine));
  shared = compile(1, false);
  pthread_t threads[THREADS];
  long sizes[SAMPLES];
  for (int i = 0; i < THREADS; i++) expect(!pthread_create(&threads[i], NULL, work, NULL));
  for (int i = 0; i < SAMPLES; i++) {
    usleep(seconds * 1000000 / SAMPLES);
    sizes[i] = resident_bytes();
    printf("%8ld cycles, %.1f MiB\n", cycles, (double)sizes[i] / (1 << 20));
  }
  over = true;
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  adjit_derivative_destroy(shared);
  adjit_engine_destroy(engine);
  return faults || (seconds >= 60 && sizes[SAMPLES - 1] - sizes[0] > MOST_GROWTH);
}
