// Questions about control flow, which LLVM's C API doesn't answer.
#include "ad/llvm/edit.h"

#include <llvm-c/DebugInfo.h>

prep_blocks prep_predecessors(preparer *p, LLVMBasicBlockRef block) {
  prep_blocks predecessors = {0};
  for (LLVMUseRef use = LLVMGetFirstUse(LLVMBasicBlockAsValue(block)); use; use = LLVMGetNextUse(use))
    if (LLVMIsAInstruction(LLVMGetUser(use)))
      VEC_PUSH(p->pool, predecessors, LLVMGetInstructionParent(LLVMGetUser(use)));
  return predecessors;
}

typedef struct visit {
  struct visit *parent;
  LLVMBasicBlockRef block;
  unsigned next;
  bool finished;
} visit;

static visit *enter(preparer *p, map *visits, visit *parent, LLVMBasicBlockRef block) {
  visit *v = POOL_NEW(p->pool, visit);
  *v = (visit){.parent = parent, .block = block};
  map_put(p->pool, visits, block, v);
  return v;
}

prep_edges prep_back_edges(preparer *p, LLVMValueRef function) {
  prep_edges edges = {0};
  map visits = {0};
  for (visit *v = enter(p, &visits, NULL, LLVMGetEntryBasicBlock(function)); v;) {
    LLVMValueRef terminator = LLVMGetBasicBlockTerminator(v->block);
    if (v->next == LLVMGetNumSuccessors(terminator)) {
      v->finished = true;
      v = v->parent;
      continue;
    }
    prep_edge edge = {v->block, LLVMGetSuccessor(terminator, v->next++)};
    const visit *target = map_get(&visits, edge.to);
    if (!target)
      v = enter(p, &visits, v, edge.to);
    else if (!target->finished)
      VEC_PUSH(p->pool, edges, edge);
  }
  return edges;
}

static void include(preparer *p, prep_blocks *blocks, map *members, LLVMBasicBlockRef block) {
  if (map_get(members, block)) return;
  map_put(p->pool, members, block, block);
  VEC_PUSH(p->pool, *blocks, block);
}

prep_blocks prep_loop_blocks(preparer *p, prep_edge edge, map *members) {
  prep_blocks blocks = {0};
  include(p, &blocks, members, edge.to);
  include(p, &blocks, members, edge.from);
  for (size_t i = 1; i < blocks.count; i++) {
    prep_blocks predecessors = prep_predecessors(p, blocks.at[i]);
    VEC_EACH (predecessor, predecessors) include(p, &blocks, members, predecessor);
  }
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

static bool is_in(LLVMValueRef value, LLVMBasicBlockRef block) {
  return LLVMIsAInstruction(value) && LLVMGetInstructionParent(value) == block;
}

// The constant that an instruction adds to its first operand, or 0.
static int64_t constant_step(preparer *p, LLVMValueRef next) {
  bool adds = LLVMIsAInstruction(next) && LLVMGetInstructionOpcode(next) == LLVMAdd;
  bool moves = LLVMIsAGetElementPtrInst(next) && LLVMGetGEPSourceElementType(next) == p->i8 &&
               LLVMGetNumOperands(next) == 2;
  LLVMValueRef step = adds || moves ? LLVMIsAConstantInt(LLVMGetOperand(next, 1)) : NULL;
  if (!step || LLVMGetTypeKind(LLVMTypeOf(step)) != LLVMIntegerTypeKind) return 0;
  return LLVMGetIntTypeWidth(LLVMTypeOf(step)) <= 64 ? LLVMConstIntGetSExtValue(step) : 0;
}

static bool counts_with(preparer *p, prep_edge edge, unsigned side, prep_counter *c) {
  c->next = LLVMGetOperand(c->test, side);
  c->limit = LLVMGetOperand(c->test, !side);
  c->step = constant_step(p, c->next);
  if (!c->step || is_in(c->limit, edge.from) || is_in(c->limit, edge.to)) return false;
  c->phi = LLVMIsAPHINode(LLVMGetOperand(c->next, 0));
  if (!c->phi || !is_in(c->phi, edge.to) || LLVMCountIncoming(c->phi) != 2) return false;
  c->before = LLVMGetIncomingBlock(c->phi, LLVMGetIncomingBlock(c->phi, 0) == edge.from);
  c->start = prep_incoming(c->phi, c->before);
  return prep_incoming(c->phi, edge.from) == c->next;
}

bool prep_find_counter(preparer *p, prep_edge back_edge, prep_counter *c) {
  LLVMValueRef branch = LLVMIsABranchInst(LLVMGetBasicBlockTerminator(back_edge.from));
  if (!branch || !LLVMIsConditional(branch)) return false;
  unsigned leaving = LLVMGetSuccessor(branch, 0) == back_edge.to;
  c->exit = LLVMGetSuccessor(branch, leaving);
  c->test = LLVMIsAICmpInst(LLVMGetCondition(branch));
  if (!c->test || c->exit == back_edge.to || LLVMGetSuccessor(branch, !leaving) != back_edge.to) return false;
  if (LLVMGetICmpPredicate(c->test) != (leaving ? LLVMIntNE : LLVMIntEQ)) return false;
  return counts_with(p, back_edge, 0, c) || counts_with(p, back_edge, 1, c);
}
