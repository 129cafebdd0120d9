// Finds the functions that rules are about, under whatever name linking or the front end has left them.
#include "ad/extensions/rules/thunk.h"
#include "ad/ir/maths.h"
#include "base/llvm/attributes.h"

#include <string.h>

const char ad_key_attribute[] = "adjit-key";

void ad_set_key(LLVMValueRef function, const char *key) {
  attribute_set_text(function, ad_key_attribute, key);
}

const char *ad_key_of(LLVMValueRef function) {
  const char *key = attribute_text(function, ad_key_attribute);
  return key ? key : value_name(function);
}

LLVMValueRef ad_find_keyed(LLVMModuleRef module, const char *key) {
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f && key; f = LLVMGetNextFunction(f))
    if (strcmp(ad_key_of(f), key) == 0) return f;
  return NULL;
}

const char *ad_libm_name(pool *p, LLVMValueRef intrinsic, LLVMTypeRef *type) {
  const ad_math *row = LLVMGetIntrinsicID(intrinsic) ? ad_math_of_function(intrinsic) : NULL;
  if (!row) return NULL;
  const unsigned count = LLVMCountParams(intrinsic);
  LLVMTypeRef *types = POOL_ARRAY(p, LLVMTypeRef, count + 1);
  for (unsigned i = 0; i <= count; i++) types[i] = value_lane_type(ad_type_at(intrinsic, i));
  *type = LLVMFunctionType(types[count], types, count, false);
  const char *stem = strcmp(row->name, "minnum") == 0   ? "fmin"
                     : strcmp(row->name, "maxnum") == 0 ? "fmax"
                                                        : row->name;
  return prep_libm_suffix(types[count]) ? pool_format(p, "%s%s", stem, prep_libm_suffix(types[count])) : NULL;
}

static bool stands_for(pool *p, LLVMValueRef intrinsic, const char *key, LLVMTypeRef *type) {
  const char *name = ad_libm_name(p, intrinsic, type);
  return name && strcmp(name, key) == 0;
}

bool ad_reaches_rule(pool *p, LLVMModuleRef module, const ad_rule *rule) {
  LLVMTypeRef type = NULL;
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f))
    if (strcmp(ad_key_of(f), rule->function) == 0 || stands_for(p, f, rule->function, &type)) return true;
  return false;
}

static void call_for_each_lane(ad_context *ad, LLVMValueRef call, LLVMValueRef function) {
  const unsigned count = LLVMCountParams(function);
  LLVMValueRef *arguments = POOL_ARRAY(ad->pool, LLVMValueRef, count);
  value_list results = {0};
  LLVMPositionBuilderBefore(ad->builder, call);
  while (results.count < ad_count_scalars(LLVMTypeOf(call))) {
    for (unsigned i = 0; i < count; i++)
      arguments[i] = prep_lane(ad->builder, LLVMGetOperand(call, i), (unsigned)results.count);
    VEC_PUSH(ad->pool, results, ad_call_as_declared(ad, function, arguments));
  }
  prep_replace(call, ad_pack(ad, LLVMTypeOf(call), &results.at));
  LLVMSetCurrentDebugLocation2(ad->builder, NULL);
}

void ad_restore_libm_calls(ad_context *ad, LLVMValueRef function) {
  LLVMTypeRef type = NULL;
  for (LLVMValueRef f = LLVMGetFirstFunction(ad->module); f && LLVMIsDeclaration(function);
       f = LLVMGetNextFunction(f)) {
    if (!stands_for(ad->pool, f, ad_key_of(function), &type) || type != LLVMGlobalGetValueType(function))
      continue;
    while (LLVMGetFirstUse(f)) call_for_each_lane(ad, LLVMGetUser(LLVMGetFirstUse(f)), function);
  }
}
