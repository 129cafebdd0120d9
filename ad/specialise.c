#include "ad/specialise.h"

#include "ad/extensions/rules/thunk.h"
#include "ad/llvm/edit.h"
#include "base/llvm/attributes.h"

#include <inttypes.h>
#include <math.h>

static bool is_float(LLVMTypeRef type) {
  return LLVMGetTypeKind(type) == LLVMFloatTypeKind || LLVMGetTypeKind(type) == LLVMDoubleTypeKind ||
         LLVMGetTypeKind(type) == LLVMX86_FP80TypeKind;
}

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
  if (!is_float(type) && LLVMGetTypeKind(type) != LLVMIntegerTypeKind)
    refuse(p, request, binding, "it is no integer, float, double or long double");
  if (is_float(type) != binding.is_float)
    refuse(p, request, binding,
           is_float(type) ? "it is a floating-point number; use adjit_options_bind_float"
                          : "it is an integer; use adjit_options_bind_integer");
  if (!fits(binding, type)) refuse(p, request, binding, "its type can't hold that");
  position_of(p, request, binding);
}

// The function itself stays as it is, since it may call itself with other values.
LLVMValueRef ad_specialise(pool *pool, LLVMValueRef function, const ad_request *request) {
  if (!request->binding_count) return function;
  preparer p = prep_start(pool, LLVMGetGlobalParent(function));
  LLVMValueRef bound = LLVMAddFunction(p.module, pool_format(pool, "%s.bound", value_name(function)),
                                       LLVMGlobalGetValueType(function));
  LLVMSetLinkage(bound, LLVMInternalLinkage);
  prep_copy_attributes(&p, function, bound, LLVMCountParams(bound));
  attribute_unmark(bound, "naked");
  // With its key, it would take the function's rules too.
  attribute_drop_text(bound, ad_key_attribute);
  prep_forward(&p, bound, function);
  for (const ad_binding *b = request->bindings; b < request->bindings + request->binding_count; b++) {
    check(pool, request, function, *b);
    LLVMValueRef parameter = LLVMGetParam(bound, (unsigned)b->parameter);
    LLVMReplaceAllUsesWith(parameter, value_of(*b, LLVMTypeOf(parameter)));
  }
  return bound;
}

// NaN wherever the type has a float.
static LLVMValueRef failure_of(preparer *p, LLVMTypeRef type) {
  if (is_float(value_lane_type(type))) return LLVMConstReal(type, NAN);
  LLVMValueRef value = LLVMConstNull(type);
  for (unsigned i = 0; LLVMGetTypeKind(type) == LLVMStructTypeKind && i < LLVMCountStructElementTypes(type);
       i++)
    value = LLVMBuildInsertValue(p->builder, value, failure_of(p, LLVMStructGetTypeAtIndex(type, i)), i, "");
  return value;
}

// Bits are compared, as 0 and -0 give different answers, and NaN equals nothing.
static LLVMValueRef bits_of(preparer *p, LLVMValueRef value) {
  const unsigned bits = (unsigned)LLVMSizeOfTypeInBits(p->layout, LLVMTypeOf(value));
  return LLVMBuildBitCast(p->builder, value, LLVMIntTypeInContext(p->context, bits), "");
}

static void guard(preparer *p, LLVMValueRef entry, const ad_request *request, ad_binding binding) {
  LLVMBasicBlockRef body = LLVMGetEntryBasicBlock(entry);
  LLVMBasicBlockRef rejected = LLVMAppendBasicBlockInContext(p->context, entry, "");
  LLVMValueRef given = LLVMGetParam(entry, position_of(p->pool, request, binding));
  prep_at_end(p, LLVMInsertBasicBlockInContext(p->context, body, ""));
  LLVMValueRef wanted = bits_of(p, value_of(binding, LLVMTypeOf(given)));
  LLVMBuildCondBr(p->builder, LLVMBuildICmp(p->builder, LLVMIntEQ, bits_of(p, given), wanted, ""), body,
                  rejected);

  prep_at_end(p, rejected);
  const char *text = pool_format(p->pool,
                                 "parameter %zu of '%s', counting from 0, is bound to %s, but the call "
                                 "passed another value; compile a derivative for that one",
                                 binding.parameter, request->function, text_of(p->pool, binding));
  LLVMValueRef message = LLVMBuildGlobalString(p->builder, text, "");
  prep_call_named(p, "adjit_rt_reject", LLVMVoidTypeInContext(p->context), &message, 1);
  LLVMTypeRef result = LLVMGetReturnType(LLVMGlobalGetValueType(entry));
  LLVMBuildRet(p->builder, LLVMGetTypeKind(result) == LLVMVoidTypeKind ? NULL : failure_of(p, result));
}

void ad_guard_entries(pool *pool, LLVMModuleRef module, const ad_request *request) {
  preparer p = prep_start(pool, module);
  for (size_t part = 0; part < COUNT_OF(request->entries); part++)
    for (size_t i = 0; request->entries[part] && i < request->binding_count; i++)
      guard(&p, LLVMGetNamedFunction(module, request->entries[part]), request, request->bindings[i]);
}
