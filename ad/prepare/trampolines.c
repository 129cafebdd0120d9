// A pointer to an internal procedure is a trampoline: code on the stack that adds the host's frame to the
// arguments. LLVM removes most of them. Each that is left in the root becomes a function, which finds that
// frame in a variable of the thread. Elsewhere, recursion might need several frames at once.
#include "ad/prepare/fortran.h"
#include "base/llvm/attributes.h"
#include "base/text.h"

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
  LLVMValueRef stub = LLVMAddFunction(p->module, pool_format(p->pool, "%s.bound", value_name(procedure)),
                                      LLVMFunctionType(LLVMGetReturnType(type), types, count - 1, false));
  LLVMSetLinkage(stub, LLVMInternalLinkage);
  LLVMGetParams(stub, arguments);
  prep_at_end(p, LLVMAppendBasicBlockInContext(p->context, stub, ""));
  arguments[count - 1] = LLVMBuildLoad2(p->builder, p->pointer, address_of(p, variable), "");
  LLVMValueRef call = prep_call(p, procedure, arguments, count);
  prep_copy_attributes(p, procedure, call, count);
  value_build_return(p->builder, call);
  return stub;
}

static bool lower(preparer *p, LLVMValueRef start) {
  LLVMValueRef procedure = LLVMIsAFunction(LLVMGetOperand(start, PROCEDURE));
  if (LLVMGetBasicBlockParent(LLVMGetInstructionParent(start)) != p->root || !procedure ||
      !LLVMIsAAllocaInst(LLVMGetOperand(start, CODE)) ||
      !attribute_find(procedure, LLVMCountParams(procedure), "nest"))
    return false;
  LLVMValueRef variable = LLVMAddGlobal(p->module, p->pointer, "host.frame");
  LLVMSetInitializer(variable, LLVMConstNull(p->pointer));
  LLVMSetLinkage(variable, LLVMInternalLinkage);
  LLVMSetThreadLocal(variable, true);
  LLVMValueRef stub = make_stub(p, procedure, variable);
  value_list users = value_users(p->pool, LLVMGetOperand(start, CODE));
  VEC_EACH (user, users)
    if (prep_callee(user) && text_starts_with(value_name(prep_callee(user)), "llvm.adjust.trampoline"))
      prep_replace(user, stub);
  prep_before(p, start);
  LLVMBuildStore(p->builder, LLVMGetOperand(start, FRAME), address_of(p, variable));
  prep_replace(start, NULL);
  return true;
}

bool prep_lower_trampolines(preparer *p) {
  LLVMValueRef intrinsic = LLVMGetNamedFunction(p->module, "llvm.init.trampoline");
  value_list starts = intrinsic ? prep_calls_of(p, intrinsic) : (value_list){0};
  bool changed = false;
  VEC_EACH (start, starts) changed |= lower(p, start);
  return changed;
}
