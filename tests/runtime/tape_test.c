// How much tape a gradient takes: limits, checkpoints, fused sums and allocations.
#include "tests/support/gradients.h"

#include <stdio.h>

// m steps of n coupled pendulums.
static const char stepping[] = SOURCE(double f(long n, long m, const double *x) {
  double *u = malloc(n * sizeof *u), *force = malloc(n * sizeof *force), energy = 0;
  for (long i = 0; i < n; i++) u[i] = x[i];
  for (long step = 0; step < m; step++) {
    for (long i = 0; i < n; i++) force[i] = sin(u[(i + 1) % n]) * u[i];
    for (long i = 0; i < n; i++) u[i] -= 1e-3 * force[i];
  }
  for (long i = 0; i < n; i++) energy += u[i] * u[i];
  free(u), free(force);
  return energy;
});

TEST(checkpointing_gives_the_same_gradient_in_a_tape_that_could_not_hold_every_state) {
  enum { N = 32, LIMIT = 32 << 10 };
  static const long steps[] = {0, 1, 2, 3, 17, 129, 1000, 5003};
  adjit_program *program = program_of(stepping);
  adjit_derivative *d = compile_with(program, "f", reverse, limited_to(LIMIT));
  adjit_derivative *reference = compile(program, "f", reverse);
  for (size_t i = 0; i < COUNT(steps); i++) assert_same_gradient(d, reference, N, steps[i], N);
}

TEST(a_limit_below_one_step_fails_and_leaves_the_next_call_unharmed) {
  adjit_program *program = program_of(stepping);
  adjit_derivative *d = compile_with(program, "f", reverse, limited_to(32 << 10));
  const gradient g = gradient_of(d, 10000, 50, 10000);
  assert_fails(g.status, ADJIT_LIMIT, "limit");
  assert_true(isnan(g.value));
  assert_same_gradient(d, compile(program, "f", reverse), 4, 50, 4);
}

static _Thread_local size_t allocations, allocated_bytes;

static void count_allocation(const volatile void *block, size_t size) {
  allocations += block != NULL;
  allocated_bytes += size;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#ifdef ADJIT_SANITIZE
void __sanitizer_malloc_hook(const volatile void *block, size_t size) { count_allocation(block, size); }
#else
void *__libc_malloc(size_t);
void *malloc(size_t size) {
  void *block = __libc_malloc(size);
  count_allocation(block, size);
  return block;
}
#endif
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

typedef struct {
  const adjit_derivative *derivative;
  long n, m;
  double *x, *dx;
  size_t cold_bytes, warm_allocations;
} heap_use;

static void *call_twice(void *context) {
  heap_use *use = context;
  for (int call = 0; call < 2; call++) {
    allocations = allocated_bytes = 0;
    WHOLE(use->derivative, double, long, long, double *, double *, double *)(use->n, use->m, use->x, use->dx,
                                                                             VALUE(double, 1));
    if (!call) use->cold_bytes = allocated_bytes;
  }
  use->warm_allocations = allocations;
  return NULL;
}

// A new thread has no tape yet.
static heap_use heap_use_of(const adjit_derivative *d, long n, long m, long count) {
  heap_use use = {.derivative = d, .n = n, .m = m, .x = samples(count), .dx = zeros(count, sizeof(double))};
  on_threads(call_twice, &use, 1, sizeof use);
  return use;
}

TEST(a_warm_gradient_allocates_nothing) {
  adjit_program *program = program_of(SOURCE(double f(long n, long m, const double *x) {
    double u = x[0];
    for (long step = 0; step < m; step++)
      for (long i = 0; i < n + step % 3; i++) u = sin(u) + x[1];
    return u;
  }));
  const heap_use use = heap_use_of(compile(program, "f", reverse), 20, 10000, 2);
  assert_true(use.cold_bytes > 20UL * 10000 * sizeof(double));
  assert_int_equal(use.warm_allocations, 0);
}

// The function is a sum of n terms, each made from m inputs.
static void assert_tape_is_one_terms(const char *source) {
  enum { SHORT = 100, LONG = 20000, M = 6 };
  adjit_program *program = program_of(source);
  adjit_derivative *d = compile(program, "f", reverse);
  adjit_derivative *reference = compile_with(program, "f", reverse, without("all"));
  assert_same_gradient(d, reference, SHORT, M, SHORT + M);
  assert_int_equal(heap_use_of(d, LONG, M, LONG + M).cold_bytes,
                   heap_use_of(d, SHORT, M, SHORT + M).cold_bytes);
  assert_true(heap_use_of(reference, LONG, M, LONG + M).cold_bytes > LONG * sizeof(double));
}

TEST(the_tape_of_a_sum_does_not_grow_with_its_length) {
  assert_tape_is_one_terms(SOURCE(double f(long n, long m, const double *x) {
    double sum = 0;
    for (long i = 0; i < n; i++) {
      double u = 1;
      for (long k = 0; k < m; k++) u = tanh(u * x[i + k]);
      sum += u;
    }
    return sum;
  }));
}

TEST(the_tape_of_a_sum_does_not_grow_when_each_term_rewrites_a_scratch_buffer) {
  assert_tape_is_one_terms(SOURCE(double f(long n, long m, const double *x) {
    double *scratch = malloc(m * sizeof *scratch), sum = 0;
    for (long i = 0; i < n; i++) {
      for (long k = 0; k < m; k++) scratch[k] = exp(x[i + k]);
      for (long k = 0; k < m; k++) sum += scratch[k] * scratch[m - 1 - k];
    }
    free(scratch);
    return sum;
  }));
}

TEST(a_scratch_buffer_may_carry_values_from_term_to_term) {
  // Written in full, in part, on some iterations only, and from its old contents; then read after the loop.
  static const char *const writes[] = {"scratch[k] = exp(x[i + k])", "if (k) scratch[k] = exp(x[i + k])",
                                       "if (x[i] > 0.6) scratch[k] = exp(x[i + k])",
                                       "scratch[(k + i) % m / 2] = exp(x[i + k])",
                                       "scratch[k] = sin(scratch[m - 1 - k] * x[i + k])"};
  for (size_t i = 0; i < 2 * COUNT(writes); i++) {
    char source[512];
    snprintf(source, sizeof source,
             "double f(long n, long m, const double *x) {"
             "  double *scratch = malloc(m * sizeof *scratch), sum = 0;"
             "  for (long k = 0; k < m; k++) scratch[k] = x[k] * x[k];"
             "  for (long i = 0; i < n; i++) {"
             "    for (long k = 0; k < m; k++) %s;"
             "    for (long k = 0; k < m; k++) sum += scratch[k] * scratch[m - 1 - k];"
             "  }"
             "  sum += %s;"
             "  free(scratch);"
             "  return sum;"
             "}",
             writes[i / 2], i % 2 ? "scratch[1] * scratch[2]" : "0");
    adjit_program *program = program_of(source);
    adjit_derivative *d = compile(program, "f", reverse);
    adjit_derivative *reference = compile_with(program, "f", reverse, without("all"));
    for (long n = 0; n <= 9; n += 3) assert_same_gradient(d, reference, n, 5, n + 5);
  }
}
