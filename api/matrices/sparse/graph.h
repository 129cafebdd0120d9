// The unions that one run of a function forms, and the sets of inputs that they stand for. The first nodes
// are the inputs, and each later one joins two earlier ones. A node's label is as in base/abi/sparsity.h.
#ifndef API_MATRICES_SPARSE_GRAPH_H
#define API_MATRICES_SPARSE_GRAPH_H

#include "api/matrices/sparse/pattern.h"
#include "base/abi/sparsity.h"

#include <stdatomic.h>

enum {
  GRAPH_MOST_NODES = DEPENDENCE_END_OF_LABELS - DEPENDENCE_FIRST_LABEL,
  GRAPH_CHUNK = 1 << 16,
  GRAPH_CHUNKS = GRAPH_MOST_NODES / GRAPH_CHUNK
};

typedef struct {
  uint32_t labels[2];
} graph_union;

typedef struct {
  size_t inputs;
  atomic_size_t unions;
  atomic_bool out_of_memory;
  _Atomic(graph_union *) chunks[GRAPH_CHUNKS];
} graph;

// The pool owns it.
graph *graph_create(pool *, size_t inputs);
// For generated code, on any thread. It never fails: `graph_check` reports afterwards what went wrong.
uint32_t graph_join(graph *, uint32_t a, uint32_t b);
void graph_check(pool *, const graph *);

static inline uint32_t graph_label(size_t node) { return (uint32_t)node + DEPENDENCE_FIRST_LABEL; }
static inline uint32_t graph_node(uint32_t label) { return label - DEPENDENCE_FIRST_LABEL; }
static inline graph_union graph_union_at(const graph *g, size_t node) {
  const size_t index = node - g->inputs;
  return g->chunks[index / GRAPH_CHUNK][index % GRAPH_CHUNK];
}

// resolve.c: a row of inputs for each label.
pattern graph_resolve(pool *, const graph *, const uint32_t *labels, size_t count);

#endif
