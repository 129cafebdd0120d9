// Resolves the kinks that meet at one point to the same side of it.
//
// A kink is a comparison, or an operation with one inside, such as fabs or fmax. Each switches where some
// expression is zero. Kinks whose expressions vanish together form a group. One whose outcome would be
// dearest to change, such as a branch, leads: the side that it takes is the one that the others follow. A
// kink that is alone is left as it is, and so is one that follows already.
#include "ad/points/kinks.h"
#include "ad/points/samples.h"

#include <string.h>

enum { MAX_COFACTORS = 3, MAX_DEPTH = 6, MAX_FACTORS = 12 };

// They increase, at least around 0, and are 0 there.
#define ODD "sin tan sinh tanh asin atan asinh atanh erf expm1 log1p cbrt"
#define INCREASING "exp exp2 exp10 expm1 log log2 log10 log1p sqrt cbrt sinh tanh atan asinh atanh erf"

// One way for a kink's expression to be zero. Its sign is then that of the product of all these.
typedef struct {
  pt_group *group;
  bool negated; // as compared with the group's own expression
  unsigned count;
  ir_inst *cofactors[MAX_COFACTORS];
} factor;

typedef struct kink {
  ir_inst *inst, *a, *b; // it switches where `a` passes `b`
  VEC(factor) factors;   // from the whole expression to its innermost parts
  const factor *chosen;
  bool leans_up, takes_sign; // as it is, it takes `a` for the larger at a tie; it reads the sign of a zero
} kink;

typedef struct {
  ad_points *p;
  VEC(kink *) kinks;
  map by_function;       // of groups
  map samples, by_zeros; // these and the next are for the function at hand
  pt_groups *groups;
} resolver;

static bool is_maximum(const ir_inst *math) { return strstr(math->math->name, "max") != NULL; }

static bool leans_up(const ir_inst *inst) {
  if (inst->op == IR_COMPARE) return !(inst->predicate & LLVMRealOEQ) == !(inst->predicate & LLVMRealOGT);
  return pt_is_math(inst, "fabs copysign") || is_maximum(inst);
}

// The float whose sign bit this picks out, or null.
static ir_inst *sign_bit_source(const ad_context *ad, const ir_inst *inst) {
  int64_t other = 0;
  if ((inst->op != IR_COMPARE && inst->op != IR_BINARY) || !ir_is_number(inst->operands[1], &other))
    return NULL;
  const ir_inst *bits = inst->operands[0];
  if (bits->op != IR_CAST || bits->opcode != LLVMBitCast || !ir_is_float(bits->operands[0]->type))
    return NULL;
  const int64_t top = ir_bit_size(ad, bits->type) - 1;
  const bool picks =
      inst->op == IR_COMPARE    ? inst->predicate == (other ? LLVMIntSGT : LLVMIntSLT) && other == -!!other
      : inst->opcode == LLVMAnd ? top < 64 && (uint64_t)other == UINT64_MAX << top
                                : (inst->opcode == LLVMLShr || inst->opcode == LLVMAShr) && other == top;
  return picks ? bits->operands[0] : NULL;
}

