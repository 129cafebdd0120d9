// The guards on the results of a bracket: see ad/extensions/rules/guards.h.
#include "ad/extensions/rules/guards.h"
#include "ad/solvers/bracket.h"
#include "base/llvm/attributes.h"

const char *bracket_refusal(marking *m, LLVMValueRef where) {
  const char *line = value_place(m->p.pool, where);
  return pool_format(
      m->p.pool,
      "cannot differentiate '%s'%s%s: a loop has narrowed a bracket by comparing active values, "
      "so its steps give the result no derivative, and adjit found no equation that does; pass "
      "the result to adjit_root or adjit_extremum, or to adjit_stop_gradient if it needs none",
      m->ad.request->function, line ? " at " : "", line ? line : "");
}

LLVMValueRef bracket_add_guard(marking *m, const char *message) {
  LLVMTypeRef types[AD_GUARD_OPERANDS] = {m->ad.f64, m->ad.i1, m->ad.f64, m->ad.pointer};
  LLVMValueRef guard =
      prep_start_function(&m->p, "adjit.bracket", LLVMFunctionType(m->ad.f64, types, COUNT_OF(types), false));
  LLVMBuildRet(m->p.builder, LLVMGetParam(guard, AD_GUARDED_VALUE));
  attribute_set_text(guard, AD_GUARD, message);
  attribute_set_text(guard, AD_OPAQUE, "");
  attribute_make_pure(guard);
  return guard;
}
