// Questions about control flow, which LLVM's C API doesn't answer.
#include "ad/llvm/edit.h"

prep_blocks prep_predecessors(preparer *p, LLVMBasicBlockRef block) {
  prep_blocks predecessors = {0};
  for (LLVMUseRef use = LLVMGetFirstUse(LLVMBasicBlockAsValue(block)); use; use = LLVMGetNextUse(use))
    if (LLVMIsAInstruction(LLVMGetUser(use)))
      VEC_PUSH(p->pool, predecessors, LLVMGetInstructionParent(LLVMGetUser(use)));
  return predecessors;
}

static void include(preparer *p, prep_blocks *blocks, map *members, LLVMBasicBlockRef block) {
  if (prep_is_new(p, members, block)) VEC_PUSH(p->pool, *blocks, block);
}

prep_blocks prep_blocks_from(preparer *p, LLVMBasicBlockRef start, bool with_unwinding) {
  prep_blocks blocks = {0};
  map members = {0};
  include(p, &blocks, &members, start);
  VEC_EACH (block, blocks) {
    LLVMValueRef end = LLVMGetBasicBlockTerminator(block);
    const unsigned count = LLVMIsAInvokeInst(end) && !with_unwinding ? 1 : LLVMGetNumSuccessors(end);
    for (unsigned i = 0; i < count; i++) include(p, &blocks, &members, LLVMGetSuccessor(end, i));
  }
  return blocks;
}

prep_blocks prep_loop_blocks(preparer *p, cfg_edge edge, map *members) {
  prep_blocks blocks = {0};
  include(p, &blocks, members, edge.to);
  include(p, &blocks, members, edge.from);
  for (size_t i = 1; i < blocks.count; i++)
    PREP_EACH (predecessor, prep_predecessors(p, blocks.at[i])) include(p, &blocks, members, predecessor);
  return blocks;
}

LLVMValueRef prep_incoming(LLVMValueRef phi, LLVMBasicBlockRef from) {
  for (unsigned i = 0; i < LLVMCountIncoming(phi); i++)
    if (LLVMGetIncomingBlock(phi, i) == from) return LLVMGetIncomingValue(phi, i);
  return NULL;
}

value_list prep_phis(preparer *p, LLVMBasicBlockRef block) {
  value_list phis = {0};
  for (LLVMValueRef i = LLVMGetFirstInstruction(block); LLVMIsAPHINode(i); i = LLVMGetNextInstruction(i))
    VEC_PUSH(p->pool, phis, i);
  return phis;
}

void prep_force_branch(LLVMValueRef branch, LLVMBasicBlockRef target) {
  LLVMTypeRef truth = LLVMTypeOf(LLVMGetCondition(branch));
  LLVMSetCondition(branch, LLVMConstInt(truth, LLVMGetSuccessor(branch, 0) == target, false));
}

// It takes the edges from the keys of `sources`, or all if that is null.
static LLVMBasicBlockRef put_block_ahead(preparer *p, LLVMBasicBlockRef block, const map *sources) {
  LLVMBasicBlockRef fresh = LLVMInsertBasicBlockInContext(p->context, block, "");
  PREP_EACH (from, prep_predecessors(p, block)) {
    LLVMValueRef end = LLVMGetBasicBlockTerminator(from);
    for (unsigned i = 0; (!sources || map_get(sources, from)) && i < LLVMGetNumSuccessors(end); i++)
      if (LLVMGetSuccessor(end, i) == block) LLVMSetSuccessor(end, i, fresh);
  }
  prep_at_end(p, fresh);
  return fresh;
}

LLVMBasicBlockRef prep_split_off_start(preparer *p, LLVMValueRef instruction) {
  LLVMBasicBlockRef block = LLVMGetInstructionParent(instruction), start = put_block_ahead(p, block, NULL);
  for (LLVMValueRef i; (i = LLVMGetFirstInstruction(block)) != instruction;) {
    LLVMInstructionRemoveFromParent(i);
    LLVMInsertIntoBuilder(p->builder, i);
  }
  return start;
}

void prep_gather_edges(preparer *p, LLVMBasicBlockRef block, const map *sources) {
  LLVMBasicBlockRef gathering = put_block_ahead(p, block, sources);
  LLVMValueRef jump = LLVMBuildBr(p->builder, block);
  PREP_EACH (phi, prep_phis(p, block)) {
    prep_before(p, jump);
    LLVMValueRef gathered = LLVMBuildPhi(p->builder, LLVMTypeOf(phi), "");
    prep_before(p, phi);
    LLVMValueRef rest = LLVMBuildPhi(p->builder, LLVMTypeOf(phi), "");
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
      LLVMBasicBlockRef from = LLVMGetIncomingBlock(phi, i);
      LLVMAddIncoming(map_get(sources, from) ? gathered : rest,
                      (LLVMValueRef[]){LLVMGetIncomingValue(phi, i)}, &from, 1);
    }
    LLVMAddIncoming(rest, &gathered, &gathering, 1);
    prep_replace(phi, rest);
  }
}

bool prep_is_in(LLVMValueRef value, LLVMBasicBlockRef block) {
  return LLVMIsAInstruction(value) && LLVMGetInstructionParent(value) == block;
}

bool prep_find_counter(preparer *p, cfg_edge back_edge, cfg_counter *c) {
  return cfg_match_counter(p->layout, back_edge, c) && c->predicate == LLVMIntNE && c->stepped && c->step &&
         !c->sum && !c->extension && !c->is_narrowed && c->iv.scale == 1 &&
         !prep_is_in(c->limit, back_edge.from) && !prep_is_in(c->limit, back_edge.to);
}
