// Resolves the kinks that meet at one point to the same side of it.
//
// A kink is a comparison, or an operation with one inside, such as fabs or fmax. Each switches where some
// expression is zero. Kinks whose expressions vanish together form a group. One whose outcome would be
// dearest to change, such as a branch, leads: the side that it takes is the one that the others follow. A
// kink that is alone is left as it is, and so is one that follows already.
#include "ad/points/nearby.h"
#include "ad/points/samples.h"

#include <string.h>

enum { MAX_COFACTORS = 3, MAX_DEPTH = 6, MAX_FACTORS = 12 };

// They increase, at least around 0, and are 0 there.
#define ODD "sin tan sinh tanh asin atan asinh atanh erf expm1 log1p cbrt"
#define INCREASING "exp exp2 exp10 expm1 log log2 log10 log1p sqrt cbrt sinh tanh atan asinh atanh erf"

// One way for a kink's expression to be zero. Its sign is then that of the product of all these.
typedef struct {
  struct group *group;
  bool negated; // as compared with the group's own expression
  unsigned count;
  ir_inst *cofactors[MAX_COFACTORS];
} factor;

typedef struct {
  ir_inst *inst, *a, *b; // it switches where `a` passes `b`
  VEC(factor) factors;   // from the whole expression to its innermost parts
  const factor *chosen;
  bool leans_up, takes_sign; // as it is, it takes `a` for the larger at a tie; it is a copysign
} kink;

typedef struct group {
  size_t candidates, members;
  const kink *leader;
  bool has_more_than_fabs;
} group;

typedef struct {
  ad_points *p;
  map samples, groups;
  VEC(kink *) kinks;
} resolver;

static bool is_inequality(const ir_inst *inst) {
  const int relation = inst->predicate & (LLVMRealOGT | LLVMRealOLT);
  return pt_is_float_test(inst) && (relation == LLVMRealOGT || relation == LLVMRealOLT);
}

static bool is_maximum(const ir_inst *math) { return strstr(math->math->name, "max") != NULL; }

static bool leans_up(const ir_inst *inst) {
  if (inst->op == IR_COMPARE) return !(inst->predicate & LLVMRealOEQ) == !(inst->predicate & LLVMRealOGT);
  return pt_is_math(inst, "fabs copysign") || is_maximum(inst);
}

static kink *kink_of(const ad_points *p, ir_inst *inst) {
  ir_inst *pair[2] = {0};
  if (pt_is_math(inst, "fabs copysign"))
    pair[0] = inst->operands[inst->count - 1], pair[1] = ir_zero(p->ad, inst->type);
  else if (is_inequality(inst) || pt_is_math(inst, "fdim"))
    pair[0] = inst->operands[0], pair[1] = inst->operands[1];
  else if (inst->op != IR_MATH || !pt_is_extremum(inst, pair))
    return NULL;
  if (!pt_varies(p, pair[0]) && !pt_varies(p, pair[1])) return NULL;
  kink *k = POOL_NEW(p->ad->pool, kink);
  *k = (kink){.inst = inst,
              .a = pair[0],
              .b = pair[1],
              .leans_up = leans_up(inst),
              .takes_sign = pt_is_math(inst, "copysign")};
  return k;
}

// Factors

static void factorise(resolver *, kink *, ir_inst *a, ir_inst *b, factor, int depth);

static factor negate(factor f) {
  f.negated = !f.negated;
  return f;
}

static void factorise_times(resolver *r, kink *k, ir_inst *a, ir_inst *b, ir_inst *cofactor, factor f,
                            int depth) {
  if (cofactor->op == IR_CONSTANT)
    f.negated ^= pt_sample_difference(&r->samples, cofactor, NULL).real < 0;
  else if (f.count < MAX_COFACTORS)
    f.cofactors[f.count++] = cofactor;
  else
    return;
  factorise(r, k, a, b, f, depth);
}

static void factorise_value(resolver *r, kink *k, ir_inst *value, factor f, int depth) {
  ir_inst **operands = value->operands, *zero = ir_zero(r->p->ad, value->type);
  if (pt_is_math(value, ODD) || (value->op == IR_CAST && ir_is_float(operands[0]->type)))
    factorise(r, k, operands[0], zero, f, depth);
  if (pt_is_math(value, "neg")) factorise(r, k, operands[0], zero, negate(f), depth);
  if (pt_is_math(value, "sub")) factorise(r, k, operands[0], operands[1], f, depth);
  if (pt_is_math(value, "add") && operands[1]->op == IR_CONSTANT)
    factorise(r, k, operands[0],
              pt_real(r->p->ad, value->type, -pt_sample_difference(&r->samples, operands[1], NULL).real), f,
              depth);
  if (pt_is_math(value, "log log2 log10"))
    factorise(r, k, operands[0], pt_real(r->p->ad, value->type, 1), f, depth);
  if (pt_is_math(value, "mul div")) factorise_times(r, k, operands[0], zero, operands[1], f, depth);
  if (pt_is_math(value, "mul")) factorise_times(r, k, operands[1], zero, operands[0], f, depth);
}

