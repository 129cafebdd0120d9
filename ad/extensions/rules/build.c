// Small helpers for building thunks.
#include "ad/extensions/rules/thunk.h"

ad_counted_loop ad_begin_loop(ad_context *ad, LLVMValueRef count) {
  LLVMBuilderRef b = ad->builder;
  LLVMBasicBlockRef before = LLVMGetInsertBlock(b), header = ad_new_block(ad);
  LLVMBuildBr(b, header);
  LLVMPositionBuilderAtEnd(b, header);
  LLVMValueRef index = LLVMBuildPhi(b, ad->i64, "");
  LLVMAddIncoming(index, (LLVMValueRef[]){ad_word(ad, 0)}, &before, 1);
  return (ad_counted_loop){index, ad_begin_if(ad, LLVMBuildICmp(b, LLVMIntSLT, index, count, ""))};
}

void ad_end_loop(ad_context *ad, ad_counted_loop loop) {
  LLVMValueRef next = LLVMBuildNSWAdd(ad->builder, loop.index, ad_word(ad, 1), "");
  LLVMAddIncoming(loop.index, &next, (LLVMBasicBlockRef[]){LLVMGetInsertBlock(ad->builder)}, 1);
  LLVMBuildBr(ad->builder, LLVMGetInstructionParent(loop.index));
  LLVMPositionBuilderAtEnd(ad->builder, loop.after);
}

LLVMValueRef ad_element(ad_context *ad, LLVMTypeRef type, LLVMValueRef array, LLVMValueRef index) {
  return LLVMBuildInBoundsGEP2(ad->builder, type, array, &index, 1, "");
}

LLVMValueRef ad_unless(ad_context *ad, LLVMValueRef condition, LLVMValueRef value) {
  return LLVMBuildSelect(ad->builder, condition, LLVMConstNull(LLVMTypeOf(value)), value, "");
}

LLVMValueRef ad_stand_in(ad_context *ad, LLVMValueRef pointer, LLVMValueRef bytes) {
  LLVMValueRef block = ad_call(ad, "adjit_rt_allocate", ad->pointer, 1, &bytes);
  return ad_unless(ad, LLVMBuildIsNull(ad->builder, pointer, ""), block);
}
