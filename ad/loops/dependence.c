// Two accesses meet if the difference of their addresses, a linear function of bounded integers, lies in a
// small interval. Banerjee's test bounds each of those integers by the extremes of the others, and the GCD
// test asks whether the interval holds a multiple of all their factors. Where a stride is known only at run
// time, the difference is first delinearised: taken apart into rows and columns, which are tested separately.
#include "ad/loops/dependence.h"

enum { ROUNDS = 3 };

typedef __int128 wide;

typedef struct {
  int64_t least, most;
  const ir_inst *loop; // whose count bounds its magnitude; may be null
} unknown;

// The unknown stands in for the term's index.
typedef struct {
  ad_term term;
  unknown *x;
} product;

// low <= the sum of the products <= high
typedef struct {
  wide low, high;
  size_t count;
  product at[2 * AD_MAX_TERMS];
} inequality;

typedef enum { NO_SOLUTION, NARROWED, UNSOLVED } verdict;

static wide floor_of(wide a, wide divisor) { return (a / divisor) - (a % divisor < 0); }

// False if no value is left to its unknown.
static bool narrow(const inequality *q, const product *p) {
  const int64_t factor = p->term.factor;
  wide low = q->low, high = q->high;
  for (const product *other = q->at; other < q->at + q->count; other++) {
    if (other == p) continue;
    low -= (wide)other->term.factor * (other->term.factor < 0 ? other->x->least : other->x->most);
    high -= (wide)other->term.factor * (other->term.factor < 0 ? other->x->most : other->x->least);
  }
  const wide step = factor < 0 ? -factor : factor;
  const wide least = -floor_of(factor < 0 ? high : -low, step),
             most = floor_of(factor < 0 ? -low : high, step);
  if (least > most || least > p->x->most || most < p->x->least) return false;
  if (least > p->x->least) p->x->least = (int64_t)least;
  if (most < p->x->most) p->x->most = (int64_t)most;
  return true;
}

// No product has values.
static bool may_have_solution(const inequality *q) {
  for (int round = 0; round < ROUNDS; round++)
    for (const product *p = q->at; p < q->at + q->count; p++)
      if (!narrow(q, p)) return false;
  int64_t divisor = 0;
  wide settled = 0;
  for (const product *p = q->at; p < q->at + q->count; p++)
    if (p->x->least == p->x->most)
      settled += (wide)p->term.factor * p->x->least;
    else
      divisor = ad_gcd(divisor, p->term.factor);
  const wide highest = settled + (divisor ? floor_of(q->high - settled, divisor) * divisor : 0);
  return q->low <= highest && highest <= q->high;
}

static bool divide(ad_term *term, const ir_inst *value) {
  size_t i = 0;
  while (i < AD_MAX_VALUES && term->values[i] != value) i++;
  if (i == AD_MAX_VALUES) return false;
  for (; i < AD_MAX_VALUES; i++) term->values[i] = i + 1 < AD_MAX_VALUES ? term->values[i + 1] : NULL;
  return true;
}

// Whether the loop's count is the length of a row less a constant, which isn't negative.
static bool stays_in_row(const ir_inst *loop, ir_inst *length, const ir_inst *nest, int64_t *margin) {
  ad_affine count, row;
  if (!loop || !loop->count || !ad_match_affine(loop->operands[0], nest, &count) ||
      !ad_match_affine(length, nest, &row))
    return false;
  *margin = row.constant - count.constant;
  return *margin >= 0 && ad_differ_by_constant(&count, &row);
}

