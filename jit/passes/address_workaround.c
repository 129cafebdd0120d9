// At its lowest level of effort, LLVM's code generator looks through the casts that make an address, even
// one from a float, and then takes a vector register's number for a general one's. Optimisers do move
// pointers as floats, when they copy a struct as a vector. A `freeze` stops that search.
#include "jit/passes/passes.h"

void jit_work_around_addresses(pool *p, LLVMModuleRef module) {
  LLVMBuilderRef builder = jit_builder(p, module);
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) {
    value_list all = value_instructions(p, f);
    VEC_EACH (cast, all) {
      if (!LLVMIsAIntToPtrInst(cast) || !LLVMIsABitCastInst(LLVMGetOperand(cast, 0))) continue;
      LLVMPositionBuilderBefore(builder, cast);
      LLVMSetCurrentDebugLocation2(builder, NULL);
      LLVMSetOperand(cast, 0, LLVMBuildFreeze(builder, LLVMGetOperand(cast, 0), ""));
    }
  }
}
