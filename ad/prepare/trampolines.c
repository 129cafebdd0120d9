// A pointer to an internal procedure is a trampoline: code on the stack that adds the host's frame to the
// arguments. LLVM removes most of them. Each that is left in the root becomes a function, which finds that
// frame in a variable of the thread. Elsewhere, recursion might need several frames at once.
#include "ad/prepare/fortran.h"
#include "base/llvm/attributes.h"

enum { CODE, PROCEDURE, FRAME }; // the operands of llvm.init.trampoline

static LLVMValueRef address_of(preparer *p, LLVMValueRef variable) {
  return prep_call_intrinsic(p, "llvm.threadlocal.address", &variable, 1);
}

// flang passes the frame last.
static LLVMValueRef make_stub(preparer *p, LLVMValueRef procedure, LLVMValueRef variable) {
  const unsigned count = LLVMCountParams(procedure);
  LLVMTypeRef type = LLVMGlobalGetValueType(procedure), *types = POOL_ARRAY(p->pool, LLVMTypeRef, count);
  LLVMValueRef *arguments = POOL_ARRAY(p->pool, LLVMValueRef, count);
  LLVMGetParamTypes(type, types);
  LLVMValueRef stub = prep_start_function(p, pool_format(p->pool, "%s.bound", value_name(procedure)),
                                          LLVMFunctionType(LLVMGetReturnType(type), types, count - 1, false));
  LLVMGetParams(stub, arguments);
  arguments[count - 1] = LLVMBuildLoad2(p->builder, p->pointer, address_of(p, variable), "");
  LLVMValueRef call = prep_call(p, procedure, arguments, count);
  prep_copy_attributes(p, procedure, call, count);
  value_build_return(p->builder, call);
  return stub;
}

static bool lower(preparer *p, LLVMValueRef start) {
  LLVMValueRef procedure = LLVMIsAFunction(LLVMGetOperand(start, PROCEDURE));
  if (prep_function_of(start) != p->root || !procedure || !LLVMIsAAllocaInst(LLVMGetOperand(start, CODE)) ||
      !attribute_find(procedure, LLVMCountParams(procedure), "nest"))
    return false;
  LLVMValueRef variable = LLVMAddGlobal(p->module, p->pointer, "host.frame");
  LLVMSetInitializer(variable, LLVMConstNull(p->pointer));
  LLVMSetLinkage(variable, LLVMInternalLinkage);
  LLVMSetThreadLocal(variable, true);
  LLVMValueRef stub = make_stub(p, procedure, variable);
  PREP_EACH (user, value_users(p->pool, LLVMGetOperand(start, CODE)))
    if (prep_calls_prefixed(user, "llvm.adjust.trampoline")) prep_replace(user, stub);
  prep_before(p, start);
  LLVMBuildStore(p->builder, LLVMGetOperand(start, FRAME), address_of(p, variable));
  prep_replace(start, NULL);
  return true;
}

bool prep_lower_trampolines(preparer *p) {
  LLVMValueRef intrinsic = LLVMGetNamedFunction(p->module, "llvm.init.trampoline");
  bool changed = false;
  PREP_EACH (start, prep_calls_of(p, intrinsic)) changed |= lower(p, start);
  return changed;
}
