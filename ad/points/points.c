// The passes' drivers.
#include "ad/points/points.h"

#include "ad/points/nearby.h"

enum { TRIAL_BUDGET = 50000 };

static bool has_kinks(const ad_points *p) {
  AD_WALK_RETURNING (inst, p->ad)
    if ((pt_is_float_test(inst) && (pt_varies(p, inst->operands[0]) || pt_varies(p, inst->operands[1]))) ||
        pt_compares_bits(p, inst) || pt_is_math(inst, "fabs copysign fdim") ||
        pt_is_extremum(inst, (ir_inst *[2]){0}))
      return true;
  return false;
}

static bool is_differentiated(const ad_context *ad, const ir_function *function) {
  return function->is_active && !ad_is_inactive(ad, function);
}

static void mark_shortcuts(ad_points *p, ir_function *function) {
  IR_WALK (inst, &function->body) {
    const bool is_magnitude = pt_tests_magnitude(p, inst);
    if (!is_magnitude && !pt_is_shortcut(p, inst) && !pt_compares_bits(p, inst)) continue;
    const bool differs = is_magnitude ? inst->predicate & LLVMRealOGT
                                      : inst->predicate == LLVMRealONE || inst->predicate == LLVMRealUNE ||
                                            inst->predicate == LLVMIntNE;
    pt_set_nearby(p, inst, (ad_nearby){ir_bool(p->ad, differs), inst, .rises = differs, .falls = !differs});
  }
}

// Only at the first order: a later one inherits the formulas, and a replay's branches must stay its record's.
void ad_follow_nearby(ad_context *ad) {
  if (ad->level) return;
  ad_points p = {.ad = ad, .all_vary = pt_all_vary(ad), .budget = TRIAL_BUDGET};
  if (!has_kinks(&p)) return;
  p.nearby.pool = p.uses.pool = p.steered.pool = ad->pool;
  pt_survey(&p);
  for (size_t i = ad->functions.count; i-- > 0;)
    if (is_differentiated(ad, ad->functions.at[i])) VEC_PUSH(ad->pool, p.functions, ad->functions.at[i]);
  VEC_EACH (function, p.functions) pt_separate_equalities(&p, function);
  VEC_EACH (function, p.functions) mark_shortcuts(&p, function);
  pt_resolve_ties(&p);
  VEC_EACH (function, p.functions) pt_follow_choices(&p, function);
  VEC_EACH (function, p.functions) pt_follow_branches(&p, function);
  VEC_EACH (function, p.functions) pt_take_limits(&p, function);
}

static bool stores_what_is_there(const ir_inst *store) {
  const ir_inst *load = store->operands[1], *between = store->previous;
  if (load->op != IR_LOAD || load->operands[0] != store->operands[0] || store->flags & IR_SIDE_EFFECT)
    return false;
  while (between && between != load && !between->regions[0] && !ir_writes_primal(between) &&
         !(ir_effects(between) & IR_CALLS))
    between = between->previous;
  return between == load;
}

void ad_drop_formulas(ad_context *ad) {
  ir_list idle = {0};
  const ad_math *value_of = ad_math_named("value_of", sizeof "value_of" - 1);
  AD_WALK (inst, ad)
    for (unsigned i = 0; i < inst->count; i++)
      while (inst->operands[i]->op == IR_MATH && inst->operands[i]->math == value_of) {
        inst->operands[i] = inst->operands[i]->operands[0];
        if (inst->op == IR_STORE && stores_what_is_there(inst)) VEC_PUSH(ad->pool, idle, inst);
      }
  VEC_EACH (store, idle) ir_remove(store);
}
