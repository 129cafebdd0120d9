#include "ad/lower/simd.h"

#include "ad/ir/maths.h"

static LLVMTypeRef vector_type(const ad_lowerer *l, LLVMTypeRef scalar) {
  return LLVMVectorType(scalar, l->simd->lanes);
}

static bool varies(const ad_lowerer *l, const ir_inst *value) {
  return ad_varies(&l->simd->divergence, value);
}

LLVMValueRef ad_get_lane(const ad_lowerer *l, LLVMValueRef vector, unsigned lane) {
  return LLVMBuildExtractElement(l->b, vector, ad_word(l->ad, lane), "");
}

LLVMValueRef ad_set_lane(const ad_lowerer *l, LLVMValueRef vector, unsigned lane, LLVMValueRef scalar) {
  if (!vector) vector = LLVMGetPoison(vector_type(l, LLVMTypeOf(scalar)));
  return LLVMBuildInsertElement(l->b, vector, scalar, ad_word(l->ad, lane), "");
}

static LLVMValueRef splat(const ad_lowerer *l, LLVMValueRef scalar) {
  LLVMValueRef first = ad_set_lane(l, NULL, 0, scalar);
  return LLVMBuildShuffleVector(l->b, first, first, LLVMConstNull(vector_type(l, l->ad->i32)), "");
}

// `distance` is a number or a vector of them.
static LLVMValueRef further(const ad_lowerer *l, const ir_inst *value, LLVMValueRef first,
                            LLVMValueRef distance) {
  return ir_is_pointer(value->type) ? LLVMBuildGEP2(l->b, l->ad->i8, first, &distance, 1, "")
                                    : LLVMBuildAdd(l->b, first, distance, "");
}

static LLVMValueRef distance_to(const ad_lowerer *l, const ir_inst *value, unsigned lane) {
  return LLVMConstInt(ir_is_pointer(value->type) ? l->ad->i64 : value->type,
                      (uint64_t)(*(const int64_t *)map_get(&l->simd->steps, value) * lane), true);
}

LLVMValueRef ad_vector_of(ad_lowerer *l, ir_inst *value) {
  if (!varies(l, value)) return splat(l, ad_lowered(l, value));
  if (!map_get(&l->simd->steps, value)) return ad_lowered(l, value);
  LLVMValueRef distances = NULL;
  for (unsigned lane = 0; lane < l->simd->lanes; lane++)
    distances = ad_set_lane(l, distances, lane, distance_to(l, value, lane));
  return further(l, value, splat(l, ad_lowered(l, value)), distances);
}

LLVMValueRef ad_lane_of(ad_lowerer *l, ir_inst *value, unsigned lane) {
  const LLVMValueRef *scalars = (const LLVMValueRef *)map_get(&l->simd->scalars, value);
  if (scalars) return scalars[lane];
  if (!varies(l, value)) return ad_lowered(l, value);
  if (!map_get(&l->simd->steps, value)) return ad_get_lane(l, ad_lowered(l, value), lane);
  return lane ? further(l, value, ad_lowered(l, value), distance_to(l, value, lane)) : ad_lowered(l, value);
}

// The sum starts from minus zero, so that its own addition disappears.
LLVMValueRef ad_sum_lanes(const ad_lowerer *l, LLVMValueRef vector) {
  LLVMTypeRef type = LLVMTypeOf(vector);
  return ad_relaxed(ad_call_intrinsic(l->ad, "llvm.vector.reduce.fadd", 1, &type,
                                      AD_VALUES(LLVMConstReal(LLVMGetElementType(type), -0.0), vector)));
}

static LLVMValueRef in_any_lane(const ad_lowerer *l, LLVMValueRef conditions) {
  LLVMTypeRef type = LLVMTypeOf(conditions);
  return ad_call_intrinsic(l->ad, "llvm.vector.reduce.or", 1, &type, 1, &conditions);
}

static LLVMValueRef *new_scalars(const ad_lowerer *l, const ir_inst *value) {
  LLVMValueRef *scalars = POOL_ARRAY(l->ad->pool, LLVMValueRef, l->simd->lanes);
  map_put(l->ad->pool, &l->simd->scalars, value, (void *)scalars);
  return scalars;
}

