// Makes an adjit_sparse: chooses a direction and a colouring, and notes where each entry will be found.
#include "api/matrices/arrays.h"
#include "api/matrices/sparse/colour.h"
#include "api/matrices/sparse/sparse.h"
#include "base/abi/sparsity.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  adjit_array_function *f;
  pattern given;
  bool hessian;
  adjit_sparse *made;
} sparse_job;

// One way to compress the matrix. The rows of `lines` are the products, and its columns are the seeds.
typedef struct {
  method how;
  pattern lines;
  colouring colours;
  sparse_codes codes;
  size_t per_pass, per_lane; // as in adjit_sparse
  ad_marks marks;
} plan;

static size_t groups_of(size_t count, size_t size) { return (count + size - 1) / size; }
static size_t cost_of(method how, size_t colours) {
  return how == REVERSE ? REVERSE_COST * colours : colours;
}

// A proof takes further runs, so a function with effects is recorded once.
static adjit_status compile_with(pool *p, const sparse_job *job, plan *c, unsigned mark_bits) {
  c->per_lane = c->codes.bits ? mark_bits / c->codes.bits : 0;
  const size_t most = WIDEST - (c->per_lane ? groups_of(WIDEST, c->per_lane + 1) : 0);
  c->per_pass = groups_of(c->colours.count, groups_of(c->colours.count, most));
  c->marks = (ad_marks){c->per_lane ? (unsigned)groups_of(c->per_pass, c->per_lane) : 0,
                        mark_bits == NARROW_MARK_BITS};
  adjit_options options = job->f->options;
  options.marks = c->marks;
  const array_request r =
      array_request_for(p, job->f, c->how, c->per_pass + c->marks.lanes, job->f->has_effects);
  return array_compile(job->f, r, &options, &job->made->derivative);
}

// The derivative takes the widest marks that it can carry, or none.
static adjit_status compile(pool *p, const sparse_job *job, plan *c) {
  static const unsigned mark_bits[] = {WIDE_MARK_BITS, NARROW_MARK_BITS, 0};
  c->codes = sparse_codes_of(p, (sparse_colouring){c->colours.of, c->lines.columns, c->colours.count});
  adjit_status status = ADJIT_NOT_DIFFERENTIABLE;
  for (size_t i = 0; i < COUNT_OF(mark_bits) && status == ADJIT_NOT_DIFFERENTIABLE; i++)
    status = compile_with(p, job, c, mark_bits[i]);
  return status;
}

static plan coloured(pool *p, const pattern lines[2], method how) {
  return (plan){.how = how, .lines = lines[how], .colours = colour_columns(p, lines[how], lines[!how])};
}

// A line needs a colour for each of its entries, which mostly rules out one direction before it is coloured.
// The dearer direction still serves a function that has no derivative in the other.
static plan plan_jacobian(pool *p, const sparse_job *job) {
  const pattern lines[] = {[FORWARD] = job->given, [REVERSE] = pattern_transposed(p, job->given)};
  const size_t least[] = {[FORWARD] = cost_of(FORWARD, pattern_longest_row(lines[FORWARD])),
                          [REVERSE] = cost_of(REVERSE, pattern_longest_row(lines[REVERSE]))};
  const method likely = least[FORWARD] <= least[REVERSE] ? FORWARD : REVERSE;
  plan best = coloured(p, lines, likely);
  if (least[!likely] < cost_of(likely, best.colours.count)) {
    const plan other = coloured(p, lines, !likely);
    if (cost_of(other.how, other.colours.count) < cost_of(likely, best.colours.count)) best = other;
  }
  adjit_status status = compile(p, job, &best);
  if (status == ADJIT_NOT_DIFFERENTIABLE) {
    best = coloured(p, lines, !best.how);
    status = compile(p, job, &best);
  }
  pool_check(p, status);
  return best;
}

static plan plan_hessian(pool *p, const sparse_job *job) {
  const pattern whole = pattern_symmetric(p, job->given);
  plan star = {.how = FORWARD_OVER_REVERSE, .lines = whole, .colours = colour_symmetric(p, whole)};
  pool_check(p, compile(p, job, &star));
  return star;
}

static void *allocate(pool *p, size_t count, size_t size) { return pool_require(p, calloc(count + 1, size)); }

typedef struct {
  size_t pass, slot;
} place;

static place place_of(const adjit_sparse *s, size_t line, size_t colour) {
  return (place){colour / s->per_pass, (line * s->evaluation.width) + (colour % s->per_pass)};
}

// An entry of a Hessian and its mirror image are read from one slot, and so are equal to the last bit.
static place place_of_entry(const adjit_sparse *s, size_t i, size_t j) {
  const bool mirrored = s->evaluation.how == REVERSE ||
                        (s->evaluation.how == FORWARD_OVER_REVERSE && s->colour_of[j] > s->colour_of[i]);
  return place_of(s, mirrored ? j : i, s->colour_of[mirrored ? i : j]);
}

