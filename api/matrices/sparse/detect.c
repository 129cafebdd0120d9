// Detects a pattern in one run of a derivative whose tangents are labels: see
// ad/extensions/sparsity/sparsity.c.
#include "api/matrices/arrays.h"
#include "api/matrices/sparse/graph.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  adjit_array_function *f;
  void **given;
  evaluation evaluation;
  size_t *starts, *columns;
} detection;

static void destroy_derivative(void *derivative) { adjit_derivative_destroy(derivative); }

// The graph's address is linked into the code, where all the function's threads find it.
static const adjit_derivative *tracer_for(pool *p, adjit_array_function *f, method how, graph *g) {
  jit_symbol symbols[] = {{SPARSITY_JOIN, (void *)graph_join}, {SPARSITY_GRAPH, g}};
  const jit_symbols bound = {.at = symbols, .count = COUNT_OF(symbols)};
  adjit_options options = f->options;
  options.sparsity = &bound;
  options.tiered = false; // a thread would optimise code that is never called again
  adjit_derivative *tracer = NULL;
  pool_check(p, array_compile(f, array_request_for(p, f, how, 1, false), &options, &tracer));
  pool_defer(p, destroy_derivative, tracer);
  pthread_mutex_lock(&f->lock);
  if (!f->tracers[how]) f->tracers[how] = derivative_retain(tracer);
  pthread_mutex_unlock(&f->lock);
  return tracer;
}

typedef union {
  uint32_t label;
  float tangent;
} label_bits;

static pattern trace(pool *p, detection *d) {
  evaluation *s = &d->evaluation;
  graph *g = graph_create(p, s->input.count);
  const packed_lanes seeds = evaluation_seeds(s), products = evaluation_products(s);
  for (size_t j = 0; j < seeds.count; j++) seeds.at[j] = (label_bits){.label = graph_label(j)}.tangent;
  const adjit_status status = evaluation_run(s, tracer_for(p, d->f, s->how, g));
  evaluation_restore(s);
  pool_check(p, status);
  graph_check(p, g);
  uint32_t *labels = POOL_ARRAY(p, uint32_t, products.count);
  for (size_t i = 0; i < products.count; i++)
    labels[i] = (label_bits){.tangent = (float)products.at[i]}.label;
  return graph_resolve(p, g, labels, products.count);
}

static size_t *copy_of(pool *p, const size_t *items, size_t count) {
  size_t *copy = pool_require(p, malloc((count + 1) * sizeof *copy));
  return memcpy(copy, items, count * sizeof *copy);
}

static void detect(pool *p, void *context) {
  detection *d = context;
  evaluation *s = &d->evaluation;
  array_check_sizes(p, d->f, s->input.count, s->output.count);
  if (s->input.count > GRAPH_MOST_NODES || s->output.count > GRAPH_MOST_NODES)
    pool_fail(p, ADJIT_LIMIT, "a detected pattern can have at most %d rows and columns", GRAPH_MOST_NODES);
  evaluation_place(s, POOL_ARRAY(p, double, evaluation_room(p, s)));
  evaluation_begin(p, s, d->given);
  pattern found = trace(p, d);
  if (s->how == FORWARD_OVER_REVERSE) found = pattern_symmetric(p, found);
  d->starts = copy_of(p, found.starts, found.rows + 1);
  d->columns = copy_of(p, found.indices, pattern_size(found));
}

static adjit_status deliver(detection d, size_t **starts, size_t **columns) {
  const adjit_status status = pool_run(detect, &d);
  if (status != ADJIT_OK) {
    free(d.starts);
    return status;
  }
  *starts = d.starts;
  *columns = d.columns;
  return ADJIT_OK;
}

adjit_status adjit_jacobian_pattern(adjit_array_function *function, void **arguments, size_t n, size_t m,
                                    size_t **starts, size_t **columns) {
  if (columns) *columns = NULL;
  REQUIRE_OUTPUT(starts);
  REQUIRE(columns);
  REQUIRE(function);
  REQUIRE(arguments);
  const evaluation s = evaluation_of(function->roles, FORWARD, n, m);
  return deliver((detection){.f = function, .given = arguments, .evaluation = s}, starts, columns);
}

adjit_status adjit_hessian_pattern(adjit_array_function *function, void **arguments, size_t n,
                                   size_t **starts, size_t **columns) {
  if (columns) *columns = NULL;
  REQUIRE_OUTPUT(starts);
  REQUIRE(columns);
  REQUIRE(function);
  REQUIRE(arguments);
  const evaluation s = evaluation_of(function->roles, FORWARD_OVER_REVERSE, n, 1);
  return deliver((detection){.f = function, .given = arguments, .evaluation = s}, starts, columns);
}
