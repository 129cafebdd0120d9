// Gives the calls that are marked as guarded their landing pads: see base/abi/exceptions.h.
#include "base/abi/exceptions.h"
#include "base/llvm/attributes.h"
#include "jit/passes/passes.h"

#include <string.h>

static LLVMValueRef personality_of_cxx(LLVMModuleRef module) {
  static const char name[] = "__gxx_personality_v0";
  LLVMTypeRef type = LLVMFunctionType(LLVMInt32TypeInContext(LLVMGetModuleContext(module)), NULL, 0, true);
  return LLVMGetOrInsertFunction(module, name, strlen(name), type);
}

static LLVMValueRef invoke_like(pool *p, LLVMBuilderRef builder, LLVMValueRef call,
                                const LLVMBasicBlockRef ways[2]) {
  const unsigned count = LLVMGetNumArgOperands(call);
  LLVMValueRef *arguments = POOL_ARRAY(p, LLVMValueRef, count);
  for (unsigned i = 0; i < count; i++) arguments[i] = LLVMGetOperand(call, i);
  LLVMValueRef invoke = LLVMBuildInvoke2(builder, LLVMGetCalledFunctionType(call), LLVMGetCalledValue(call),
                                         arguments, count, ways[0], ways[1], "");
  LLVMSetInstructionCallConv(invoke, LLVMGetInstructionCallConv(call));
  attribute_copy(p, call, LLVMAttributeFunctionIndex, invoke, LLVMAttributeFunctionIndex);
  for (unsigned i = 0; i <= count; i++) attribute_copy(p, call, i, invoke, i);
  attribute_drop_text(invoke, EXCEPTION_GUARD);
  return invoke;
}

static void keep_exception(pool *p, LLVMBuilderRef builder, LLVMModuleRef module) {
  LLVMContextRef context = LLVMGetModuleContext(module);
  LLVMTypeRef parts[] = {LLVMPointerTypeInContext(context, 0), LLVMInt32TypeInContext(context)};
  LLVMValueRef pad = LLVMBuildLandingPad(builder, LLVMStructTypeInContext(context, parts, 2, false),
                                         personality_of_cxx(module), 1, "");
  LLVMAddClause(pad, LLVMConstNull(parts[0]));
  LLVMValueRef exception = LLVMBuildExtractValue(builder, pad, 0, "");
  value_build_call(p, builder, "adjit_exception_keep", LLVMVoidTypeInContext(context), &exception, 1);
}

static void guard(pool *p, LLVMBuilderRef builder, LLVMModuleRef module, LLVMValueRef call) {
  LLVMContextRef context = LLVMGetModuleContext(module);
  LLVMBasicBlockRef after = LLVMGetInstructionParent(call);
  value_split_before(p, builder, call);
  LLVMBasicBlockRef ways[] = {LLVMInsertBasicBlockInContext(context, after, ""),
                              LLVMInsertBasicBlockInContext(context, after, "")};
  LLVMValueRef invoke = invoke_like(p, builder, call, ways);
  LLVMPositionBuilderAtEnd(builder, ways[0]);
  LLVMBuildBr(builder, after);
  LLVMPositionBuilderAtEnd(builder, ways[1]);
  keep_exception(p, builder, module);
  LLVMBuildBr(builder, after);
  if (LLVMGetFirstUse(call)) {
    LLVMPositionBuilderBefore(builder, call);
    LLVMValueRef result = LLVMBuildPhi(builder, LLVMTypeOf(call), "");
    LLVMAddIncoming(result, (LLVMValueRef[]){invoke, LLVMConstNull(LLVMTypeOf(call))}, ways, 2);
    LLVMReplaceAllUsesWith(call, result);
  }
  LLVMInstructionEraseFromParent(call);
}

void jit_guard_calls(pool *p, LLVMModuleRef module) {
  if (!LLVMGetNamedFunction(module, "adjit_exception_take")) return;
  LLVMBuilderRef builder = jit_builder(p, module);
  value_list calls = jit_calls(p, module);
  VEC_EACH (call, calls)
    if (LLVMIsACallInst(call) && attribute_text(call, EXCEPTION_GUARD)) guard(p, builder, module, call);
}
