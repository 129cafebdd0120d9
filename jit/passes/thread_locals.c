// Each function that uses a thread-local variable asks the runtime for its address.
#include "base/llvm/attributes.h"
#include "jit/passes/passes.h"
#include "jit/runtime/thread_storage.h"

#include <llvm-c/Target.h>

static LLVMValueRef ask_for_address(pool *p, LLVMBuilderRef builder, LLVMValueRef variable) {
  LLVMModuleRef module = LLVMGetGlobalParent(variable);
  LLVMTypeRef pointer = LLVMTypeOf(variable);
  if (LLVMIsDeclaration(variable)) { // the host's own: dlsym gives the calling thread's copy
    LLVMValueRef name = LLVMBuildGlobalString(builder, value_name(variable), "");
    return value_build_call(p, builder, JIT_HOST_THREAD_ADDRESS, pointer, &name, 1);
  }
  LLVMTargetDataRef layout = LLVMGetModuleDataLayout(module);
  LLVMTypeRef size = LLVMInt64TypeInContext(LLVMGetModuleContext(module));
  LLVMValueRef owner = LLVMGetNamedGlobal(module, "__dso_handle");
  LLVMValueRef arguments[] = {
      owner ? owner : LLVMAddGlobal(module, size, "__dso_handle"), variable,
      LLVMConstInt(size, LLVMABISizeOfType(layout, LLVMGlobalGetValueType(variable)), false),
      LLVMConstInt(size, LLVMPreferredAlignmentOfGlobal(layout, variable), false)};
  return value_build_call(p, builder, JIT_THREAD_ADDRESS, pointer, arguments, COUNT_OF(arguments));
}

static LLVMValueRef locate(pool *p, LLVMBuilderRef builder, LLVMValueRef variable, void *unused) {
  (void)unused;
  LLVMValueRef address = ask_for_address(p, builder, variable);
  attribute_make_pure(address);
  return address;
}

void jit_lower_thread_locals(pool *p, LLVMModuleRef module) {
  for (LLVMValueRef variable = LLVMGetFirstGlobal(module); variable; variable = LLVMGetNextGlobal(variable)) {
    if (!LLVMIsThreadLocal(variable)) continue;
    if (LLVMIsDeclaration(variable) && LLVMGetFirstUse(variable) && !jit_process_symbol(value_name(variable)))
      pool_fail(p, ADJIT_NOT_FOUND,
                "the thread-local variable '%s' is defined neither in the program nor in "
                "the process; add the IR that defines it",
                value_name(variable));
    jit_relocate(p, variable, locate, NULL);
    LLVMSetThreadLocal(variable, false);
    LLVMSetUnnamedAddress(variable, LLVMNoUnnamedAddr); // its address is the key to the threads' copies
  }
}
