// Where the IR's flags allow it, a loop that divides by one number multiplies by its reciprocal. The partials
// need that anyway, and the replay can then recompute the quotient cheaply. This comes after linearisation,
// since the reciprocal's own partial may overflow where the quotient's doesn't.
#include "ad/ir/maths.h"
#include "ad/loops/invariance.h"
#include "ad/optimise/optimise.h"

static bool divides_by_invariant(const ir_inst *inst) {
  if (inst->op != IR_MATH || inst->math->opcode != LLVMFDiv || inst->flags & IR_SIDE_EFFECT ||
      !(inst->fast_math & LLVMFastMathAllowReciprocal))
    return false;
  const ir_inst *loop = inst->parent->owner, *divisor = inst->operands[1];
  return loop && loop->op == IR_LOOP && divisor->parent && !ad_is_in_loop(divisor, loop) &&
         ad_is_in_loop(inst->operands[0], loop);
}

static void multiply_instead(ad_context *ad, ir_inst *quotient) {
  ir_before(ad, quotient->parent->owner);
  ir_inst *reciprocal = ir_clone(ad, quotient);
  reciprocal->operands[0] = ir_constant(ad, LLVMConstReal(quotient->type, 1));
  reciprocal->fast_math &= ~(unsigned)(LLVMFastMathNoInfs | LLVMFastMathNoNaNs);
  quotient->operands[1] = reciprocal;
  quotient->math = ad_math_of_opcode(LLVMFMul);
}

void ad_hoist_reciprocals(ad_context *ad) {
  VEC_EACH (function, ad->functions)
    IR_WALK (inst, &function->body)
      if (function->is_active && divides_by_invariant(inst)) multiply_instead(ad, inst);
}
