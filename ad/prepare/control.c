// Leaves reducible control flow made of two-way branches, with one return and loops in their normal forms.
#include "ad/prepare/passes.h"

// A cycle has a second way in if the function's entry reaches its end without passing its start.
static bool is_irreducible(preparer *p, LLVMValueRef function) {
  LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(function);
  prep_edges edges = prep_back_edges(p, function);
  VEC_EACH (edge, edges) {
    map members = {0};
    prep_loop_blocks(p, edge, &members);
    if (map_get(&members, entry)) return true;
  }
  return false;
}

static unsigned count_returns(LLVMValueRef function) {
  unsigned count = 0;
  for (LLVMBasicBlockRef b = LLVMGetFirstBasicBlock(function); b; b = LLVMGetNextBasicBlock(b))
    count += LLVMIsAReturnInst(LLVMGetBasicBlockTerminator(b)) != NULL;
  return count;
}

void prep_normalise_control(preparer *p) {
  prep_run(p, NULL, "function(lower-switch,unreachableblockelim)");
  value_list bodies = prep_bodies(p);
  VEC_EACH (function, bodies) {
    // Each only where it is needed: one also joins all failure paths, and the other splits every latch.
    if (count_returns(function) > 1) prep_run(p, function, "mergereturn");
    // fix-irreducible miscompiles critical edges.
    if (is_irreducible(p, function)) prep_run(p, function, "break-crit-edges,fix-irreducible");
  }
  prep_run(p, NULL, "function(loop(loop-rotate),loop-simplify,lcssa)");
  prep_join_latches(p);
}
