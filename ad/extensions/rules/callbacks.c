// Callbacks that only the run reveals. Each is differentiated apart from its caller, when a call first
// arrives, so both sides assume the worst of the memory that passes between them, and let no derivative
// travel any other way.
#include "ad/extensions/rules/thunk.h"
#include "ad/linearise/linearise.h"

enum { MOST_PARAMETERS = 63 }; // each has a bit in one word, and so has the result

static bool has_plain_type(LLVMValueRef call) {
  const unsigned count = LLVMGetNumArgOperands(call);
  for (unsigned i = 0; i < count; i++) {
    LLVMTypeRef type = LLVMTypeOf(LLVMGetOperand(call, i));
    if (!ir_is_pointer(type) && ad_has_scalar(type, ir_is_pointer)) return false;
  }
  return count <= MOST_PARAMETERS && !ad_has_scalar(LLVMTypeOf(call), ir_is_pointer) &&
         !LLVMIsFunctionVarArg(LLVMGetCalledFunctionType(call)) &&
         LLVMGetInstructionCallConv(call) == LLVMCCallConv;
}

// Whether this call through a pointer, if no branch has taken it, goes to such a derivative.
static bool may_meet_callback(ad_context *ad, ir_inst *call) {
  return ad->request->meets_callbacks && !ad->level && !ad->has_later_order &&
         ad_ref_of(ad, call->operands[call->count - 1]).node->flags &
             (AD_DUAL | AD_FOREIGN | AD_BEHIND_GLOBAL) &&
         has_plain_type(call->origin) && !ad_calls_streambuf(ad, call);
}

// Memory that could have a shadow gets one, as the callback may write there. The rest stays constant.
static void constrain_pointer(ad_context *ad, ad_ref ref) {
  const bool covered = ref.node->flags & (AD_DUAL | AD_STACK | AD_HEAP | AD_TAPE);
  if (covered || ad->memory->phase == AD_GUESSING)
    ad_set_flags(&ad->memory->graph, ref,
                 AD_ESCAPES | AD_SHARED | AD_READ | AD_WRITTEN | (covered ? AD_DUAL : AD_EXPOSED));
}

static const char *active_variable(ad_context *ad) {
  const char *holder = ad->memory->globals_are_active ? "memory that a variable leads to" : NULL;
  VEC_EACH (global, ad->memory->globals)
    if (ad_is_active_variable(ad, global))
      holder = pool_format(ad->pool, "the variable '%s'", value_name(global->origin));
  return holder;
}

static void refuse_active_variables(ad_context *ad, LLVMValueRef where) {
  const char *holder = active_variable(ad);
  if (holder)
    AD_REFUSE(ad, where,
              "%s holds active values, which a callback that arrives at run time can't share with its "
              "caller; give the callback to adjit_program_add_pointer before the first compilation",
              holder);
}

static void constrain(ad_context *ad, ir_inst *call) {
  if (!may_meet_callback(ad, call) || !ad_passes_activity(ad, call)) return;
  ad_graph *g = &ad->memory->graph;
  for (unsigned i = 0; i + 1 < call->count; i++) {
    ir_inst *argument = call->operands[i];
    if (ir_is_float(argument->type)) ad_set_fact(g, &ad_slot_of(ad, argument)->useful, true);
    if (ir_is_pointer(argument->type) && !ir_is(argument, 0)) constrain_pointer(ad, ad_ref_of(ad, argument));
  }
  AD_EACH_RESULT(result, call)
  if (ir_is_float(result->type)) ad_activate(g, ad_slot_of(ad, result), (ad_cause){.inst = result});
}

// An integer may be the register in which the ABI packs a struct's floats.
static bool hides_derivatives(ad_context *ad, ir_inst *call) {
  for (unsigned i = 0; i + 1 < call->count; i++) {
    ir_inst *argument = call->operands[i];
    if (ir_is_integer(argument->type) ? ad_is_active(ad, argument)
                                      : ir_is_float(argument->type) && ad_shadow(ad, argument))
      return true;
  }
  AD_EACH_RESULT(result, call)
  if (ad_slot_of(ad, result)->kinds & (ir_is_float(result->type) ? 0 : AD_FLOATS | AD_HOLDS_POINTER))
    return true;
  return false;
}

static void linearise(ad_context *ad, ir_inst *call) {
  if (!ad_passes_activity(ad, call)) return;
  if (may_meet_callback(ad, call) && !hides_derivatives(ad, call)) {
    refuse_active_variables(ad, call->origin);
    ir_add_operand(ad, call, call->operands[call->count - 1]);
    call->external = ad_callback_rule(ad, call->origin);
    ad_linearise_rule(ad, call);
    return;
  }
  ir_before(ad, call);
  ad_fail_if(ad, ir_bool(ad, true),
             ad_message(ad, call->origin,
                        "active values can reach a callback that has no derivative; before the first "
                        "compilation, add its IR to the program or give it to adjit_program_add_pointer"));
}

bool ad_must_forgo_callbacks(ad_context *ad) {
  if (!ad->request->meets_callbacks || !active_variable(ad)) return false;
  AD_WALK_RETURNING (call, ad)
    if (ir_calls(call, AD_CALLS_POINTER) && may_meet_callback(ad, call) && ad_passes_activity(ad, call))
      return true;
  return false;
}

void ad_check_callback(ad_context *ad) {
  if (ad_is_callback(ad)) refuse_active_variables(ad, NULL);
}

static const ad_external *match(ad_context *ad, const ir_inst *call, LLVMValueRef callee) {
  static const ad_external unknown = {.kind = AD_UNKNOWN};
  (void)ad, (void)call;
  return callee ? NULL : &unknown;
}

AD_EXTENSION(callbacks) = {.match = match, .constrain = constrain, .linearise = linearise};