// Where both sides are the same function, or the same multiple, of something.
static void factorise_pair(resolver *r, kink *k, ir_inst *a, ir_inst *b, factor f, int depth) {
  if (pt_is_math(a, INCREASING)) factorise(r, k, a->operands[0], b->operands[0], f, depth);
  if (pt_is_math(a, "neg")) factorise(r, k, a->operands[0], b->operands[0], negate(f), depth);
  const unsigned first = pt_is_math(a, "mul") ? 0 : pt_is_math(a, "div") ? 1 : 2;
  for (unsigned i = first; i < 2; i++)
    for (unsigned j = first; j < 2; j++)
      if (a->operands[i] == b->operands[j])
        factorise_times(r, k, a->operands[!i], b->operands[!j], a->operands[i], f, depth);
}

static void add_factor(resolver *r, kink *k, ir_inst *a, ir_inst *b, factor f) {
  pool *pool = r->p->ad->pool;
  const ad_sample sample = pt_sample_difference(&r->samples, a, b);
  f.group = map_get(&r->groups, pt_zero_set(sample));
  if (!f.group) map_put(pool, &r->groups, pt_zero_set(sample), f.group = POOL_NEW(pool, group));
  VEC_EACH (known, k->factors)
    if (known.group == f.group) return;
  f.group->candidates++;
  f.negated ^= sample.real < 0;
  VEC_PUSH(pool, k->factors, f);
}

static void factorise(resolver *r, kink *k, ir_inst *a, ir_inst *b, factor f, int depth) {
  ir_inst *pair[2];
  if (depth-- <= 0 || k->factors.count == MAX_FACTORS || (!pt_varies(r->p, a) && !pt_varies(r->p, b))) return;
  if (!pt_varies(r->p, a)) {
    factorise(r, k, b, a, negate(f), depth);
    return;
  }
  add_factor(r, k, a, b, f);
  if (pt_is_real(b, 0)) factorise_value(r, k, a, f, depth);
  if (pt_is_real(b, 1) && pt_is_math(a, "exp exp2 exp10"))
    factorise(r, k, a->operands[0], ir_zero(r->p->ad, a->type), f, depth);
  if (a->op == IR_MATH && b->op == IR_MATH && a->math == b->math) factorise_pair(r, k, a, b, f, depth);
  for (int i = 0; i < 2 && b->op == IR_CONSTANT && pt_is_extremum(a, pair); i++) // as in a clamp
    if (pair[!i]->op == IR_CONSTANT && pair[!i] != b) factorise(r, k, pair[i], b, f, depth);
}

// Groups

static bool picks_operand(const ir_inst *use) { return pt_is_extremum(use, (ir_inst *[2]){0}); }

static bool is_mask(const ir_inst *use) {
  return use->op == IR_CAST || (use->op == IR_SELECT && ir_is_float(use->type) &&
                                (use->operands[1]->op == IR_CONSTANT || use->operands[2]->op == IR_CONSTANT));
}

// What it takes to change a kink's outcome, from the least. Several results of one comparison, such as a
// maximum and its index, must all go the same way, and so can't be followed one by one.
typedef enum { ABSOLUTE, EXTREMUM, SIGN, CHOICE, BRANCH, FIXED } rank;

static rank rank_of(const ad_points *p, const kink *k) {
  if (k->inst->op == IR_MATH) return k->takes_sign ? SIGN : pt_is_math(k->inst, "fabs") ? ABSOLUTE : EXTREMUM;
  const ir_list *uses = ir_note(&p->uses, k->inst);
  rank most = EXTREMUM;
  VEC_EACH (use, *uses) {
    const rank own = picks_operand(use)                               ? EXTREMUM
                     : is_mask(use)                                   ? CHOICE
                     : uses->count > 1                                ? FIXED
                     : use->op == IR_SELECT && ir_is_float(use->type) ? CHOICE
                                                                      : BRANCH;
    if (own > most) most = own;
  }
  return most;
}

