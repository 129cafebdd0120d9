// Variables, parameters and instructions that a program calls inactive: their numbers go through
// `adjit_stop_gradient`.
#include "ad/enzyme/site.h"
#include "base/llvm/attributes.h"

#include <string.h>

static const char inactive[] = "enzyme_inactive";

static LLVMValueRef stopped(marking *m, LLVMValueRef value) {
  value_list scalars = ad_unpacked(&m->ad, value);
  VEC_EACH_INDEXED (scalar, i, scalars)
    if (ir_is_float(LLVMTypeOf(scalar)))
      scalars.at[i] = ad_call_pure(&m->ad, "adjit_stop_gradient", LLVMTypeOf(scalar), 1, &scalar);
  return ad_pack(&m->ad, LLVMTypeOf(value), &scalars.at);
}

void mark_stop_uses(marking *m, LLVMValueRef value, LLVMValueRef place) {
  if (!mark_holds_floats(LLVMTypeOf(value))) return;
  const value_list users = value_users(m->p.pool, value);
  while (LLVMIsAPHINode(place)) place = LLVMGetNextInstruction(place);
  prep_before(&m->p, place);
  LLVMValueRef constant = stopped(m, value);
  VEC_EACH (user, users)
    for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(user); i++)
      if (LLVMGetOperand(user, i) == value) LLVMSetOperand(user, i, constant);
}

// A store or a call stops what it is given, and any instruction its result.
void mark_stop_instruction(marking *m, LLVMValueRef inst) {
  const unsigned given = value_is_call(inst) ? LLVMGetNumArgOperands(inst) : LLVMIsAStoreInst(inst) != NULL;
  for (unsigned i = 0; i < given; i++) {
    prep_before(&m->p, inst);
    if (mark_holds_floats(LLVMTypeOf(LLVMGetOperand(inst, i))))
      LLVMSetOperand(inst, i, stopped(m, LLVMGetOperand(inst, i)));
  }
  if (LLVMGetNextInstruction(inst)) mark_stop_uses(m, inst, LLVMGetNextInstruction(inst));
}

void mark_stop_accesses(marking *m, LLVMValueRef address) {
  PREP_EACH (user, value_users(m->p.pool, address)) {
    if (LLVMIsAGetElementPtrInst(user) || LLVMIsAConstantExpr(user) ||
        prep_calls_prefixed(user, "llvm.threadlocal.address"))
      mark_stop_accesses(m, user);
    if (LLVMIsALoadInst(user) || LLVMIsAStoreInst(user)) mark_stop_instruction(m, user);
  }
}

void mark_stop_inactive_values(marking *m, LLVMValueRef function) {
  const value_list body = value_instructions(m->p.pool, function);
  for (unsigned i = 0; body.count && i < LLVMCountParams(function); i++) {
    if (!LLVMGetStringAttributeAtIndex(function, i + 1, inactive, strlen(inactive))) continue;
    LLVMValueRef parameter = LLVMGetParam(function, i);
    if (ir_is_pointer(LLVMTypeOf(parameter))) mark_stop_accesses(m, parameter);
    mark_stop_uses(m, parameter, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function)));
  }
  const unsigned kind = value_metadata_kind(m->p.context, inactive);
  VEC_EACH (inst, body)
    if (LLVMGetMetadata(inst, kind) || (value_is_call(inst) && attribute_text(inst, inactive)))
      mark_stop_instruction(m, inst);
}
