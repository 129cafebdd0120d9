// What is given back when an entry fails or the host jumps out of it, and when a derivative is destroyed.
#include "tests/support/gradients.h"
#include "tests/support/process.h"

#include <pthread.h>

// Or freed blocks would count as resident.
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl*,misc-use-internal-linkage): the sanitizer's own name
const char *__asan_default_options(void) { return "quarantine_size_mb=0"; }

// Its tape takes 8 bytes for each of n steps. It stops on the way if m asks.
static const char power[] = SOURCE(void interrupt(long); double f(long n, long m, const double *x) {
  double y = 1;
  while (n-- && y < 2) y *= *x;
  if (m) interrupt(m);
  return y;
});
enum { LONG = 2 << 20, LONG_MIB = 16 };

static jmp_buf landing;
static const adjit_derivative *inner;

static double slope_of(const adjit_derivative *d, long n, long m) {
  double slope = 0;
  WHOLE(d, double, long, long, double *, double *, double *)(n, m, VALUE(double, 1), &slope,
                                                             VALUE(double, 1));
  return slope;
}

enum { JUMP = 1, JUMP_FROM_INNER, CATCH_INNER };

static void interrupt(long how) {
  if (how == JUMP) longjmp(landing, 1);
  if (how == CATCH_INNER)
    if (setjmp(landing)) return;
  slope_of(inner, 1000, JUMP);
}

static adjit_program *interruptible(const char *source) {
  adjit_program *program = program_of(source);
  assert_ok(adjit_program_add_symbol(program, "interrupt", (void *)interrupt));
  return program;
}

typedef struct {
  const adjit_derivative *derivative;
  pthread_barrier_t barrier;
} idler;

static void *call_and_idle(void *context) {
  idler *i = context;
  slope_of(i->derivative, LONG, 0);
  pthread_barrier_wait(&i->barrier);
  pthread_barrier_wait(&i->barrier);
  return NULL;
}

TEST(every_threads_tape_goes_with_the_derivative_that_needed_it) {
  adjit_program *program = interruptible(power);
  adjit_derivative *large = compile(program, "f", reverse), *small = compile(program, "f", reverse),
                   *unused = compile(program, "f", reverse);
  idler other = {.derivative = large};
  pthread_t thread;
  pthread_barrier_init(&other.barrier, NULL, 2);
  assert_int_equal(pthread_create(&thread, NULL, call_and_idle, &other), 0);
  slope_of(large, LONG, 0);
  slope_of(small, 10, 0);
  pthread_barrier_wait(&other.barrier);
  const long full = resident_mib();
  destroy_now(unused);
  const long kept = resident_mib();
  destroy_now(large);
  const long emptied = resident_mib();
  pthread_barrier_wait(&other.barrier);
  pthread_join(thread, NULL);
  assert_true(full - kept < LONG_MIB / 2);
  assert_true(kept - emptied > 3 * LONG_MIB / 2);
  assert_close(slope_of(small, 10, 0), 10);
}

TEST(a_jump_out_of_entries_leaves_no_tape_behind) {
  inner = compile(interruptible(power), "f", reverse);
  const long before = resident_mib();
  for (volatile int i = 0; i < 4; i++)
    if (!setjmp(landing)) slope_of(inner, LONG, i % 2 ? JUMP : JUMP_FROM_INNER);
  assert_true(resident_mib() - before < 2L * LONG_MIB);
  assert_close(slope_of(inner, 10, 0), 10);
}

TEST(an_entry_goes_on_with_its_own_tape_after_a_jump_out_of_an_inner_one) {
  inner = compile(interruptible(power), "f", reverse);
  const adjit_derivative *outer =
      compile(interruptible(SOURCE(void interrupt(long); double f(long n, long m, const double *x) {
                double y = 1;
                for (; n && y < 2; y *= *x)
                  if (n-- % 1000 == 0) interrupt(m);
                return y;
              })),
              "f", reverse);
  assert_close(slope_of(outer, 20000, CATCH_INNER), 20000);
}

