// adjit_shadows_create: the shadow of a structure of pointers, from the analysis and the caller's lengths.
#include "tests/support/support.h"

#include <stdlib.h>

#define SHARED(name, ...) __VA_ARGS__ static const char name[] = #__VA_ARGS__;

SHARED(
    types,
    typedef struct {
      long n;
      const char *name;
      double *weights, *bias; // slices of one block
      const double *data;
      const int *order;
    } layer;
    typedef struct node {
      struct node *next;
      double value, *scale;
    } node;
    typedef struct { double *begin, *end; } span; typedef struct {
      int count;
      span *rows;
    } table;
    typedef struct { double *now, *next; } buffers;)

static const char functions[] = SOURCE(
    double apply(const layer *l) {
      double sum = strlen(l->name);
      for (long i = 0; i < l->n; i++)
        sum += (l->weights[i] * l->data[l->order[i]] + l->bias[i]) * l->weights[i];
      return sum;
    } double ring(const node *first) {
      double sum = 0;
      const node *n = first;
      do sum += n->value * *n->scale;
      while ((n = n->next) != first);
      return sum;
    } double squares(const table *t, const double *extra) {
      double sum = *extra;
      for (int i = 0; i < t->count; i++)
        for (const double *x = t->rows[i].end; x != t->rows[i].begin; x--) sum += x[-1] * x[-1];
      return sum;
    } double step(buffers *b) {
      double *old = b->now;
      *b->next = 3 * *old;
      b->now = b->next, b->next = old;
      return *b->now;
    } double consume(span *s) {
      const double first = *s->begin;
      free(s->begin);
      return first;
    } double grow(span *s) {
      s->begin = realloc(s->begin, 4096);
      return *s->begin;
    });

static const char reverse[] = "Reverse, Duplicated, Active";

static adjit_program *program_at(const char *flags) {
  return program_with(format("%s%s", types, functions), flags);
}

static double *slope(const adjit_shadows *shadows, const void *number) {
  return adjit_shadow_of(shadows, number);
}

static void add_gradient(adjit_derivative *d, const adjit_shadows *shadows, void *model, double *seeds) {
  WHOLE(d, double, void *, void *, double *)(model, adjit_shadow_of(shadows, model), seeds);
  assert_ok(adjit_take_status());
}

TEST(slices_of_one_block_get_slices_of_its_shadow_at_any_width) {
  static const char *const levels[] = {"-O0", "-O2"};
  double block[4] = {1, 2, 3, 4}, *data = zeros(3, sizeof *data), seeds[] = {1, 10, 100};
  data[0] = 5, data[1] = 6;
  layer l = {2, "first", block, block + 2, data, (int[]){1, 0}};
  const adjit_extent extents[] = {{block, sizeof block, false}, {data, 2 * sizeof *data, true}};
  for (size_t width = 1; width <= 3; width += 2) {
    adjit_program *program = program_at(levels[width > 1]);
    const char *spec = format("Reverse, %zu, Duplicated, Active", width);
    adjit_shadows *shadows = NULL;
    assert_ok(adjit_shadows_create(program, "apply", spec, ARGUMENTS(POINTER(&l)), extents, 2, &shadows));
    add_gradient(compile(program, "apply", spec), shadows, &l, seeds);
    const double wanted[] = {(2 * 1 * 6) + 3, (2 * 2 * 5) + 4, 1, 2};
    for (size_t i = 0; i < COUNT(block) * width; i++)
      assert_close(slope(shadows, block)[i], wanted[i / width] * seeds[i % width]);
    assert_null(slope(shadows, data));
    adjit_shadows_destroy(shadows);
  }
}

TEST(a_long_ring_with_a_shared_target_needs_no_lengths) {
  enum { NODES = 20000 };
  node *nodes = zeros(2 * (size_t)NODES, sizeof *nodes);
  double scale = 3;
  for (size_t i = 0; i < NODES; i++) nodes[2 * i] = (node){&nodes[2 * ((i + 1) % NODES)], 2, &scale};
  adjit_program *program = program_at("-O2");
  adjit_shadows *shadows = NULL;
  assert_ok(adjit_shadows_create(program, "ring", reverse, ARGUMENTS(POINTER(nodes)), NULL, 0, &shadows));
  add_gradient(compile(program, "ring", reverse), shadows, nodes, &(double){1});
  assert_close(*slope(shadows, &scale), 2 * NODES);
  for (size_t i = 0; i < NODES; i++) assert_close(*slope(shadows, &nodes[2 * i].value), scale);
  adjit_shadows_destroy(shadows);
}

