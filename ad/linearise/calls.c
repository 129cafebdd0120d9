// The rules for calls, and for the two ends of a function. Inside the derivative, a function takes and
// returns its companions after all its own values. The root reads and writes them through the caller's
// pointers.
#include "ad/lift/lift.h"
#include "ad/linearise/linearise.h"
#include "ad/linearise/overwrites.h"

static void add_companions(ad_context *ad, ir_inst *user, const ir_inst *formal, ir_companions actual) {
  const ad_form form = ad_form_of(ad, ad_known_slot(ad, formal), formal->type);
  if (ad_has_shadow(ad_known_slot(ad, formal)))
    ir_add_operand(ad, user, ad_shadow_value(ad, actual, formal->type));
  for (unsigned i = 0; i < form.count; i++)
    ir_add_operand(ad, user, ir_t_or_zero(ad, actual.tangents[i], form.type));
}

static size_t count_results(const ir_function *function) {
  return ad_count_scalars(LLVMGetReturnType(LLVMGlobalGetValueType(function->origin)));
}

static unsigned count_parameters(const ir_function *function) {
  size_t count = 0;
  for (LLVMValueRef p = LLVMGetFirstParam(function->origin); p; p = LLVMGetNextParam(p))
    count += ad_count_scalars(LLVMTypeOf(p));
  return (unsigned)count;
}

static void take_results(ad_context *ad, ir_inst *call) {
  const size_t count = count_results(call->callee);
  size_t next = 0;
  AD_EACH_RESULT(taken, call) next++;
  ir_inst *result = call->next, **shadows = POOL_ARRAY(ad->pool, ir_inst *, count);
  for (size_t i = 0; i < count; i++, result = result->next) {
    const ir_inst *formal = call->callee->body.last->operands[i];
    const ad_form form = ad_form_of(ad, ad_known_slot(ad, formal), formal->type);
    if (ad_has_shadow(ad_known_slot(ad, formal)))
      shadows[i] = ir_result(ad, call, next++, ad_shadow_type(ad, formal->type));
    for (unsigned part = 0; part < form.count; part++) {
      ir_inst *tangent = ir_result(ad, call, next++, form.type);
      tangent->linear = true;
      if (ad_has_tangent(ad_known_slot(ad, result))) ad_companions(ad, result)->tangents[part] = tangent;
    }
  }
  result = call->next;
  for (size_t i = 0; i < count; i++, result = result->next)
    if (shadows[i] && ad_has_shadow(ad_known_slot(ad, result)))
      ad_set_shadow(ad, ad_companions(ad, result), ad_known_slot(ad, result), shadows[i]);
}

static void linearise_call(ad_context *ad, ir_inst *call) {
  const ir_cursor after = ad->cursor;
  const unsigned count = count_parameters(call->callee);
  if (call->op != IR_CALL) call->count = count; // without the callee
  call->op = IR_CALL;
  ir_before(ad, call);
  for (unsigned i = 0; i < count; i++)
    add_companions(ad, call, call->callee->parameters.at[i], *ad_companions(ad, call->operands[i]));
  VEC_EACH (global, ad->memory->globals)
    if (ad_shadow(ad, global)) ir_add_operand(ad, call, ad_shadow(ad, global));
  ad->cursor = after;
  take_results(ad, call);
}

static void linearise_computation(ad_context *ad, ir_inst *inst) {
  LLVMValueRef callee = ad_callee_of(inst);
  const unsigned count = inst->count - (callee != NULL);
  AD_EACH_RESULT(result, inst) {
    for (unsigned i = 0; i < count && ad_has_tangent(ad_slot_of(ad, result)); i++)
      if (ir_is_float(inst->operands[i]->type) && ad_tangent(ad, inst->operands[i]))
        AD_NOTE_REFUSAL(
            ad, inst->origin,
            "an active value goes through %s, which has no known derivative; write it in plain code",
            callee ? value_name(callee) : "inline assembly");
    ad_forbid_tangents(ad, result, inst->operands, count);
    ad_displace_shadow(ad, result, inst->operands, count);
  }
}

