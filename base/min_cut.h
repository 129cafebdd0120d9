// A minimum cut of a directed graph, by Dinic's algorithm.
#ifndef BASE_MIN_CUT_H
#define BASE_MIN_CUT_H

#include "base/pool.h"

enum { CUT_SOURCE, CUT_SINK, CUT_FIRST_VERTEX };
#define CUT_INFINITE (INT64_MAX / 4)

typedef struct {
  size_t to, next;
  int64_t room;
} cut_edge;

typedef struct {
  pool *pool;
  VEC(size_t) first; // by vertex: its latest edge
  VEC(cut_edge) edges;
} cut_graph;

void cut_add_edge(cut_graph *, size_t from, size_t to, int64_t capacity);
// By vertex, whether it is on the sink's side. Of the minimum cuts, this has the fewest there.
const bool *cut_solve(cut_graph *);

#endif
