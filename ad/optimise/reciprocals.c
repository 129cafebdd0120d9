// Where the IR's flags allow it, a loop that divides by one number multiplies by its reciprocal, and so does
// any quotient whose partial is that reciprocal. The partials need it anyway, and the replay can then
// recompute the quotient cheaply. This comes after linearisation, since the reciprocal's own partial may
// overflow where the quotient's doesn't.
#include "ad/ir/maths.h"
#include "ad/loops/invariance.h"
#include "ad/optimise/optimise.h"

static bool is_one(const ir_inst *value) {
  return value->op == IR_CONSTANT && value->origin == LLVMConstReal(value->type, 1);
}

static bool may_multiply(const ir_inst *inst) {
  return inst->op == IR_MATH && inst->math->opcode == LLVMFDiv && !(inst->flags & IR_SIDE_EFFECT) &&
         inst->fast_math & LLVMFastMathAllowReciprocal;
}

static bool divides_by_invariant(const ir_inst *inst) {
  const ir_inst *loop = inst->parent->owner, *divisor = inst->operands[1];
  return loop && loop->op == IR_LOOP && divisor->parent && !ad_is_in_loop(divisor, loop) &&
         ad_is_in_loop(inst->operands[0], loop);
}

static void multiply_instead(ad_context *ad, ir_inst *quotient, ir_inst *before) {
  ir_before(ad, before);
  ir_inst *reciprocal = ir_clone(ad, quotient);
  reciprocal->operands[0] = ir_constant(ad, LLVMConstReal(quotient->type, 1));
  reciprocal->fast_math &= ~(unsigned)(LLVMFastMathNoInfs | LLVMFastMathNoNaNs | LLVMFastMathAllowReassoc);
  quotient->operands[1] = reciprocal;
  quotient->math = ad_math_of_opcode(LLVMFMul);
}

// The partial of a quotient follows it.
static bool has_reciprocal(const ir_inst *quotient) {
  enum { MAX_DISTANCE = 8 };
  const ir_inst *inst = quotient->next;
  for (int distance = 0; inst && distance < MAX_DISTANCE; distance++, inst = inst->next)
    if (inst->op == IR_MATH && inst->math == quotient->math && inst->operands[1] == quotient->operands[1] &&
        is_one(inst->operands[0]))
      return !is_one(quotient->operands[0]);
  return false;
}

void ad_hoist_reciprocals(ad_context *ad) {
  VEC_EACH (function, ad->functions)
    IR_WALK (inst, &function->body) {
      if (!function->is_active || !may_multiply(inst)) continue;
      if (divides_by_invariant(inst))
        multiply_instead(ad, inst, inst->parent->owner);
      else if (has_reciprocal(inst))
        multiply_instead(ad, inst, inst);
    }
}
