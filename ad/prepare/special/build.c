#include "ad/prepare/special/special.h"

LLVMValueRef special_as_double(preparer *p, LLVMValueRef real) {
  return LLVMBuildFPCast(p->builder, real, LLVMDoubleTypeInContext(p->context), "");
}

LLVMValueRef special_formula(preparer *p, const char *name, LLVMValueRef *operands, unsigned count) {
  return prep_call_named(p, pool_format(p->pool, "adjit.formula.%s", name),
                         LLVMDoubleTypeInContext(p->context), operands, count);
}

LLVMValueRef special_with_derivatives(preparer *p, LLVMValueRef value, LLVMValueRef formula) {
  LLVMValueRef operands[] = {value, LLVMBuildFPCast(p->builder, formula, LLVMTypeOf(value), "")};
  return special_call_ours(p, "adjit_value_of", operands, COUNT_OF(operands));
}

LLVMValueRef special_call_ours(preparer *p, const char *name, LLVMValueRef *arguments, unsigned count) {
  LLVMTypeRef type = LLVMTypeOf(arguments[0]);
  name = pool_format(p->pool, "%s%s", name, prep_libm_suffix(type));
  return prep_pure(prep_call_named(p, name, type, arguments, count));
}