static kink *kink_of(const ad_points *p, ir_inst *inst) {
  ir_inst *const signed_value = sign_bit_source(p->ad, inst), *pair[2] = {signed_value};
  if (signed_value)
    pair[1] = ir_zero(p->ad, signed_value->type);
  else if (pt_is_math(inst, "fabs copysign"))
    pair[0] = inst->operands[inst->count - 1], pair[1] = ir_zero(p->ad, inst->type);
  else if (pt_is_inequality(inst) || pt_is_math(inst, "fdim"))
    pair[0] = inst->operands[0], pair[1] = inst->operands[1];
  else if (inst->op != IR_MATH || !pt_is_extremum(inst, pair))
    return NULL;
  if (!pt_varies(p, pair[0]) && !pt_varies(p, pair[1])) return NULL;
  kink *k = POOL_NEW(p->ad->pool, kink);
  *k = (kink){.inst = inst,
              .a = pair[0],
              .b = pair[1],
              .leans_up = signed_value || leans_up(inst),
              .takes_sign = signed_value || pt_is_math(inst, "copysign")};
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
  f.group = map_get(&r->by_zeros, pt_zero_set(sample));
  if (!f.group) {
    map_put(pool, &r->by_zeros, pt_zero_set(sample), f.group = POOL_NEW(pool, pt_group));
    *f.group = (pt_group){.a = a, .b = b, .is_negated = sample.real < 0};
    VEC_PUSH(pool, *r->groups, f.group);
  }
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

static pt_rank rank_of(const ad_points *p, const kink *k) {
  if (k->inst->op == IR_MATH)
    return k->takes_sign ? PT_SIGN : pt_is_math(k->inst, "fabs") ? PT_ABSOLUTE : PT_EXTREMUM;
  if (k->takes_sign) return PT_FIXED;
  const ir_list *uses = ir_note(&p->uses, k->inst);
  pt_rank most = PT_EXTREMUM;
  VEC_EACH (use, *uses) {
    const pt_rank own = picks_operand(use)                               ? PT_EXTREMUM
                        : is_mask(use)                                   ? PT_CHOICE
                        : uses->count > 1                                ? PT_FIXED
                        : use->op == IR_SELECT && ir_is_float(use->type) ? PT_CHOICE
                                                                         : PT_BRANCH;
    if (own > most) most = own;
  }
  return most;
}

static void join_group(const ad_points *p, kink *k) {
  k->chosen = k->factors.at; // the whole expression
  for (size_t i = 1; i < k->factors.count; i++)
    if (k->factors.at[i].group->candidates > k->chosen->group->candidates) k->chosen = &k->factors.at[i];
  pt_group *g = k->chosen->group;
  g->members++;
  g->has_more_than_fabs |= !pt_is_math(k->inst, "fabs");
  if (k->chosen->count || (g->leader && rank_of(p, k) <= g->rank)) return;
  g->leader = k, g->rank = rank_of(p, k), g->falls = k->leans_up == k->chosen->negated;
}

static pt_group *group_of(const kink *k) { return pt_whole_group(k->chosen->group).group; }

static ir_inst *sign_bit(ad_context *ad, ir_inst *value) {
  ir_inst *one = pt_real(ad, value->type, 1);
  return ir_compare(ad, LLVMRealOLT, ad_emit_math(ad, "copysign", value->type, IR_OPERANDS(one, value)),
                    ir_zero(ad, value->type));
}

static bool is_visible(const ir_inst *value, const ir_inst *from) {
  return value->position < from->position && ir_encloses(value->parent, from->parent);
}

static bool sees_sign(const kink *k, const kink *leader) {
  return leader && leader->takes_sign && is_visible(leader->a, k->inst) &&
         leader->a->parent->loops == k->inst->parent->loops;
}

// A copysign leads to the side that its zero's sign gives, if all can see that. Otherwise it too takes the
// zero for positive.
static bool follows_sign(const kink *k) {
  const pt_group *g = group_of(k);
  return sees_sign(k, g->leader) && (g->rank == PT_FIXED || !g->hides_sign);
}

// Whether `a` is the larger on the group's side.
static ir_inst *goes_up(ad_context *ad, const kink *k) {
  const pt_side whole = pt_whole_group(k->chosen->group);
  const bool rises = whole.group->falls == whole.is_flipped;
  ir_inst *up = ir_bool(ad, rises != k->chosen->negated);
  if (follows_sign(k)) up = ir_binary(ad, LLVMXor, up, sign_bit(ad, whole.group->leader->a));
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
    if (k != group_of(k)->leader || !follows_sign(k))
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
  const pt_group *g = group_of(k);
  if (pt_is_math(k->inst, "fabs")) return g->has_more_than_fabs || p->ad->has_later_order;
  return g->members > 1;
}

static void resolve(ad_points *p, const kink *k) {
  ad_context *ad = p->ad;
  const bool is_test = k->inst->op != IR_MATH;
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
  const bool agrees = k->takes_sign ? is_test && k == group_of(k)->leader
                                    : ir_is(up, k->leans_up) && !pt_is_math(k->inst, "fabs");
  if (is_test && !agrees && rank_of(p, k) == PT_FIXED) {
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

static void find_kinks(resolver *r, ir_function *function) {
  const size_t first = r->kinks.count;
  IR_WALK (inst, &function->body) {
    kink *k = ir_note(&r->p->nearby, inst) ? NULL : kink_of(r->p, inst); // that is a shortcut
    if (k) VEC_PUSH(r->p->ad->pool, r->kinks, k);
  }
  if (r->kinks.count == first) return;
  r->samples = r->by_zeros = (map){0};
  map_put(r->p->ad->pool, &r->by_function, function, r->groups = POOL_NEW(r->p->ad->pool, pt_groups));
  ir_number(function);
  pt_take_samples(r->p->ad, function, &r->samples);
  for (kink **k = r->kinks.at + first; k < r->kinks.at + r->kinks.count; k++)
    factorise(r, *k, (*k)->a, (*k)->b, (factor){0}, MAX_DEPTH);
}

void pt_resolve_ties(ad_points *p) {
  resolver r = {.p = p};
  VEC_EACH (function, p->functions) find_kinks(&r, function);
  const pt_meetings meetings = pt_find_meetings(p->ad, &r.by_function);
  VEC_EACH (k, r.kinks) join_group(p, k);
  pt_join_groups(meetings);
  VEC_EACH (k, r.kinks) group_of(k)->hides_sign |= !sees_sign(k, group_of(k)->leader);
  VEC_EACH (k, r.kinks) resolve(p, k);
}
