#include "api/matrices/sparse/graph.h"

#include <stdlib.h>

static void free_chunks(void *resource) {
  graph *g = resource;
  for (size_t i = 0; i < GRAPH_CHUNKS; i++) free(g->chunks[i]);
}

graph *graph_create(pool *p, size_t inputs) {
  graph *g = POOL_NEW(p, graph);
  g->inputs = inputs;
  pool_defer(p, free_chunks, g);
  graph_check(p, g);
  return g;
}

static graph_union *chunk_at(graph *g, size_t number) {
  graph_union *chunk = g->chunks[number];
  if (chunk || g->out_of_memory) return chunk;
  graph_union *fresh = malloc(GRAPH_CHUNK * sizeof *fresh);
  if (!fresh) g->out_of_memory = true;
  if (atomic_compare_exchange_strong(&g->chunks[number], &chunk, fresh)) return fresh;
  free(fresh);
  return chunk;
}

uint32_t graph_join(graph *g, uint32_t a, uint32_t b) {
  if (!a || !b || a == b) return a | b;
  const size_t index = g->unions++, node = g->inputs + index;
  graph_union *chunk = node < GRAPH_MOST_NODES ? chunk_at(g, index / GRAPH_CHUNK) : NULL;
  if (!chunk) return a;
  chunk[index % GRAPH_CHUNK] = (graph_union){{a, b}};
  return graph_label(node);
}

void graph_check(pool *p, const graph *g) {
  if (g->out_of_memory) pool_out_of_memory(p);
  if (g->inputs > GRAPH_MOST_NODES || g->unions > GRAPH_MOST_NODES - g->inputs)
    pool_fail(p, ADJIT_LIMIT,
              "a pattern can be detected through at most %d inputs and operations; supply it instead",
              GRAPH_MOST_NODES);
}
