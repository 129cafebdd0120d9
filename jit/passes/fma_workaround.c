// LLVM's code generator rewrites `fma(a, b, c * d) + e` as `fma(a, b, fma(c, d, e))`. If the block computes
// that already, it keeps the outer sum as well, and so adds `e` twice. It makes the attempt only on a sum
// that may be both fused and regrouped, so each sum keeps just the one liberty that it can use.
#include "base/text.h"
#include "jit/passes/passes.h"

#include <llvm-c/DebugInfo.h>

static bool is_product_for_one_use(LLVMValueRef value) {
  return LLVMIsAInstruction(value) && LLVMGetInstructionOpcode(value) == LLVMFMul &&
         !LLVMGetNextUse(LLVMGetFirstUse(value));
}

static LLVMFastMathFlags needless_liberty(LLVMValueRef instruction) {
  const LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
  if (opcode == LLVMFAdd || opcode == LLVMFSub) {
    const bool fuses = is_product_for_one_use(LLVMGetOperand(instruction, 0)) ||
                       is_product_for_one_use(LLVMGetOperand(instruction, 1));
    return fuses ? LLVMFastMathAllowReassoc : LLVMFastMathAllowContract;
  }
  // The code generator makes sums of these, with the same flags.
  const char *callee = opcode == LLVMCall ? value_name(LLVMGetCalledValue(instruction)) : "";
  if (text_starts_with(callee, "llvm.vector.reduce.fadd.")) return LLVMFastMathAllowContract;
  const bool fused = text_starts_with(callee, "llvm.fma.") || text_starts_with(callee, "llvm.fmuladd.");
  return fused ? LLVMFastMathAllowReassoc : LLVMFastMathNone;
}

// LLVM's C API can add flags to an instruction, but can't take any away.
static void replace_flags(LLVMBuilderRef builder, LLVMValueRef old, LLVMFastMathFlags flags) {
  const bool is_call = LLVMIsACallInst(old);
  const unsigned count = is_call ? LLVMGetNumArgOperands(old) : 2;
  LLVMValueRef operands[3] = {0};
  for (unsigned i = 0; i < count; i++) operands[i] = LLVMGetOperand(old, i);
  LLVMPositionBuilderBefore(builder, old);
  LLVMSetCurrentDebugLocation2(builder, LLVMInstructionGetDebugLoc(old));
  LLVMValueRef fresh =
      is_call ? LLVMBuildCall2(builder, LLVMGetCalledFunctionType(old), LLVMGetCalledValue(old), operands,
                               count, "")
              : LLVMBuildBinOp(builder, LLVMGetInstructionOpcode(old), operands[0], operands[1], "");
  if (LLVMIsAInstruction(fresh)) LLVMSetFastMathFlags(fresh, flags);
  LLVMReplaceAllUsesWith(old, fresh);
  LLVMInstructionEraseFromParent(old);
}

void jit_work_around_fma(pool *p, LLVMModuleRef module) {
  const LLVMFastMathFlags both = LLVMFastMathAllowReassoc | LLVMFastMathAllowContract;
  LLVMBuilderRef builder = jit_builder(p, module);
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) {
    value_list all = value_instructions(p, f);
    VEC_EACH (instruction, all) {
      if (!LLVMCanValueUseFastMathFlags(instruction)) continue;
      const LLVMFastMathFlags flags = LLVMGetFastMathFlags(instruction),
                              needless = needless_liberty(instruction);
      if (needless && (flags & both) == both) replace_flags(builder, instruction, flags & ~needless);
    }
  }
}
