// The passes' drivers.
#include "ad/points/points.h"

#include "ad/points/nearby.h"

enum { TRIAL_BUDGET = 50000 };

static bool has_kinks(const ad_points *p) {
  AD_WALK_RETURNING (inst, p->ad)
    if ((pt_is_float_test(inst) && (pt_varies(p, inst->operands[0]) || pt_varies(p, inst->operands[1]))) ||
        pt_is_math(inst, "fabs copysign fdim") || pt_is_extremum(inst, (ir_inst *[2]){0}))
      return true;
  return false;
}

static bool is_differentiated(const ad_context *ad, const ir_function *function) {
  return function->is_active && !ad_is_inactive(ad, function);
}

static void mark_shortcuts(ad_points *p, ir_function *function) {
  IR_WALK (inst, &function->body) {
    if (!pt_is_shortcut(p, inst)) continue;
    const bool differs = inst->predicate == LLVMRealONE || inst->predicate == LLVMRealUNE;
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
  void (*const steps[])(ad_points *, ir_function *) = {mark_shortcuts, pt_resolve_ties, pt_follow_choices,
                                                       pt_follow_branches};
  for (size_t step = 0; step < COUNT_OF(steps); step++)
    for (size_t i = ad->functions.count; i-- > 0;) // callees first
      if (is_differentiated(ad, ad->functions.at[i])) steps[step](&p, ad->functions.at[i]);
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