static void list_reads(pool *p, adjit_sparse *s, pattern a) {
  s->slots = allocate(p, pattern_size(a), sizeof *s->slots);
  if (s->passes > 1) s->entries = allocate(p, pattern_size(a), sizeof *s->entries);
  // Until the reads are placed, each pass's start is two places further on.
  size_t *starts = s->read_starts = allocate(p, s->passes + 2, sizeof *starts);
  for (size_t i = 0; i < a.rows; i++)
    PATTERN_EACH (k, a, i) starts[place_of_entry(s, i, a.indices[k]).pass + 2]++;
  for (size_t pass = 0; pass < s->passes; pass++) starts[pass + 2] += starts[pass + 1];
  for (size_t i = 0; i < a.rows; i++)
    PATTERN_EACH (k, a, i) {
      const place at = place_of_entry(s, i, a.indices[k]);
      const size_t read = starts[at.pass + 1]++;
      s->slots[read] = (uint32_t)at.slot;
      if (s->entries) s->entries[read] = (uint32_t)k;
    }
}

static void prepare_checks(pool *p, adjit_sparse *s, const plan *c) {
  s->lines.starts = allocate(p, c->lines.rows + 1, sizeof *s->lines.starts);
  memcpy(s->lines.starts, c->lines.starts, (c->lines.rows + 1) * sizeof *s->lines.starts);
  s->lines.seeds = allocate(p, pattern_size(c->lines), sizeof *s->lines.seeds);
  for (size_t k = 0; k < pattern_size(c->lines); k++) s->lines.seeds[k] = (uint32_t)c->lines.indices[k];
  if (!c->marks.lanes) return;
  s->marks.per_lane = c->per_lane;
  s->marks.fit_floats = c->marks.fit_floats;
  s->marks.of = allocate(p, c->lines.columns, sizeof *s->marks.of);
  s->marks.allowed = allocate(p, s->passes * c->marks.lanes * c->lines.rows, sizeof *s->marks.allowed);
  sparse_prepare_marks(s, c->codes);
}

static void check(pool *p, const sparse_job *job) {
  const uint32_t most_lines = UINT32_MAX / WIDEST;
  array_check_sizes(p, job->f, job->given.columns, job->hessian ? 1 : job->given.rows);
  if (job->given.rows > most_lines || job->given.columns > most_lines)
    pool_fail(p, ADJIT_LIMIT, "a pattern can have at most %u rows and columns", most_lines);
  pattern_check(p, job->given);
  if (pattern_size(job->given) > UINT32_MAX)
    pool_fail(p, ADJIT_LIMIT, "a pattern can have at most %u entries", UINT32_MAX);
}

static void make(pool *p, void *context) {
  sparse_job *job = context;
  check(p, job);
  adjit_sparse *s = job->made = allocate(p, 1, sizeof *s);
  const plan c = job->hessian ? plan_hessian(p, job) : plan_jacobian(p, job);
  s->evaluation = evaluation_of(job->f->roles, c.how, job->given.columns, job->hessian ? 1 : job->given.rows);
  s->evaluation.width = c.per_pass + c.marks.lanes;
  s->evaluation.replays = job->f->has_effects;
  s->room = allocate(p, evaluation_room(p, &s->evaluation), sizeof *s->room);
  evaluation_place(&s->evaluation, s->room);
  s->colours = c.colours.count;
  s->per_pass = c.per_pass;
  s->passes = groups_of(s->colours, c.per_pass);
  s->keeps_seeds = s->passes == 1 && c.how != REVERSE && c.marks.lanes && !job->f->writes_input;
  s->colour_of = allocate(p, c.lines.columns, sizeof *s->colour_of);
  memcpy(s->colour_of, c.colours.of, c.lines.columns * sizeof *s->colour_of);
  list_reads(p, s, job->given);
  prepare_checks(p, s, &c);
  s->name = pool_require(p, strdup(job->f->name));
}

static adjit_status deliver(sparse_job job, adjit_sparse **created) {
  const adjit_status status = pool_run(make, &job);
  if (status == ADJIT_OK)
    *created = job.made;
  else
    adjit_sparse_destroy(job.made);
  return status;
}

adjit_status adjit_sparse_jacobian_create(adjit_array_function *function, size_t n, size_t m,
                                          const size_t *starts, const size_t *columns,
                                          adjit_sparse **created) {
  REQUIRE_OUTPUT(created);
  REQUIRE(function);
  REQUIRE(starts);
  return deliver((sparse_job){.f = function, .given = {m, n, starts, columns}}, created);
}

adjit_status adjit_sparse_hessian_create(adjit_array_function *function, size_t n, const size_t *starts,
                                         const size_t *columns, adjit_sparse **created) {
  REQUIRE_OUTPUT(created);
  REQUIRE(function);
  REQUIRE(starts);
  return deliver((sparse_job){.f = function, .given = {n, n, starts, columns}, .hessian = true}, created);
}

void adjit_sparse_destroy(adjit_sparse *s) {
  if (!s) return;
  adjit_derivative_destroy(s->derivative);
  free(s->room);
  free(s->colour_of);
  free(s->slots);
  free(s->entries);
  free(s->read_starts);
  free(s->name);
  free(s->lines.starts);
  free(s->lines.seeds);
  free(s->marks.of);
  free(s->marks.allowed);
  free(s);
}

size_t adjit_sparse_colours(const adjit_sparse *s) { return s ? s->colours : 0; }
