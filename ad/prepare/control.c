// Leaves reducible control flow made of two-way branches, with one return and loops in their normal forms.
#include "ad/prepare/passes.h"

static unsigned count_returns(LLVMValueRef function) {
  unsigned count = 0;
  for (LLVMBasicBlockRef b = LLVMGetFirstBasicBlock(function); b; b = LLVMGetNextBasicBlock(b))
    count += LLVMIsAReturnInst(LLVMGetBasicBlockTerminator(b)) != NULL;
  return count;
}

void prep_normalise_control(preparer *p) {
  prep_run(p, NULL, "function(lower-switch,unreachableblockelim)");
  PREP_EACH (function, prep_bodies(p)) {
    // Each only where it is needed: one also joins all failure paths, and the other splits every latch.
    if (count_returns(function) > 1) prep_run(p, function, "mergereturn");
    // fix-irreducible miscompiles critical edges.
    if (cfg_read(p->pool, function).irreducible) prep_run(p, function, "break-crit-edges,fix-irreducible");
  }
  prep_run(p, NULL, "function(loop(loop-rotate),loop-simplify,lcssa)");
  prep_join_latches(p);
}
