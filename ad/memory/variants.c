// The analysis doesn't tell a function's calls apart, so a parameter is active if any call makes it so. That
// is dear where the function tests it for equality, as `if (alpha == 1)` does: each call with a literal 1
// would make a trial of the general arm (ad/points/). So such calls get a copy of the function to themselves.
#include "ad/lift/lift.h"
#include "ad/memory/memory.h"

enum { MOST_TESTED = 2, VARIANTS = 1 << MOST_TESTED };

static bool is_tested(LLVMValueRef parameter) {
  for (LLVMUseRef use = LLVMGetFirstUse(parameter); use; use = LLVMGetNextUse(use)) {
    if (!LLVMIsAFCmpInst(LLVMGetUser(use))) continue;
    const LLVMRealPredicate test = LLVMGetFCmpPredicate(LLVMGetUser(use));
    if (test == LLVMRealOEQ || test == LLVMRealUEQ || test == LLVMRealONE || test == LLVMRealUNE) return true;
  }
  return false;
}

// A bit for each tested parameter that gets a literal.
static unsigned variant_for(const ir_inst *call, LLVMValueRef callee) {
  unsigned variant = 0, tested = 0;
  ir_inst *const *argument = call->operands;
  for (LLVMValueRef p = LLVMGetFirstParam(callee); p && tested < MOST_TESTED; p = LLVMGetNextParam(p)) {
    if (ir_is_float(LLVMTypeOf(p)) && is_tested(p))
      variant |= (unsigned)((*argument)->op == IR_CONSTANT) << tested++;
    argument += ad_count_scalars(LLVMTypeOf(p));
  }
  return variant;
}

// The copies differ only in what the analysis finds, so whichever came last may stand for the function.
ir_function *ad_lift_variant(ad_context *ad, const ir_inst *call) {
  LLVMValueRef callee = ad_callee_of(call);
  ir_function **variants = map_get(&ad->memory->variants, callee);
  const bool is_first = !variants;
  if (is_first)
    map_put(ad->pool, &ad->memory->variants, callee,
            (void *)(variants = POOL_ARRAY(ad->pool, ir_function *, VARIANTS)));
  ir_function **own = &variants[variant_for(call, callee)];
  if (!*own && !is_first) map_put(ad->pool, &ad->lifted, callee, NULL);
  return *own ? *own : (*own = ad_lift(ad, callee));
}