static bool note_step(const ad_lowerer *l, const ir_inst *inst) {
  int64_t step = 0;
  if ((inst->type != l->ad->i64 && inst->type != l->ad->pointer) || !varies(l, inst) ||
      !ad_match_step(&l->simd->divergence, inst, &step))
    return false;
  int64_t *note = POOL_NEW(l->ad->pool, int64_t);
  *note = step;
  map_put(l->ad->pool, &l->simd->steps, inst, note);
  return true;
}

// A value with a constant step is computed for the first lane only. That lane may be masked off, and then
// flags such as nsw needn't hold, so they are dropped.
static LLVMValueRef lower_first_lane(ad_lowerer *l, ir_inst *inst, LLVMValueRef *v) {
  if (inst->op == IR_INDEX) return ad_lowered(l, inst);
  if (ad_is_lane(inst, l->simd->divergence.loop)) return ad_word(l->ad, 0);
  ir_inst plain = *inst;
  plain.flags = 0;
  if (ir_is_binary(inst, LLVMOr)) plain.opcode = LLVMAdd;
  for (unsigned i = 0; i < inst->count; i++) v[i] = ad_lane_of(l, inst->operands[i], 0);
  return ad_lower_pure(l, &plain, inst->type, v);
}

// Returns the lanes as a vector too.
static LLVMValueRef lower_each_lane(ad_lowerer *l, const ir_inst *inst) {
  LLVMValueRef *scalars = new_scalars(l, inst), all = NULL, operands[3];
  for (unsigned lane = 0; lane < l->simd->lanes; lane++) {
    for (unsigned i = 0; i < inst->count; i++) operands[i] = ad_lane_of(l, inst->operands[i], lane);
    scalars[lane] = ad_lower_pure(l, inst, inst->type, operands);
    all = ad_set_lane(l, all, lane, scalars[lane]);
  }
  return all;
}

// An integer or a pointer is made both as a vector and as scalars, and LLVM drops what nothing uses.
static LLVMValueRef lower_varying(ad_lowerer *l, const ir_inst *inst, LLVMValueRef *v) {
  if (inst->op == IR_MATH ? !ad_has_vector_form(l->ad, inst) : !inst->linear && !ir_can_move(inst))
    return lower_each_lane(l, inst);
  if (inst->op == IR_OFFSET) return lower_each_lane(l, inst);
  bool from_scalars = !ir_is_float(inst->type);
  for (unsigned i = 0; i < inst->count; i++) {
    from_scalars &= !varies(l, inst->operands[i]) || map_get(&l->simd->scalars, inst->operands[i]) ||
                    map_get(&l->simd->steps, inst->operands[i]);
    v[i] = ad_vector_of(l, inst->operands[i]);
  }
  if (from_scalars) lower_each_lane(l, inst);
  if (!inst->linear) return ad_lower_pure(l, inst, vector_type(l, inst->type), v);
  ir_inst plain = *inst;
  if (inst->op == IR_T_SCALE && (inst->flags & (IR_GUARDED | IR_GUARDED_TANGENT)) == IR_GUARDED) {
    // With the guard on the partial, the product can still be fused with its sum.
    LLVMValueRef zero = LLVMConstNull(LLVMTypeOf(v[0]));
    v[1] = LLVMBuildSelect(l->b, LLVMBuildFCmp(l->b, LLVMRealOEQ, v[0], zero, ""), zero, v[1], "");
    plain.flags = IR_NO_REGROUPING;
  }
  l->simd_lanes = l->simd->lanes;
  LLVMValueRef value = ad_lower_linear(l, &plain, v);
  l->simd_lanes = 0;
  return value;
}

// It costs less to run with no lane than to ask whether there is one.
static bool is_cheap(const ir_region *side) {
  enum { MAX_COST = 24 };
  unsigned cost = 0;
  IR_EACH (inst, side) {
    if (!ir_can_move(inst) && !(inst->linear && ir_traits(inst) & IR_PURE) && !ad_variable_of(inst))
      return false;
    cost += inst->op == IR_MATH ? inst->math->cost : 1;
  }
  return cost <= MAX_COST;
}

// The condition may be poison in a lane that is masked off already.
static LLVMValueRef lanes_where(const ad_lowerer *l, LLVMValueRef condition) {
  return l->simd->mask
             ? LLVMBuildSelect(l->b, l->simd->mask, condition, LLVMConstNull(LLVMTypeOf(condition)), "")
             : condition;
}

