// Two accesses meet if the difference of their addresses, a linear function of bounded integers, lies in a
// small interval. Banerjee's test bounds each of those integers by the extremes of the others, and the GCD
// test asks whether the interval holds a multiple of all their factors.
#include "ad/loops/dependence.h"

#include "ad/memory/congruence.h"

enum { ROUNDS = 3, UNKNOWNS = 2 * AD_MAX_NEST + 1 };

typedef __int128 wide;

typedef struct {
  int64_t factor, least, most;
} unknown;

// low <= the sum of each unknown times its factor <= high
typedef struct {
  wide low, high;
  size_t count;
  unknown at[UNKNOWNS];
} inequality;

static wide floor_of(wide a, wide divisor) { return (a / divisor) - (a % divisor < 0); }

// False if no value is left to `x`.
static bool narrow(const inequality *q, unknown *x) {
  wide low = q->low, high = q->high;
  for (const unknown *y = q->at; y < q->at + q->count; y++) {
    if (y == x) continue;
    low -= (wide)y->factor * (y->factor < 0 ? y->least : y->most);
    high -= (wide)y->factor * (y->factor < 0 ? y->most : y->least);
  }
  const wide step = x->factor < 0 ? -x->factor : x->factor;
  const wide least = -floor_of(x->factor < 0 ? high : -low, step),
             most = floor_of(x->factor < 0 ? -low : high, step);
  if (least > most || least > x->most || most < x->least) return false;
  if (least > x->least) x->least = (int64_t)least;
  if (most < x->most) x->most = (int64_t)most;
  return true;
}

static bool may_have_solution(inequality *q) {
  for (int round = 0; round < ROUNDS; round++)
    for (unknown *x = q->at; x < q->at + q->count; x++)
      if (x->factor && !narrow(q, x)) return false;
  int64_t divisor = 0;
  wide settled = 0;
  for (const unknown *x = q->at; x < q->at + q->count; x++)
    if (x->least == x->most)
      settled += (wide)x->factor * x->least;
    else
      divisor = ad_gcd(divisor, x->factor);
  const wide highest = settled + (divisor ? floor_of(q->high - settled, divisor) * divisor : 0);
  return q->low <= highest && highest <= q->high;
}

// A power of two that divides all that values add to the difference; other divisors don't survive wrapping
// round. 0 if values add nothing.
static int64_t divisor_of_values(const ad_affine *a, const ad_affine *b) {
  uint64_t factors = 0;
  for (int side = 0; side < 2; side++) {
    const ad_affine *own = side ? b : a, *other = side ? a : b;
    for (const ad_term *t = own->terms; t < own->terms + own->count; t++)
      if (t->values[0]) factors |= (uint64_t)(t->factor - (t->loop ? 0 : ad_factor_of(other, t)));
  }
  return (int64_t)(factors & -factors);
}

// The loop around the access that is this far within its nest, or null.
static const ir_inst *loop_at(const ad_access *a, unsigned level) {
  const ir_inst *loop = ir_enclosing_loop(a->inst);
  while (loop->parent->loops > a->nest->parent->loops + level) loop = ir_enclosing_loop(loop);
  return loop->parent->loops == a->nest->parent->loops + level ? loop : NULL;
}

static unknown index_of(const ad_access *a, const ir_inst *loop, int64_t sign) {
  int64_t count = 0;
  if (!loop) return (unknown){0};
  const bool bounded = loop->count && ir_is_number(loop->operands[0], &count) && count > 0;
  return (unknown){sign * ad_factor_of(&a->address, &(ad_term){.loop = loop}), 0,
                   bounded ? count - 1 : INT64_MAX};
}

// Each level gives two unknowns, whose difference is its distance: the second's index and the first's, or,
// where their factors allow it, that distance itself and 0. Returns how many loops are around both.
static unsigned add_indices(inequality *q, const ad_access *a, const ad_access *b) {
  unsigned common = 0;
  for (unsigned level = 0; loop_at(a, level) || loop_at(b, level); level++) {
    const bool shared = loop_at(a, level) == loop_at(b, level);
    unknown second = index_of(b, loop_at(b, level), 1), first = index_of(a, loop_at(a, level), -1);
    if (shared && second.factor == -first.factor) {
      second.least = -second.most;
      first = (unknown){0};
    }
    q->at[q->count++] = second;
    q->at[q->count++] = first;
    common += shared;
  }
  return common;
}

static bool match(const ad_context *ad, ir_inst *inst, const ir_inst *nest, ad_access *a) {
  return inst->parent->loops - nest->parent->loops <= AD_MAX_NEST && ad_match_access(ad, inst, nest, a);
}

ad_dependence ad_find_dependence(const ad_context *ad, ir_inst *first, ir_inst *second, const ir_inst *nest) {
  ad_access a, b;
  if (!ad_may_overlap(first->space, second->space)) return (ad_dependence){.kind = AD_INDEPENDENT};
  if (!match(ad, first, nest, &a) || !match(ad, second, nest, &b))
    return (ad_dependence){.kind = AD_UNKNOWN_DEPENDENCE};
  const int64_t gap = b.address.constant - a.address.constant,
                divisor = divisor_of_values(&a.address, &b.address);
  inequality q = {.low = 1 - b.size - gap, .high = a.size - 1 - gap};
  ad_dependence d = {.kind = AD_AT_DISTANCES, .depth = add_indices(&q, &a, &b)};
  q.at[q.count++] = (unknown){divisor, INT64_MIN, INT64_MAX};
  if (divisor != 1 && !may_have_solution(&q)) return (ad_dependence){.kind = AD_INDEPENDENT};
  if (divisor) return (ad_dependence){.kind = AD_UNKNOWN_DEPENDENCE};
  for (size_t level = 0; level < d.depth; level++) {
    const unknown *pair = &q.at[2 * level];
    d.distances[level].least = pair[0].least - pair[1].most;
    d.distances[level].most = pair[0].most - pair[1].least;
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
