// A call that has a custom rule. Tangents pass to and from its thunk in variables, so
// transposing the stores and loads around the call is all that reverse mode needs.
#include "ad/catalogue/sealed.h"
#include "ad/extensions/rules/guards.h"
#include "ad/extensions/rules/thunk.h"
#include "ad/linearise/linearise.h"
#include "base/abi/exceptions.h"
#include "base/llvm/attributes.h"
#include "base/llvm/reach.h"

// Past the last scalar, which a variadic function may be given, it covers nothing.
static bool covers(const ir_inst *call, size_t scalar) {
  const ad_chosen_rule *chosen = (const ad_chosen_rule *)call->external;
  return scalar < chosen->covered.count && chosen->covered.at[scalar];
}

// A rule treats the memory that it covers as a caller treats that of a Duplicated argument.
static void constrain_covered(ad_context *ad, ir_inst *value, bool result) {
  ad_graph *g = &ad->memory->graph;
  ad_slot *slot = ad_slot_of(ad, value);
  if (ir_is_float(value->type) && result) ad_activate(g, slot, (ad_cause){.inst = value});
  if (ir_is_float(value->type) && !result) ad_set_fact(g, &slot->useful, true);
  if (!ir_is_pointer(value->type) || ir_is(value, 0)) return;
  ad_set_flags(g, ad_ref_of(ad, value),
               AD_DUAL | AD_ESCAPES | AD_SHARED | AD_READ | AD_WRITTEN | (result ? AD_MAY_LACK_SHADOW : 0));
}

static void constrain(ad_context *ad, ir_inst *call) {
  if (call->external == &ad_guard_row) ad_constrain_guard(ad, call);
  if (call->external->kind != AD_RULED) return;
  const unsigned count = call->count - 1;
  if (!ad_passes_activity(ad, call)) {
    if (ad->memory->phase == AD_GUESSING) ad_constrain_unknown(ad, call);
    return;
  }
  for (unsigned i = 0; i < count; i++) {
    if (covers(call, i))
      constrain_covered(ad, call->operands[i], false);
    else if (ir_is_pointer(call->operands[i]->type) && !ir_is(call->operands[i], 0))
      ad_set_flags(&ad->memory->graph, ad_ref_of(ad, call->operands[i]), AD_EXPOSED | AD_ESCAPES | AD_SHARED);
  }
  AD_EACH_RESULT(result, call)
  if (covers(call, count + result->index)) constrain_covered(ad, result, true);
  ad_constrain_foreign_results(ad, call);
}

// A rule covers its function's arguments and nothing else.
static void check(ad_context *ad, ir_inst *call) {
  if (call->external->kind != AD_RULED) return;
  LLVMValueRef function = ad_callee_of(call);
  const reach_search s = reach_from(ad->pool, function, NULL);
  VEC_EACH (global, ad->memory->globals)
    if (map_get(&s.seen, global->origin) && ad_is_active(ad, global))
      AD_NOTE_REFUSAL(
          ad, call->origin,
          "'%s' uses the active variable '%s', which its custom rule can't cover; pass the variable as "
          "an argument",
          value_name(function), value_name(global->origin));
  for (unsigned i = 0; i + 1 < call->count; i++)
    if (!covers(call, i) && ad_is_active(ad, call->operands[i]))
      AD_NOTE_REFUSAL(
          ad, call->origin,
          "argument %u of '%s' is active, but is Const in its custom rule; extend the rule, or apply "
          "adjit_stop_gradient to the argument",
          i + 1, value_name(function));
}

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
  if (!covers(call, i)) return ir_zero(ad, ad->pointer);
  if (ir_is_pointer(argument->type)) return ad_shadow_or_null(ad, argument);
  ir_inst *tangent = ir_is_float(argument->type) ? ad_tangent(ad, argument) : NULL;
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

// A rule that throws has no replay. That is right only if it could have passed no derivative on by then, in
// memory or, for a callback, in the exception. Any other's exception passes the function's handlers.
static bool keeps_guard(ad_context *ad, const ir_inst *call) {
  bool keeps = call->kind != AD_CALLS_POINTER && !ad->has_later_order;
  for (unsigned i = 0; i + 1 < call->count; i++)
    keeps &= !(covers(call, i) && ir_is_pointer(call->operands[i]->type));
  if (!keeps) attribute_drop_text(call->origin, EXCEPTION_GUARD);
  return attribute_text(call->origin, EXCEPTION_GUARD) != NULL;
}

static void call_thunks(ad_context *ad, ir_inst *call, const operands *o, ir_inst *room) {
  const bool guarded = keeps_guard(ad, call);
  ir_inst *tape = ad_has_replay(ad) ? call_thunk(ad, call, ADJIT_RECORD, o->record, room) : NULL;
  if (tape && guarded)
    ir_if(ad, ir_not(ad, ir_is_set(ad, ir_runtime(ad, "adjit_exception_peek", ad->pointer, 0, NULL))));
  call_thunk(ad, call, tape ? ADJIT_REPLAY : ADJIT_WHOLE, o->whole, tape ? tape : room);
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
  ir_inst *room = ir_scratch(ad, (int64_t)results.count * AD_RESULT_BYTES, AD_RESULT_BYTES);
  call_thunks(ad, call, &o, room);
  for (size_t i = 0; i < results.count; i++)
    take_result(ad, results.at[i], room, o.whole.at[i + count + count]);
  ir_remove(call);
}

static void linearise(ad_context *ad, ir_inst *call) {
  if (call->external == &ad_guard_row) ad_linearise_guard(ad, call);
  if (call->external->kind == AD_RULED && ad_passes_activity(ad, call)) ad_linearise_rule(ad, call);
}

static const ad_external *match(ad_context *ad, const ir_inst *call, LLVMValueRef callee) {
  (void)call;
  if (callee && attribute_text(callee, AD_GUARD)) return &ad_guard_row;
  return callee ? map_get(&ad->rules, callee) : NULL;
}

AD_EXTENSION(rules) = {.match = match, .constrain = constrain, .check = check, .linearise = linearise};
