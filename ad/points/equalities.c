// Tests for equality in other spellings: of bits, with `memcmp`, of whether a sum of squares is positive, or
// by one inequality within another.
#include "ad/points/nearby.h"

#include "base/text.h"

static bool holds_only_floats(const ad_slot *slot) {
  return slot && slot->active && slot->kinds & AD_FLOATS && !(slot->kinds & (AD_HOLDS_POINTER | AD_GUESSED));
}

static bool leads_only_to_floats(const ad_points *p, const ir_inst *pointer) {
  const ad_node *node = ad_node_of(p->ad, pointer);
  if (!node) return false;
  VEC_EACH (cell, node->cells)
    if (!holds_only_floats(&cell->slot)) return false;
  return node->cells.count;
}

static bool is_whole_float(const ad_points *p, const ir_inst *bits) {
  if (bits->op == IR_CAST) return bits->opcode == LLVMBitCast && pt_varies(p, bits->operands[0]);
  return bits->op == IR_LOAD && ir_size(p->ad, bits->type) >= 4 && leads_only_to_floats(p, bits->operands[0]);
}

bool pt_compares_bits(const ad_points *p, const ir_inst *test) {
  if (test->op != IR_COMPARE || (test->predicate != LLVMIntEQ && test->predicate != LLVMIntNE) ||
      !ir_is_integer(test->operands[0]->type))
    return false;
  const ir_inst *a = test->operands[0], *b = test->operands[1],
                *call = a->op == IR_RESULT ? a->operands[0] : NULL;
  if (!call) return b->op != IR_CONSTANT && (is_whole_float(p, a) || is_whole_float(p, b));
  return call->op == IR_OPAQUE && ad_callee_of(call) &&
         text_list_has("memcmp bcmp", ' ', value_name(ad_callee_of(call))) && ir_is(b, 0) &&
         (leads_only_to_floats(p, call->operands[0]) || leads_only_to_floats(p, call->operands[1]));
}

// `sum` is the variable that the value is being added to, or null.
static bool is_magnitude(const ad_points *p, const ir_inst *value, const ir_inst *sum, int depth) {
  ir_inst *const *operands = value->operands;
  if (pt_is_real(value, 0) || pt_is_math(value, "fabs hypot") || (value->op == IR_GET && operands[0] == sum))
    return true;
  if (!depth--) return false;
  if (pt_is_math(value, "mul fmuladd fma"))
    return operands[0] == operands[1] && (value->count == 2 || is_magnitude(p, operands[2], sum, depth));
  if (pt_is_math(value, "sqrt add"))
    return is_magnitude(p, operands[0], sum, depth) &&
           (value->count == 1 || is_magnitude(p, operands[1], sum, depth));
  const ir_list *writes = value->op == IR_GET ? map_get(&p->writes, operands[0]) : NULL;
  if (!writes || writes->count > 2) return false;
  VEC_EACH (write, *writes)
    if (!is_magnitude(p, write->operands[1], operands[0], depth)) return false;
  return true;
}

bool pt_tests_magnitude(const ad_points *p, const ir_inst *test) {
  enum { DEPTH = 8 };
  const int relation = pt_is_float_test(test) ? test->predicate & LLVMRealORD : 0;
  return (relation == LLVMRealOGT || relation == LLVMRealOLE) && pt_is_real(test->operands[1], 0) &&
         pt_varies(p, test->operands[0]) && is_magnitude(p, test->operands[0], NULL, DEPTH);
}

// The outcomes of comparing the operands of `test` for which `condition` is `holds`, as a predicate's bits.
static int outcomes(const ir_inst *test, const ir_inst *condition, bool holds) {
  if (ir_is_binary(condition, LLVMXor) && ir_is(condition->operands[1], true))
    return outcomes(test, condition->operands[0], !holds);
  if (!pt_is_float_test(condition) || condition == test) return LLVMRealPredicateTrue;
  const int bits = holds ? condition->predicate : condition->predicate ^ LLVMRealPredicateTrue;
  ir_inst *const *own = test->operands, *const *other = condition->operands;
  if (own[0] == other[0] && own[1] == other[1]) return bits;
  if (own[0] != other[1] || own[1] != other[0]) return LLVMRealPredicateTrue;
  return !(bits & LLVMRealOGT) == !(bits & LLVMRealOLT) ? bits : bits ^ LLVMRealONE;
}

// `x < 0` is `x != 0` where `x > 0` is known to fail. That test is emitted before `place`. Null if there is
// none.
static ir_inst *as_equality(ad_points *p, ir_inst *test, int possible, ir_inst *place) {
  const int side = possible & LLVMRealONE;
  if (!(possible & LLVMRealOEQ) || !side || side == LLVMRealONE ||
      !(test->predicate & side) == !(test->predicate & LLVMRealOEQ))
    return NULL;
  ir_before(p->ad, place);
  ir_inst *copy = ir_clone(p->ad, test);
  copy->predicate ^= LLVMRealONE ^ side;
  ir_set_note(&p->uses, copy, POOL_NEW(p->ad->pool, ir_list));
  return copy;
}

// `user` is `old_user`, or a copy that takes its place.
static void decide_by(ad_points *p, ir_inst *test, ir_inst *user, unsigned operand, const ir_inst *old_user) {
  ir_list *uses = ir_note(&p->uses, user->operands[operand]);
  for (size_t i = uses->count; i-- > 0;)
    if (uses->at[i] == old_user) uses->at[i] = uses->at[--uses->count];
  user->operands[operand] = test;
  VEC_PUSH(p->ad->pool, *(ir_list *)ir_note(&p->uses, test), user);
}

static void separate_within_branches(ad_points *p, ir_inst *user, unsigned operand) {
  ir_inst *test = user->operands[operand];
  int possible = LLVMRealPredicateTrue;
  for (const ir_region *arm = user->parent; arm->owner; arm = arm->owner->parent)
    if (arm->owner->op == IR_IF)
      possible &= outcomes(test, arm->owner->operands[0], arm == arm->owner->regions[0]);
  ir_inst *own = as_equality(p, test, possible, user);
  if (own) decide_by(p, own, user, operand, user);
}

static void separate_within_choice(ad_points *p, ir_inst *outer, unsigned arm) {
  ir_inst *inner = outer->operands[arm], *test = inner->operands[0];
  ir_inst *own = as_equality(p, test, outcomes(test, outer->operands[0], arm == 1), outer);
  if (!own) return;
  outer->operands[arm] = pt_like(p->ad, ir_clone(p->ad, inner), inner);
  decide_by(p, own, outer->operands[arm], 0, inner);
}

void pt_separate_equalities(ad_points *p, ir_function *function) {
  map shared = {0};
  IR_WALK (inst, &function->body) {
    const ir_list *uses = ir_note(&p->uses, inst);
    if (pt_is_inequality(inst) && uses && uses->count > 1) map_put(p->ad->pool, &shared, inst, inst);
    p->ad->origin = inst->origin;
    for (unsigned i = 0; shared.count && i < inst->count; i++) {
      const ir_inst *operand = inst->operands[i];
      if (map_get(&shared, operand))
        separate_within_branches(p, inst, i);
      else if (i && inst->op == IR_SELECT && operand->op == IR_SELECT &&
               map_get(&shared, operand->operands[0]))
        separate_within_choice(p, inst, i);
    }
  }
}
