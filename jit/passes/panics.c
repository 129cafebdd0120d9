// Under -Cpanic=abort a panic would end the host. Here it first tries to unwind to adjit's own handler. Such
// code has no destructors to run on the way, and the entry frees what it had allocated.
#include "base/abi/exceptions.h"
#include "base/text.h"
#include "jit/passes/passes.h"

#include <string.h>

// Rust's own library keeps some landing pads, whose tables take it that no call of theirs unwinds.
static void pass_every_frame(LLVMBuilderRef builder, LLVMValueRef personality) {
  LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(personality));
  LLVMTypeRef result = LLVMGetReturnType(LLVMGlobalGetValueType(personality));
  if (result != LLVMInt32TypeInContext(context)) return;
  LLVMPositionBuilderAtEnd(builder,
                           LLVMInsertBasicBlockInContext(context, LLVMGetEntryBasicBlock(personality), ""));
  LLVMSetCurrentDebugLocation2(builder, NULL);
  LLVMBuildRet(builder, LLVMConstInt(result, _URC_CONTINUE_UNWIND, false));
}

void jit_raise_panics(pool *p, LLVMModuleRef program) {
  value_list starts = {0}, personalities = {0};
  for (LLVMValueRef f = LLVMGetFirstFunction(program); f; f = LLVMGetNextFunction(f)) {
    if (!value_has_body(f)) continue;
    if (text_starts_with(value_name(f), "rust_eh_personality")) VEC_PUSH(p, personalities, f);
    if (!strstr(value_name(f), "__rust_start_panic")) continue;
    if (!LLVMIsAUnreachableInst(LLVMGetBasicBlockTerminator(LLVMGetEntryBasicBlock(f)))) return; // it unwinds
    VEC_PUSH(p, starts, f);
  }
  if (!starts.count) return;
  LLVMBuilderRef builder = jit_builder(p, program);
  VEC_EACH (start, starts) {
    LLVMPositionBuilderBefore(builder, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(start)));
    value_build_call(p, builder, "adjit_exception_panic",
                     LLVMVoidTypeInContext(LLVMGetModuleContext(program)), NULL, 0);
  }
  VEC_EACH (personality, personalities) pass_every_frame(builder, personality);
}