// The most that rows of that length can add, in the direction of `sign`, and still be offset by the columns.
// The columns reach as far as `slope` * length + `rest`. A loop that runs shows that rows have some length.
static bool bound_rows(const inequality *columns, ir_inst *length, const ir_inst *nest, int sign,
                       wide *most) {
  wide slope = 0, rest = sign > 0 ? columns->high : -columns->low;
  int64_t shortest = 0, margin = 0;
  for (const product *p = columns->at; p < columns->at + columns->count; p++) {
    const int64_t factor = -sign * p->term.factor, extreme = factor < 0 ? p->x->least : p->x->most;
    const bool in_row = stays_in_row(p->x->loop, length, nest, &margin);
    if (in_row && margin >= shortest) shortest = margin + 1;
    if (extreme > -INT32_MAX && extreme < INT32_MAX) {
      rest += (wide)factor * extreme;
      continue;
    }
    if (!in_row) return false;
    const wide step = factor < 0 ? -factor : factor;
    slope += step;
    rest -= step * (margin + 1);
  }
  if (shortest) *most = slope + (rest < 0 ? -1 : rest / shortest);
  return shortest > 0;
}

static verdict solve(const inequality *, const ir_inst *nest);

// The difference is `length` * rows + columns. If the rows must come to 0, the columns alone must meet.
static verdict delinearise(const inequality *q, ir_inst *length, const ir_inst *nest) {
  inequality rows = {0}, columns = {.low = q->low, .high = q->high};
  int64_t unit = 0;
  for (const product *p = q->at; p < q->at + q->count; p++) {
    inequality *part = p->term.values[0] ? &rows : &columns;
    part->at[part->count++] = *p;
    if (part == &columns) continue;
    if (!divide(&rows.at[rows.count - 1].term, length)) return UNSOLVED;
    unit = ad_gcd(unit, p->term.factor);
  }
  if (!bound_rows(&columns, length, nest, 1, &rows.high) ||
      !bound_rows(&columns, length, nest, -1, &rows.low))
    return UNSOLVED;
  rows.low = -rows.low;
  const bool in_one_row = rows.low > -unit && rows.high < unit;
  return solve(&rows, nest) == NO_SOLUTION || (in_one_row && !may_have_solution(&columns)) ? NO_SOLUTION
                                                                                           : NARROWED;
}

// Values add a multiple of some power of two; other divisors don't survive wrapping round.
static bool may_have_solution_for_any_values(const inequality *q) {
  inequality plain = {.low = q->low, .high = q->high};
  uint64_t factors = 0;
  for (const product *p = q->at; p < q->at + q->count; p++)
    if (p->term.values[0])
      factors |= (uint64_t)p->term.factor;
    else
      plain.at[plain.count++] = *p;
  unknown any = {INT64_MIN, INT64_MAX, NULL};
  plain.at[plain.count++] = (product){{.factor = (int64_t)(factors & -factors)}, &any};
  return factors & 1 || may_have_solution(&plain);
}

static verdict solve(const inequality *q, const ir_inst *nest) {
  const ad_term *scaled = NULL;
  for (const product *p = q->at; p < q->at + q->count; p++) scaled = p->term.values[0] ? &p->term : scaled;
  if (!scaled) return may_have_solution(q) ? NARROWED : NO_SOLUTION;
  if (!may_have_solution_for_any_values(q)) return NO_SOLUTION;
  verdict found = UNSOLVED;
  for (size_t i = 0; found == UNSOLVED && i < AD_MAX_VALUES && scaled->values[i]; i++)
    found = delinearise(q, scaled->values[i], nest);
  return found;
}

// The loop around the access that is this far within its nest, or null.
static const ir_inst *loop_at(const ad_access *a, unsigned level) {
  const ir_inst *loop = ir_enclosing_loop(a->inst);
  while (loop->parent->loops > a->nest->parent->loops + level) loop = ir_enclosing_loop(loop);
  return loop->parent->loops == a->nest->parent->loops + level ? loop : NULL;
}

// Adds `sign` times the address's terms in the loop's index, for which `x` stands.
static void add_index(inequality *q, const ad_access *a, const ir_inst *loop, int sign, unknown *x) {
  int64_t count = 0;
  if (!loop) return;
  const bool bounded = loop->count && ir_is_number(loop->operands[0], &count) && count > 0;
  *x = (unknown){0, bounded ? count - 1 : INT64_MAX, loop};
  for (const ad_term *t = a->address.terms; t < a->address.terms + a->address.count; t++) {
    if (t->loop != loop) continue;
    q->at[q->count] = (product){*t, x};
    q->at[q->count++].term.factor *= sign;
  }
}

