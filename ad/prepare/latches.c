// Optimisers copy the end of a loop's body into both sides of a branch: the counter's step, and perhaps its
// test, so that each side may leave for a place of its own. Such a loop has no trip count that we can see.
// This joins the copies again, and chooses between the exits after the loop.
#include "ad/prepare/passes.h"

enum { MAX_DEPTH = 3 };

typedef struct {
  LLVMBasicBlockRef latch, ends[2], exits[2];
  LLVMValueRef conditions[2];
  unsigned stays; // the successor of both ends that is the latch
} twins;

static bool is_arithmetic(LLVMValueRef value) {
  const LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
  return opcode == LLVMAdd || opcode == LLVMSub || opcode == LLVMICmp;
}

static bool are_equal(LLVMValueRef a, LLVMValueRef b, int depth) {
  if (a == b) return true;
  if (!is_arithmetic(a) || depth == MAX_DEPTH || LLVMGetInstructionOpcode(a) != LLVMGetInstructionOpcode(b) ||
      LLVMGetICmpPredicate(a) != LLVMGetICmpPredicate(b))
    return false;
  if (!LLVMIsAICmpInst(a) && (LLVMGetNSW(a) != LLVMGetNSW(b) || LLVMGetNUW(a) != LLVMGetNUW(b))) return false;
  return are_equal(LLVMGetOperand(a, 0), LLVMGetOperand(b, 0), depth + 1) &&
         are_equal(LLVMGetOperand(a, 1), LLVMGetOperand(b, 1), depth + 1);
}

// What both sides use is computed before they part, and so can be seen where they join.
static LLVMValueRef common_copy(preparer *p, LLVMValueRef a, LLVMValueRef b, map *copies) {
  if (a == b || map_get(copies, a)) return a == b ? a : map_get(copies, a);
  LLVMValueRef copy = LLVMInstructionClone(a);
  for (unsigned i = 0; i < 2; i++)
    LLVMSetOperand(copy, i, common_copy(p, LLVMGetOperand(a, i), LLVMGetOperand(b, i), copies));
  if (LLVMIsAICmpInst(copy)) LLVMSetICmpSameSign(copy, false);
  LLVMInsertIntoBuilder(p->builder, copy);
  map_put(p->pool, copies, a, copy);
  map_put(p->pool, copies, b, copy);
  return copy;
}

static void merge_equal_phis(preparer *p, LLVMBasicBlockRef block, map *copies) {
  const value_list phis = prep_phis(p, block);
  if (!phis.count || LLVMCountIncoming(phis.at[0]) != 2) return;
  LLVMBasicBlockRef sides[] = {LLVMGetIncomingBlock(phis.at[0], 0), LLVMGetIncomingBlock(phis.at[0], 1)};
  prep_before(p, LLVMGetNextInstruction(phis.at[phis.count - 1]));
  VEC_EACH (phi, phis) {
    LLVMValueRef first = prep_incoming(phi, sides[0]), second = prep_incoming(phi, sides[1]);
    if (are_equal(first, second, 0)) prep_replace(phi, common_copy(p, first, second, copies));
  }
}

static bool match_twins(preparer *p, cfg_edge back, twins *t) {
  LLVMValueRef jump = LLVMGetBasicBlockTerminator(back.from), before = LLVMGetPreviousInstruction(jump);
  if (!LLVMIsABranchInst(jump) || LLVMIsConditional(jump) || (before && !LLVMIsAPHINode(before)))
    return false;
  const prep_blocks ends = prep_predecessors(p, back.from);
  if (ends.count != 2) return false;
  map members = {0};
  prep_loop_blocks(p, back, &members);
  t->latch = back.from;
  for (int i = 0; i < 2; i++) {
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(t->ends[i] = ends.at[i]);
    if (!LLVMIsABranchInst(branch) || !LLVMIsConditional(branch)) return false;
    if (i == 0) t->stays = LLVMGetSuccessor(branch, 1) == t->latch;
    t->conditions[i] = LLVMGetCondition(branch);
    t->exits[i] = LLVMGetSuccessor(branch, !t->stays);
    if (map_get(&members, t->exits[i]) || prep_predecessors(p, t->exits[i]).count != 1) return false;
  }
  return are_equal(t->conditions[0], t->conditions[1], 0);
}

static LLVMValueRef new_phi(preparer *p, twins *t, LLVMValueRef first, LLVMValueRef second) {
  LLVMPositionBuilder(p->builder, t->latch, LLVMGetFirstInstruction(t->latch));
  LLVMValueRef phi = LLVMBuildPhi(p->builder, LLVMTypeOf(first), "");
  LLVMAddIncoming(phi, (LLVMValueRef[]){first, second}, t->ends, 2);
  return phi;
}

// What the next iteration gets from that side is often the very value that leaves the loop there.
static LLVMValueRef at_latch(preparer *p, twins *t, LLVMValueRef value, int side) {
  PREP_EACH (phi, prep_phis(p, t->latch))
    if (prep_incoming(phi, t->ends[side]) == value) return phi;
  LLVMValueRef none = LLVMGetPoison(LLVMTypeOf(value));
  return side ? new_phi(p, t, none, value) : new_phi(p, t, value, none);
}

static void join(preparer *p, twins *t, LLVMBasicBlockRef header) {
  map copies = {0};
  merge_equal_phis(p, t->latch, &copies);
  LLVMValueRef jump = LLVMGetBasicBlockTerminator(t->latch);
  for (int side = 0; side < 2; side++)
    PREP_EACH (phi, prep_phis(p, t->exits[side]))
      prep_replace(phi, at_latch(p, t, LLVMGetIncomingValue(phi, 0), side));
  LLVMTypeRef truth = LLVMTypeOf(t->conditions[0]);
  LLVMValueRef took_first = new_phi(p, t, LLVMConstAllOnes(truth), LLVMConstNull(truth));
  prep_before(p, jump);
  LLVMValueRef condition = common_copy(p, t->conditions[0], t->conditions[1], &copies);
  LLVMBasicBlockRef after = LLVMInsertBasicBlockInContext(p->context, t->exits[0], "");
  LLVMBuildCondBr(p->builder, condition, t->stays ? after : header, t->stays ? header : after);
  prep_replace(jump, NULL);
  prep_at_end(p, after);
  LLVMBuildCondBr(p->builder, took_first, t->exits[0], t->exits[1]);
  for (int side = 0; side < 2; side++) {
    prep_replace(LLVMGetBasicBlockTerminator(t->ends[side]), NULL);
    prep_at_end(p, t->ends[side]);
    LLVMBuildBr(p->builder, t->latch);
  }
}

// The function is in LLVM's normal forms, so all that leaves a loop passes through the phis of its exits.
static bool join_one(preparer *p, LLVMValueRef function) {
  PREP_EACH (edge, cfg_read(p->pool, function).back_edges) {
    twins t;
    if (match_twins(p, edge, &t)) {
      join(p, &t, edge.to);
      return true;
    }
    if (edge.from != edge.to) merge_equal_phis(p, edge.from, &(map){0});
  }
  return false;
}

void prep_join_latches(preparer *p) {
  enum { MAX_LOOPS = 64 }; // each takes a pass over its function
  PREP_EACH (function, prep_bodies(p))
    for (int i = 0; i < MAX_LOOPS && join_one(p, function); i++) prep_run(p, function, "loop-simplify,lcssa");
}
