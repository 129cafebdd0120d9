// Turns computed gotos into switches: each label's address becomes a small number.
#include "ad/prepare/passes.h"

// A shared table holds the addresses in another copy of the function, so this copy needs its own.
static void own_tables(preparer *p, LLVMValueRef constant) {
  PREP_EACH (user, value_users(p->pool, constant)) {
    if (LLVMIsAGlobalVariable(user))
      LLVMSetLinkage(user, LLVMInternalLinkage);
    else if (LLVMIsAConstant(user))
      own_tables(p, user);
  }
}

// An address, even an unused one, stops inlining, and goes away only with its block. So it is handed to a
// block that is then deleted. Without its terminator, the label's successors keep it in their phis.
static void forget_address(preparer *p, LLVMBasicBlockRef label) {
  LLVMBasicBlockRef spare = LLVMInsertBasicBlockInContext(p->context, label, "");
  LLVMValueRef terminator = LLVMGetBasicBlockTerminator(label);
  LLVMInstructionRemoveFromParent(terminator);
  LLVMReplaceAllUsesWith(LLVMBasicBlockAsValue(label), LLVMBasicBlockAsValue(spare));
  prep_at_end(p, label);
  LLVMInsertIntoBuilder(p->builder, terminator);
  value_retarget(p->pool, spare, label);
  LLVMDeleteBasicBlock(spare);
}

static LLVMValueRef number_of(preparer *p, map *numbers, LLVMBasicBlockRef label) {
  LLVMValueRef number = map_get(numbers, label);
  if (number) return number;
  number = LLVMConstInt(p->i64, numbers->count + 1, false);
  map_put(p->pool, numbers, label, number);
  LLVMValueRef address = LLVMBlockAddress(LLVMGetBasicBlockParent(label), label);
  own_tables(p, address);
  LLVMReplaceAllUsesWith(address, LLVMConstIntToPtr(number, LLVMTypeOf(address)));
  forget_address(p, label);
  return number;
}

// The switch has the same edges as the branch, so no phi changes. A label may be listed twice.
static void lower_branch(preparer *p, map *numbers, LLVMValueRef branch) {
  unsigned count = LLVMGetNumSuccessors(branch);
  for (unsigned i = 0; i < count; i++) number_of(p, numbers, LLVMGetSuccessor(branch, i));
  prep_before(p, branch);
  if (count == 0) {
    LLVMBuildUnreachable(p->builder);
  } else {
    LLVMValueRef target = LLVMBuildPtrToInt(p->builder, LLVMGetOperand(branch, 0), p->i64, "");
    LLVMValueRef choice = LLVMBuildSwitch(p->builder, target, LLVMGetSuccessor(branch, 0), count - 1);
    map listed = {0};
    for (unsigned i = 1; i < count; i++) {
      LLVMBasicBlockRef label = LLVMGetSuccessor(branch, i);
      LLVMValueRef never = LLVMConstInt(p->i64, UINT64_MAX - i, false);
      LLVMAddCase(choice, prep_is_new(p, &listed, label) ? map_get(numbers, label) : never, label);
    }
  }
  LLVMInstructionEraseFromParent(branch);
}

void prep_lower_indirect_branches(preparer *p) {
  map numbers = {0};
  PREP_EACH (instruction, prep_instructions(p)) {
    if (LLVMIsACallBrInst(instruction))
      prep_refuse(p, instruction, "inline assembly jumps to a label", "branch on its result instead");
    if (LLVMIsAIndirectBrInst(instruction)) lower_branch(p, &numbers, instruction);
  }
}
