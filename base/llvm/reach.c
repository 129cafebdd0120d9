#include "base/llvm/reach.h"

bool reach_is_new(reach_search *s, void *thing) {
  if (map_get(&s->seen, thing)) return false;
  map_put(s->pool, &s->seen, thing, thing);
  return true;
}

void reach_value(reach_search *s, LLVMValueRef value) {
  if (!value || !LLVMIsAConstant(value) || (s->skips && s->skips(value))) return;
  if (reach_is_new(s, value)) VEC_PUSH(s->pool, s->found, value);
}

void reach_operands(reach_search *s, LLVMValueRef user) {
  for (int i = 0; i < LLVMGetNumOperands(user); i++) reach_value(s, LLVMGetOperand(user, (unsigned)i));
}

// A function's own operands include its personality.
void reach_all(reach_search *s) {
  VEC_EACH (value, s->found) {
    const value_list body = LLVMIsAFunction(value) ? value_instructions(s->pool, value) : (value_list){0};
    VEC_EACH (instruction, body) reach_operands(s, instruction);
    reach_operands(s, value);
  }
}

reach_search reach_from(pool *p, LLVMValueRef start, bool (*skips)(LLVMValueRef)) {
  reach_search search = {.pool = p, .skips = skips};
  reach_value(&search, start);
  reach_all(&search);
  return search;
}