#include "ad/extensions/rules/guards.h"

#include "ad/linearise/linearise.h"
#include "base/llvm/attributes.h"

const ad_external ad_guard_row = {.kind = AD_INACTIVE, .no_effects = true};

static bool is_steered(ad_context *ad, const ir_inst *call) {
  return ad_is_active(ad, call->operands[AD_GUARD_EVIDENCE]) ||
         ad_is_active(ad, call->operands[AD_GUARD_MEMORY]);
}

void ad_constrain_guard(ad_context *ad, ir_inst *call) {
  ad_slot *result = ad_slot_of(ad, call->next);
  ad_depend(&ad->memory->graph, ad_slot_of(ad, call->operands[AD_GUARDED_VALUE]), result);
  ad_set_fact(&ad->memory->graph, &result->active, is_steered(ad, call));
}

void ad_linearise_guard(ad_context *ad, ir_inst *call) {
  ir_inst *result = call->next, *closed = call->operands[AD_GUARD_CONDITION];
  if (!ad_has_tangent(ad_slot_of(ad, result))) return;
  if (is_steered(ad, call)) ad_fail_if(ad, closed, attribute_text(ad_callee_of(call), AD_GUARD));
  ad_companions(ad, result)->tangents[0] =
      ir_t_gate(ad, ad_tangent(ad, call->operands[AD_GUARDED_VALUE]), closed, false);
}