static void lower_under_masks(ad_lowerer *l, const ir_inst *branch, LLVMValueRef condition) {
  LLVMValueRef outer = l->simd->mask;
  for (int i = 0; i < 2; i++) {
    if (!branch->regions[i]->first) continue;
    l->simd->mask = lanes_where(l, i ? LLVMBuildNot(l->b, condition, "") : condition);
    LLVMBasicBlockRef join =
        is_cheap(branch->regions[i]) ? NULL : ad_begin_if(l->ad, in_any_lane(l, l->simd->mask));
    ad_lower_region(l, branch->regions[i]);
    if (join) ad_end_if(l->ad, join);
    l->simd->mask = outer;
  }
}

// The region is lowered once for each lane, as scalar code, with its inputs bound to that lane's values.
static void lower_lane_by_lane(ad_lowerer *l, ir_region *region) {
  ad_simd *s = l->simd;
  ir_list inputs = {0};
  map wholes = {0};
  IR_WALK (inst, region)
    for (unsigned i = 0; i < inst->count; i++) {
      ir_inst *input = inst->operands[i];
      const bool has_lanes = input->op == IR_VARIABLE
                                 ? map_get(&s->outer_slots, input) != NULL
                                 : varies(l, input) && !ir_encloses(region, input->parent);
      if (!has_lanes || map_get(&wholes, input)) continue;
      map_put(l->ad->pool, &wholes, input, ad_lowered(l, input));
      VEC_PUSH(l->ad->pool, inputs, input);
    }
  for (unsigned lane = 0; lane < s->lanes; lane++) {
    VEC_EACH (input, inputs)
      ir_set_note(l->ad->lowered, input,
                  input->op == IR_VARIABLE
                      ? ad_field(l->ad, ad_lowered(l, input), lane * (size_t)ir_size(l->ad, input->type))
                      : ad_lane_of(l, input, lane));
    l->simd = NULL;
    ad_lower_region(l, region);
    l->simd = s;
    VEC_EACH (input, inputs) ir_set_note(l->ad->lowered, input, map_get(&wholes, input));
  }
}

static LLVMValueRef lower_branch(ad_lowerer *l, ir_inst *branch, LLVMValueRef *v) {
  if (branch->role == IR_LANE_BY_LANE) {
    lower_lane_by_lane(l, branch->regions[0]);
  } else if (ad_diverges(&l->simd->divergence, branch)) {
    lower_under_masks(l, branch, v[0]);
  } else {
    if (varies(l, branch->operands[0])) v[0] = in_any_lane(l, lanes_where(l, v[0]));
    ad_lower_instruction(l, branch, v);
  }
  return NULL;
}

static LLVMValueRef lower_delay(ad_lowerer *l, const ir_inst *delay, LLVMValueRef slot) {
  LLVMValueRef now = ad_vector_of(l, delay->operands[1]),
               before = LLVMBuildLoad2(l->b, LLVMTypeOf(now), slot, ""), picks = NULL;
  LLVMBuildStore(l->b, now, slot);
  for (unsigned lane = 0; lane < l->simd->lanes; lane++)
    picks = ad_set_lane(l, picks, lane, LLVMConstInt(l->ad->i32, l->simd->lanes - 1 + lane, false));
  return LLVMBuildShuffleVector(l->b, before, now, picks, "");
}

static void leave(const ad_lowerer *l, LLVMValueRef made) {
  LLVMAddIncoming(l->simd->made, &made, (LLVMBasicBlockRef[]){LLVMGetInsertBlock(l->b)}, 1);
  LLVMBuildBr(l->b, l->simd->end);
}

static LLVMValueRef lower_leave(ad_lowerer *l) {
  leave(l, ad_lowered(l, ir_index(l->simd->divergence.loop)));
  LLVMPositionBuilderAtEnd(l->b, ad_new_block(l->ad));
  return NULL;
}

