// Index-set splitting. A stencil that clamps its neighbours, wraps them round or tests for the boundary does
// something different only in its first and last few iterations. Those get loops of their own. In the
// interior between them each such comparison has one answer, and each such remainder is a plain difference.
#include "ad/indices/rewriter.h"
#include "ad/loops/divergence.h"
#include "ad/loops/nest.h"

#include <stdlib.h>

enum { MAX_MARGIN = 8, MAX_PERIODS = 2 };

// The iterations that the interior leaves out.
typedef struct {
  int64_t front, back;
} margins;

// It has been taken to be what its narrow form says.
typedef struct {
  ir_inst *value;
  bool is_signed;
} assumption;

typedef struct {
  ad_context *ad;
  ir_inst *loop; // whose values are looked at
  ad_affine count;
  margins margins;
  VEC(assumption) assumed;
  map used;        // the values of the source's loop that something there uses
  map copies;      // from those to the interior's
  map assignments; // from a variable to the interior's last SET of it
} splitter;

// Deciding.

static bool holds(int predicate, int64_t difference) {
  switch (predicate) {
  case LLVMIntEQ: return difference == 0;
  case LLVMIntNE: return difference != 0;
  case LLVMIntUGT:
  case LLVMIntSGT: return difference > 0;
  case LLVMIntUGE:
  case LLVMIntSGE: return difference >= 0;
  case LLVMIntULT:
  case LLVMIntSLT: return difference < 0;
  default: return difference <= 0;
  }
}

// A difference is `at_edge` there, and grows by `step` with each iteration inwards. Widens the margin to
// where the comparison has settled, if the difference passes 0 that near the edge.
static bool settles(int predicate, int64_t at_edge, int64_t step, int64_t *margin, bool *answer) {
  if (llabs(at_edge / step) >= MAX_MARGIN) return false;
  *answer = holds(predicate, step);
  for (int64_t i = *margin; i < MAX_MARGIN; i++)
    if (holds(predicate, at_edge + (i * step)) != *answer) *margin = i + 1;
  return true;
}

// Compares the difference with 0.
static bool decide(const splitter *s, int predicate, ad_affine difference, margins *m, bool *answer) {
  const ad_term index = {.loop = s->loop, .factor = 1};
  const int64_t step = ad_factor_of(&difference, &index);
  if (!step || !ad_add_multiple(&difference, -step, &(ad_affine){.count = 1, .terms = {index}})) return false;
  if (!difference.count && settles(predicate, difference.constant, step, &m->front, answer)) return true;
  return ad_add_multiple(&difference, step, &s->count) && !difference.count &&
         settles(predicate, difference.constant - step, -step, &m->back, answer);
}

static bool is_true_inside(const splitter *s, int predicate, const ad_affine *difference, margins *m) {
  margins wider = *m;
  bool answer = false;
  if (!decide(s, predicate, *difference, &wider, &answer) || !answer) return false;
  *m = wider;
  return true;
}

// An unsigned i - 1 wraps round in the first iteration, which the margin must then take in.
static void assume(splitter *s, ir_inst *value, const ad_affine *form, bool is_signed) {
  if (!is_signed) is_true_inside(s, LLVMIntSGE, form, &s->margins);
  VEC_PUSH(s->ad->pool, s->assumed, ((assumption){value, is_signed}));
}

static bool decide_comparison(splitter *s, int predicate, ir_inst *const *v, bool *answer) {
  ad_affine forms[2];
  if (!ad_match_narrow(v[0], s->loop, &forms[0]) || !ad_match_narrow(v[1], s->loop, &forms[1])) return false;
  ad_affine difference = forms[0];
  if (!ad_add_multiple(&difference, -1, &forms[1]) || !decide(s, predicate, difference, &s->margins, answer))
    return false;
  for (int i = 0; i < 2; i++) assume(s, v[i], &forms[i], predicate < LLVMIntUGT || predicate > LLVMIntULE);
  return true;
}

// How many times the divisor goes into the dividend throughout the interior.
static bool decide_quotient(splitter *s, ir_inst *dividend, ir_inst *divisor, int64_t *quotient) {
  ad_affine whole, period;
  if (ad_is_in_loop(divisor, s->loop) || !ad_match_narrow(dividend, s->loop, &whole) ||
      !ad_match_narrow(divisor, s->loop, &period))
    return false;
  ad_affine rest = whole;
  for (*quotient = 0; *quotient <= MAX_PERIODS; ++*quotient) {
    margins m = s->margins;
    const bool is_above = is_true_inside(s, LLVMIntSGE, &rest, &m);
    if (!ad_add_multiple(&rest, -1, &period)) return false;
    if (!is_above || !is_true_inside(s, LLVMIntSLT, &rest, &m)) continue;
    s->margins = m;
    assume(s, dividend, &whole, false);
    assume(s, divisor, &period, false);
    return true;
  }
  return false;
}