static void linearise_inactive(ad_context *ad, ir_inst *call) {
  ir_inst *result = call->next && call->next->op == IR_RESULT ? call->next : NULL;
  const ad_external *row = call->external;
  for (unsigned i = 0; i + 1 < call->count; i++) {
    if (result && ir_is_pointer(result->type) && ad_has_operand(row->returns_into, i)) {
      ad_displace_shadow(ad, result, &call->operands[i], 1);
      ir_companions *companions = ad_companions(ad, result);
      if (companions->shadow)
        companions->live = ir_binary(ad, LLVMAnd, companions->live, ir_is_set(ad, result));
    }
    if (result && ad_has_operand(row->returns, i))
      *ad_companions(ad, result) = *ad_companions(ad, call->operands[i]);
    // Text needs no shadow, but a stale one would mislead.
    if (ad_has_operand(row->end_pointer | row->owns_text, i) && ad_shadow(ad, call->operands[i])) {
      ir_inst *branch = ir_if(ad, ir_is_set(ad, call->operands[i]));
      ad_store_companions(ad, ad_place_of(ad, call->operands[i]), ad_value_of(ad, ir_zero(ad, ad->pointer)));
      ir_after(ad, branch);
    }
  }
}

void ad_linearise_opaque(ad_context *ad, ir_inst *inst) {
  ir_after_results(ad, inst);
  if (inst->kind == AD_CALLS_DEFINED && inst->callee->is_active) linearise_call(ad, inst);
  if (inst->kind == AD_CALLS_EXTERNAL && inst->external->kind == AD_TRUSTED) ad_clear_overwritten(ad, inst);
  if (inst->kind == AD_ATOMIC_UPDATE) ad_linearise_atomic(ad, inst);
  if (inst->kind == AD_COMPUTES) linearise_computation(ad, inst);
  if (inst->kind == AD_CALLS_EXTERNAL)
    (inst->external->kind == AD_INACTIVE ? linearise_inactive : ad_linearise_heap)(ad, inst);
  if (ad_extension_of(ad, inst)->linearise) ad_extension_of(ad, inst)->linearise(ad, inst);
}

static ir_inst *companion_address(ad_context *ad, ir_inst *companion, ad_scalar scalar) {
  return ir_offset_by(ad, companion, scalar.offset * ad->spec->width);
}

static void read_companion(ad_context *ad, ir_inst *value, ir_inst *address) {
  if (ir_is_pointer(value->type)) {
    ir_inst *shadow = ir_load(ad, ad->pointer, address, (ir_space){0}), *is_set = ir_is_set(ad, shadow);
    ad_companions(ad, value)->shadow = shadow;
    ad_companions(ad, value)->live = ir_binary(ad, LLVMAnd, is_set, ir_compare(ad, LLVMIntNE, shadow, value));
  }
  const ad_form form = ad_form_of(ad, ad_known_slot(ad, value), value->type);
  for (unsigned i = 0; i < 2 && i < form.count; i++)
    ad_companions(ad, value)->tangents[i] =
        IR_EMIT(ad, IR_T_LOAD, form.type, ad_part_address(ad, address, form, i), ir_bool(ad, true));
}

static ir_companions callers_shadow(ad_context *ad, ir_inst *pointer, ir_inst *shadow) {
  const ad_marker *marker = ad->request->marker;
  if (!marker || !marker->runtime_activity)
    return (ir_companions){.shadow = shadow, .live = ir_bool(ad, true)};
  shadow = ir_select(ad, ir_compare(ad, LLVMIntEQ, shadow, pointer), ir_zero(ad, ad->pointer), shadow);
  return (ir_companions){.shadow = shadow, .live = ir_is_set(ad, shadow)};
}

