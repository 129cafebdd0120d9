#include "ad/specialise.h"

#include "ad/extensions/rules/thunk.h"
#include "ad/llvm/build.h"
#include "base/llvm/attributes.h"

#include <inttypes.h>
#include <math.h>

static LLVMValueRef value_of(ad_binding binding, LLVMTypeRef type) {
  if (binding.is_float) return LLVMConstReal(type, binding.real);
  const unsigned bits = LLVMGetIntTypeWidth(type);
  const uint64_t mask = bits < 64 ? (UINT64_C(1) << bits) - 1 : UINT64_MAX;
  return LLVMConstInt(type, (uint64_t)binding.integer & mask, bits >= 64);
}

static const char *text_of(pool *p, ad_binding binding) {
  return binding.is_float ? pool_format(p, "%.17g", binding.real)
                          : pool_format(p, "%" PRId64, binding.integer);
}

// IR doesn't say whether an integer is signed, so either reading will do.
static bool fits(ad_binding binding, LLVMTypeRef type) {
  if (binding.is_float)
    return LLVMGetTypeKind(type) != LLVMFloatTypeKind || isinf(binding.real) || !isinf((float)binding.real);
  const unsigned bits = LLVMGetIntTypeWidth(type);
  return bits >= 64 || (binding.integer < 0 ? ~binding.integer >> (bits - 1) : binding.integer >> bits) == 0;
}

static _Noreturn void refuse(pool *p, const ad_request *request, ad_binding binding, const char *reason) {
  pool_fail(p, ADJIT_INVALID_ARGUMENT, "cannot bind parameter %zu of '%s', counting from 0, to %s: %s",
            binding.parameter, request->function, text_of(p, binding), reason);
}

// Where the parameter stands in the last entry, behind the companions that each order has put before it.
static unsigned position_of(pool *p, const ad_request *request, ad_binding binding) {
  size_t position = binding.parameter;
  for (const ad_spec *spec = request->specs; spec < request->specs + request->order; spec++) {
    if (spec->mode == AD_PRIMAL) continue;
    if (spec->parameters[position] != AD_CONST) refuse(p, request, binding, "its activity must be Const");
    for (size_t i = position; i--;) position += spec->parameters[i] != AD_CONST;
  }
  return (unsigned)position;
}

static void check(pool *p, const ad_request *request, LLVMValueRef function, ad_binding binding) {
  if (binding.parameter >= LLVMCountParams(function))
    refuse(p, request, binding, pool_format(p, "the function has only %u", LLVMCountParams(function)));
  LLVMTypeRef type = LLVMTypeOf(LLVMGetParam(function, (unsigned)binding.parameter));
  if (!prep_libm_suffix(type) && LLVMGetTypeKind(type) != LLVMIntegerTypeKind)
    refuse(p, request, binding, "it is no integer, float, double or long double");
  if (ir_is_float(type) != binding.is_float)
    refuse(p, request, binding,
           binding.is_float ? "it is an integer; use adjit_options_bind_integer"
                            : "it is a floating-point number; use adjit_options_bind_float");
  if (!fits(binding, type)) refuse(p, request, binding, "its type can't hold that");
  position_of(p, request, binding);
}

// The function itself stays as it is, since it may call itself with other values.
LLVMValueRef ad_specialise(pool *pool, LLVMValueRef function, const ad_request *request) {
  if (!request->binding_count) return function;
  preparer p = prep_start(pool, LLVMGetGlobalParent(function));
  LLVMValueRef bound = prep_wrap(&p, function, "bound");
  LLVMSetLinkage(bound, LLVMInternalLinkage);
  // With its key, it would take the function's rules too.
  attribute_drop_text(bound, ad_key_attribute);
  for (const ad_binding *b = request->bindings; b < request->bindings + request->binding_count; b++) {
    check(pool, request, function, *b);
    LLVMValueRef parameter = LLVMGetParam(bound, (unsigned)b->parameter);
    LLVMReplaceAllUsesWith(parameter, value_of(*b, LLVMTypeOf(parameter)));
  }
  return bound;
}

// Bits are compared, as 0 and -0 give different answers, and NaN equals nothing.
static LLVMValueRef bits_of(ad_context *ad, LLVMValueRef value) {
  const unsigned bits = (unsigned)ir_bit_size(ad, LLVMTypeOf(value));
  return LLVMBuildBitCast(ad->builder, value, LLVMIntTypeInContext(ad->llvm, bits), "");
}

static void guard(ad_context *ad, LLVMValueRef entry, ad_binding binding) {
  LLVMBuilderRef b = ad->builder;
  LLVMBasicBlockRef body = LLVMGetEntryBasicBlock(entry),
                    rejected = LLVMAppendBasicBlockInContext(ad->llvm, entry, "");
  LLVMValueRef given = LLVMGetParam(entry, position_of(ad->pool, ad->request, binding));
  LLVMPositionBuilderAtEnd(b, LLVMInsertBasicBlockInContext(ad->llvm, body, ""));
  LLVMValueRef wanted = bits_of(ad, value_of(binding, LLVMTypeOf(given)));
  LLVMBuildCondBr(b, LLVMBuildICmp(b, LLVMIntEQ, bits_of(ad, given), wanted, ""), body, rejected);
  LLVMPositionBuilderAtEnd(b, rejected);
  const char *text = pool_format(ad->pool,
                                 "parameter %zu of '%s', counting from 0, is bound to %s, but the call "
                                 "passed another value; compile a derivative for that one",
                                 binding.parameter, ad->request->function, text_of(ad->pool, binding));
  ad_call(ad, "adjit_rt_reject", NULL, AD_VALUES(LLVMBuildGlobalString(b, text, "")));
  ad_return_failure(ad);
}

void ad_guard_entries(pool *pool, LLVMModuleRef module, const ad_request *request) {
  ad_context ad = ad_new_context(pool, module, NULL);
  ad.request = request;
  for (size_t part = 0; part < COUNT_OF(request->entries); part++)
    for (size_t i = 0; request->entries[part] && i < request->binding_count; i++)
      guard(&ad, LLVMGetNamedFunction(module, request->entries[part]), request->bindings[i]);
}
