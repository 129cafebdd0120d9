// Matches a rule's signature with its function's. Registration and the thunks share this one reading.
#include "ad/extensions/rules/thunk.h"

LLVMTypeRef ad_type_at(LLVMValueRef function, unsigned i) {
  return i < LLVMCountParams(function) ? LLVMTypeOf(LLVMGetParam(function, i))
                                       : LLVMGetReturnType(LLVMGlobalGetValueType(function));
}

bool ad_may_be_active(LLVMValueRef function, unsigned i) {
  return ir_is_pointer(ad_type_at(function, i)) || ad_has_scalar(ad_type_at(function, i), ir_is_float);
}

ad_rule_operands ad_rule_convention(pool *p, const ad_rule *rule, LLVMValueRef function, adjit_part part) {
  ad_rule_operands list = {0};
  for (unsigned i = 0, count = LLVMCountParams(function); i <= count; i++) {
    if (i < count) VEC_PUSH(p, list, ((ad_rule_operand){AD_ARGUMENT, i}));
    if (rule->parameters[i].active) VEC_PUSH(p, list, ((ad_rule_operand){AD_COMPANION, i}));
  }
  if (part != ADJIT_WHOLE) VEC_PUSH(p, list, (ad_rule_operand){.kind = AD_RULE_TAPE});
  if (rule->native) VEC_PUSH(p, list, (ad_rule_operand){.kind = AD_RULE_CONTEXT});
  return list;
}

LLVMTypeRef ad_rule_type(pool *p, LLVMValueRef function, adjit_part part, ad_rule_operands list) {
  LLVMTypeRef result = ad_type_at(function, LLVMCountParams(function));
  LLVMContextRef llvm = LLVMGetTypeContext(result);
  LLVMTypeRef *types = POOL_ARRAY(p, LLVMTypeRef, list.count), *next = types;
  VEC_EACH (operand, list)
    *next++ = operand.kind == AD_ARGUMENT || operand.kind == AD_COMPANION_VALUE
                  ? ad_type_at(function, operand.of)
                  : LLVMPointerTypeInContext(llvm, 0);
  return LLVMFunctionType(part == ADJIT_REPLAY ? LLVMVoidTypeInContext(llvm) : result, types,
                          (unsigned)list.count, false);
}

// One lane of a companion that is only read may come by value: a parameter's tangent, or the result's seed.
static void take_values(pool *p, const ad_rule *rule, LLVMValueRef function, LLVMTypeRef type,
                        ad_rule_operands list) {
  LLVMTypeRef *types = POOL_ARRAY(p, LLVMTypeRef, list.count);
  LLVMGetParamTypes(type, types);
  for (size_t i = 0; i < list.count && rule->width == 1; i++)
    if (list.at[i].kind == AD_COMPANION && !ir_is_pointer(types[i]) &&
        (list.at[i].of == LLVMCountParams(function)) == ad_mode_is_reverse(rule->mode))
      list.at[i].kind = AD_COMPANION_VALUE;
}

// Moves a constant pointer parameter to one end of the list. False if it is no such thing.
static bool move_self(const ad_rule *rule, LLVMValueRef function, ad_rule_operands list, bool to_the_end) {
  const unsigned count = LLVMCountParams(function), self = to_the_end ? 0 : count - 1;
  if (!count || rule->parameters[self].active || !ir_is_pointer(ad_type_at(function, self))) return false;
  size_t at = 0;
  while (at < list.count && list.at[at].of != self) at++;
  if (at == list.count) return false;
  for (; to_the_end && at + 1 < list.count; at++) list.at[at] = list.at[at + 1];
  for (; !to_the_end && at; at--) list.at[at] = list.at[at - 1];
  list.at[at] = (ad_rule_operand){AD_ARGUMENT, self};
  return true;
}

bool ad_rule_fits(pool *p, const ad_rule *rule, LLVMValueRef function, adjit_part part, LLVMTypeRef type,
                  ad_rule_operands *found) {
  enum { IN_PLACE, FIRST_COMES_LAST, LAST_COMES_FIRST };
  for (int order = IN_PLACE; order <= LAST_COMES_FIRST; order++) {
    *found = ad_rule_convention(p, rule, function, part);
    if (found->count != LLVMCountParamTypes(type)) return false;
    if (order != IN_PLACE && !move_self(rule, function, *found, order == FIRST_COMES_LAST)) continue;
    take_values(p, rule, function, type, *found);
    if (ad_rule_type(p, function, part, *found) == type) return true;
  }
  return false;
}