// What the operation takes the remainder by, or null. `second` is its second operand.
static ir_inst *divisor_of(ad_context *ad, const ir_inst *inst, ir_inst *second) {
  int64_t mask = 0;
  if (ir_is_binary(inst, LLVMSRem) || ir_is_binary(inst, LLVMURem)) return second;
  const bool masks =
      ir_is_binary(inst, LLVMAnd) && ir_is_number(second, &mask) && mask > MAX_MARGIN && mask < INT32_MAX;
  return masks && !(mask & (mask + 1)) ? ir_integer(ad, inst->type, mask + 1) : NULL;
}

// A comparison that nothing uses is what is left of the latch.
static bool is_decided(splitter *s, const ir_inst *inst, ir_inst *const *v, int64_t *answer) {
  if (inst->count != 2 || !map_get(&s->used, inst)) return false;
  ir_inst *divisor = divisor_of(s->ad, inst, v[1]);
  if (divisor) return decide_quotient(s, v[0], divisor, answer);
  bool truth = false;
  if (inst->op != IR_COMPARE || !decide_comparison(s, inst->predicate, v, &truth)) return false;
  *answer = truth;
  return true;
}

static bool has_edges(splitter *s) {
  IR_WALK (inst, s->loop->regions[0])
    for (unsigned i = 0; i < inst->count; i++) map_put(s->ad->pool, &s->used, inst->operands[i], inst);
  IR_WALK (inst, s->loop->regions[0]) {
    splitter trial = *s;
    if (is_decided(&trial, inst, inst->operands, &(int64_t){0})) return true;
  }
  return false;
}

// Copying the interior.

static ir_inst *in_interior(const splitter *s, ir_inst *value) {
  ir_inst *copy = map_get(&s->copies, value);
  return copy ? copy : value;
}

static ir_inst *fold_conditions(ad_context *ad, const ir_inst *inst, ir_inst *const *v) {
  int64_t truth = 0;
  const bool is_known = v[0]->type == ad->i1 && ir_is_number(v[0], &truth);
  if (inst->op == IR_SELECT) return is_known ? v[truth ? 1 : 2] : NULL;
  if (inst->op == IR_CAST)
    return is_known && ir_is_integer(inst->type)
               ? ir_integer(ad, inst->type, inst->opcode == LLVMSExt ? -truth : truth)
               : NULL;
  if (inst->op != IR_BINARY || inst->type != ad->i1) return NULL;
  if (inst->opcode == LLVMOr && (ir_is(v[0], true) || ir_is(v[1], true))) return ir_bool(ad, true);
  return ir_binary(ad, inst->opcode, v[0], v[1]);
}

// What the instruction comes to in the interior, if that is simpler.
static ir_inst *fold(splitter *s, const ir_inst *inst) {
  ad_context *ad = s->ad;
  ir_inst *v[3] = {0};
  int64_t answer = 0;
  if (!inst->count || inst->count > COUNT_OF(v)) return NULL;
  for (unsigned i = 0; i < inst->count; i++) v[i] = in_interior(s, inst->operands[i]);
  if (inst->op == IR_GET) {
    const ir_inst *set = map_get(&s->assignments, v[0]);
    return set && !ir_is_float(inst->type) && ir_encloses(set->parent, ad->cursor.region) ? set->operands[1]
                                                                                          : NULL;
  }
  if (!is_decided(s, inst, v, &answer)) return fold_conditions(ad, inst, v);
  if (inst->op == IR_COMPARE) return ir_bool(ad, answer);
  return answer ? ir_binary(ad, LLVMSub, v[0], ir_binary_by(ad, LLVMMul, divisor_of(ad, inst, v[1]), answer))
                : v[0];
}

static void copy_region(splitter *, const ir_region *);

static void copy_instruction(splitter *s, const ir_inst *inst) {
  ad_context *ad = s->ad;
  int64_t truth = 0;
  ad->origin = inst->origin;
  if (inst->op == IR_IF && ir_is_number(in_interior(s, inst->operands[0]), &truth)) {
    copy_region(s, inst->regions[!truth]);
    return;
  }
  ir_inst *folded = fold(s, inst), *copy = folded ? folded : ad_copy_outline(ad, inst, &s->copies);
  map_put(ad->pool, &s->copies, inst, copy);
  if (inst->op == IR_SET) map_put(ad->pool, &s->assignments, copy->operands[0], copy);
  for (int i = 0; i < 2 && inst->regions[i]; i++) {
    ir_at_end(ad, copy->regions[i]);
    copy_region(s, inst->regions[i]);
    ir_after(ad, copy);
  }
}

static void copy_region(splitter *s, const ir_region *region) {
  IR_EACH (inst, region)
    if (inst->op != IR_INDEX) copy_instruction(s, inst);
}

