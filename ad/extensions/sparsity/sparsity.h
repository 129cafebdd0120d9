// Tracing dependence is forward mode in another algebra: a tangent labels a set of inputs
// (base/abi/sparsity.h), a sum is a union, and a product with any partial changes nothing. So no zero and no
// cancellation can hide an input. Only the last order's tangents are labels, and its width is 1.
#ifndef AD_EXTENSIONS_SPARSITY_SPARSITY_H
#define AD_EXTENSIONS_SPARSITY_SPARSITY_H

#include "ad/ir/ir.h"

static inline bool ad_has_labels(const ad_context *ad) {
  return ad->request->dependence && !ad->has_later_order;
}

// Whether tangents pass on both sides of this select, as its condition may differ at the next point.
bool ad_traces_both_sides(ad_context *, const ir_inst *select);
// In place of the linearisation of a call whose derivative would treat labels as numbers. False for any
// other.
bool ad_pass_labels_through(ad_context *, ir_inst *call);
LLVMValueRef ad_lower_union(ad_context *, LLVMValueRef, LLVMValueRef);
// Refuses an operation whose type is too narrow for a label.
void ad_check_label(ad_context *, const ir_inst *linear);

#endif
