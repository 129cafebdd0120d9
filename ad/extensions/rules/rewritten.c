// An optimiser knows libm's functions, and may have turned a call into other arithmetic before its rule could
// apply, as it turns pow(x, 2) into a product.
#include "ad/extensions/rules/rule.h"
#include "ad/ir/maths.h"
#include "base/llvm/attributes.h"
#include "base/llvm/inlining.h"
#include "base/text.h"

#include <string.h>

static bool is_among(const char *names, const ad_math *row) { return text_list_has(names, ' ', row->name); }

static bool is_one(LLVMValueRef value) {
  return LLVMIsAConstantFP(value) && LLVMConstRealGetDouble(value, &(LLVMBool){0}) == 1;
}

// Whether the instruction is what LLVM makes of some calls of the function, whose row is given.
static bool is_trace(LLVMValueRef inst, LLVMValueRef function, const ad_math *row) {
  const LLVMOpcode opcode = LLVMGetInstructionOpcode(inst);
  if (opcode == LLVMFMul) return is_among("pow", row) && LLVMGetOperand(inst, 0) == LLVMGetOperand(inst, 1);
  if (opcode == LLVMFDiv) return is_among("pow", row) && is_one(LLVMGetOperand(inst, 0));
  LLVMValueRef callee = value_is_call(inst) ? LLVMIsAFunction(LLVMGetCalledValue(inst)) : NULL;
  if (!callee) return false;
  if (strstr(value_name(callee), "sincos")) return is_among("sin cos", row);
  const ad_math *called = ad_math_of_function(callee);
  if (called != row) return called && is_among("pow", row) && is_among("sqrt cbrt exp2 exp10 powi", called);
  return LLVMGetTypeKind(value_lane_type(LLVMTypeOf(inst))) == LLVMFloatTypeKind &&
         LLVMGetTypeKind(LLVMGetReturnType(LLVMGlobalGetValueType(function))) != LLVMFloatTypeKind;
}

// These calls may leave nothing behind: pow(x, 1) is x, and under fast-math so is exp(log(x)). That keeps the
// true derivative, so it matters only to a rule that sets out to differ from it.
static bool may_vanish(LLVMValueRef inst, const ad_math *row) {
  return LLVMCanValueUseFastMathFlags(inst) &&
         (is_among("pow fabs copysign fmin fmax fma ldexp fmod", row) ||
          (LLVMGetFastMathFlags(inst) & LLVMFastMathAllowReassoc && !(row->traits & AD_STEPS)));
}

bool ad_may_have_rewritten(pool *p, LLVMValueRef body, LLVMValueRef function, bool differs) {
  const ad_math *row = LLVMIsDeclaration(function) ? ad_math_of_function(function) : NULL;
  if (!row || !value_has_body(body) || attribute_text(body, "no-builtins") ||
      attribute_text(body, pool_format(p, "no-builtin-%s", value_name(function))))
    return false;
  const bool optimised = inlining_was_optimised(body);
  const value_list instructions = value_instructions(p, body);
  VEC_EACH (inst, instructions) {
    if (LLVMGetInstructionOpcode(inst) == LLVMFRem && is_among("fmod", row)) return true; // clang's own doing
    if (optimised && (is_trace(inst, function, row) || (differs && may_vanish(inst, row)))) return true;
  }
  return false;
}