TEST(a_tape_can_be_recorded_again_after_a_jump_out_of_its_record) {
  const adjit_derivative *d =
      compile(interruptible(power), "f", "ReverseSplit, Const, Const, Duplicated, Active");
  static long how;
  static double slope;
  void **arguments = ARGUMENTS(VALUE(long, 10), &how, POINTER(VALUE(double, 1)), POINTER(&slope),
                               POINTER(VALUE(double, 1)), POINTER(new_tape()));
  how = JUMP;
  if (!setjmp(landing)) adjit_call(d, ADJIT_RECORD, NULL, arguments);
  assert_fails(adjit_call(d, ADJIT_REPLAY, NULL, arguments), ADJIT_INVALID_ARGUMENT, "no recording");
  how = 0;
  assert_ok(adjit_call(d, ADJIT_RECORD, NULL, arguments));
  assert_ok(adjit_call(d, ADJIT_REPLAY, NULL, arguments));
  assert_close(slope, 10);
}

TEST(a_split_marker_whose_arguments_are_rejected_keeps_no_tape) {
  const adjit_derivative *d =
      compile(program_of("void *__enzyme_augmentfwd(void *, ...); double __enzyme_reverse(void *, ...);"
                         "void square(double *x) { *x *= *x; }"
                         "void f(double *x, double *dx) { __enzyme_reverse(square, x, dx, "
                         "__enzyme_augmentfwd(square, x, dx)); }"),
              "f", "Primal");
  double x = 3, dx = 1;
  const long before = resident_mib();
  for (int i = 0; i < 50000; i++) WHOLE(d, void, double *, double *)(&x, NULL);
  assert_fails(adjit_take_status(), ADJIT_NOT_DIFFERENTIABLE, "is NULL");
  assert_true(resident_mib() - before < 8);
  WHOLE(d, void, double *, double *)(&x, &dx);
  assert_close(dx, 6);
}

#ifndef ADJIT_SANITIZE // which moves local variables off the thread's stack
TEST(a_jump_out_of_a_ready_call_frees_its_arrays) {
  enum { N = 1 << 20 };
  adjit_array_function *f = array_function(interruptible(power), "f", 2, ADJIT_RESULT);
  double *x = samples(N), *slopes = samples(N);
  assert_ok(adjit_gradient(f, ARGUMENTS(VALUE(long, 1), VALUE(long, 0), POINTER(x)), N, NULL, slopes));
  const long before = resident_mib();
  for (volatile int i = 0; i < 8; i++)
    if (!setjmp(landing))
      adjit_gradient(f, ARGUMENTS(VALUE(long, 1), VALUE(long, JUMP), POINTER(x)), N, NULL, slopes);
  assert_true(resident_mib() - before < 48);
}
#endif

// The program's allocator, which counts the blocks that are live.
static long live;

static void *counted_malloc(size_t size) {
  live++;
  return malloc(size);
}

static void *counted_calloc(size_t count, size_t size) {
  live++;
  return calloc(count, size);
}

static void *counted_realloc(void *block, size_t size) {
  live += !block;
  return realloc(block, size);
}

static void counted_free(void *block) {
  live -= block != NULL;
  free(block);
}

static adjit_program *counted(const char *source) {
  adjit_program *program = interruptible(source);
  assert_ok(adjit_program_add_symbol(program, "malloc", (void *)counted_malloc));
  assert_ok(adjit_program_add_symbol(program, "calloc", (void *)counted_calloc));
  assert_ok(adjit_program_add_symbol(program, "realloc", (void *)counted_realloc));
  assert_ok(adjit_program_add_symbol(program, "free", (void *)counted_free));
  live = 0;
  return program;
}