static void join_group(const ad_points *p, kink *k) {
  for (const factor *f = k->factors.at; f < k->factors.at + k->factors.count; f++)
    if (!k->chosen || f->group->candidates > k->chosen->group->candidates) k->chosen = f;
  group *g = k->chosen->group;
  g->members++;
  g->has_more_than_fabs |= !pt_is_math(k->inst, "fabs");
  if (!k->chosen->count && (!g->leader || rank_of(p, k) > rank_of(p, g->leader))) g->leader = k;
}

static ir_inst *sign_bit(ad_context *ad, ir_inst *value) {
  ir_inst *one = pt_real(ad, value->type, 1);
  return ir_compare(ad, LLVMRealOLT, ad_emit_math(ad, "copysign", value->type, IR_OPERANDS(one, value)),
                    ir_zero(ad, value->type));
}

static bool is_visible(const ir_inst *value, const ir_inst *from) {
  return value->position < from->position && ir_encloses(value->parent, from->parent);
}

// Whether `a` is the larger on the group's side. A copysign leads to the side that its zero's sign gives.
static ir_inst *goes_up(ad_context *ad, const kink *k) {
  const kink *leader = k->chosen->group->leader;
  const bool rises = !leader || leader->leans_up != leader->chosen->negated;
  ir_inst *up = ir_bool(ad, rises != k->chosen->negated);
  if (leader && leader->takes_sign && is_visible(leader->a, k->inst) &&
      leader->a->parent->loops == k->inst->parent->loops)
    up = ir_binary(ad, LLVMXor, up, sign_bit(ad, leader->a));
  for (unsigned i = 0; i < k->chosen->count; i++)
    up = ir_binary(ad, LLVMXor, up, sign_bit(ad, k->chosen->cofactors[i]));
  return up;
}

// The comparison of `a` with `b`, but with this outcome where they are equal.
static ir_inst *compare(ad_context *ad, int predicate, ir_inst *a, ir_inst *b, ir_inst *if_equal) {
  const int strict = predicate & ~LLVMRealOEQ;
  if (ir_is_number(if_equal, NULL))
    return ir_compare(ad, ir_is(if_equal, true) ? strict | LLVMRealOEQ : strict, a, b);
  ir_inst *loose = ir_compare(ad, strict | LLVMRealOEQ, a, b);
  return ir_select(ad, if_equal, loose, ir_compare(ad, strict, a, b));
}

static void resolve_comparison(ad_points *p, const kink *k, ir_inst *up) {
  ad_context *ad = p->ad;
  const int predicate = k->inst->predicate;
  ir_inst *holds = predicate & LLVMRealOGT ? up : ir_not(ad, up);
  pt_set_nearby(p, k->inst,
                (ad_nearby){compare(ad, predicate, k->a, k->b, holds), k->inst, .is_tie = true,
                            .rises = !(predicate & LLVMRealOEQ), .falls = predicate & LLVMRealOEQ});
}

static ir_inst *negated_unless(ad_context *ad, ir_inst *keep, ir_inst *value, const ir_inst *model) {
  ir_inst *opposite = pt_like(ad, ad_emit_math(ad, "neg", value->type, IR_OPERANDS(value)), model);
  return pt_like(ad, ir_select(ad, keep, value, opposite), model);
}

static void resolve_operation(ad_context *ad, const kink *k, ir_inst *up) {
  ir_inst *inst = k->inst, *value = pt_split(ad, inst), *formula = NULL;
  if (pt_is_math(value, "fabs")) {
    formula = negated_unless(ad, compare(ad, LLVMRealOGT, k->a, k->b, up), k->a, inst);
  } else if (pt_is_math(value, "fdim")) {
    ir_inst *gap = pt_like(ad, ad_emit_math(ad, "sub", inst->type, IR_OPERANDS(k->a, k->b)), inst);
    formula = ir_select(ad, compare(ad, LLVMRealOGT, k->a, k->b, up), gap, ir_zero(ad, inst->type));
  } else { // the value tells which operand it is, whatever the operation makes of a NaN
    ir_inst *first = ir_compare(ad, LLVMRealOEQ, k->a, k->b);
    first = pt_and(ad, first, is_maximum(value) ? up : ir_not(ad, up));
    formula =
        ir_select(ad, ir_binary(ad, LLVMOr, ir_compare(ad, LLVMRealUNE, value, k->b), first), k->a, k->b);
  }
  pt_rejoin(ad, inst, value, formula);
}