// The companions come after the parameters, and that of the result last.
static void read_companions(ad_context *ad, ir_function *root) {
  size_t next = 0;
  for (unsigned i = 0; i < LLVMCountParams(root->origin); i++) {
    LLVMTypeRef type = LLVMTypeOf(LLVMGetParam(root->origin, i));
    const ad_scalars scalars = ad_scalars_of(ad, type);
    ir_inst *companion = ad->spec->parameters[i] == AD_CONST ? NULL : ir_parameter(ad, root, ad->pointer);
    if (companion && !ir_is_pointer(type)) companion->flags = IR_REPLAY_HAS_ITS_OWN;
    VEC_EACH (scalar, scalars) {
      ir_inst *value = root->parameters.at[next++];
      if (ad->spec->parameters[i] == AD_ACTIVE_ONLY) value->flags |= IR_OUTPUT_UNWANTED;
      if (companion && ir_is_pointer(type))
        *ad_companions(ad, value) = callers_shadow(ad, value, companion);
      else if (companion)
        read_companion(ad, value, companion_address(ad, companion, scalar));
    }
  }
  ad_shadow_globals(ad);
}

static void write_shadow(ad_context *ad, const ir_inst *value, ir_inst *address) {
  ir_inst *shadow = ad_shadow_or_null(ad, value),
          *lasting = ad_unless_in_shadow_map(ad, shadow, ad_known_slot(ad, value));
  if (lasting != shadow)
    ad_fail_if(ad, ir_compare(ad, LLVMIntNE, lasting, shadow),
               ad_message(ad, NULL,
                          "it returns a variable's memory, whose shadow ends with the call; make the "
                          "variable an active global"));
  ir_store(ad, address, shadow, (ir_space){0});
}

// An integer may be the register in which the ABI packs a struct's floats. A sum's transpose reads the seed
// and leaves it as it is.
static void write_tangents(ad_context *ad, const ir_inst *value, ir_inst *address) {
  ad_form form = ad_form_of(ad, ad_known_slot(ad, value), value->type);
  if (!form.count) form = (ad_form){value->type != ad->i1, value->type};
  for (unsigned i = 0; i < 2 && i < form.count; i++)
    IR_EMIT(ad, ad_is_reverse(ad) ? IR_T_ADD_TO : IR_T_STORE, NULL, ad_part_address(ad, address, form, i),
            ir_bool(ad, true), ir_t_or_zero(ad, ad_companions(ad, value)->tangents[i], form.type));
}

static void write_companions(ad_context *ad, ir_function *root) {
  if (ad->spec->result == AD_CONST) return;
  ir_inst *companion = ir_parameter(ad, root, ad->pointer), **next = root->body.last->operands;
  companion->flags = IR_REPLAY_HAS_ITS_OWN;
  const ad_scalars scalars = ad_scalars_of(ad, LLVMGetReturnType(LLVMGlobalGetValueType(root->origin)));
  VEC_EACH (scalar, scalars) {
    const ir_inst *value = *next++;
    ir_inst *address = companion_address(ad, companion, scalar);
    if (ir_is_pointer(scalar.type))
      write_shadow(ad, value, address);
    else
      write_tangents(ad, value, address);
  }
}

void ad_linearise_signature(ad_context *ad, ir_function *function) {
  ir_at_start(ad, function);
  if (function == ad_root(ad)) {
    read_companions(ad, function);
    return;
  }
  for (size_t i = 0, count = count_parameters(function); i < count; i++) {
    ir_inst *value = function->parameters.at[i];
    const ad_form form = ad_form_of_value(ad, value);
    if (ad_has_shadow(ad_known_slot(ad, value)))
      ad_set_shadow(ad, ad_companions(ad, value), ad_known_slot(ad, value),
                    ir_parameter(ad, function, ad_shadow_type(ad, value->type)));
    for (unsigned part = 0; part < form.count; part++)
      (ad_companions(ad, value)->tangents[part] = ir_parameter(ad, function, form.type))->linear = true;
  }
  VEC_EACH (global, ad->memory->globals)
    if (ad_shadow(ad, global)) ad_companions(ad, global)->shadow = ir_parameter(ad, function, ad->pointer);
}

void ad_linearise_return(ad_context *ad, ir_function *function) {
  ir_inst *end = function->body.last;
  ir_before(ad, end);
  if (function == ad_root(ad)) write_companions(ad, function);
  for (size_t i = 0, count = count_results(function); function != ad_root(ad) && i < count; i++) {
    ad_slot_of(ad, end->operands[i]);
    add_companions(ad, end, end->operands[i], *ad_companions(ad, end->operands[i]));
  }
}
