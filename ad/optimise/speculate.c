// Forward mode. A guarded product differs from a plain one only where that is a NaN, and a NaN stays in
// whatever it is added to. So a loop that writes nothing but variables first runs without its guards. Only if
// a tangent comes out as NaN are the variables put back and the loop run as it was.
#include "ad/loops/nest.h"
#include "ad/optimise/optimise.h"
#include "ad/reverse/reverse.h"

enum { MAX_BODY = 3000 }; // the code is doubled

static bool can_repeat(const ir_inst *inst) {
  if (inst->flags & IR_SIDE_EFFECT || (inst->linear && inst->type && !ir_is_float(inst->type))) return false;
  if (inst->op == IR_T_STORE || inst->op == IR_T_ADD_TO) return inst->operands[0]->op == IR_VARIABLE;
  return ir_traits(inst) & IR_PURE || inst->regions[0] || inst->op == IR_T_LOAD || inst->op == IR_LOAD ||
         inst->op == IR_INDEX || inst->op == IR_GET || inst->op == IR_SET;
}

static bool is_worth_trying(const ir_inst *loop) {
  int64_t guarded = 0, plain = 0;
  if (!loop->count || loop->end - loop->position > MAX_BODY) return false;
  IR_WALK (inst, loop->regions[0]) {
    if (!can_repeat(inst) || (inst->op == IR_LOOP && !inst->count)) return false;
    if (inst->op == IR_T_SCALE && inst->operands[1]->op != IR_CONSTANT)
      *(inst->flags & IR_GUARDED ? &guarded : &plain) += ad_frequency(inst->parent);
  }
  return guarded > plain;
}

static ir_list variables_written(ad_context *ad, const ir_inst *loop) {
  ir_list variables = {0};
  map seen = {0};
  IR_WALK (inst, loop->regions[0]) {
    const bool writes = inst->op == IR_SET || inst->op == IR_T_STORE || inst->op == IR_T_ADD_TO;
    if (!writes || map_get(&seen, inst->operands[0])) continue;
    map_put(ad->pool, &seen, inst->operands[0], inst);
    VEC_PUSH(ad->pool, variables, inst->operands[0]);
  }
  return variables;
}

static void copy_without_guards(ad_context *ad, const ir_inst *loop) {
  ir_inst *copy = ad_copy_loop(ad, loop, ir_i64(ad, 0), loop->operands[0], true);
  copy->lanes = loop->lanes;
  IR_WALK (inst, copy->regions[0])
    if (inst->op == IR_T_SCALE && inst->flags & IR_GUARDED)
      inst->flags = (inst->flags ^ IR_GUARDED) | IR_NO_REGROUPING;
}

static ir_inst *any_is_nan(ad_context *ad, const ir_list *variables) {
  ir_inst *any = ir_bool(ad, false);
  VEC_EACH (variable, *variables) {
    if (!variable->linear) continue;
    any = ir_binary(ad, LLVMOr, any, IR_EMIT(ad, IR_IS_NAN, ad->i1, ir_t_get(ad, variable)));
  }
  return any;
}

static void speculate(ad_context *ad, ir_inst *loop) {
  const ir_list variables = variables_written(ad, loop);
  ir_list saved = {0};
  ir_before(ad, loop);
  VEC_EACH (variable, variables)
    VEC_PUSH(ad->pool, saved, (variable->linear ? ir_t_get : ir_get)(ad, variable));
  copy_without_guards(ad, loop);
  ir_if(ad, any_is_nan(ad, &variables));
  VEC_EACH_INDEXED (variable, i, variables) {
    if (variable->linear)
      ir_t_put(ad, IR_T_STORE, variable, saved.at[i]);
    else
      ir_set(ad, variable, saved.at[i]);
  }
  ir_remove(loop);
  ir_insert(ad, loop);
  loop->region_flags |= IR_LEAVE_SCALAR;
  IR_WALK (inner, loop->regions[0])
    if (inner->op == IR_LOOP) inner->region_flags |= IR_LEAVE_SCALAR;
}

static void speculate_within(ad_context *ad, const ir_region *region) {
  IR_EACH (inst, region) {
    if (inst->region_flags & IR_LEAVE_SCALAR ||
        (inst->op == IR_LOOP && inst->lanes && !ad_is_innermost(inst)))
      continue;
    if (inst->op == IR_LOOP && is_worth_trying(inst))
      speculate(ad, inst);
    else
      for (int i = 0; i < 2 && inst->regions[i]; i++) speculate_within(ad, inst->regions[i]);
  }
}

void ad_speculate(ad_context *ad) {
  VEC_EACH (function, ad->functions) {
    ir_number(function);
    if (function->is_active) speculate_within(ad, &function->body);
  }
}
