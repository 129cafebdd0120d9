// Gives loads and stores back the alignment that they are known to have. Without it, the analysis of memory
// would not know where, among other bytes, a number starts.
#include "ad/prepare/passes.h"
#include "base/llvm/flang.h"

static bool is_in_aligned_variable(const preparer *p, LLVMValueRef pointer, unsigned alignment) {
  for (;; pointer = LLVMGetOperand(pointer, 0)) {
    if (LLVMIsAAllocaInst(pointer) || LLVMIsAGlobalVariable(pointer))
      return LLVMGetAlignment(pointer) >= alignment;
    if (!value_is_offset(pointer) || LLVMGetNumOperands(pointer) != 2) return false;
    LLVMValueRef index = LLVMGetOperand(pointer, 1);
    const uint64_t steps = LLVMIsAConstantInt(index) ? (uint64_t)LLVMConstIntGetSExtValue(index) : 1;
    if (steps * LLVMABISizeOfType(p->layout, LLVMGetGEPSourceElementType(pointer)) % alignment) return false;
  }
}

static unsigned natural_alignment(LLVMTypeRef type) {
  const LLVMTypeKind kind = LLVMGetTypeKind(value_lane_type(type));
  return kind == LLVMFloatTypeKind ? 4 : kind == LLVMDoubleTypeKind || kind == LLVMPointerTypeKind ? 8 : 1;
}

// LLVM drops it where it moves an access to a variable out of a loop. flang copies descriptors and derived
// types with none, and the loads that LLVM makes of those copies have none either.
void prep_restore_alignment(preparer *p) {
  const bool is_always_natural = flang_versions_of(p->pool, p->module).alone;
  PREP_EACH (access, prep_instructions(p)) {
    const bool stores = LLVMIsAStoreInst(access);
    if (!stores && !LLVMIsALoadInst(access)) continue;
    const unsigned natural = natural_alignment(LLVMTypeOf(stores ? LLVMGetOperand(access, 0) : access));
    if (LLVMGetAlignment(access) < natural &&
        (is_always_natural || is_in_aligned_variable(p, LLVMGetOperand(access, stores), natural)))
      LLVMSetAlignment(access, natural);
  }
}
