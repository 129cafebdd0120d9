// A kernel gets a new body, which describes its operands to an external function. A copy of the module keeps
// the old body, and defines that function as a call of it. So the function's own result is still Eigen's.
#include "ad/extensions/blas/blas.h"
#include "ad/extensions/eigen/eigen.h"
#include "ad/extensions/eigen/kernels.h"
#include "ad/extensions/eigen/rewrite.h"
#include "base/llvm/attributes.h"
#include "base/llvm/dispose.h"
#include "base/llvm/marks.h"
#include "base/llvm/reach.h"

// The rules have only first derivatives, run on the host, and keep a loop from being checkpointed.
static bool can_use_rules(const ad_context *ad) {
  const ad_request *r = ad->request;
  return r->order && !ad->has_later_order && !ad->level && !r->map && !r->detects_sparsity &&
         !r->tape_limit && !r->checks_finite && ad_shadow_count(ad) == 1;
}

// What a function with the user's own rule calls stays in sight, as it may overwrite derivatives.
static map reached_by_rules(preparer *p) {
  reach_search search = {.pool = p->pool};
  PREP_EACH (function, prep_bodies(p))
    if (attribute_text(function, AD_OPAQUE)) reach_value(&search, function);
  reach_all(&search);
  return search.seen;
}

// Returns the external function. Its last parameters are the kernel's own.
static LLVMValueRef redefine(eigen_kernel *k) {
  preparer *p = k->p;
  LLVMTypeRef type = LLVMGlobalGetValueType(k->function);
  eigen_start_again(p, k->function);
  eigen_describe(k);
  for (unsigned i = 0; i < LLVMCountParams(k->function); i++)
    VEC_PUSH(p->pool, k->operands, LLVMGetParam(k->function, i));
  LLVMTypeRef *types = POOL_ARRAY(p->pool, LLVMTypeRef, k->operands.count);
  for (size_t i = 0; i < k->operands.count; i++) types[i] = LLVMTypeOf(k->operands.at[i]);
  const unsigned count = (unsigned)k->operands.count;
  LLVMValueRef external = LLVMAddFunction(p->module, pool_format(p->pool, "Eigen's %s", k->routine),
                                          LLVMFunctionType(LLVMGetReturnType(type), types, count, false));
  const char precision = LLVMGetTypeKind(k->real) == LLVMFloatTypeKind ? 's' : 'd';
  attribute_set_text(external, AD_VIEW_ROUTINE, pool_format(p->pool, "%c%s", precision, k->routine));
  if (attribute_find(k->function, LLVMAttributeFunctionIndex, "nounwind"))
    attribute_mark(external, "nounwind");
  value_build_return(p->builder, prep_call(p, external, k->operands.at, count));
  return external;
}

static void define_external(preparer *aside, LLVMValueRef external, LLVMValueRef kernel) {
  LLVMValueRef callee = LLVMGetNamedFunction(aside->module, value_name(kernel)),
               function =
                   LLVMAddFunction(aside->module, value_name(external), LLVMGlobalGetValueType(external));
  const unsigned count = LLVMCountParams(callee);
  LLVMValueRef *own = value_parameters(aside->pool, function) + (LLVMCountParams(function) - count);
  prep_at_end(aside, LLVMAppendBasicBlockInContext(aside->context, function, ""));
  value_build_return(aside->builder, prep_call(aside, callee, own, count));
}

void ad_set_kernels_aside(ad_context *ad) {
  if (!can_use_rules(ad)) return;
  preparer state = prep_start(ad->pool, ad->module), *p = &state, aside = {0};
  const map in_sight = reached_by_rules(p);
  PREP_EACH (function, prep_bodies(p)) {
    eigen_kernel kernel = eigen_find_kernel(p, function);
    if (!kernel.row || map_get(&in_sight, function)) continue;
    if (!aside.module) aside = eigen_copy_module(p, ad->kernels = module_holder(ad->pool));
    define_external(&aside, redefine(&kernel), function);
  }
}

void ad_restore_kernels(ad_context *ad) {
  if (!ad->kernels) return;
  preparer aside = prep_start(ad->pool, *ad->kernels);
  PREP_EACH (function, prep_bodies(&aside)) attribute_set_text(function, MARK_LIBRARY_KERNEL, "");
  eigen_link_copy(ad->pool, ad->module, ad->kernels);
}
