#include "ad/llvm/build.h"
#include "base/llvm/attributes.h"

#include <string.h>

LLVMBasicBlockRef ad_new_block(ad_context *ad) {
  return LLVMAppendBasicBlockInContext(ad->llvm, LLVMGetBasicBlockParent(LLVMGetInsertBlock(ad->builder)),
                                       "");
}

LLVMBasicBlockRef ad_begin_if(ad_context *ad, LLVMValueRef condition) {
  LLVMBasicBlockRef then = ad_new_block(ad), join = ad_new_block(ad);
  LLVMBuildCondBr(ad->builder, condition, then, join);
  LLVMPositionBuilderAtEnd(ad->builder, then);
  return join;
}

void ad_end_if(ad_context *ad, LLVMBasicBlockRef join) {
  if (!LLVMGetBasicBlockTerminator(LLVMGetInsertBlock(ad->builder))) LLVMBuildBr(ad->builder, join);
  LLVMPositionBuilderAtEnd(ad->builder, join);
}

LLVMValueRef ad_field(const ad_context *ad, LLVMValueRef record, size_t offset) {
  return LLVMBuildInBoundsGEP2(ad->builder, ad->i8, record,
                               &(LLVMValueRef){LLVMConstInt(ad->i64, offset, false)}, 1, "");
}

LLVMValueRef ad_call(ad_context *ad, const char *name, LLVMTypeRef result, size_t count,
                     LLVMValueRef *arguments) {
  LLVMTypeRef *types = POOL_ARRAY(ad->pool, LLVMTypeRef, count);
  for (size_t i = 0; i < count; i++) types[i] = LLVMTypeOf(arguments[i]);
  LLVMTypeRef type =
      LLVMFunctionType(result ? result : LLVMVoidTypeInContext(ad->llvm), types, (unsigned)count, false);
  LLVMValueRef call = LLVMBuildCall2(ad->builder, type, ad_declare(ad, name, result, count, types), arguments,
                                     (unsigned)count, "");
  attribute_mark(call, "nounwind");
  return call;
}

LLVMValueRef ad_call_pure(ad_context *ad, const char *stem, LLVMTypeRef type, size_t count,
                          LLVMValueRef *arguments) {
  const char *suffix = type == ad->f64 || !ir_is_float(type) ? "" : type == ad->f32 ? "f" : "l";
  if (ir_is_float(type) && ir_size(ad, type) < 4) {
    for (size_t i = 0; i < count; i++)
      if (LLVMTypeOf(arguments[i]) == type)
        arguments[i] = LLVMBuildFPExt(ad->builder, arguments[i], ad->f32, "");
    return LLVMBuildFPTrunc(ad->builder, ad_call_pure(ad, stem, ad->f32, count, arguments), type, "");
  }
  if (LLVMGetTypeKind(type) == LLVMFP128TypeKind) suffix = "f128";
  LLVMValueRef call = ad_call(ad, pool_format(ad->pool, "%s%s", stem, suffix), type, count, arguments);
  attribute_make_pure(call);
  return call;
}

LLVMValueRef ad_call_intrinsic(ad_context *ad, const char *name, size_t overloads, LLVMTypeRef *types,
                               size_t count, LLVMValueRef *arguments) {
  LLVMValueRef function =
      LLVMGetIntrinsicDeclaration(ad->module, LLVMLookupIntrinsicID(name, strlen(name)), types, overloads);
  return LLVMBuildCall2(ad->builder, LLVMGlobalGetValueType(function), function, arguments, (unsigned)count,
                        "");
}

int64_t ad_count_elements(LLVMTypeRef type) {
  switch (LLVMGetTypeKind(type)) {
  case LLVMVoidTypeKind: return 0;
  case LLVMVectorTypeKind: return LLVMGetVectorSize(type);
  case LLVMArrayTypeKind: return (int64_t)LLVMGetArrayLength2(type);
  case LLVMStructTypeKind: return LLVMCountStructElementTypes(type);
  default: return -1;
  }
}

LLVMTypeRef ad_element_type(LLVMTypeRef type, int64_t i) {
  return LLVMGetTypeKind(type) == LLVMStructTypeKind ? LLVMStructGetTypeAtIndex(type, (unsigned)i)
                                                     : LLVMGetElementType(type);
}

bool ad_has_scalar(LLVMTypeRef type, bool (*is)(LLVMTypeRef)) {
  for (unsigned i = 0; i < ad_count_elements(type); i++)
    if (ad_has_scalar(ad_element_type(type, i), is)) return true;
  return is(type);
}

LLVMValueRef ad_pack(ad_context *ad, LLVMTypeRef type, LLVMValueRef **scalars) {
  if (ad_count_elements(type) < 0) return *(*scalars)++;
  const LLVMTypeKind kind = LLVMGetTypeKind(type);
  LLVMValueRef whole = LLVMGetPoison(type);
  for (unsigned i = 0; i < ad_count_elements(type); i++) {
    LLVMValueRef member = ad_pack(ad, ad_element_type(type, i), scalars);
    whole = kind == LLVMVectorTypeKind
                ? LLVMBuildInsertElement(ad->builder, whole, member, LLVMConstInt(ad->i32, i, false), "")
                : LLVMBuildInsertValue(ad->builder, whole, member, i, "");
  }
  return whole;
}

void ad_unpack(ad_context *ad, LLVMValueRef whole, LLVMValueRef **scalars) {
  LLVMTypeRef type = LLVMTypeOf(whole);
  if (ad_count_elements(type) < 0) *(*scalars)++ = whole;
  for (unsigned i = 0; i < ad_count_elements(type); i++)
    ad_unpack(ad,
              LLVMGetTypeKind(type) == LLVMVectorTypeKind
                  ? LLVMBuildExtractElement(ad->builder, whole, LLVMConstInt(ad->i32, i, false), "")
                  : LLVMBuildExtractValue(ad->builder, whole, i, ""),
              scalars);
}
