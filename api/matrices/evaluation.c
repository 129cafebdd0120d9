#include "api/matrices/evaluation.h"

#include <string.h>

static size_t lanes_of(const evaluation *s, size_t part) {
  return part == PRIMAL || part == ADJOINT ? 1 : s->width;
}
static size_t part_count(const evaluation *s) { return s->how == FORWARD_OVER_REVERSE ? PARTS : 2; }
static bool is_returned(const evaluation *s) { return s->roles.output == ADJIT_RESULT; }

// Each array starts on a line of the cache.
enum { LINE = 64, DOUBLES_IN_LINE = LINE / sizeof(double) };

size_t evaluation_room(pool *p, const evaluation *s) {
  size_t lanes = 1, elements = 0, doubles = 0;
  for (size_t part = 0; part < part_count(s); part++) lanes += lanes_of(s, part);
  if (__builtin_add_overflow(s->input.count, s->output.count, &elements) ||
      __builtin_mul_overflow(elements, lanes, &doubles) || doubles > PTRDIFF_MAX / sizeof(double))
    pool_out_of_memory(p);
  return doubles + ((size_t)2 * (PARTS + 1) * DOUBLES_IN_LINE);
}

static double *take(double **room, size_t count) {
  double *start = *room + ((-(uintptr_t)*room % LINE) / sizeof(double));
  *room = start + count;
  return start;
}

static void place(const evaluation *s, evaluation_array *a, double **room) {
  a->start = take(room, a->count);
  for (size_t part = 0; part < part_count(s); part++)
    a->parts[part] = take(room, a->count * lanes_of(s, part));
}

void evaluation_place(evaluation *s, double *room) {
  place(s, &s->input, &room);
  place(s, &s->output, &room);
}

static double *given_array(pool *p, void **given, size_t parameter) {
  double *values = given[parameter] ? *(double **)given[parameter] : NULL;
  if (!values)
    pool_fail(p, ADJIT_INVALID_ARGUMENT, "argument %zu, counting from 0, must point to a pointer to doubles",
              parameter);
  return values;
}

static void **entry_arguments(pool *p, evaluation *s, void **given) {
  VEC(void *) list = {0};
  for (size_t i = 0; i < s->roles.parameter_count; i++) {
    evaluation_array *a = i == s->roles.input ? &s->input : &s->output;
    if (!is_array_parameter(s->roles, i)) VEC_PUSH(p, list, given[i]);
    for (size_t part = 0; is_array_parameter(s->roles, i) && part < part_count(s); part++)
      VEC_PUSH(p, list, (void *)&a->parts[part]);
  }
  if (is_returned(s))
    VEC_PUSH(p, list, (void *)&s->output.parts[s->how == FORWARD_OVER_REVERSE ? ADJOINT : COMPANION]);
  if (s->replays) VEC_PUSH(p, list, (void *)&s->tape);
  return list.at;
}

static void save(const evaluation_array *a) { memcpy(a->start, a->parts[PRIMAL], a->count * sizeof(double)); }
static void restore(const evaluation_array *a) {
  memcpy(a->parts[PRIMAL], a->start, a->count * sizeof(double));
}

static void destroy_tape(void *tape) { adjit_tape_destroy(tape); }

void evaluation_begin(pool *p, evaluation *s, void **given) {
  memcpy(s->input.parts[PRIMAL], given_array(p, given, s->roles.input), s->input.count * sizeof(double));
  if (!is_returned(s)) s->output.parts[PRIMAL] = given_array(p, given, s->roles.output);
  s->arguments = entry_arguments(p, s, given);
  s->runs = 0;
  if (s->replays) {
    pool_check(p, adjit_tape_create(&s->tape));
    pool_defer(p, destroy_tape, s->tape);
  }
  if (s->runs_once || s->replays) return;
  save(&s->input);
  save(&s->output);
}

void evaluation_restore(const evaluation *s) {
  restore(&s->input);
  restore(&s->output);
}

// All but the seeds and the products.
static void clear(const evaluation *s, size_t part) {
  const evaluation_array *const arrays[] = {&s->input, &s->output};
  for (size_t i = 0; i < COUNT_OF(arrays); i++)
    if (part < part_count(s) && arrays[i]->parts[part] != evaluation_seeds(s).at &&
        arrays[i]->parts[part] != evaluation_products(s).at)
      memset(arrays[i]->parts[part], 0, arrays[i]->count * lanes_of(s, part) * sizeof(double));
}

// In the second order the gradient is the function that runs, so its adjoints belong to the primal's side.
static adjit_status run_function(const evaluation *s, const adjit_derivative *derivative, adjit_part part) {
  clear(s, ADJOINT);
  if (s->how == FORWARD_OVER_REVERSE) s->output.parts[ADJOINT][0] = 1;
  return adjit_call(derivative, part, is_returned(s) ? s->output.parts[PRIMAL] : NULL, s->arguments);
}

adjit_status evaluation_run(evaluation *s, const adjit_derivative *derivative) {
  const packed_lanes products = evaluation_products(s);
  memset(products.at, 0, products.count * s->width * sizeof(double));
  return evaluation_run_cleared(s, derivative);
}

adjit_status evaluation_run_cleared(evaluation *s, const adjit_derivative *derivative) {
  const bool first = !s->runs++;
  clear(s, COMPANION);
  clear(s, ADJOINT_TANGENT);
  if (s->replays) {
    if (first) TRY(run_function(s, derivative, ADJIT_RECORD));
    return adjit_call(derivative, ADJIT_REPLAY, NULL, s->arguments);
  }
  if (!first) evaluation_restore(s);
  return run_function(s, derivative, ADJIT_WHOLE);
}

packed_lanes evaluation_seeds(const evaluation *s) {
  const evaluation_array *a = s->how == REVERSE ? &s->output : &s->input;
  return (packed_lanes){a->parts[COMPANION], a->count};
}

packed_lanes evaluation_products(const evaluation *s) {
  const evaluation_array *a = s->how == FORWARD ? &s->output : &s->input;
  return (packed_lanes){a->parts[s->how == FORWARD_OVER_REVERSE ? ADJOINT_TANGENT : COMPANION], a->count};
}
