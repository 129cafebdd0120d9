// Decides how a thunk uses its rule, and refuses where that would repeat an effect or lose a derivative.
#include "ad/extensions/rules/thunk.h"
#include "base/llvm/attributes.h"

// LLVM's `memory` attribute has a bit for reading and one for writing each kind of memory.
enum { ARGUMENT_MEMORY = 3, ERRNO_MEMORY = 3 << 4, ARGUMENT_WRITES = 2, ANY_WRITES = 0xaaaa };

ad_rule_operands ad_operands_of(ad_context *ad, const ad_chosen_rule *chosen, adjit_part part) {
  ad_rule_operands operands = {0};
  if (!ad_rule_fits(ad->pool, chosen->rule, chosen->function, part,
                    LLVMGlobalGetValueType(chosen->parts[part]), &operands))
    AD_REFUSE(ad, NULL,
              "the rule '%s' was defined with another signature than it was registered with; declare it as "
              "it is defined",
              value_name(chosen->parts[part]));
  return operands;
}

static bool writes_unbounded_argument(ad_context *ad, const ad_chosen_rule *chosen) {
  LLVMValueRef whole = chosen->parts[ADJIT_WHOLE];
  const ad_rule_operands operands = ad_operands_of(ad, chosen, ADJIT_WHOLE);
  for (unsigned i = 0; i < operands.count; i++)
    if (operands.at[i].kind == AD_ARGUMENT && ir_is_pointer(ad_type_at(whole, i)) &&
        !chosen->rule->parameters[operands.at[i].of].element && !attribute_find(whole, i + 1, "readonly") &&
        !attribute_find(whole, i + 1, "readnone"))
      return true;
  return false;
}

// A rule that runs again must write nothing that the thunk can't restore. One that runs later mustn't read
// such memory either.
static bool can_run_again(ad_context *ad, const ad_chosen_rule *chosen, bool later) {
  if (chosen->rule->pure) return true;
  LLVMAttributeRef memory = attribute_find(chosen->parts[ADJIT_WHOLE], LLVMAttributeFunctionIndex, "memory");
  if (!memory) return false;
  const uint64_t touched = LLVMGetEnumAttributeValue(memory);
  if (touched & ~(uint64_t)(ARGUMENT_MEMORY | ERRNO_MEMORY) & (later ? UINT64_MAX : ANY_WRITES)) return false;
  return !(touched & ARGUMENT_WRITES) || !writes_unbounded_argument(ad, chosen);
}

// Why this pointer, which is a parameter or the result, stands in the way. Null if it doesn't.
static const char *fault_of_pointer(ad_context *ad, const ad_chosen_rule *chosen, ad_plan plan, unsigned i) {
  const ad_rule_parameter is = chosen->rule->parameters[i];
  if (is.active && plan.transposed)
    return "it goes in the other direction, and only a rule on values can be transposed";
  if (i == LLVMCountParams(chosen->function))
    return (is.active && plan.by_lanes) || (!plan.split && (plan.by_lanes || plan.deferred))
               ? "it returns a pointer, so it can run only once"
               : NULL;
  if (is.element || !(plan.deferred || (is.active && plan.by_lanes))) return NULL;
  return pool_format(ad->pool,
                     "it must work on a copy of argument %u, whose extent its spec doesn't give, as in "
                     "\"Dual(const double[%%0])\"",
                     i + 1);
}

static const char *fault_of(ad_context *ad, const ad_chosen_rule *chosen, ad_plan plan) {
  for (unsigned i = 0; i <= LLVMCountParams(chosen->function); i++) {
    const char *fault =
        ir_is_pointer(ad_type_at(chosen->function, i)) ? fault_of_pointer(ad, chosen, plan, i) : NULL;
    if (fault) return fault;
  }
  if (plan.split || !(plan.by_lanes || plan.deferred) || can_run_again(ad, chosen, plan.deferred))
    return NULL;
  return "it would have to run again, which may repeat its effects, and its spec doesn't end with \"Pure\"";
}

ad_plan ad_plan_thunk(ad_context *ad, const ad_chosen_rule *chosen, adjit_part part, LLVMValueRef call) {
  ad_plan plan = {.split = !chosen->parts[ADJIT_WHOLE],
                  .transposed = ad_mode_is_reverse(chosen->rule->mode) != ad_is_reverse(ad),
                  .by_lanes = chosen->rule->width != ad->spec->width};
  plan.deferred = !plan.split && (part != ADJIT_WHOLE || plan.transposed);
  const char *fault = fault_of(ad, chosen, plan);
  if (fault)
    AD_REFUSE(ad, call, "the rule of '%s' can't be used here: %s; a %s rule of width %u would serve",
              value_name(chosen->function), fault, ad_is_reverse(ad) ? "ReverseSplit" : "ForwardSplit",
              ad->spec->width);
  return plan;
}
