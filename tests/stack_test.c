// The host's stack: the compiler and the derivatives must fit in it, or fail with a status.
#include "tests/support/support.h"

#include <pthread.h>
#include <stdio.h>

enum { KIB = 1 << 10, MIB = 1 << 20, SMALL_STACK = 256 * KIB };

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