TEST(arrays_of_pointers_and_their_ends_are_followed_and_arguments_share_shadows) {
  static const char spec[] = "Forward, Dual, Dual, Dual";
  double a[2] = {1, 2}, b[3] = {3, 4, 5}, tangent = 0;
  span rows[] = {{a, a + 2}, {NULL, NULL}, {b + 1, b + 3}};
  table t = {3, rows};
  const adjit_extent extents[] = {{b, sizeof b, false}, {rows, sizeof rows, false}, {a, sizeof a, false}};
  adjit_program *program = program_at("-O2");
  adjit_shadows *shadows = NULL;
  assert_ok(adjit_shadows_create(program, "squares", spec, ARGUMENTS(POINTER(&t), POINTER(&b[2])), extents,
                                 COUNT(extents), &shadows));
  *slope(shadows, &b[2]) = 1;
  *slope(shadows, &a[1]) = 100;
  WHOLE(compile(program, "squares", spec), double, table *, void *, double *, void *,
        double *)(&t, adjit_shadow_of(shadows, &t), &b[2], slope(shadows, &b[2]), &tangent);
  assert_close(tangent, 1 + (2 * 5) + (100 * 2 * 2));
  adjit_shadows_destroy(shadows);
}

TEST(clearing_zeroes_the_numbers_and_follows_pointers_that_have_moved) {
  double numbers[2] = {1, 0};
  buffers b = {&numbers[0], &numbers[1]};
  adjit_program *program = program_at("-O2");
  adjit_shadows *shadows = NULL;
  assert_ok(adjit_shadows_create(program, "step", reverse, ARGUMENTS(POINTER(&b)), NULL, 0, &shadows));
  adjit_derivative *d = compile(program, "step", reverse);
  destroy_now(program);
  for (int round = 0; round < 3; round++) {
    if (round == 2) b = (buffers){b.next, b.now}; // by the host, whose shadows don't follow by themselves
    const double *input = b.now, *output = b.next;
    adjit_shadows_clear(shadows);
    add_gradient(d, shadows, &b, &(double){1});
    assert_close(*slope(shadows, input), 3);
    assert_close(*slope(shadows, output), 0);
  }
  adjit_shadows_destroy(shadows);
}

TEST(an_array_without_an_extent_is_named_by_the_way_to_it) {
  double *numbers = zeros(8, sizeof *numbers);
  span rows[] = {{numbers, numbers + 1}, {numbers + 4, numbers + 6}};
  table t = {2, rows};
  const adjit_extent extents[] = {{rows, sizeof rows, false}, {numbers, sizeof *numbers, false}};
  adjit_shadows *shadows = NULL;
  assert_fails(adjit_shadows_create(program_at("-O2"), "squares", "Reverse, Duplicated, Const, Active",
                                    ARGUMENTS(POINTER(&t), NULL), extents, COUNT(extents), &shadows),
               ADJIT_INVALID_ARGUMENT, "behind the pointer at offset 8 behind parameter 1");
  assert_null(shadows);
}

TEST(a_derivative_fails_before_it_frees_or_moves_memory_with_such_a_shadow) {
  adjit_program *program = program_at("-O2");
  static const char *const names[] = {"consume", "grow"}, *const specs[] = {reverse, "Forward, Dual, Dual"};
  double *number = zeros(1, sizeof(double)), seed = 1;
  span s = {number, number + 1};
  for (size_t i = 0; i < 4; i++) {
    adjit_shadows *shadows = NULL;
    assert_ok(adjit_shadows_create(program, names[i / 2], specs[i % 2], ARGUMENTS(POINTER(&s)),
                                   &(adjit_extent){number, sizeof *number, false}, 1, &shadows));
    WHOLE(compile(program, names[i / 2], specs[i % 2]), double, void *, void *, double *)
    (&s, adjit_shadow_of(shadows, &s), &seed);
    assert_fails(adjit_take_status(), ADJIT_INVALID_ARGUMENT, "frees or resizes");
    assert_ptr_equal(s.begin, number);
    adjit_shadows_destroy(shadows);
  }
}

TEST(bad_arguments_are_errors_and_null_handles_are_harmless) {
  adjit_program *program = program_at("-O2");
  adjit_shadows *shadows = NULL;
  void **arguments = ARGUMENTS(POINTER(NULL));
  assert_fails(adjit_shadows_create(program, "ring", reverse, arguments, NULL, 1, &shadows),
               ADJIT_INVALID_ARGUMENT, "extents");
  assert_fails(
      adjit_shadows_create(program, "ring", reverse, arguments, &(adjit_extent){NULL, 8, false}, 1, &shadows),
      ADJIT_INVALID_ARGUMENT, "extent 0");
  assert_fails(adjit_shadows_create(program, "ring", reverse, ARGUMENTS(NULL), NULL, 0, &shadows),
               ADJIT_INVALID_ARGUMENT, "argument 1");
  assert_fails(adjit_shadows_create(program, "absent", reverse, arguments, NULL, 0, &shadows),
               ADJIT_NOT_FOUND, "absent");
  adjit_shadows_clear(NULL);
  adjit_shadows_destroy(NULL);
  assert_null(adjit_shadow_of(NULL, program));
}
