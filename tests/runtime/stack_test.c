// The host's stack: the compiler and the derivatives must fit in it, or fail with a status.
#include "tests/support/process.h"
#include "tests/support/support.h"

#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { SMALL_STACK = 256 * KIB };

// `work` must not assert.
static void on_stack_of(size_t bytes, void *(*work)(void *), void *context) {
  pthread_attr_t attributes;
  pthread_t thread;
  assert_int_equal(pthread_attr_init(&attributes), 0);
  assert_int_equal(pthread_attr_setstacksize(&attributes, bytes), 0);
  assert_int_equal(pthread_create(&thread, &attributes, work, context), 0);
  pthread_join(thread, NULL);
  pthread_attr_destroy(&attributes);
}

typedef struct {
  const char *ir;
  const adjit_options *options;
  adjit_status status;
  double slope;
} compilation;

static void *compile_and_call(void *context) {
  compilation *c = context;
  adjit_engine *engine = NULL;
  adjit_program *program = NULL;
  adjit_derivative *d = NULL;
  adjit_tape *tape = NULL;
  void **arguments =
      ARGUMENTS(VALUE(double, 1), POINTER(&c->slope), POINTER(VALUE(double, 1)), (void *)&tape);
  c->status = adjit_engine_create(c->options, &engine);
  if (!c->status) c->status = adjit_program_create(engine, &program);
  if (!c->status) c->status = adjit_program_add_ir(program, c->ir, strlen(c->ir), NULL);
  if (!c->status) c->status = adjit_compile(program, "f", "ReverseSplit, Active, Active", NULL, &d);
  if (!c->status) c->status = adjit_tape_create(&tape);
  if (!c->status) c->status = adjit_call(d, ADJIT_RECORD, NULL, arguments);
  if (!c->status) c->status = adjit_call(d, ADJIT_REPLAY, NULL, arguments);
  adjit_tape_destroy(tape);
  adjit_derivative_destroy(d);
  adjit_program_destroy(program);
  adjit_engine_destroy(engine);
  return NULL;
}

static double slope_on_small_stack(const char *ir) {
  compilation c = {.ir = ir, .options = without("llvm")};
  on_stack_of(SMALL_STACK, compile_and_call, &c);
  assert_ok(c.status);
  return c.slope;
}

// In `link`, %1$d is the number of the link before, and %2$d its own.
static const char *chain(const char *start, const char *link, int count, const char *end) {
  const size_t size = strlen(start) + (2 * (size_t)count * strlen(link)) + (2 * strlen(end));
  char *text = zeros(size, 1), *next = stpcpy(text, start);
  for (int i = 0; i < count; i++) next += sprintf(next, link, i, i + 1);
  sprintf(next, end, count);
  return text;
}

TEST(a_long_chain_of_arithmetic_compiles_on_a_small_stack) {
  enum { N = 3000 }; // 1 + x + ... + x^N
  const char *ir = chain("define double @f(double %x) {\n%s0 = fadd double 0.0, 1.0\n",
                         "%%p%1$d = fmul double %%s%1$d, %%x\n%%s%2$d = fadd double %%p%1$d, 1.0\n", N,
                         "ret double %%s%d\n}");
  assert_close(slope_on_small_stack(ir), N * (N + 1.0) / 2);
}

TEST(so_does_a_constant_that_nests_deeply) {
  enum { N = 3000 };
  const char *opened =
      chain("@g = global i64 0\n@c = global i64 ", "add (i64 ", N, "ptrtoint (ptr @g to i64)");
  const char *ir = chain(opened, ", i64 ptrtoint (ptr @g to i64))", N,
                         "\ndefine double @f(double %%x) {\n%%y = fmul double %%x, %%x\nret double %%y\n}");
  assert_close(slope_on_small_stack(ir), 2);
}

// A call of a derivative of `double f(long n, double x)`, at x = 1. Every lane of every companion starts
// as 1.
typedef struct {
  const adjit_derivative *derivative;
  long n;
  adjit_tape *tape; // for a split one
  adjit_status status;
  double first[256], second[256];
  char message[256];
} call;

static void *make_call(void *context) {
  call *c = context;
  for (size_t i = 0; i < COUNT(c->first); i++) c->first[i] = c->second[i] = 1;
  void **arguments =
      ARGUMENTS(&c->n, VALUE(double, 1), POINTER(c->first), POINTER(c->second), (void *)&c->tape);
  c->status = adjit_call(c->derivative, c->tape ? ADJIT_RECORD : ADJIT_WHOLE, NULL, arguments);
  if (c->tape && !c->status) c->status = adjit_call(c->derivative, ADJIT_REPLAY, NULL, arguments);
  snprintf(c->message, sizeof c->message, "%s", adjit_last_error());
  return NULL;
}

// Forward mode replaces the second companion, and reverse mode adds to the first.
static void assert_slope(const call *c, double slope) {
  assert_ok(c->status);
  assert_close(c->first[0] + c->second[0], slope + (c->first[0] == 1 ? 1 : 2));
}

static void assert_overflows(const call *c) {
  assert_int_equal(c->status, ADJIT_LIMIT);
  assert_contains(c->message, "larger stack");
}

// x to the power of n + 1, by two functions that call each other, one of them through a pointer.
static const char recursive[] = SOURCE(
    double f(long n, double x); double (*next)(long, double) = f;
    __attribute__((noinline)) static double g(long n, double x) {
      return n ? next(n - 1, x) * x : x;
    } double f(long n, double x) { return n ? g(n - 1, x) * x : x; });

