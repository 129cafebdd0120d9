// Finds loops whose iterations only add terms to running sums. Such a sum's adjoint is the same for all
// terms.
#ifndef AD_LOOPS_SUMS_H
#define AD_LOOPS_SUMS_H

#include "ad/ir/ir.h"

// The linear variables that the loop carries. False unless all are sums, and no other outlasts an iteration.
bool ad_find_sums(ad_context *, ir_inst *loop, ir_list *sums);

// What happens to one of those sums from the end of its loop to the end of the region `within`. True if it is
// only scaled and added to other things, and ends up nowhere but in `sink`: a variable, or an address that it
// is added to. `steps` gets the scalings and conversions, latest first.
bool ad_follow_sum(ad_context *, ir_inst *loop, ir_inst *sum, const ir_region *within, const ir_inst *sink,
                   ir_list *steps);

// It sets a variable to a result that may not be regrouped, which keeps its loop from being vectorised.
static inline bool ad_sums_in_order(const ir_inst *inst) {
  return inst->op == IR_SET && inst->operands[1]->op == IR_MATH &&
         !(inst->operands[1]->fast_math & LLVMFastMathAllowReassoc);
}

#endif