// How `value` changes with the absolute values that it is computed from, or null.
static ir_inst *slope_in_magnitude(ad_points *p, ir_inst *value, int depth) {
  ad_context *ad = p->ad;
  if (!depth || value->op != IR_MATH) return NULL;
  if (pt_is_math(pt_is_math(value, "value_of") ? value->operands[0] : value, "fabs"))
    return pt_real(ad, value->type, 1);
  ir_inst *sum = NULL;
  for (unsigned i = 0; i < value->count; i++) {
    ir_inst *inner = value->math->partials[i] ? slope_in_magnitude(p, value->operands[i], depth - 1) : NULL;
    if (!inner) continue;
    ir_inst *term = ad_emit_math(ad, "mul", value->type, IR_OPERANDS(inner, ad_partial(ad, value, i)));
    sum = sum ? ad_emit_math(ad, "add", value->type, IR_OPERANDS(sum, term)) : term;
  }
  return sum;
}

// In copysign(g(fabs(x)), x) the first operand is zero too, and g says to which side it goes.
static void resolve_copysign(ad_points *p, const kink *k, ir_inst *up) {
  ad_context *ad = p->ad;
  ir_inst *inst = k->inst, *size = inst->operands[0], *zero = k->b;
  ir_inst *positive = compare(ad, LLVMRealOGT, k->a, zero, up);
  if (!pt_varies(p, size)) {
    ir_inst *sign = ir_select(ad, positive, pt_real(ad, inst->type, 1), pt_real(ad, inst->type, -1));
    if (k != k->chosen->group->leader)
      pt_set_nearby(p, inst,
                    (ad_nearby){ad_emit_math(ad, "copysign", inst->type, IR_OPERANDS(size, sign)), inst,
                                .is_tie = true});
    return;
  }
  ir_inst *slope = slope_in_magnitude(p, size, MAX_DEPTH + MAX_DEPTH / 2);
  ir_inst *grows = slope ? ir_compare(ad, LLVMRealUGE, slope, zero) : size == k->a ? up : ir_bool(ad, true);
  ir_inst *value = pt_split(ad, inst);
  // Where the first operand isn't zero, the function jumps, and stays on its own side.
  ir_inst *is_zero = ir_compare(ad, LLVMRealOEQ, size, zero);
  ir_inst *along = negated_unless(ad, ir_not(ad, ir_binary(ad, LLVMXor, grows, positive)), size, inst);
  pt_rejoin(ad, inst, value, ir_select(ad, is_zero, along, value));
}

// At the first order, the mean of its two slopes serves an fabs that meets no other kind of kink.
static bool needs_a_side(const ad_points *p, const kink *k) {
  const group *g = k->chosen->group;
  if (pt_is_math(k->inst, "fabs")) return g->has_more_than_fabs || p->ad->has_later_order;
  return g->members > 1;
}

static void resolve(ad_points *p, const kink *k) {
  ad_context *ad = p->ad;
  const bool is_test = k->inst->op == IR_COMPARE;
  const char *name = is_test ? "a comparison" : k->inst->math->name;
  if (!needs_a_side(p, k)) {
    pt_remark(p, k->inst, true, name,
              pt_is_math(k->inst, "fabs") ? "it meets no other kink, and has slope 0 at 0"
                                          : "it meets no other kink, and keeps the side that it takes");
    return;
  }
  ad->origin = k->inst->origin;
  ir_before(ad, k->inst);
  ir_inst *up = goes_up(ad, k);
  const bool agrees = ir_is(up, k->leans_up) && !pt_is_math(k->inst, "fabs copysign");
  if (is_test && !agrees && rank_of(p, k) == FIXED) {
    pt_remark(p, k->inst, true, name, "it decides several things, and keeps the side that it takes");
    return;
  }
  pt_remark(p, k->inst, true, name, "at a tie it takes one side, with all the kinks that meet there");
  if (agrees || (!is_test && ad->request->detects_sparsity)) return; // a pattern has both sides
  if (is_test)
    resolve_comparison(p, k, up);
  else if (k->takes_sign)
    resolve_copysign(p, k, up);
  else
    resolve_operation(ad, k, up);
}

void pt_resolve_ties(ad_points *p, ir_function *function) {
  resolver r = {.p = p};
  IR_WALK (inst, &function->body) {
    kink *k = kink_of(p, inst);
    if (k) VEC_PUSH(p->ad->pool, r.kinks, k);
  }
  if (!r.kinks.count) return;
  ir_number(function);
  pt_take_samples(p->ad, function, &r.samples);
  VEC_EACH (k, r.kinks) factorise(&r, k, k->a, k->b, (factor){0}, MAX_DEPTH);
  VEC_EACH (k, r.kinks) join_group(p, k);
  VEC_EACH (k, r.kinks) resolve(p, k);
}
