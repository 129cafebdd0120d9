// Lowers the body of a SIMD loop. A value that varies between its iterations becomes a vector, and a branch
// on such a value a mask. All else is lowered as usual, once for all the lanes.
#ifndef AD_LOWER_SIMD_H
#define AD_LOWER_SIMD_H

#include "ad/loops/divergence.h"
#include "ad/lower/lower.h"

// These come before and after the loop. The second gives the loop's value.
void ad_enter_simd(ad_lowerer *, const ir_inst *loop);
LLVMValueRef ad_leave_simd(ad_lowerer *, LLVMValueRef count);
LLVMValueRef ad_lower_in_simd(ad_lowerer *, ir_inst *, LLVMValueRef *v); // `v` has the lowered operands

// The rest is shared by simd.c, simd_memory.c and simd_wide.c.

typedef struct ad_simd {
  ad_divergence divergence;
  unsigned lanes;
  LLVMValueRef mask;     // the lanes that run the code at hand, of which there is at least one; null for all
  map scalars;           // for a varying integer, pointer or wide tangent, an array of its lanes
  map steps;             // or else what it grows by from lane to lane; it is then lowered as its first lane
  LLVMBasicBlockRef end; // where a LEAVE goes
  LLVMValueRef made;     // the phi there of the loop's value
  ir_list variables;     // those that have lanes
  map outer_slots;       // where each of them is outside the loop
  LLVMValueRef spare;    // memory for the accesses of lanes that are masked off
} ad_simd;

LLVMValueRef ad_vector_of(ad_lowerer *, ir_inst *value);
LLVMValueRef ad_lane_of(ad_lowerer *, ir_inst *value, unsigned lane);
LLVMValueRef ad_get_lane(const ad_lowerer *, LLVMValueRef vector, unsigned lane);
LLVMValueRef ad_set_lane(const ad_lowerer *, LLVMValueRef vector, unsigned lane, LLVMValueRef scalar);
LLVMValueRef ad_sum_lanes(const ad_lowerer *, LLVMValueRef vector);
// A load, a store or an addition, in memory or in a variable, of which something varies.
LLVMValueRef ad_lower_simd_access(ad_lowerer *, const ir_inst *);
LLVMValueRef ad_spare_memory(ad_lowerer *);

// Memory for a wide variable's lanes, or null if they can all add to the variable itself.
LLVMValueRef ad_start_wide_lanes(ad_lowerer *, ir_inst *variable);
LLVMValueRef ad_sum_wide_lanes(ad_lowerer *, ir_inst *variable);
LLVMValueRef ad_lower_wide_lanes(ad_lowerer *, ir_inst *); // a linear operation, or a test of a tangent

#endif