// Each level gives two unknowns, whose difference is its distance: the second's index and the first's, or,
// where their strides allow it, that distance itself and 0. Returns how many loops are around both.
static unsigned add_indices(inequality *q, const ad_access *a, const ad_access *b, unknown pairs[][2]) {
  unsigned common = 0;
  for (unsigned level = 0; loop_at(a, level) || loop_at(b, level); level++) {
    const bool shared = loop_at(a, level) == loop_at(b, level);
    add_index(q, b, loop_at(b, level), 1, &pairs[level][0]);
    if (shared && ad_have_same_stride(&a->address, &b->address, loop_at(a, level)))
      pairs[level][0].least = -pairs[level][0].most;
    else
      add_index(q, a, loop_at(a, level), -1, &pairs[level][1]);
    common += shared;
  }
  return common;
}

// What is left of the terms without an index when the first's are taken from the second's.
static void add_offsets(inequality *q, const ad_affine *a, const ad_affine *b, unknown *one) {
  for (int side = 0; side < 2; side++)
    for (size_t i = 0; i < (side ? b : a)->count; i++) {
      ad_term t = (side ? b : a)->terms[i];
      if (t.loop || (side && ad_factor_of(a, &t))) continue;
      t.factor = ad_factor_of(b, &t) - ad_factor_of(a, &t);
      if (t.factor) q->at[q->count++] = (product){t, one};
    }
}

static bool match(const ad_context *ad, ir_inst *inst, const ir_inst *nest, ad_access *a) {
  return inst->parent->loops - nest->parent->loops <= AD_MAX_NEST && ad_match_access(ad, inst, nest, a);
}

ad_dependence ad_find_dependence(const ad_context *ad, ir_inst *first, ir_inst *second, const ir_inst *nest) {
  ad_access a, b;
  if (!ad_may_overlap(first->space, second->space)) return (ad_dependence){.kind = AD_INDEPENDENT};
  if (!match(ad, first, nest, &a) || !match(ad, second, nest, &b))
    return (ad_dependence){.kind = AD_UNKNOWN_DEPENDENCE};
  const int64_t gap = b.address.constant - a.address.constant;
  unknown pairs[AD_MAX_NEST][2] = {0}, one = {1, 1, NULL};
  inequality q = {.low = 1 - b.size - gap, .high = a.size - 1 - gap};
  ad_dependence d = {.kind = AD_AT_DISTANCES, .depth = add_indices(&q, &a, &b, pairs)};
  add_offsets(&q, &a.address, &b.address, &one);
  const verdict found = solve(&q, nest);
  if (found != NARROWED)
    return (ad_dependence){.kind = found == UNSOLVED ? AD_UNKNOWN_DEPENDENCE : AD_INDEPENDENT};
  for (size_t level = 0; level < d.depth; level++) {
    d.distances[level].least = pairs[level][0].least - pairs[level][1].most;
    d.distances[level].most = pairs[level][0].most - pairs[level][1].least;
  }
  return d;
}

bool ad_meet_across_iterations(const ad_context *ad, ir_inst *a, ir_inst *b, const ir_inst *loop) {
  const ad_dependence d = ad_find_dependence(ad, a, b, loop);
  return d.kind == AD_AT_DISTANCES ? d.distances[0].least || d.distances[0].most : d.kind != AD_INDEPENDENT;
}

bool ad_meet_within_iteration(const ad_context *ad, ir_inst *a, ir_inst *b, const ir_inst *loop) {
  const ad_dependence d = ad_find_dependence(ad, a, b, loop);
  return d.kind == AD_AT_DISTANCES ? d.distances[0].least <= 0 && d.distances[0].most >= 0
                                   : d.kind != AD_INDEPENDENT;
}
