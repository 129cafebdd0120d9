// Makes an adjit_sparse: chooses a direction and a colouring, and notes where each entry will be found.
#include "api/matrices/arrays.h"
#include "api/matrices/sparse/colour.h"
#include "api/matrices/sparse/sparse.h"

#include <stdlib.h>
#include <string.h>

// The widest derivative whose lanes are one vector. Wider ones loop over chunks.
enum { WIDEST = 16 };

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
  size_t width;
  bool replays;
} plan;

static size_t passes_for(size_t lanes, size_t width) { return (lanes + width - 1) / width; }
static size_t width_for(size_t lanes) { return passes_for(lanes, passes_for(lanes, WIDEST)); }
static size_t cost_of(method how, size_t colours) {
  return how == REVERSE ? REVERSE_COST * colours : colours;
}

static adjit_status compile_as(pool *p, const sparse_job *job, plan *c, size_t width, bool replays) {
  c->width = width;
  c->replays = replays;
  const array_request r = array_request_for(p, job->f, c->how, width, replays);
  return array_compile(job->f, r, &job->f->options, &job->made->derivative);
}

// A check may take further runs, so a function with effects is recorded once. A custom rule may not serve
// that, and then one whole run must give the values and the probe. Or it may serve only the colours' width,
// and then the probe takes a pass of its own.
static adjit_status compile(pool *p, const sparse_job *job, plan *c) {
  const size_t colours = c->colours.count;
  const bool effects = job->f->has_effects;
  adjit_status status = compile_as(p, job, c, width_for(colours + 1), effects);
  if (status == ADJIT_NOT_DIFFERENTIABLE && effects && colours < WIDEST)
    status = compile_as(p, job, c, colours + 1, false);
  return status == ADJIT_NOT_DIFFERENTIABLE ? compile_as(p, job, c, width_for(colours), effects) : status;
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
  const size_t width = s->evaluation.width;
  return (place){colour / width, (line * width) + (colour % width)};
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

static void cover(const adjit_sparse *s, place at) {
  s->covered[(at.pass * s->words) + (at.slot / SLOTS_IN_WORD)] |= UINT64_C(1) << (at.slot % SLOTS_IN_WORD);
}

static void mark_covered(pool *p, adjit_sparse *s, pattern lines) {
  s->words = ((lines.rows * s->evaluation.width) + SLOTS_IN_WORD - 1) / SLOTS_IN_WORD;
  s->covered = allocate(p, s->passes, s->words * sizeof *s->covered);
  for (size_t i = 0; i < lines.rows; i++) {
    PATTERN_EACH (k, lines, i) cover(s, place_of(s, i, s->colour_of[lines.indices[k]]));
    cover(s, place_of(s, i, s->colours));
  }
}

// A Hessian's pattern may have an entry only as its mirror image.
static size_t entry_of(method how, pattern given, size_t line, size_t seed) {
  const size_t entry = how == REVERSE ? SIZE_MAX : pattern_find(given, line, seed);
  return entry == SIZE_MAX ? pattern_find(given, seed, line) : entry;
}

static void list_lines(pool *p, adjit_sparse *s, pattern lines, pattern given) {
  s->lines.starts = allocate(p, lines.rows + 1, sizeof *s->lines.starts);
  memcpy(s->lines.starts, lines.starts, (lines.rows + 1) * sizeof *s->lines.starts);
  s->lines.seeds = allocate(p, pattern_size(lines), sizeof *s->lines.seeds);
  if (s->evaluation.how != FORWARD)
    s->lines.entries = allocate(p, pattern_size(lines), sizeof *s->lines.entries);
  for (size_t i = 0; i < lines.rows; i++)
    PATTERN_EACH (k, lines, i) {
      s->lines.seeds[k] = (uint32_t)lines.indices[k];
      if (s->lines.entries)
        s->lines.entries[k] = (uint32_t)entry_of(s->evaluation.how, given, i, lines.indices[k]);
    }
  s->weights = allocate(p, lines.columns, sizeof *s->weights);
  s->tolerances = allocate(p, lines.rows, sizeof *s->tolerances);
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
  s->evaluation.width = c.width;
  s->evaluation.replays = c.replays;
  s->room = allocate(p, evaluation_room(p, &s->evaluation), sizeof *s->room);
  evaluation_place(&s->evaluation, s->room);
  s->colours = c.colours.count;
  s->passes = passes_for(s->colours + 1, c.width);
  s->colour_of = allocate(p, c.lines.columns, sizeof *s->colour_of);
  memcpy(s->colour_of, c.colours.of, c.lines.columns * sizeof *s->colour_of);
  list_reads(p, s, job->given);
  mark_covered(p, s, c.lines);
  list_lines(p, s, c.lines, job->given);
  sparse_prepare_probe(s);
  s->wants_proof = c.replays || !job->f->has_effects; // as no one can then tell how many runs there are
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
  free(s->covered);
  free(s->name);
  free(s->lines.starts);
  free(s->lines.seeds);
  free(s->lines.entries);
  free(s->weights);
  free(s->tolerances);
  free(s);
}

size_t adjit_sparse_colours(const adjit_sparse *s) { return s ? s->colours : 0; }
