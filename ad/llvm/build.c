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

LLVMValueRef ad_end_if_with(ad_context *ad, LLVMBasicBlockRef join, LLVMValueRef value,
                            LLVMValueRef otherwise) {
  LLVMValueRef branch = LLVMGetUser(LLVMGetFirstUse(LLVMBasicBlockAsValue(join)));
  LLVMBasicBlockRef sides[] = {LLVMGetInstructionParent(branch), LLVMGetInsertBlock(ad->builder)};
  ad_end_if(ad, join);
  LLVMValueRef either = LLVMBuildPhi(ad->builder, LLVMTypeOf(value), "");
  LLVMAddIncoming(either, (LLVMValueRef[]){otherwise, value}, sides, 2);
  return either;
}

LLVMValueRef ad_start_function(ad_context *ad, const char *name, LLVMTypeRef type) {
  return prep_start_function(&(preparer){.module = ad->module, .context = ad->llvm, .builder = ad->builder},
                             name, type);
}

void ad_return_failure(ad_context *ad) {
  LLVMTypeRef type =
      LLVMGetReturnType(LLVMGlobalGetValueType(LLVMGetBasicBlockParent(LLVMGetInsertBlock(ad->builder))));
  value_build_return(ad->builder, ad_filled(ad, type, __builtin_nan("")));
}

LLVMValueRef ad_field(const ad_context *ad, LLVMValueRef record, size_t offset) {
  return LLVMBuildInBoundsGEP2(ad->builder, ad->i8, record, &(LLVMValueRef){ad_word(ad, offset)}, 1, "");
}

LLVMTypeRef ad_type_of_call(const ad_context *ad, LLVMTypeRef result, value_list arguments) {
  LLVMTypeRef *types = POOL_ARRAY(ad->pool, LLVMTypeRef, arguments.count);
  VEC_EACH_INDEXED (argument, i, arguments) types[i] = LLVMTypeOf(argument);
  return LLVMFunctionType(result ? result : LLVMVoidTypeInContext(ad->llvm), types, (unsigned)arguments.count,
                          false);
}

static void copy_attribute(LLVMValueRef from, unsigned i, LLVMValueRef to, unsigned k, const char *name) {
  if (attribute_find(from, i, name)) attribute_attach(to, k, attribute_find(from, i, name));
}

void ad_copy_extension(LLVMValueRef from, LLVMAttributeIndex i, LLVMValueRef to, LLVMAttributeIndex k) {
  copy_attribute(from, i, to, k, "signext");
  copy_attribute(from, i, to, k, "zeroext");
}

void ad_copy_passing(LLVMValueRef from, LLVMValueRef to, unsigned parameters) {
  static const char *const binding[] = {"signext", "zeroext", "byval", "sret", "align", "inreg"};
  for (unsigned index = 0; index <= parameters; index++)
    for (size_t i = 0; i < COUNT_OF(binding); i++) copy_attribute(from, index, to, index, binding[i]);
}

LLVMValueRef ad_call_as_declared(ad_context *ad, LLVMValueRef callee, LLVMValueRef *arguments) {
  const unsigned count = LLVMCountParams(callee);
  LLVMValueRef call =
      LLVMBuildCall2(ad->builder, LLVMGlobalGetValueType(callee), callee, arguments, count, "");
  LLVMSetInstructionCallConv(call, LLVMGetFunctionCallConv(callee));
  ad_copy_passing(callee, call, count);
  return call;
}

LLVMValueRef ad_call(ad_context *ad, const char *name, LLVMTypeRef result, size_t count,
                     LLVMValueRef *arguments) {
  LLVMTypeRef type = ad_type_of_call(ad, result, (value_list){.at = arguments, .count = count});
  LLVMTypeRef *types = POOL_ARRAY(ad->pool, LLVMTypeRef, count);
  LLVMGetParamTypes(type, types);
  LLVMValueRef callee = ad_declare(ad, name, result, count, types);
  LLVMValueRef call = LLVMBuildCall2(ad->builder, type, callee, arguments, (unsigned)count, "");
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

LLVMValueRef ad_filled(ad_context *ad, LLVMTypeRef type, double number) {
  if (LLVMGetTypeKind(type) == LLVMVoidTypeKind) return NULL;
  if (ir_is_float(value_lane_type(type))) return LLVMConstReal(type, number);
  LLVMValueRef whole = LLVMConstNull(type);
  for (unsigned i = 0; i < ad_count_elements(value_lane_type(type)); i++)
    whole = LLVMBuildInsertValue(ad->builder, whole, ad_filled(ad, ad_element_type(type, i), number), i, "");
  return whole;
}

LLVMValueRef ad_pack(ad_context *ad, LLVMTypeRef type, LLVMValueRef **scalars) {
  if (ad_count_elements(type) < 0) return *(*scalars)++;
  const LLVMTypeKind kind = LLVMGetTypeKind(type);
  LLVMValueRef whole = LLVMGetPoison(type);
  for (unsigned i = 0; i < ad_count_elements(type); i++) {
    LLVMValueRef member = ad_pack(ad, ad_element_type(type, i), scalars);
    whole = kind == LLVMVectorTypeKind ? prep_with_lane(ad->builder, whole, i, member)
                                       : LLVMBuildInsertValue(ad->builder, whole, member, i, "");
  }
  return whole;
}

static void add_scalars(ad_context *ad, LLVMValueRef whole, value_list *scalars) {
  LLVMTypeRef type = LLVMTypeOf(whole);
  if (ad_count_elements(type) < 0) VEC_PUSH(ad->pool, *scalars, whole);
  for (unsigned i = 0; i < ad_count_elements(type); i++)
    if (value_lane_type(type) != type)
      VEC_PUSH(ad->pool, *scalars, prep_lane(ad->builder, whole, i));
    else
      add_scalars(ad, LLVMBuildExtractValue(ad->builder, whole, i, ""), scalars);
}

value_list ad_unpacked(ad_context *ad, LLVMValueRef whole) {
  value_list scalars = {0};
  add_scalars(ad, whole, &scalars);
  return scalars;
}

void ad_unpack(ad_context *ad, LLVMValueRef whole, LLVMValueRef **scalars) {
  PREP_EACH (scalar, ad_unpacked(ad, whole)) *(*scalars)++ = scalar;
}