// The linear operations of a SIMD loop in a wide derivative. A tangent is a vector already, so each of the
// loop's lanes has its own, and an operation is made for one lane after the other.
#include "ad/lower/simd.h"

static bool is_only_added_to(const ir_inst *loop, const ir_inst *variable) {
  IR_WALK (inst, loop->regions[0])
    if (ad_variable_of(inst) == variable && inst->op != IR_T_ADD_TO) return false;
  return true;
}

static LLVMValueRef slot_of_lane(ad_lowerer *l, ir_inst *variable, unsigned lane) {
  if (!map_get(&l->simd->outer_slots, variable)) return ad_lowered(l, variable);
  return LLVMBuildInBoundsGEP2(l->b, ad_lanes_of(l->ad, variable->type), ad_lowered(l, variable),
                               (LLVMValueRef[]){ad_word(l->ad, lane)}, 1, "");
}

LLVMValueRef ad_start_wide_lanes(ad_lowerer *l, ir_inst *variable) {
  if (variable->sharing == IR_SUMMED && is_only_added_to(l->simd->divergence.loop, variable)) return NULL;
  LLVMTypeRef type = ad_lanes_of(l->ad, variable->type);
  LLVMValueRef slots = ad_stack_slot(l, LLVMArrayType2(type, l->simd->lanes), false);
  for (unsigned lane = 0; lane < l->simd->lanes; lane++) {
    const bool continues = !lane && variable->sharing == IR_SUMMED;
    LLVMBuildStore(l->b,
                   continues ? LLVMBuildLoad2(l->b, type, ad_lowered(l, variable), "") : LLVMConstNull(type),
                   LLVMBuildInBoundsGEP2(l->b, type, slots, (LLVMValueRef[]){ad_word(l->ad, lane)}, 1, ""));
  }
  return slots;
}

LLVMValueRef ad_sum_wide_lanes(ad_lowerer *l, ir_inst *variable) {
  LLVMValueRef sum = NULL;
  for (unsigned lane = 0; lane < l->simd->lanes; lane++) {
    LLVMValueRef own =
        LLVMBuildLoad2(l->b, ad_lanes_of(l->ad, variable->type), slot_of_lane(l, variable, lane), "");
    sum = sum ? ad_relaxed(LLVMBuildFAdd(l->b, sum, own, "")) : own;
  }
  return sum;
}

// A lane that is masked off accesses spare memory, and leaves a variable as it is.
static void mask_access(ad_lowerer *l, const ir_inst *inst, unsigned lane, LLVMValueRef *v) {
  LLVMValueRef runs = ad_get_lane(l, l->simd->mask, lane);
  if (!ad_variable_of(inst)) {
    v[0] = LLVMBuildSelect(l->b, runs, v[0], ad_spare_memory(l), "");
  } else if (!inst->type) {
    LLVMTypeRef type = LLVMTypeOf(v[2]);
    v[2] = LLVMBuildSelect(
        l->b, runs, v[2], inst->op == IR_T_STORE ? LLVMBuildLoad2(l->b, type, v[0], "") : LLVMConstNull(type),
        "");
  }
}

LLVMValueRef ad_lower_wide_lanes(ad_lowerer *l, ir_inst *inst) {
  LLVMValueRef *results = POOL_ARRAY(l->ad->pool, LLVMValueRef, l->simd->lanes), conditions = NULL,
               v[3] = {0};
  for (unsigned lane = 0; lane < l->simd->lanes; lane++) {
    for (unsigned i = 0; i < inst->count; i++)
      v[i] = (inst->operands[i]->op == IR_VARIABLE ? slot_of_lane : ad_lane_of)(l, inst->operands[i], lane);
    if (l->simd->mask && ir_accesses_tangent(inst)) mask_access(l, inst, lane, v);
    results[lane] = ad_lower_instruction(l, inst, v);
    if (!inst->linear) conditions = ad_set_lane(l, conditions, lane, results[lane]);
  }
  map_put(l->ad->pool, &l->simd->scalars, inst, (void *)results);
  return conditions ? conditions : results[0];
}