// Testing what was assumed.

static ir_inst *test_equal(ad_context *ad, ir_inst *value, const ad_affine *form) {
  if (!form->count && ir_is_number(value, NULL)) return ir_bool(ad, ir_is(value, form->constant));
  return ir_compare(ad, LLVMIntEQ, ir_freeze(ad, value), ad_emit_narrow_terms(ad, form, NULL));
}

// A narrow form has the value's low 32 bits. It has the others too if it stays within 32 bits, and so do
// the parts that a 64-bit value is computed from.
static ir_inst *test_exact(const splitter *s, ir_inst *value, bool is_signed, map *tested) {
  ad_context *ad = s->ad;
  ad_affine form;
  ad_widening narrow;
  const bool is_extension = ad_match_widening(value, &narrow), is_inside = ad_is_in_loop(value, s->loop);
  is_signed &= !is_extension || narrow.is_signed;
  if (map_get(&tested[is_signed], value)) return ir_bool(ad, true);
  map_put(ad->pool, &tested[is_signed], value, value);
  if (!ad_match_narrow(value, s->loop, &form)) return ir_bool(ad, false);
  ir_inst *passed = ad_test_narrow_range(ad, &(ad_ahead){.loop = s->loop}, &form, is_signed);
  if (value->type != ad->i64 || is_extension) return passed;
  if (!is_inside) return ir_binary(ad, LLVMAnd, passed, test_equal(ad, value, &form));
  for (unsigned i = 0; i < value->count; i++)
    passed = ir_binary(ad, LLVMAnd, passed, test_exact(s, value->operands[i], true, tested));
  return passed;
}

static ir_inst *test_interior(const splitter *s, ir_inst *count) {
  ad_context *ad = s->ad;
  map tested[2] = {0};
  ir_inst *is_long = ir_compare(ad, LLVMIntUGT, count, ir_i64(ad, s->margins.front + s->margins.back)),
          *all = ir_binary(ad, LLVMAnd, is_long, test_equal(ad, count, &s->count));
  VEC_EACH (a, s->assumed) all = ir_binary(ad, LLVMAnd, all, test_exact(s, a.value, a.is_signed, tested));
  return ad_may(ad, AD_WIDEN) ? ir_binary(ad, LLVMAnd, all, ad_widen_addresses(ad, s->loop)) : all;
}

// Emits the front and the interior under their test, and returns that.
static ir_inst *emit_interior(const ad_rewriter *r, splitter *s, const ir_inst *loop) {
  ad_context *ad = s->ad;
  map front_copies = ad_renew_variables(r, loop);
  s->copies = ad_renew_variables(r, loop);
  ir_inst *count = loop->operands[0], *branch = ir_if(ad, ir_bool(ad, true));
  s->loop = ir_loop(ad, count);
  map_put(ad->pool, &s->copies, ir_index(loop), ir_index(s->loop));
  copy_region(s, loop->regions[0]);
  ad->origin = loop->origin;
  if (s->margins.front) {
    ir_shift_index(ad, s->loop, ir_i64(ad, s->margins.front));
    ir_before(ad, s->loop);
    ad_copy_whole(ad, loop, &front_copies, false);
    ir_inst *front = map_get(&front_copies, loop);
    front->operands[0] = ir_i64(ad, s->margins.front);
    ad_leave_scalar(front);
  }
  ir_before(ad, branch);
  s->loop->operands[0] = ad_hoist(ad, ir_binary_by(ad, LLVMSub, count, s->margins.front + s->margins.back));
  return branch->operands[0] = ad_hoist(ad, test_interior(s, count));
}

// The loop itself is left with the back, or with everything if the test fails.
void ad_split_edges(ad_rewriter *r, ir_inst *loop) {
  ad_context *ad = r->ad;
  splitter s = {.ad = ad, .loop = loop};
  if (!ad_guess_count(loop, &s.count) || (!s.count.count && s.count.constant <= 2L * MAX_MARGIN) ||
      !has_edges(&s) || !ad_can_copy(r, loop, 2))
    return;
  ad->origin = loop->origin;
  ir_before(ad, loop);
  ir_inst *count = loop->operands[0], *passed = emit_interior(r, &s, loop);
  ir_before(ad, loop);
  loop->operands[0] = ad_hoist(ad, ir_select(ad, passed, ir_i64(ad, s.margins.back), count));
  ir_inst *done = ad_hoist(ad, ir_binary(ad, LLVMSub, count, loop->operands[0]));
  if (!s.margins.back) {
    ir_if(ad, ad_hoist(ad, ir_not(ad, passed)));
    ir_remove(loop);
    ir_insert(ad, loop);
  }
  ir_shift_index(ad, loop, done);
  ad_leave_scalar(loop);
}
