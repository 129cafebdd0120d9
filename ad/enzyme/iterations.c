// `__enzyme_iter(n, k)` is n + k times the order. The order stays a call for as long as a differentiation may
// follow, and each adds 1 to it.
#include "ad/enzyme/site.h"
#include "ad/extensions/rules/rules.h"
#include "ad/lower/lower.h"

LLVMValueRef mark_grown_count(marking *m, LLVMValueRef count, LLVMValueRef growth) {
  LLVMBuilderRef b = m->p.builder;
  LLVMTypeRef type = LLVMTypeOf(count);
  LLVMValueRef order = ad_call_pure(&m->ad, AD_ORDER, m->p.i64, 0, NULL);
  if (ir_is_float(type))
    return LLVMBuildFAdd(b, count, LLVMBuildFMul(b, growth, LLVMBuildSIToFP(b, order, type, ""), ""), "");
  return LLVMBuildAdd(b, count, LLVMBuildMul(b, growth, mark_convert(m, order, type), ""), "");
}

void ad_raise_order(ad_context *ad) {
  LLVMValueRef order = LLVMGetNamedFunction(ad->module, AD_ORDER);
  const value_list bodies = order ? ad_differentiated_bodies(ad) : (value_list){0};
  VEC_EACH (body, bodies)
    PREP_EACH (call, value_instructions(ad->pool, body)) {
      if (prep_callee(call) != order) continue;
      LLVMPositionBuilderBefore(ad->builder, call);
      LLVMValueRef later =
          ad->has_later_order ? ad_call_pure(ad, AD_ORDER, ad->i64, 0, NULL) : ad_word(ad, 0);
      prep_replace(call, LLVMBuildAdd(ad->builder, later, ad_word(ad, 1), ""));
    }
  LLVMSetCurrentDebugLocation2(ad->builder, NULL);
}
