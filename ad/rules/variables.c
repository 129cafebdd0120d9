// A rule covers its function's arguments and nothing else.
#include "ad/memory.h"
#include "ad/rules/thunk.h"

typedef struct {
  pool *pool;
  VEC(LLVMValueRef) values;
  map seen;
} search;

static void reach_operands(search *s, LLVMValueRef user) {
  for (int i = 0; i < LLVMGetNumOperands(user); i++) {
    LLVMValueRef operand = LLVMGetOperand(user, (unsigned)i);
    if (!LLVMIsAConstant(operand) || map_get(&s->seen, operand)) continue;
    map_put(s->pool, &s->seen, operand, operand);
    VEC_PUSH(s->pool, s->values, operand);
  }
}

static void reach_body(search *s, LLVMValueRef function) {
  for (LLVMBasicBlockRef b = LLVMGetFirstBasicBlock(function); b; b = LLVMGetNextBasicBlock(b))
    for (LLVMValueRef i = LLVMGetFirstInstruction(b); i; i = LLVMGetNextInstruction(i)) reach_operands(s, i);
}

void ad_check_rule(ad_context *ad, const ad_outside *row, LLVMValueRef call) {
  LLVMValueRef function = ((const ad_chosen_rule *)row)->function;
  search s = {.pool = ad->pool};
  VEC_PUSH(ad->pool, s.values, function);
  VEC_EACH (value, s.values) (LLVMIsAFunction(value) ? reach_body : reach_operands)(&s, value);
  VEC_EACH (global, ad->memory->globals)
    if (map_get(&s.seen, global->origin) && ad_is_active(ad, global))
      AD_REFUSE(ad, call,
                "'%s' uses the active variable '%s', which its custom rule can't cover; pass the variable as "
                "an argument",
                value_name(function), value_name(global->origin));
}