LLVMValueRef ad_lower_in_simd(ad_lowerer *l, ir_inst *inst, LLVMValueRef *v) {
  if (inst->op == IR_LEAVE) return lower_leave(l);
  if (note_step(l, inst)) return lower_first_lane(l, inst, v);
  if (inst->op == IR_IF) return lower_branch(l, inst, v);
  if (ad_is_wide(l->ad, inst) && (varies(l, inst) || !inst->type)) return ad_lower_wide_lanes(l, inst);
  if (inst->op == IR_LOAD && inst->is_uniform)
    return ad_lower_instruction(l, inst, (LLVMValueRef[]){ad_lane_of(l, inst->operands[0], 0)});
  if (inst->op == IR_T_DELAY) return lower_delay(l, inst, v[0]);
  if (ad_variable_of(inst) || (ir_effects(inst) && !(ir_effects(inst) & IR_CALLS)))
    return varies(l, inst->operands[0]) || inst->op == IR_T_ADD_TO ? ad_lower_simd_access(l, inst)
                                                                   : ad_lower_instruction(l, inst, v);
  if (!varies(l, inst)) return ad_lower_instruction(l, inst, v);
  if (inst->op != IR_NONZERO) return lower_varying(l, inst, v);
  return LLVMBuildFCmp(l->b, LLVMRealUNE, v[0], LLVMConstNull(LLVMTypeOf(v[0])), "");
}

static LLVMValueRef start_lanes(ad_lowerer *l, ir_inst *variable) {
  LLVMTypeRef type = vector_type(l, variable->type == l->ad->i1 ? l->ad->i8 : variable->type);
  LLVMValueRef slot = ad_stack_slot(l, type, false), start = LLVMConstNull(type);
  if (variable->sharing == IR_SUMMED)
    start = ad_set_lane(l, start, 0, LLVMBuildLoad2(l->b, variable->type, ad_lowered(l, variable), ""));
  LLVMBuildStore(l->b, start, slot);
  return slot;
}

static LLVMValueRef final_value(ad_lowerer *l, ir_inst *variable) {
  if (ad_is_wide(l->ad, variable)) return ad_sum_wide_lanes(l, variable);
  LLVMValueRef lanes = LLVMBuildLoad2(l->b, vector_type(l, variable->type), ad_lowered(l, variable), "");
  return variable->sharing == IR_SUMMED ? ad_sum_lanes(l, lanes) : ad_get_lane(l, lanes, l->simd->lanes - 1);
}

static void give_lanes(ad_lowerer *l, ir_inst *variable) {
  LLVMValueRef outer = ad_lowered(l, variable),
               slot = (ad_is_wide(l->ad, variable) ? ad_start_wide_lanes : start_lanes)(l, variable);
  if (!slot) return;
  map_put(l->ad->pool, &l->simd->outer_slots, variable, outer);
  ir_set_note(l->ad->lowered, variable, slot);
  VEC_PUSH(l->ad->pool, l->simd->variables, variable);
}

void ad_enter_simd(ad_lowerer *l, const ir_inst *loop) {
  ad_simd *s = l->simd = POOL_NEW(l->ad->pool, ad_simd);
  *s = (ad_simd){.divergence = {.loop = loop, .shares_tape = true}, .lanes = loop->lanes};
  ad_find_divergence(l->ad, &s->divergence);
  LLVMBasicBlockRef before = LLVMGetInsertBlock(l->b);
  LLVMPositionBuilderAtEnd(l->b, s->end = ad_new_block(l->ad));
  s->made = LLVMBuildPhi(l->b, l->ad->i64, "");
  LLVMPositionBuilderAtEnd(l->b, before);
  IR_WALK (inst, loop->regions[0]) {
    ir_inst *variable = ad_variable_of(inst);
    if (variable && varies(l, variable) && variable->sharing != IR_IN_TURN &&
        !map_get(&s->outer_slots, variable))
      give_lanes(l, variable);
  }
}

LLVMValueRef ad_leave_simd(ad_lowerer *l, LLVMValueRef count) {
  LLVMValueRef made = l->simd->made;
  leave(l, count);
  LLVMMoveBasicBlockAfter(l->simd->end, LLVMGetInsertBlock(l->b));
  LLVMPositionBuilderAtEnd(l->b, l->simd->end);
  VEC_EACH (variable, l->simd->variables) {
    LLVMValueRef outer = map_get(&l->simd->outer_slots, variable);
    if (variable->sharing != IR_PER_LANE) LLVMBuildStore(l->b, final_value(l, variable), outer);
    ir_set_note(l->ad->lowered, variable, outer);
  }
  l->simd = NULL;
  return made;
}
