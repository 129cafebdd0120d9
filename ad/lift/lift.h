// From prepared LLVM IR to ours. Vectors and aggregates become their scalars, in memory order.
#ifndef AD_LIFT_LIFT_H
#define AD_LIFT_LIFT_H

#include "ad/ir/ir.h"
#include "base/llvm/cfg.h"

// The pass. Callees are lifted as the memory analysis meets them.
void ad_lift_root(ad_context *);
// Lifts the function if that hasn't been done, and adds it to the context.
ir_function *ad_lift(ad_context *, LLVMValueRef origin);

typedef struct {
  LLVMTypeRef type;
  int64_t offset;
} ad_scalar;
typedef VEC(ad_scalar) ad_scalars;
ad_scalars ad_scalars_of(ad_context *, LLVMTypeRef);
size_t ad_count_scalars(LLVMTypeRef);
unsigned ad_alignment_of(LLVMValueRef call, unsigned argument);
// Whether an OPAQUE has this operand of its origin among its own.
bool ad_is_lifted_operand(LLVMValueRef operand);

// The rest is for the lifter's own files.
typedef struct {
  ad_context *ad;
  cfg_graph cfg;
  map values; // from an LLVM value to the array of its scalars
  map spills; // from a scalar to the variable that holds it beyond its region
} ad_lifter;

ir_inst **ad_lift_value(ad_lifter *, LLVMValueRef); // as seen from the cursor
ir_inst **ad_lift_operand(ad_lifter *, LLVMValueRef, unsigned i);
void ad_lift_instruction(ad_lifter *, LLVMValueRef);
// Null unless the call is more than an OPAQUE.
ir_inst **ad_lift_call(ad_lifter *, LLVMValueRef call);
ir_inst **ad_lift_bitcast(ad_lifter *, LLVMValueRef);
ir_inst **ad_lift_wide_trunc(ad_lifter *, LLVMValueRef); // null for any other truncation
ir_inst **ad_lift_lanes(ad_lifter *, LLVMValueRef, ir_op, unsigned count);
void ad_stop_roundings(ad_context *, ir_function *);

// These two emit at the cursor, which is before the loop and inside it respectively. Null if there is none.
ir_inst *ad_lift_trip_count(ad_lifter *, const cfg_block *header);
ir_inst *ad_lift_induction(ad_lifter *, const cfg_block *header, LLVMValueRef phi, ir_inst *index);
bool ad_is_induction(ad_lifter *, const cfg_block *header, LLVMValueRef phi);

#endif