// A list that a recursion builds and thins out, an array that grows, and indices that have no derivative. The
// long loop reads `volatile` memory, so that it can't be checkpointed.
static const char allocating[] = SOURCE(
    void interrupt(long); static volatile double bound = 2; typedef struct link {
      struct link *next;
      double value;
    } link;
    static link *
    build(long n, double x) {
      if (!n) return NULL;
      link *rest = build(n - 1, x), *fresh = malloc(sizeof *fresh);
      *fresh = (link){rest, x};
      if (n % 3 == 0) fresh->next = rest->next, free(rest);
      return fresh;
    } static long *count_to(long n, long size) {
      long *all = n ? count_to(n - 1, size) : calloc(size + 1, sizeof *all);
      return all[n] = n, all;
    } double f(long n, long m, const double *x) {
      long *order = count_to(n, n), count = 0;
      double *values = NULL, y = 1;
      link *list = build(n, *x);
      for (link *l = list; l; l = l->next) {
        values = realloc(values, ++count * sizeof *values);
        values[count - 1] = l->value;
      }
      if (m > 0) interrupt(m);
      for (long i = 0; i < -m && y < bound; i++) y = sin(y * *x);
      for (long i = 0; i < count; i++) y *= values[order[i]];
      for (link *next; list; list = next) next = list->next, free(list);
      free(values), free(order);
      return y;
    });

TEST(an_entry_that_does_not_finish_frees_all_that_only_it_could_reach) {
  adjit_program *program = counted(allocating);
  const adjit_derivative *limited = compile_with(program, "f", reverse, limited_to(MIB));
  assert_close(slope_of(limited, 300, 0), 200);
  assert_int_equal(live, 0);
  slope_of(limited, 300, -1000000);
  assert_fails(adjit_take_status(), ADJIT_LIMIT, "limit");
  assert_int_equal(live, 0);

  const adjit_derivative *forward = compile(program, "f", "Forward, Const, Const, Dual, Dual");
  if (!setjmp(landing)) slope_of(forward, 300, JUMP);
  assert_int_equal(live, 0);
  slope_of(forward, 300, 0);
  assert_int_equal(live, 0);
}

TEST(checkpointed_steps_use_the_hosts_allocator_and_never_guess_the_size_of_its_blocks) {
  adjit_program *program = counted(SOURCE(double f(long n, long m, const double *x) {
    long *old = calloc(1, sizeof *old);
    double y = *x;
    for (long i = 0; i < 100000; i++) {
      long *own = realloc(calloc(1, sizeof *own), n * sizeof *own);
      if (i == m) old = realloc(old, n * sizeof *old);
      own[n - 1] = old[0] + 1;
      y += 1e-5 * own[i % 2 * (n - 1)] * sin(y);
      free(own);
    }
    free(old);
    return y;
  }));
  const adjit_derivative *limited = compile_with(program, "f", reverse, limited_to(MIB / 4));
  assert_close(slope_of(limited, 3, -1), slope_of(compile(program, "f", reverse), 3, -1));
  assert_int_equal(live, 0);
  slope_of(limited, 3, 90000);
  assert_fails(adjit_take_status(), ADJIT_LIMIT, "the host's own 'realloc'");
  assert_int_equal(live, 0);
}

TEST(it_leaves_the_blocks_that_the_program_can_still_reach) {
  adjit_program *program = counted(SOURCE(
      void interrupt(long); long **cache, *last; double f(long n, long m, const double *x) {
        long *own = calloc(n, sizeof *own), *late = calloc(n, sizeof *late);
        cache = malloc(sizeof *cache);
        *cache = calloc(n, sizeof **cache);
        own[n / 2] = late[n / 2] = n;
        if (own[m] == 0) last = late, interrupt(m), abort();
        double y = *x * own[m] * late[m];
        free(own), free(late);
        return y;
      }));
  const adjit_derivative *d = compile(program, "f", reverse);
  if (!setjmp(landing)) slope_of(d, 10, JUMP);
  assert_int_equal(live, 3);
  long **cache = *(long ***)variable(program, "cache"), *last = *(long **)variable(program, "last");
  assert_int_equal(last[5], 10);
  free(*cache), free((void *)cache), free(last);
}
