#include "base/min_cut.h"

#include <string.h>

// Edges come in pairs, each the other's reverse. The first pair is unused, so that 0 can end a list.
void cut_add_edge(cut_graph *g, size_t from, size_t to, int64_t capacity) {
  while (g->first.count <= from || g->first.count <= to || g->first.count < CUT_FIRST_VERTEX)
    VEC_PUSH(g->pool, g->first, 0);
  while (g->edges.count < 2) VEC_PUSH(g->pool, g->edges, (cut_edge){0});
  VEC_PUSH(g->pool, g->edges, ((cut_edge){to, g->first.at[from], capacity}));
  VEC_PUSH(g->pool, g->edges, ((cut_edge){from, g->first.at[to], 0}));
  g->first.at[from] = g->edges.count - 2;
  g->first.at[to] = g->edges.count - 1;
}

// Numbers the vertices that can still reach the sink by their distance from it, counting from 1.
static void measure(const cut_graph *g, size_t *distance, size_t *queue) {
  memset(distance, 0, g->first.count * sizeof *distance);
  distance[queue[0] = CUT_SINK] = 1;
  for (size_t head = 0, tail = 1; head < tail; head++)
    for (size_t e = g->first.at[queue[head]]; e; e = g->edges.at[e].next) {
      const size_t from = g->edges.at[e].to;
      if (!distance[from] && g->edges.at[e ^ 1].room)
        distance[queue[tail++] = from] = distance[queue[head]] + 1;
    }
}

// Fills the path, and returns how many of its edges come before the first that is now full.
static size_t augment(const cut_graph *g, const size_t *path, size_t length) {
  size_t narrowest = 0;
  for (size_t i = 1; i < length; i++)
    if (g->edges.at[path[i]].room < g->edges.at[path[narrowest]].room) narrowest = i;
  const int64_t flow = g->edges.at[path[narrowest]].room;
  for (size_t i = 0; i < length; i++) {
    g->edges.at[path[i]].room -= flow;
    g->edges.at[path[i] ^ 1].room += flow;
  }
  return narrowest;
}

static void block_shortest_paths(const cut_graph *g, size_t *distance, size_t *untried, size_t *path) {
  memcpy(untried, g->first.at, g->first.count * sizeof *untried);
  for (size_t length = 0; distance[CUT_SOURCE];) {
    const size_t at = length ? g->edges.at[path[length - 1]].to : CUT_SOURCE;
    const cut_edge *edge = &g->edges.at[untried[at]];
    if (at == CUT_SINK) {
      length = augment(g, path, length);
    } else if (!untried[at]) {
      distance[at] = 0;
      length -= length > 0;
    } else if (edge->room && distance[edge->to] + 1 == distance[at]) {
      path[length++] = untried[at];
    } else {
      untried[at] = edge->next;
    }
  }
}

const bool *cut_solve(cut_graph *g) {
  cut_add_edge(g, CUT_SOURCE, CUT_SINK, 0);
  const size_t count = g->first.count;
  size_t *distance = POOL_ARRAY(g->pool, size_t, 3 * count), *scratch = distance + count;
  for (measure(g, distance, scratch); distance[CUT_SOURCE]; measure(g, distance, scratch))
    block_shortest_paths(g, distance, scratch, scratch + count);
  bool *sinks = POOL_ARRAY(g->pool, bool, count);
  for (size_t i = 0; i < count; i++) sinks[i] = distance[i];
  return sinks;
}
