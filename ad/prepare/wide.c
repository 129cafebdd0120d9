// LLVM may hold a vector of floats as one wide integer. Lifting sees through the shifts that take it apart,
// but not through a phi, a select, a freeze or memory, so those become vectors again.
#include "ad/prepare/passes.h"

static unsigned wide_bits(LLVMValueRef value) {
  LLVMTypeRef type = LLVMTypeOf(value);
  const unsigned bits = LLVMGetTypeKind(type) == LLVMIntegerTypeKind ? LLVMGetIntTypeWidth(type) : 0;
  return bits > 64 && bits % 32 == 0 ? bits : 0;
}

static bool moves_bits(LLVMValueRef value) {
  const LLVMOpcode op = LLVMGetInstructionOpcode(value);
  return op == LLVMBitCast || op == LLVMTrunc || op == LLVMZExt || op == LLVMShl || op == LLVMLShr ||
         op == LLVMOr || op == LLVMPHI || op == LLVMSelect || op == LLVMFreeze || op == LLVMExtractElement;
}

// Of the floats that an integer's bits come from or become. With none nearby, words will do, and a pair of
// words can stay whole (0).
static unsigned lane_bits(preparer *p, LLVMValueRef integer) {
  enum { FURTHEST = 256 };
  value_list web = {0};
  map seen = {0};
  VEC_PUSH(p->pool, web, integer);
  for (size_t next = 0; next < web.count && next < FURTHEST; next++) {
    LLVMValueRef value = web.at[next];
    if (LLVMIsAConstant(value) || !prep_is_new(p, &seen, value)) continue;
    const LLVMTypeKind kind = LLVMGetTypeKind(value_lane_type(LLVMTypeOf(value)));
    if (kind == LLVMDoubleTypeKind || kind == LLVMFloatTypeKind) return kind == LLVMDoubleTypeKind ? 64 : 32;
    for (int i = 0; moves_bits(value) && i < LLVMGetNumOperands(value); i++)
      VEC_PUSH(p->pool, web, LLVMGetOperand(value, (unsigned)i));
    for (LLVMUseRef use = LLVMGetFirstUse(value); use; use = LLVMGetNextUse(use))
      if (moves_bits(LLVMGetUser(use))) VEC_PUSH(p->pool, web, LLVMGetUser(use));
  }
  return wide_bits(integer) > 128 ? 64 : 0;
}

static LLVMValueRef vector_phi(preparer *p, LLVMValueRef phi, LLVMTypeRef type) {
  LLVMValueRef vector = LLVMBuildPhi(p->builder, type, "");
  for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
    LLVMBasicBlockRef from = LLVMGetIncomingBlock(phi, i);
    LLVMValueRef value = prep_incoming(vector, from); // a block may lead here more than once
    prep_before(p, LLVMGetBasicBlockTerminator(from));
    if (!value) value = LLVMBuildBitCast(p->builder, LLVMGetIncomingValue(phi, i), type, "");
    LLVMAddIncoming(vector, &value, &from, 1);
  }
  LLVMValueRef first = phi;
  while (LLVMIsAPHINode(first) || LLVMIsALandingPadInst(first)) first = LLVMGetNextInstruction(first);
  prep_before(p, first);
  return vector;
}

static LLVMValueRef as_vector(preparer *p, LLVMValueRef inst, LLVMTypeRef type) {
  if (LLVMIsAPHINode(inst)) return vector_phi(p, inst, type);
  LLVMBuilderRef b = p->builder;
  LLVMValueRef first = LLVMGetOperand(inst, 0);
  if (LLVMIsAFreezeInst(inst)) return LLVMBuildFreeze(b, LLVMBuildBitCast(b, first, type, ""), "");
  if (LLVMIsASelectInst(inst)) {
    LLVMValueRef if_true = LLVMBuildBitCast(b, LLVMGetOperand(inst, 1), type, "");
    return LLVMBuildSelect(b, first, if_true, LLVMBuildBitCast(b, LLVMGetOperand(inst, 2), type, ""), "");
  }
  LLVMValueRef vector = LLVMBuildLoad2(b, type, first, "");
  LLVMSetAlignment(vector, LLVMGetAlignment(inst));
  return vector;
}

static LLVMValueRef split(preparer *p, LLVMValueRef inst) {
  const bool accesses = LLVMIsALoadInst(inst) || LLVMIsAStoreInst(inst);
  if (accesses ? LLVMGetVolatile(inst) || LLVMGetOrdering(inst)
               : !LLVMIsAPHINode(inst) && !LLVMIsASelectInst(inst) && !LLVMIsAFreezeInst(inst))
    return NULL;
  LLVMValueRef integer = LLVMIsAStoreInst(inst) ? LLVMGetOperand(inst, 0) : inst;
  const unsigned lane = wide_bits(integer) ? lane_bits(p, integer) : 0;
  if (!lane || wide_bits(integer) % lane) return NULL;
  LLVMTypeRef type = LLVMVectorType(LLVMIntTypeInContext(p->context, lane), wide_bits(integer) / lane);
  if (integer == inst) return LLVMBuildBitCast(p->builder, as_vector(p, inst, type), LLVMTypeOf(inst), "");
  LLVMSetOperand(inst, 0, LLVMBuildBitCast(p->builder, integer, type, ""));
  return NULL;
}

void prep_split_wide_integers(preparer *p) { prep_rewrite(p, split); }
