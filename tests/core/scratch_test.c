// Memory that the caller lends without a shadow, and memory from the user's own allocators.
#include "tests/support/support.h"

#include <stdlib.h>

typedef struct {
  long count;
  double *cache, *view;
} model;

// Each f is x² + x⁴ for a count of 2, and its second parameter leads to two doubles.
static adjit_program *scratch_users(void) {
  return program_of(SOURCE(
      typedef struct {
        long count;
        double *cache, *view;
      } model;
      void powers(double *to, long count, double x) {
        if (count > 1) powers(to, count - 1, x);
        to[count - 1] = count > 1 ? to[count - 2] * x : x;
      } //
      double buffer(double x, double *work) {
        powers(work, x > 9 ? (long)x : 2, x * x);
        return work[0] + work[1];
      } //
      double two_names(double x, const model *m) {
        powers(m->cache, m->count, x * x);
        return m->view[0] + m->view[1] + (0 * m->cache[0]);
      } //
      double beside_a_local(double x, const model *m) {
        double own[2];
        powers(own, m->count, x);
        powers(m->cache, m->count, own[1]);
        return m->cache[0] + m->cache[1];
      }));
}

static void check_slopes(adjit_program *program, const char *name, void *scratch) {
  const adjit_derivative *reverse = compile(program, name, "Reverse, Active, Const, Active"),
                         *forward = compile(program, name, "Forward, 2, Dual, Const, Dual");
  for (int x = 1; x <= 2; x++) { // nothing of one call is left for the next
    double dx = 0, dy[2];
    WHOLE(reverse, double, double, double *, void *, double *)(x, &dx, scratch, VALUE(double, 1));
    WHOLE(forward, double, double, double *, void *, double *)(x, (double[]){0, 1}, scratch, dy);
    assert_ok(adjit_take_status());
    assert_close(dx, (2 * x) + (4 * x * x * x));
    assert_close(dy[1], (2 * x) + (4 * x * x * x));
  }
}

TEST(scratch_memory_behind_a_const_parameter_gets_a_shadow) {
  adjit_program *program = scratch_users();
  double on_stack[2], *on_heap = zeros(2, sizeof(double));
  check_slopes(program, "buffer", on_stack);
  check_slopes(program, "two_names", &(model){2, on_heap, on_heap});
  check_slopes(program, "beside_a_local", &(model){2, on_heap, NULL});
}

TEST(a_higher_order_asks_for_the_scratch_memorys_shadow) {
  const adjit_derivative *first = compile(scratch_users(), "buffer", "Forward, Dual, Const, Dual");
  assert_fails(
      adjit_differentiate(first, "Forward, Dual, Const, Const, Dual, Const", NULL, &(adjit_derivative *){0}),
      ADJIT_NOT_DIFFERENTIABLE, "parameter 2, which is Const");
}

typedef struct {
  int blocks, bytes;
} ledger;

static void *take(ledger *l, int bytes, float slack) {
  l->blocks++, l->bytes += bytes;
  return test_malloc((size_t)bytes + (size_t)slack);
}

static int give(ledger *l, void *block, int bytes, long tag) {
  assert_int_equal(tag, 7);
  test_free(block);
  return l->bytes -= bytes, --l->blocks;
}

static adjit_program *pool_users(void) {
  adjit_program *program = program_of(SOURCE(
      void *take(void *, int, float); int give(void *, void *, int, long);
      void square(double *to, const double *from) {
        if (*from < 0)
          square(to, &(double){-*from});
        else
          *to = *from * *from;
      } //
      void temporary(void *pool, double *x) {
        double *t = take(pool, sizeof *t, 1);
        square(t, x), square(x, t);
        give(pool, t, sizeof *t, 7);
      } //
      void replace(void *pool, double **x) {
        double *old = *x;
        square(*x = take(pool, sizeof *old, 1), old);
        give(pool, old, sizeof *old, 7);
      }));
  assert_ok(adjit_program_add_symbol(program, "take", (void *)take));
  assert_ok(adjit_program_add_symbol(program, "give", (void *)give));
  assert_ok(adjit_program_add_allocator(program, "take", 1, "give"));
  return program;
}

TEST(an_allocator_and_its_deallocator_may_take_further_arguments) {
  adjit_program *program = pool_users();
  const char *const specs[] = {"Reverse, 2, Const, Duplicated, None", "Forward, 2, Const, Dual, None"};
  for (size_t i = 0; i < COUNT(specs); i++) {
    ledger pool = {0};
    double x = 3, dx[] = {1, 2};
    WHOLE(compile(program, "temporary", specs[i]), void, ledger *, double *, double *)(&pool, &x, dx);
    assert_close(dx[1], 2 * 4 * 27);
    assert_int_equal(pool.blocks, 0);
    assert_int_equal(pool.bytes, 0);
  }
}

TEST(the_callers_shadow_goes_back_to_the_pool_that_its_block_does) {
  ledger pool = {0};
  double *x = take(&pool, 8, 0), *dx = take(&pool, 16, 0);
  *x = 3, dx[0] = 1, dx[1] = 2;
  const adjit_derivative *d = compile(pool_users(), "replace", "ForwardSplit, 2, Const, Dual, None");
  adjit_tape *tape = new_tape();
  double *shadow[2] = {dx};
  ENTRY(d, ADJIT_RECORD, void, ledger *, double **, double **, adjit_tape *)(&pool, &x, shadow, tape);
  ENTRY(d, ADJIT_REPLAY, void, ledger *, double **, double **, adjit_tape *)(&pool, &x, shadow, tape);
  assert_ok(adjit_take_status());
  assert_close(shadow[0][1], 12);
  destroy_now(tape);
  assert_int_equal(pool.blocks, 2);
  assert_int_equal(pool.bytes, 24);
  test_free(x), test_free(shadow[0]);
}
