// Evaluates a sparse matrix: each colour is a lane, and each entry is read from a slot that it has to itself.
#include "api/core/handles.h"
#include "api/matrices/sparse/sparse.h"

#include <string.h>

// A block at a time, so that its ones are written while its zeros are still in the first cache.
static void seed(const adjit_sparse *s, size_t pass) {
  enum { BLOCK = 256 };
  const packed_lanes seeds = evaluation_seeds(&s->evaluation);
  const size_t width = s->evaluation.width, per_pass = s->per_pass;
  size_t mark_lanes[WIDEST] = {0};
  for (size_t lane = 0; s->marks.of && lane < per_pass; lane++)
    mark_lanes[lane] = per_pass + (lane / s->marks.per_lane);
  for (size_t j = 0; j < seeds.count;) {
    const size_t end = seeds.count - j < BLOCK ? seeds.count : j + BLOCK;
    memset(seeds.at + (j * width), 0, (end - j) * width * sizeof(double));
    for (; j < end; j++) {
      const size_t lane = sparse_lane(s, s->colour_of[j], pass);
      if (lane >= per_pass) continue;
      seeds.at[(j * width) + lane] = 1;
      if (s->marks.of) seeds.at[(j * width) + mark_lanes[lane]] = s->marks.of[j];
    }
  }
}

static void gather(const adjit_sparse *s, size_t pass, double *values) {
  const double *products = evaluation_products(&s->evaluation).at;
  const size_t first = s->read_starts[pass], end = s->read_starts[pass + 1];
  if (s->entries)
    for (size_t k = first; k < end; k++) values[s->entries[k]] = products[s->slots[k]];
  else
    for (size_t k = first; k < end; k++) values[k] = products[s->slots[k]];
}

typedef struct {
  adjit_sparse *sparse;
  void **given;
  double *values;
} evaluation_job;

static void evaluate(pool *p, void *context) {
  const evaluation_job *e = context;
  adjit_sparse *s = e->sparse;
  evaluation_begin(p, &s->evaluation, e->given);
  bool *doubted = NULL;
  for (size_t pass = 0; pass < s->passes; pass++) {
    if (!s->is_seeded) seed(s, pass);
    s->is_seeded = s->keeps_seeds;
    pool_check(p, evaluation_run(&s->evaluation, s->derivative));
    sparse_check_marks(p, s, pass, &doubted);
    gather(s, pass, e->values);
  }
  if (doubted || !s->marks.of) sparse_prove(p, s, doubted);
}

adjit_status adjit_sparse_evaluate(adjit_sparse *sparse, void **arguments, double *values) {
  REQUIRE(sparse);
  REQUIRE(arguments);
  if (sparse->read_starts[sparse->passes]) REQUIRE(values);
  return pool_run(evaluate, &(evaluation_job){sparse, arguments, values});
}
