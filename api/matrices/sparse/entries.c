// Finds a matrix's entries without a pattern, from products alone, so that one recording serves them all.
//
// The seeded elements start as one group. Each level cuts every group into as many parts as there are lanes,
// and keeps, for each line, the parts that change it. Groups that share no line share a pass. At the last
// level a part is one element, and its product is an entry.
#include "api/matrices/arrays.h"
#include "api/matrices/sparse/colour.h"

#include <stdlib.h>
#include <string.h>

enum { PARTS_IN_GROUP = 1 << WIDEST_LOG2 };
// Random weights cancel about once in 2^23 where the code rounds to float, so each part gets two sets.
enum { TRIALS = 2 };

typedef struct {
  pattern entries;
  const double *values;
} sparse_matrix;

typedef struct {
  adjit_array_function *f;
  void **given;
  evaluation evaluation;
  const adjit_derivative *derivative;
  unsigned short random[3];
  size_t *starts, *columns;
  double *values;
} search;

typedef struct {
  pattern groups; // a row for each line, and a column for each group
  colouring colours;
  size_t span;      // the elements in one part
  double *products; // for each part of each of those entries
} level;

static void seed(search *s, const level *l, size_t colour) {
  const packed_lanes seeds = evaluation_seeds(&s->evaluation);
  memset(seeds.at, 0, seeds.count * PARTS_IN_GROUP * sizeof(double));
  for (size_t j = 0; j < seeds.count; j++) {
    const size_t part = j / l->span;
    if (l->colours.of[part / PARTS_IN_GROUP] == colour)
      seeds.at[(j * PARTS_IN_GROUP) + (part % PARTS_IN_GROUP)] = l->span == 1 ? 1 : 1 + erand48(s->random);
  }
}

static void gather(const search *s, const level *l, size_t colour) {
  const double *products = evaluation_products(&s->evaluation).at;
  for (size_t i = 0; i < l->groups.rows; i++)
    PATTERN_EACH (k, l->groups, i)
      for (size_t lane = 0; l->colours.of[l->groups.indices[k]] == colour && lane < PARTS_IN_GROUP; lane++) {
        const double product = products[(i * PARTS_IN_GROUP) + lane];
        if (product != 0) l->products[(k * PARTS_IN_GROUP) + lane] = product;
      }
}

// Moves the products that aren't zero to the front. A rule may have left a NaN in a lane past the last part.
static sparse_matrix compress(pool *p, const level *l, size_t parts) {
  size_t *starts = POOL_ARRAY(p, size_t, l->groups.rows + 1);
  VEC(size_t) indices = {0};
  for (size_t i = 0; i < l->groups.rows; i++) {
    PATTERN_EACH (k, l->groups, i)
      for (size_t lane = 0; lane < PARTS_IN_GROUP; lane++) {
        const size_t part = (l->groups.indices[k] * PARTS_IN_GROUP) + lane;
        const double product = l->products[(k * PARTS_IN_GROUP) + lane];
        if (product == 0 || part >= parts) continue;
        l->products[indices.count] = product;
        VEC_PUSH(p, indices, part);
      }
    starts[i + 1] = indices.count;
  }
  return (sparse_matrix){{l->groups.rows, parts, starts, indices.at}, l->products};
}

static sparse_matrix refine(pool *p, search *s, pattern groups, size_t span) {
  const level l = {groups, colour_columns(p, groups, pattern_transposed(p, groups)), span,
                   pool_alloc(p, pattern_size(groups), PARTS_IN_GROUP * sizeof(double))};
  for (size_t colour = 0; colour < l.colours.count; colour++)
    for (size_t trial = 0; trial < (span == 1 ? 1 : TRIALS); trial++) {
      seed(s, &l, colour);
      pool_check(p, evaluation_run(&s->evaluation, s->derivative));
      gather(s, &l, colour);
    }
  return compress(p, &l, (evaluation_seeds(&s->evaluation).count + span - 1) / span);
}

