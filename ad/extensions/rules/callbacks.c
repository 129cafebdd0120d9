#include "ad/extensions/rules/callbacks.h"

#include "ad/lift/lift.h"
#include "ad/linearise/linearise.h"

static bool holds_pointer(ad_context *ad, LLVMTypeRef type) {
  const ad_scalars scalars = ad_scalars_of(ad, type);
  VEC_EACH (scalar, scalars)
    if (ir_is_pointer(scalar.type)) return true;
  return false;
}

static bool has_plain_type(ad_context *ad, LLVMValueRef call) {
  const unsigned count = LLVMGetNumArgOperands(call);
  for (unsigned i = 0; i < count; i++) {
    LLVMTypeRef type = LLVMTypeOf(LLVMGetOperand(call, i));
    if (!ir_is_pointer(type) && holds_pointer(ad, type)) return false;
  }
  return count <= AD_MOST_LATE_PARAMETERS && !holds_pointer(ad, LLVMTypeOf(call)) &&
         !LLVMIsFunctionVarArg(LLVMGetCalledFunctionType(call)) &&
         LLVMGetInstructionCallConv(call) == LLVMCCallConv;
}

bool ad_may_be_late(ad_context *ad, ir_inst *call) {
  return ad->request->meets_callbacks && !ad->level && !ad->has_later_order &&
         ad_ref_of(ad, call->operands[call->count - 1]).node->flags &
             (AD_DUAL | AD_FOREIGN | AD_BEHIND_GLOBAL) &&
         has_plain_type(ad, call->origin) && !ad_calls_streambuf(ad, call);
}

// Memory that could have a shadow gets one, as the callback may write there. The rest stays constant.
static void constrain_pointer(ad_context *ad, ad_ref ref) {
  const bool covered = ref.node->flags & (AD_DUAL | AD_STACK | AD_HEAP | AD_TAPE);
  if (covered || ad->memory->phase == AD_GUESSING)
    ad_set_flags(&ad->memory->graph, ref,
                 AD_ESCAPES | AD_SHARED | AD_READ | AD_WRITTEN | (covered ? AD_DUAL : AD_EXPOSED));
}

void ad_constrain_late_call(ad_context *ad, ir_inst *call) {
  ad_graph *g = &ad->memory->graph;
  for (unsigned i = 0; i + 1 < call->count; i++) {
    ir_inst *argument = call->operands[i];
    if (ir_is_float(argument->type)) ad_set_fact(g, &ad_slot_of(ad, argument)->useful, true);
    if (ir_is_pointer(argument->type) && !ir_is(argument, 0)) constrain_pointer(ad, ad_ref_of(ad, argument));
  }
  AD_EACH_RESULT(result, call)
  if (ir_is_float(result->type)) ad_set_fact(g, &ad_slot_of(ad, result)->active, true);
}

static bool is_active_variable(ad_context *ad, ir_inst *global) {
  return !ad_is_read_only(global->origin) && ad_is_active(ad, global);
}

// What returns an integer or a pointer is far more often a library's own virtual function.
bool ad_may_read_active_variable(ad_context *ad, const ir_inst *call) {
  LLVMTypeRef result = LLVMTypeOf(call->origin);
  if (ir_is_integer(result) || ir_is_pointer(result)) return false;
  VEC_EACH (global, ad->memory->globals)
    if (LLVMIsDeclaration(global->origin) && is_active_variable(ad, global)) return true;
  return false;
}

static void refuse_active_variables(ad_context *ad, LLVMValueRef where) {
  const char *holder = ad->memory->globals_are_active ? "memory that a variable leads to" : NULL;
  VEC_EACH (global, ad->memory->globals)
    if (is_active_variable(ad, global))
      holder = pool_format(ad->pool, "the variable '%s'", value_name(global->origin));
  if (holder)
    AD_REFUSE(ad, where,
              "%s holds active values, which a callback that arrives at run time can't share with its "
              "caller; give the callback to adjit_program_add_pointer before the first compilation",
              holder);
}

// An integer may be the register in which the ABI packs a struct's floats.
static bool hides_derivatives(ad_context *ad, ir_inst *call) {
  for (unsigned i = 0; i + 1 < call->count; i++) {
    ir_inst *argument = call->operands[i];
    if (ir_is_integer(argument->type) ? ad_is_active(ad, argument)
                                      : ir_is_float(argument->type) && ad_companions(ad, argument)->shadow)
      return true;
  }
  AD_EACH_RESULT(result, call)
  if (ad_slot_of(ad, result)->kinds & (ir_is_float(result->type) ? 0 : AD_FLOATS | AD_HOLDS_POINTER))
    return true;
  return false;
}

void ad_linearise_pointer_call(ad_context *ad, ir_inst *call) {
  if (ad_may_be_late(ad, call) && !hides_derivatives(ad, call)) {
    refuse_active_variables(ad, call->origin);
    ir_add_operand(ad, call, call->operands[call->count - 1]);
    call->external = ad_late_rule(ad, call->origin);
    ad_linearise_rule(ad, call);
    return;
  }
  ir_before(ad, call);
  ad_fail_if(ad, ir_bool(ad, true),
             ad_message(ad, call->origin,
                        "active values can reach a callback that has no derivative; before the first "
                        "compilation, add its IR to the program or give it to adjit_program_add_pointer"));
}

// The caller may read whatever the callback writes, also where there is no shadow to take the derivative.
void ad_constrain_for_caller(ad_context *ad, const ad_node *node) {
  VEC_EACH (cell, node->cells) {
    const bool seen =
        cell->written && node->flags & AD_MAY_LACK_SHADOW && node->flags & (AD_FOREIGN | AD_DUAL);
    ad_set_fact(&ad->memory->graph, &cell->read, seen);
    ad_set_fact(&ad->memory->graph, &cell->slot.useful, seen);
  }
}

void ad_check_callback(ad_context *ad) {
  if (ad_is_callback(ad)) refuse_active_variables(ad, NULL);
}
