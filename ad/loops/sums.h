// Finds loops whose iterations only add terms to running sums. Such a sum's adjoint is the same for all
// terms.
#ifndef AD_LOOPS_SUMS_H
#define AD_LOOPS_SUMS_H

#include "ad/ir/ir.h"

// The linear variables that the loop carries. False unless all are sums, and no other outlasts an iteration.
bool ad_find_sums(ad_context *, ir_inst *loop, ir_list *sums);

// How much of one tangent another holds. Null is none of it, and without a `step` it is the tangent itself.
// A scaling, a gate or a conversion applies to `before`, an addition adds `other` to that, and an IF chooses
// between the two.
typedef struct ad_coefficient {
  ir_inst *step;
  const struct ad_coefficient *before, *other;
} ad_coefficient;

// What happens to a variable or a value from just after `from` to the end of the region `within`. True if it
// gets into no memory or call, and reaches each sink with a coefficient, which goes in `shares`. A sink is a
// variable, a value, or an address that is added to.
bool ad_follow_tangent(ad_context *, const ir_inst *from, const ir_inst *source, const ir_region *within,
                       const ir_list *sinks, const ad_coefficient **shares);

// It sets a variable to a result that may not be regrouped, which keeps its loop from being vectorised.
static inline bool ad_sums_in_order(const ir_inst *inst) {
  return inst->op == IR_SET && inst->operands[1]->op == IR_MATH &&
         !(inst->operands[1]->fast_math & LLVMFastMathAllowReassoc);
}

#endif
