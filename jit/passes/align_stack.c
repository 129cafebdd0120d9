// LLVM's code generator stores a call's arguments as if the top of the stack were aligned for them. After an
// alloca of a run-time size, it is only as aligned as that alloca asks.
#include "base/llvm/attributes.h"
#include "jit/llvm/host.h"
#include "jit/passes/passes.h"

#include <llvm-c/Target.h>

static unsigned larger(unsigned a, unsigned b) { return a > b ? a : b; }

static unsigned alignment_on_stack(LLVMModuleRef module, LLVMValueRef call, unsigned argument) {
  LLVMTargetDataRef layout = LLVMGetModuleDataLayout(module);
  if (attribute_byval_type(call, argument)) return attribute_byval_alignment(layout, call, argument);
  LLVMTypeRef type = LLVMTypeOf(LLVMGetOperand(call, argument));
  const unsigned whole = LLVMTypeIsSized(type) ? LLVMABIAlignmentOfType(layout, type) : 1;
  return whole < JIT_HOST_WIDEST_REGISTER_BYTES ? whole : JIT_HOST_WIDEST_REGISTER_BYTES;
}

static void align_in(pool *p, LLVMModuleRef module, LLVMValueRef function) {
  value_list all = value_instructions(p, function), moving = {0};
  VEC_EACH (alloca, all)
    if (LLVMIsAAllocaInst(alloca) && !jit_is_fixed_alloca(alloca)) VEC_PUSH(p, moving, alloca);
  if (!moving.count) return;
  unsigned needed = 1;
  VEC_EACH (call, all) {
    if (!(LLVMIsACallInst(call) || LLVMIsAInvokeInst(call)) || LLVMIsAIntrinsicInst(call)) continue;
    for (unsigned i = 0; i < LLVMGetNumArgOperands(call); i++)
      needed = larger(needed, alignment_on_stack(module, call, i));
  }
  VEC_EACH (alloca, moving) LLVMSetAlignment(alloca, larger(needed, LLVMGetAlignment(alloca)));
}

void jit_align_stack(pool *p, LLVMModuleRef module) {
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) align_in(p, module, f);
}
