// The rule for a call that has a custom rule. Tangents pass to and from its thunk in variables, so
// transposing the stores and loads around the call is all that reverse mode needs.
#include "ad/linearise/linearise.h"
#include "ad/extensions/rules/rules.h"

typedef struct {
  ir_list whole, record; // the operands so far, with and without the companions of floats
} operands;

static void add_operand(ad_context *ad, operands *o, ir_inst *operand) {
  VEC_PUSH(ad->pool, o->whole, operand);
  VEC_PUSH(ad->pool, o->record, operand->linear ? ir_zero(ad, ad->pointer) : operand);
}

static ir_inst *companion_holding(ad_context *ad, LLVMTypeRef type, ir_inst *tangent) {
  ir_inst *variable = ir_t_variable(ad, type);
  ir_t_put(ad, IR_T_STORE, variable, tangent);
  return variable;
}

static ir_inst *companion_of(ad_context *ad, const ir_inst *call, unsigned i) {
  const ir_inst *argument = call->operands[i];
  if (ad_role_of(call->external, i) != 'd') return ir_zero(ad, ad->pointer);
  if (ir_is_pointer(argument->type)) return ad_shadow_value(ad, *ad_companions(ad, argument), argument->type);
  ir_inst *tangent = ir_is_float(argument->type) ? ad_companions(ad, argument)->tangents[0] : NULL;
  return tangent ? companion_holding(ad, argument->type, tangent) : ir_zero(ad, ad->pointer);
}

// Each result becomes a load of what the thunk left.
static void take_result(ad_context *ad, ir_inst *result, ir_inst *room, ir_inst *companion) {
  ir_before(ad, result);
  result->op = IR_LOAD;
  result->operands[0] = ir_offset_by(ad, room, (int64_t)result->index * AD_RESULT_BYTES);
  result->index = 0;
  result->alignment = 1;
  result->flags |= IR_NO_COMPANIONS;
  if (companion->linear) ad_companions(ad, result)->tangents[0] = ir_t_get(ad, companion);
  if (!ir_is_pointer(result->type) || !ad_has_shadow(ad_known_slot(ad, result))) return;
  ir_inst *slot = ir_offset_by(ad, result->operands[0], ir_size(ad, ad->pointer));
  ad_set_shadow(ad, ad_companions(ad, result), ad_known_slot(ad, result),
                ir_load(ad, ad->pointer, slot, (ir_space){0}));
}

static ir_inst *call_thunk(ad_context *ad, const ir_inst *call, adjit_part part, ir_list list,
                           ir_inst *last) {
  VEC_PUSH(ad->pool, list, last);
  ir_inst *thunk = ir_emit(ad, part == ADJIT_REPLAY ? IR_T_CALL : IR_RUNTIME,
                           part == ADJIT_RECORD ? ad->pointer : NULL, list.count, list.at);
  thunk->text = ad_thunk(ad, call->external, part, call->origin);
  thunk->flags = IR_MAY_THROW;
  if (call->kind == AD_CALLS_POINTER && part == ADJIT_RECORD) thunk->flags |= IR_LEAVES_POINTERS;
  return thunk;
}

void ad_linearise_rule(ad_context *ad, ir_inst *call) {
  if (ad_shadow_count(ad) > 1)
    AD_REFUSE(ad, call->origin,
              "the rule of '%s' can't be used with enzyme_width; call the marker for each lane",
              value_name(ad_callee_of(call)));
  const unsigned count = call->count - 1;
  operands o = {0};
  ir_list results = {0};
  AD_EACH_RESULT(result, call) VEC_PUSH(ad->pool, results, result);
  ir_before(ad, call);
  for (unsigned i = 0; i < count; i++) add_operand(ad, &o, call->operands[i]);
  for (unsigned i = 0; i < count; i++) add_operand(ad, &o, companion_of(ad, call, i));
  VEC_EACH (result, results) {
    const bool active = ir_is_float(result->type) && ad_has_tangent(ad_slot_of(ad, result));
    add_operand(ad, &o, active ? companion_holding(ad, result->type, NULL) : ir_zero(ad, ad->pointer));
  }
  ir_inst *room = IR_EMIT(ad, IR_STACK, ad->pointer, ir_i64(ad, (int64_t)results.count * AD_RESULT_BYTES));
  room->alignment = AD_RESULT_BYTES;
  room->flags = IR_REUSABLE_SLOT;
  if (ad_has_replay(ad))
    call_thunk(ad, call, ADJIT_REPLAY, o.whole, call_thunk(ad, call, ADJIT_RECORD, o.record, room));
  else
    call_thunk(ad, call, ADJIT_WHOLE, o.whole, room);
  for (size_t i = 0; i < results.count; i++)
    take_result(ad, results.at[i], room, o.whole.at[i + count + count]);
  ir_remove(call);
}
