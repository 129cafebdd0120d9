// Tests for equality in other spellings: of bits, with `memcmp`, or of whether a sum of squares is positive.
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
