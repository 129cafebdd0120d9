// Where `x == 1.0` holds, LLVM writes 1.0 for x, which has the same value and has lost its derivative. So
// while it simplifies, tests for equality see their operands only through a call.
#include "ad/prepare/passes.h"
#include "base/llvm/attributes.h"
#include "base/text.h"

static const char concealer[] = "adjit.concealed.";

static bool tests_equality(LLVMValueRef instruction) {
  if (!LLVMIsAFCmpInst(instruction)) return false;
  LLVMRealPredicate predicate = LLVMGetFCmpPredicate(instruction);
  return predicate == LLVMRealOEQ || predicate == LLVMRealUEQ || predicate == LLVMRealONE ||
         predicate == LLVMRealUNE;
}

static LLVMValueRef conceal(preparer *p, LLVMValueRef value) {
  LLVMTypeRef type = LLVMTypeOf(value);
  const char *name = pool_format(p->pool, "%s%d.%d.%u", concealer, (int)LLVMGetTypeKind(type),
                                 (int)LLVMGetTypeKind(value_lane_type(type)), prep_lane_count(type));
  LLVMValueRef call = prep_pure(prep_call_named(p, name, type, &value, 1));
  attribute_mark(LLVMGetCalledValue(call), "speculatable");
  return call;
}

void prep_conceal_equalities(preparer *p) {
  PREP_EACH (test, prep_instructions(p)) {
    if (!tests_equality(test)) continue;
    prep_before(p, test);
    for (unsigned i = 0; i < 2; i++)
      if (!LLVMIsConstant(LLVMGetOperand(test, i)))
        LLVMSetOperand(test, i, conceal(p, LLVMGetOperand(test, i)));
  }
}

void prep_reveal_equalities(preparer *p) {
  for (LLVMValueRef function = LLVMGetFirstFunction(p->module), next; function; function = next) {
    next = LLVMGetNextFunction(function);
    if (!text_starts_with(value_name(function), concealer)) continue;
    PREP_EACH (call, prep_calls_of(p, function)) prep_replace(call, LLVMGetOperand(call, 0));
    if (!LLVMGetFirstUse(function)) LLVMDeleteFunction(function);
  }
}
