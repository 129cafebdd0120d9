// Leaves only the declarations of shared functions that can run only on the way to a failure, where no
// derivative passes. Through its vtables, Rust's panic reaches a hundred thousand instructions.
#include "ad/prepare/passes.h"

typedef struct {
  preparer *p;
  value_list needed; // functions and constants
  map seen;          // those, and the types of calls through pointers
  map in_sight;      // what the root refers to, on any path
} search;

static void need(search *s, LLVMValueRef value) {
  if (!LLVMIsAConstant(value) || map_get(&s->seen, value)) return;
  map_put(s->p->pool, &s->seen, value, value);
  VEC_PUSH(s->p->pool, s->needed, value);
}

static void need_operands(search *s, LLVMValueRef user) {
  for (int i = 0; i < LLVMGetNumOperands(user); i++) need(s, LLVMGetOperand(user, (unsigned)i));
}

static bool is_shared(LLVMValueRef function) {
  return LLVMGetLinkage(function) == LLVMAvailableExternallyLinkage;
}

// The host or a constructor may have left any shared function's address in memory. That isn't assumed of one
// that is here for the sake of a failure, or any formatting of text would bring in that of backtraces.
static void need_targets(search *s, LLVMValueRef call) {
  LLVMTypeRef type = LLVMGetCalledFunctionType(call);
  if (prep_callee(call) || map_get(&s->seen, type)) return;
  map_put(s->p->pool, &s->seen, type, type);
  for (LLVMValueRef f = LLVMGetFirstFunction(s->p->module); f; f = LLVMGetNextFunction(f))
    if (is_shared(f) && LLVMGlobalGetValueType(f) == type && !map_get(&s->in_sight, f)) need(s, f);
}

static void search_returning_blocks(search *s, LLVMValueRef function) {
  prep_blocks blocks = {0};
  for (LLVMBasicBlockRef b = LLVMGetFirstBasicBlock(function); b; b = LLVMGetNextBasicBlock(b))
    if (LLVMIsAReturnInst(LLVMGetBasicBlockTerminator(b))) VEC_PUSH(s->p->pool, blocks, b);
  VEC_EACH (block, blocks) {
    if (map_get(&s->seen, block)) continue;
    map_put(s->p->pool, &s->seen, block, block);
    for (LLVMValueRef i = LLVMGetFirstInstruction(block); i; i = LLVMGetNextInstruction(i)) {
      need_operands(s, i);
      if (LLVMIsACallInst(i) || LLVMIsAInvokeInst(i)) need_targets(s, i);
    }
    prep_blocks predecessors = prep_predecessors(s->p, block);
    VEC_EACH (predecessor, predecessors) VEC_PUSH(s->p->pool, blocks, predecessor);
  }
}

static map find_in_sight(preparer *p) {
  search s = {.p = p};
  need(&s, p->root);
  VEC_EACH (value, s.needed) {
    const value_list body = LLVMIsAFunction(value) ? value_instructions(p->pool, value) : (value_list){0};
    VEC_EACH (instruction, body) need_operands(&s, instruction);
    need_operands(&s, value);
  }
  return s.seen;
}

void prep_drop_failure_code(preparer *p) {
  // A function that throws doesn't return, and yet the call may go on.
  if (LLVMGetNamedFunction(p->module, "__cxa_begin_catch")) return;
  search s = {.p = p, .in_sight = find_in_sight(p)};
  need(&s, p->root);
  VEC_EACH (value, s.needed) (LLVMIsAFunction(value) ? search_returning_blocks : need_operands)(&s, value);
  value_list bodies = prep_bodies(p);
  VEC_EACH (function, bodies) {
    if (!is_shared(function) || map_get(&s.seen, function)) continue;
    prep_move_body(p, function, "unused", LLVMGlobalGetValueType(function));
    LLVMSetLinkage(function, LLVMExternalLinkage);
  }
}
