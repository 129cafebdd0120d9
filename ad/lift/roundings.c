// Adding a constant so large that the sum has no bits left for a fraction is how fast exponentials and sines
// round. Taken for a plain sum it would have slope 1, and cancel the derivative of their reduced argument.
#include "ad/ir/maths.h"
#include "ad/lift/lift.h"

#include <math.h>
#include <string.h>

// The constant is 1 or 1.5 times the power of two at which the last bit is worth 1. A `double`'s may be 1.5
// times a lower one, to round to the step of a table.
static bool is_rounder(const ad_context *ad, const ir_inst *value) {
  enum { FLOAT_BITS = 24, DOUBLE_BITS = 53, LONG_DOUBLE_BITS = 64, TABLE_BITS = 12 };
  if (value->op == IR_SELECT) return is_rounder(ad, value->operands[1]) && is_rounder(ad, value->operands[2]);
  if (value->op == IR_MATH)
    return strcmp(value->math->name, "copysign") == 0 && is_rounder(ad, value->operands[0]);
  if (value->op != IR_CONSTANT || !LLVMIsAConstantFP(value->origin)) return false;
  LLVMBool inexact = false;
  int exponent = 0;
  const double fraction = fabs(frexp(LLVMConstRealGetDouble(value->origin, &inexact), &exponent));
  const int bits = value->type == ad->f32   ? FLOAT_BITS
                   : value->type == ad->f64 ? DOUBLE_BITS
                                            : LONG_DOUBLE_BITS;
  const int spare = value->type == ad->f64 && fraction == 0.75 ? TABLE_BITS : 0;
  return (fraction == 0.5 || fraction == 0.75) && exponent <= bits && exponent >= bits - spare;
}

static bool rounds(const ad_context *ad, const ir_inst *inst) {
  if (inst->op != IR_MATH) return false;
  if (inst->math->opcode == LLVMFAdd || inst->math->opcode == LLVMFSub)
    return is_rounder(ad, inst->operands[0]) || is_rounder(ad, inst->operands[1]);
  const bool fused = strcmp(inst->math->name, "fma") == 0 || strcmp(inst->math->name, "fmuladd") == 0;
  return fused && is_rounder(ad, inst->operands[2]);
}

void ad_stop_roundings(ad_context *ad, ir_function *function) {
  IR_WALK (inst, &function->body) {
    if (!rounds(ad, inst)) continue;
    ad->origin = inst->origin;
    ir_before(ad, inst);
    inst->fast_math = 0; // a barrier that kept LLVM from cancelling the constant may be gone
    ir_inst *sum = ir_clone(ad, inst);
    inst->math = ad_math_named("stop_gradient", strlen("stop_gradient"));
    inst->operands[0] = sum;
    inst->count = 1;
  }
}
