// From labels to sets of inputs. A search from each row would repeat what rows share, and a set for each node
// would be quadratic in a long sum. So a node gets a set only where two searches would meet, and any other is
// visited by the one search that reaches it. A set is freed after its last use.
#include "api/matrices/sparse/graph.h"

#include <stdlib.h>

// For this many rows a search each is cheap, while the sets that they share might all be long.
enum { FEW_ROWS = 32 };

typedef struct {
  size_t uses, count;
  uint32_t *inputs;
} set;

// A search is known by a number that isn't 0: a node's is its label, and the rows' come after all labels.
typedef struct {
  pool *pool;
  const graph *graph;
  size_t nodes;
  uint32_t *searches;    // by node: the one that reaches it, and later the one that last did
  uint32_t *set_numbers; // by node: its place in `sets`, from 1, or else 0
  VEC(set) sets;
  VEC(uint32_t) stack, found;
} resolver;

static uint32_t search_of_row(size_t row) { return (uint32_t)row + DEPENDENCE_END_OF_LABELS; }
static set *set_of(const resolver *r, uint32_t node) {
  return r->set_numbers[node] ? &r->sets.at[r->set_numbers[node] - 1] : NULL;
}

// A union is made after its operands. Anything else is no label, but what was left in a shadow.
static uint32_t node_before(const resolver *r, uint32_t label, size_t end) {
  if (graph_node(label) >= end)
    pool_fail(r->pool, ADJIT_NOT_DIFFERENTIABLE,
              "dependence was lost in memory that holds several kinds of value; supply the pattern instead");
  return graph_node(label);
}

static void reach(resolver *r, uint32_t node, uint32_t search) {
  if (node < r->graph->inputs) return;
  if (r->searches[node] && r->searches[node] != search && !r->set_numbers[node]) {
    VEC_PUSH(r->pool, r->sets, (set){0});
    r->set_numbers[node] = (uint32_t)r->sets.count;
  }
  r->searches[node] = search;
}

static void count_use(const resolver *r, uint32_t label) {
  set *shared = label ? set_of(r, graph_node(label)) : NULL;
  if (shared) shared->uses++;
}

static void find_shared_nodes(resolver *r, const uint32_t *labels, size_t rows) {
  for (size_t i = 0; i < rows; i++)
    if (labels[i]) reach(r, node_before(r, labels[i], r->nodes), search_of_row(i));
  for (size_t node = r->nodes; node-- > r->graph->inputs;)
    for (int side = 0; r->searches[node] && side < 2; side++)
      reach(r, node_before(r, graph_union_at(r->graph, node).labels[side], node),
            r->set_numbers[node] ? graph_label(node) : r->searches[node]);
  for (size_t i = 0; i < rows; i++) count_use(r, labels[i]);
  for (size_t node = r->graph->inputs; node < r->nodes; node++) {
    for (int side = 0; r->searches[node] && side < 2; side++)
      count_use(r, graph_union_at(r->graph, node).labels[side]);
    r->searches[node] = 0;
  }
}

static bool is_new(const resolver *r, uint32_t node, uint32_t search) {
  const bool seen = r->searches[node] == search;
  r->searches[node] = search;
  return !seen;
}

static void free_set(set *s) {
  free(s->inputs);
  s->inputs = NULL;
}

static void visit(resolver *r, uint32_t node, uint32_t search) {
  set *shared = set_of(r, node);
  if (is_new(r, node, search)) {
    if (node < r->graph->inputs)
      VEC_PUSH(r->pool, r->found, node);
    else if (!shared)
      VEC_PUSH(r->pool, r->stack, node);
    for (size_t i = 0; shared && i < shared->count; i++)
      if (is_new(r, shared->inputs[i], search)) VEC_PUSH(r->pool, r->found, shared->inputs[i]);
  }
  if (shared && !--shared->uses) free_set(shared);
}

// Adds to `found` the inputs below the unions that are on the stack.
static void finish_search(resolver *r, uint32_t search) {
  while (r->stack.count) {
    const uint32_t node = r->stack.at[--r->stack.count];
    const graph_union both = graph_union_at(r->graph, node);
    for (int side = 0; side < 2; side++) visit(r, node_before(r, both.labels[side], node), search);
  }
}

static void fill_set(resolver *r, uint32_t node, set *s) {
  VEC_PUSH(r->pool, r->stack, node);
  finish_search(r, graph_label(node));
  if (!r->found.count || !(s->inputs = malloc(r->found.count * sizeof *s->inputs)))
    pool_out_of_memory(r->pool);
  VEC_EACH (input, r->found) s->inputs[s->count++] = input;
  r->found.count = 0;
}

static void free_sets(void *resource) {
  const resolver *r = resource;
  for (size_t i = 0; i < r->sets.count; i++) free_set(&r->sets.at[i]);
}

static pattern search_rows(resolver *r, const uint32_t *labels, size_t rows) {
  size_t *starts = POOL_ARRAY(r->pool, size_t, rows + 1);
  for (size_t i = 0; i < rows; i++) {
    if (labels[i]) visit(r, node_before(r, labels[i], r->nodes), search_of_row(i));
    finish_search(r, search_of_row(i));
    starts[i + 1] = r->found.count;
  }
  size_t *indices = POOL_ARRAY(r->pool, size_t, r->found.count);
  for (size_t k = 0; k < r->found.count; k++) indices[k] = r->found.at[k];
  for (size_t i = 0; i < rows; i++)
    qsort(indices + starts[i], starts[i + 1] - starts[i], sizeof *indices, pattern_compare_indices);
  return (pattern){rows, r->graph->inputs, starts, indices};
}

pattern graph_resolve(pool *p, const graph *g, const uint32_t *labels, size_t count) {
  resolver *r = POOL_NEW(p, resolver);
  *r = (resolver){.pool = p, .graph = g, .nodes = g->inputs + g->unions};
  r->searches = POOL_ARRAY(p, uint32_t, r->nodes);
  r->set_numbers = POOL_ARRAY(p, uint32_t, r->nodes);
  pool_defer(p, free_sets, r);
  if (count > FEW_ROWS) find_shared_nodes(r, labels, count);
  for (uint32_t node = 0; node < r->nodes; node++) {
    set *shared = set_of(r, node);
    if (shared) fill_set(r, node, shared);
  }
  return search_rows(r, labels, count);
}
