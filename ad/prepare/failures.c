// Leaves only the declarations of shared functions that can run only on the way to a failure, where no
// derivative passes. Through its vtables, Rust's panic reaches a hundred thousand instructions.
#include "ad/prepare/passes.h"
#include "base/llvm/attributes.h"
#include "base/llvm/marks.h"
#include "base/llvm/reach.h"

typedef struct {
  preparer *p;
  reach_search needed;   // which has also seen blocks, and the types of calls through pointers
  reach_search in_sight; // what the root refers to, on any path
} search;

// The host or a constructor may have left any shared function's address in memory. That isn't assumed of one
// that is here for the sake of a failure, or any formatting of text would bring in that of backtraces.
static void need_targets(search *s, LLVMValueRef call) {
  PREP_EACH (f, prep_new_targets(s->p, &s->needed.seen, call))
    if (value_is_shared(f) && !map_get(&s->in_sight.seen, f)) reach_value(&s->needed, f);
}

static void search_returning_blocks(search *s, LLVMValueRef function) {
  prep_blocks blocks = {0};
  for (LLVMBasicBlockRef b = LLVMGetFirstBasicBlock(function); b; b = LLVMGetNextBasicBlock(b))
    if (LLVMIsAReturnInst(LLVMGetBasicBlockTerminator(b))) VEC_PUSH(s->p->pool, blocks, b);
  VEC_EACH (block, blocks) {
    if (!reach_is_new(&s->needed, block)) continue;
    for (LLVMValueRef i = LLVMGetFirstInstruction(block); i; i = LLVMGetNextInstruction(i)) {
      reach_operands(&s->needed, i);
      need_targets(s, i);
    }
    PREP_EACH (predecessor, prep_predecessors(s->p, block)) VEC_PUSH(s->p->pool, blocks, predecessor);
  }
}

void prep_drop_failure_code(preparer *p) {
  // A function that throws doesn't return, and yet the call may go on.
  if (LLVMGetNamedFunction(p->module, "__cxa_begin_catch")) return;
  search s = {p, {.pool = p->pool}, reach_from(p->pool, p->root, NULL)};
  reach_value(&s.needed, p->root);
  VEC_EACH (value, s.needed.found) {
    if (LLVMIsAFunction(value))
      search_returning_blocks(&s, value);
    else
      reach_operands(&s.needed, value);
  }
  PREP_EACH (function, prep_bodies(p)) {
    if (!value_is_shared(function) || map_get(&s.needed.seen, function)) continue;
    prep_move_body(p, function, "unused", LLVMGlobalGetValueType(function));
    LLVMSetLinkage(function, LLVMExternalLinkage);
    attribute_set_text(function, MARK_ONLY_FOR_FAILURES, "");
  }
}