static sparse_matrix by_lines(pool *p, search *s) {
  const size_t lines = evaluation_products(&s->evaluation).count;
  size_t *starts = POOL_ARRAY(p, size_t, lines + 1), span = 1;
  for (size_t i = 0; i <= lines; i++) starts[i] = i;
  while (span * PARTS_IN_GROUP < evaluation_seeds(&s->evaluation).count) span *= PARTS_IN_GROUP;
  sparse_matrix found = refine(p, s, (pattern){lines, 1, starts, POOL_ARRAY(p, size_t, lines)}, span);
  while ((span /= PARTS_IN_GROUP) && pattern_size(found.entries)) found = refine(p, s, found.entries, span);
  found.entries.columns = evaluation_seeds(&s->evaluation).count;
  return found;
}

static sparse_matrix transposed(pool *p, sparse_matrix a) {
  const pattern entries = pattern_transposed(p, a.entries);
  double *values = POOL_ARRAY(p, double, pattern_size(entries));
  for (size_t i = 0; i < entries.rows; i++)
    PATTERN_EACH (k, entries, i) values[k] = a.values[pattern_find(a.entries, entries.indices[k], i)];
  return (sparse_matrix){entries, values};
}

static void *copy_of(pool *p, const void *items, size_t count, size_t size) {
  void *copy = pool_require(p, calloc(count + 1, size));
  return items ? memcpy(copy, items, count * size) : copy;
}

static void find(pool *p, void *context) {
  search *s = context;
  if (s->evaluation.input.count > INT32_MAX || s->evaluation.output.count > INT32_MAX)
    pool_fail(p, ADJIT_LIMIT, "a sparse matrix can have at most %d rows and columns", INT32_MAX);
  s->evaluation.width = PARTS_IN_GROUP;
  s->evaluation.replays = s->f->has_effects;
  s->derivative = array_begin(p, s->f, &s->evaluation, s->given);
  const sparse_matrix lines = by_lines(p, s);
  const sparse_matrix found = s->evaluation.how == REVERSE ? transposed(p, lines) : lines;
  s->starts = copy_of(p, found.entries.starts, found.entries.rows + 1, sizeof(size_t));
  s->columns = copy_of(p, found.entries.indices, pattern_size(found.entries), sizeof(size_t));
  s->values = copy_of(p, found.values, pattern_size(found.entries), sizeof(double));
}

static adjit_status deliver(search s, size_t **starts, size_t **columns, double **values) {
  const adjit_status status = pool_run(find, &s);
  if (status != ADJIT_OK) {
    free(s.starts);
    free(s.columns);
    return status;
  }
  *starts = s.starts;
  *columns = s.columns;
  *values = s.values;
  return ADJIT_OK;
}

adjit_status adjit_jacobian_entries(adjit_array_function *function, void **arguments, size_t n, size_t m,
                                    size_t **starts, size_t **columns, double **values) {
  if (columns) *columns = NULL;
  if (values) *values = NULL;
  REQUIRE_OUTPUT(starts);
  REQUIRE(columns);
  REQUIRE(values);
  REQUIRE(function);
  REQUIRE(arguments);
  adjit_plan plan = {0};
  TRY(adjit_plan_jacobian(n, m, true, &plan));
  const evaluation s =
      evaluation_of(function->roles, plan.direction == ADJIT_FORWARD ? FORWARD : REVERSE, n, m);
  return deliver((search){.f = function, .given = arguments, .evaluation = s}, starts, columns, values);
}

adjit_status adjit_hessian_entries(adjit_array_function *function, void **arguments, size_t n,
                                   size_t **starts, size_t **columns, double **values) {
  if (columns) *columns = NULL;
  if (values) *values = NULL;
  REQUIRE_OUTPUT(starts);
  REQUIRE(columns);
  REQUIRE(values);
  REQUIRE(function);
  REQUIRE(arguments);
  const evaluation s = evaluation_of(function->roles, FORWARD_OVER_REVERSE, n, 1);
  return deliver((search){.f = function, .given = arguments, .evaluation = s}, starts, columns, values);
}