TEST(recursion_that_is_too_deep_fails_in_every_mode_and_the_next_call_works) {
  static const char *const specs[] = {
      "Forward, Const, Dual, Dual", "Forward, 256, Const, Dual, Dual", "Reverse, 8, Const, Active, Active",
      "ForwardSplit, 256, Const, Dual, Dual", "ReverseSplit, 256, Const, Active, Active"};
  adjit_program *program = program_of(recursive);
  for (size_t i = 0; i < COUNT(specs); i++) {
    const bool split = strstr(specs[i], "Split"); // its record is shallow enough, and its replay isn't
    call c = {.derivative = compile(program, "f", specs[i]),
              .n = split ? 600 : 1000000,
              .tape = split ? new_tape() : NULL};
    on_stack_of(SMALL_STACK, make_call, &c);
    assert_overflows(&c);
    c.n = 3;
    on_stack_of(SMALL_STACK, make_call, &c);
    assert_slope(&c, 4);
  }
}

TEST(so_does_that_of_a_quickly_compiled_primal_whose_frames_are_larger_than_native_ones) {
  adjit_program *program = program_of("double f(long n, double x) { return n ? sin(f(n - 1, x)) : x; }");
  call c = {.derivative = compile_with(program, "f", "Primal", without("llvm")), .n = 100000};
  on_stack_of(SMALL_STACK, make_call, &c);
  assert_overflows(&c);
}

TEST(so_does_a_large_frame_without_recursion) {
  adjit_program *program = program_of(SOURCE(double f(long n, double x) {
    volatile char scratch[1 << 19];
    return scratch[n] = 2, scratch[n] * x;
  }));
  call c = {.derivative = compile(program, "f", "Reverse, Const, Active, Active")};
  on_stack_of(SMALL_STACK, make_call, &c);
  assert_overflows(&c);
  on_stack_of(MIB, make_call, &c);
  assert_slope(&c, 2);
}

#ifndef ADJIT_SANITIZE // which must be told of each change of stack
static void start_coroutine(call *c) { make_call(c); }

static void on_coroutine_of(size_t bytes, call *c) {
  enum { GUARD = 4 * KIB };
  char *stack = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert_int_equal(mprotect(stack, GUARD, PROT_NONE), 0);
  ucontext_t here, there;
  getcontext(&there);
  there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = bytes};
  there.uc_link = &here;
  makecontext(&there, (void (*)(void))start_coroutine, 1, c);
  swapcontext(&here, &there);
  munmap(stack, bytes);
}

// Eight lanes travel in the vector registers, which finding the stack must not disturb.
TEST(a_coroutine_may_use_its_own_stack_and_no_more) {
  call c = {.derivative = compile(program_of(recursive), "f", "Forward, 8, Const, Dual, Dual"), .n = 20000};
  for (int round = 0; round < 2; round++) {
    on_coroutine_of(SMALL_STACK, &c);
    assert_overflows(&c);
    on_coroutine_of((size_t)32 * MIB, &c);
    assert_slope(&c, 20001);
    assert_close(c.second[7], 20001);
  }
}
#endif

// Each step has local arrays whose shadows are too large for the stack, and squares the root of x.
static const char *const with_local_arrays[] = {SOURCE(double f(long n, double x) {
                                                  for (long i = 0; i < n; i++) {
                                                    double a[n + i % 2];
                                                    for (long k = 0; k < n / 100; k++) a[k] = sqrt(x);
                                                    x = a[i % 3] * a[i % 5];
                                                  }
                                                  return x;
                                                }),
                                                SOURCE(double f(long n, double x) {
                                                  double a[1000];
                                                  if (n > 1) return f(n / 2, f(n - n / 2, x));
                                                  for (long k = 0; k < 1000; k += n) a[k] = sqrt(x);
                                                  return a[n] * a[n + 1];
                                                })};

TEST(forward_mode_gives_a_local_arrays_shadow_back_with_the_array) {
  for (size_t i = 0; i < COUNT(with_local_arrays); i++) {
    call c = {.derivative = compile(program_of(with_local_arrays[i]), "f", "Forward, 16, Const, Dual, Dual"),
              .n = 1000};
    const long before = resident_mib();
    make_call(&c);
    assert_slope(&c, 1);
    assert_true(resident_mib() - before < 16); // all the shadows together are 128 MB
  }
}

TEST(so_does_a_second_forward_order) {
  const adjit_derivative *first =
      compile(program_of(with_local_arrays[0]), "f", "Forward, 8, Const, Dual, Dual");
  const adjit_derivative *second = differentiate(first, "Forward, Const, Dual, Const, Dual, Const");
  double seeds[8] = {1}, slopes[8] = {0}, curvatures[8] = {1};
  const long before = resident_mib();
  WHOLE(second, double, long, double, double *, double *, double *, double *)(1000, 1, VALUE(double, 1),
                                                                              seeds, slopes, curvatures);
  assert_ok(adjit_take_status());
  assert_close(slopes[0], 1);
  assert_close(curvatures[0] + 1, 1);
  assert_true(resident_mib() - before < 16);
}

// LLVM makes this call for an empty frame where rax is in use, which no source can force.
__attribute__((naked)) static long empty_frame(void) { __asm__("mov $-8, %rax; call adjit_rt_probe; ret"); }

TEST(the_probe_allows_a_frame_of_minus_one_word) {
  adjit_program *program = program_of(SOURCE(double f(double x) {
    __attribute__((const)) long empty_frame(void);
    double squares[1 << 14];
    for (long i = 0; i < 1 << 14; i++) squares[i] = x * x;
    return squares[empty_frame() + 8];
  }));
  assert_ok(adjit_program_add_symbol(program, "empty_frame", (void *)empty_frame));
  assert_close(slope_at(compile(program, "f", "Reverse, Active, Active"), 3), 6);
}
