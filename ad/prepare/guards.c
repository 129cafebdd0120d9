// Finds the calls whose exception, thrown by compiled code, may have to pass a landing pad of the module.
#include "ad/prepare/catching.h"
#include "base/llvm/attributes.h"

bool catch_may_unwind(LLVMValueRef instruction) {
  return value_is_call(instruction) && !attribute_find(instruction, LLVMAttributeFunctionIndex, "nounwind");
}

// adjit's own functions throw nothing, and the lowered ones only raise the flag. A weak function, as one that
// is inactive or has a rule is by now, keeps the native convention.
static bool may_throw_for_real(LLVMValueRef call) {
  if (!catch_may_unwind(call) || LLVMIsAInlineAsm(LLVMGetCalledValue(call))) return false;
  LLVMValueRef callee = LLVMIsAFunction(LLVMGetCalledValue(call));
  if (!callee) return true;
  return (LLVMIsDeclaration(callee) || LLVMGetLinkage(callee) == LLVMWeakAnyLinkage) &&
         !LLVMGetIntrinsicID(callee) && !attribute_find(callee, LLVMAttributeFunctionIndex, "nounwind") &&
         !prep_starts_with_any(value_name(callee), "adjit_ " CATCH_PREFIX);
}

typedef struct {
  preparer *p;
  value_list calls; // that run within an invoke
  map seen;         // those, the functions that they lead to, and the types of those through pointers
} search;

static void enter(search *s, LLVMValueRef function) {
  if (!value_has_body(function) || !prep_is_new(s->p, &s->seen, function)) return;
  PREP_EACH (i, value_instructions(s->p->pool, function))
    if (catch_may_unwind(i) && prep_is_new(s->p, &s->seen, i)) VEC_PUSH(s->p->pool, s->calls, i);
}

value_list catch_calls_to_guard(preparer *p, value_list invokes) {
  search s = {.p = p};
  VEC_EACH (invoke, invokes)
    if (prep_is_new(p, &s.seen, invoke)) VEC_PUSH(p->pool, s.calls, invoke);
  value_list found = {0};
  VEC_EACH (call, s.calls) {
    if (prep_callee(call)) enter(&s, prep_callee(call));
    PREP_EACH (target, prep_new_targets(p, &s.seen, call))
      if (target != p->root) enter(&s, target);
    if (may_throw_for_real(call)) VEC_PUSH(p->pool, found, call);
  }
  return found;
}
