// Bodies for the operations that stay calls for as long as a differentiation may follow. LLVM inlines them.
#include "ad/ir/maths.h"
#include "ad/lower/lower.h"
#include "base/abi/runtime.h"
#include "base/llvm/attributes.h"
#include "base/text.h"

#include <string.h>

static LLVMBuilderRef begin(ad_context *ad, LLVMValueRef function) {
  LLVMGlobalClearMetadata(function); // a declaration's debug information is invalid on a body
  LLVMSetLinkage(function, LLVMInternalLinkage);
  attribute_mark(function, "alwaysinline");
  LLVMPositionBuilderAtEnd(ad->builder, LLVMAppendBasicBlockInContext(ad->llvm, function, ""));
  return ad->builder;
}

static void define_math(ad_context *ad, LLVMValueRef function, const ad_math *row) {
  LLVMBuilderRef b = begin(ad, function);
  LLVMValueRef x = LLVMGetParam(function, 0), zero = LLVMConstNull(LLVMTypeOf(x));
  if (strcmp(row->name, "times") == 0) {
    LLVMValueRef y = LLVMGetParam(function, 1);
    LLVMValueRef either = LLVMBuildOr(b, LLVMBuildFCmp(b, LLVMRealOEQ, x, zero, ""),
                                      LLVMBuildFCmp(b, LLVMRealOEQ, y, zero, ""), "");
    x = LLVMBuildSelect(b, either, zero, LLVMBuildFMul(b, x, y, ""), "");
  }
  LLVMBuildRet(b, x);
}

// A long block starts on a line of the cache, so that no vector of it straddles two.
static LLVMValueRef gap_before(ad_context *ad, LLVMValueRef top, LLVMValueRef bytes) {
  enum { LINE = 64, LONG = 8 * LINE };
  LLVMBuilderRef b = ad->builder;
  LLVMValueRef mask = LLVMBuildSelect(b, LLVMBuildICmp(b, LLVMIntUGE, bytes, ad_word(ad, LONG), ""),
                                      ad_word(ad, LINE - 1), ad_word(ad, 0), "");
  return LLVMBuildAnd(b, LLVMBuildNeg(b, LLVMBuildPtrToInt(b, top, ad->i64, ""), ""), mask, "");
}

static void define_allocate(ad_context *ad, LLVMValueRef function) {
  LLVMBuilderRef b = begin(ad, function);
  LLVMValueRef bytes = LLVMGetParam(function, 0),
               head = ad_call_pure(ad, "adjit_rt_tape", ad->pointer, 0, NULL);
  LLVMValueRef top = LLVMBuildLoad2(b, ad->pointer, ad_field(ad, head, offsetof(rt_head, top)), "");
  LLVMValueRef limit = LLVMBuildLoad2(b, ad->pointer, ad_field(ad, head, offsetof(rt_head, limit)), "");
  LLVMValueRef room =
      LLVMBuildSub(b, LLVMBuildPtrToInt(b, limit, ad->i64, ""), LLVMBuildPtrToInt(b, top, ad->i64, ""), "");
  LLVMValueRef gap = gap_before(ad, top, bytes), block = LLVMBuildGEP2(b, ad->i8, top, &gap, 1, "");
  room = ad_call_intrinsic(ad, "llvm.usub.sat", 1, &ad->i64, AD_VALUES(room, gap));
  LLVMBasicBlockRef fits = ad_begin_if(ad, LLVMBuildICmp(b, LLVMIntUGE, bytes, room, ""));
  LLVMValueRef widest = gap_before(ad, LLVMConstIntToPtr(ad_word(ad, RT_ALIGNMENT), ad->pointer), bytes);
  LLVMValueRef grown =
      ad_call(ad, "adjit_rt_grow", ad->pointer,
              AD_VALUES(ad_call_intrinsic(ad, "llvm.uadd.sat", 1, &ad->i64, AD_VALUES(bytes, widest))));
  attribute_mark(grown, "cold");
  LLVMBuildRet(b, LLVMBuildGEP2(b, ad->i8, grown, (LLVMValueRef[]){gap_before(ad, grown, bytes)}, 1, ""));
  ad_end_if(ad, fits);
  LLVMValueRef spare = ad_word(ad, RT_ALIGNMENT - 1);
  LLVMValueRef rounded = LLVMBuildAnd(b, LLVMBuildAdd(b, bytes, spare, ""), LLVMConstNot(spare), "");
  LLVMBuildStore(b, LLVMBuildGEP2(b, ad->i8, block, &rounded, 1, ""),
                 ad_field(ad, head, offsetof(rt_head, top)));
  LLVMBuildRet(b, block);
}

void ad_define_helpers(ad_context *ad) {
  for (LLVMValueRef f = LLVMGetFirstFunction(ad->module); f; f = LLVMGetNextFunction(f)) {
    if (!LLVMIsDeclaration(f) || !text_starts_with(value_name(f), "adjit_")) continue;
    const ad_math *row = ad_math_of_function(f);
    if (row && row->traits & AD_ABSTRACT) define_math(ad, f, row);
    if (strcmp(value_name(f), "adjit_rt_allocate") == 0) define_allocate(ad, f);
    if (strcmp(value_name(f), AD_ORDER) == 0) LLVMBuildRet(begin(ad, f), ad_word(ad, 0));
  }
}
