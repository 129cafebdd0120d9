// Moves a check that makes the entry fail out of the loops that can't change its outcome. Each store through
// a pointer that was loaded from a struct has one, as that pointer may lack a shadow, and a loop that may
// fail is neither vectorised nor tiled. An entry that fails promises no effects, so it may as well fail
// earlier.
#include "ad/loops/invariance.h"
#include "ad/optimise/optimise.h"

static bool is_check(const ir_inst *inst) {
  const ir_inst *failure = inst->op == IR_IF && !inst->regions[1]->first ? inst->regions[0]->first : NULL;
  return failure && failure->op == IR_FAIL && failure->text;
}

// Every loop makes at least one iteration, so the conditions of the branches say whether the check is
// reached.
static bool can_leave(const ir_inst *check, const ir_inst *loop) {
  const ad_ahead ahead = {.loop = loop};
  for (const ir_inst *inst = check; inst != loop; inst = inst->parent->owner)
    if (inst->op == IR_IF && !ad_is_invariant(&ahead, inst->operands[0])) return false;
  return true;
}

// Branches, and no `and`, since a condition may be poison where those around it don't hold.
static void enter_like(ad_context *ad, ad_ahead *ahead, const ir_region *region) {
  const ir_inst *owner = region->owner;
  if (owner == ahead->loop) return;
  enter_like(ad, ahead, owner->parent);
  if (owner->op != IR_IF) return;
  const ir_inst *branch = ir_if(ad, ir_freeze(ad, ad_emit_ahead(ad, ahead, owner->operands[0])));
  ir_at_end(ad, branch->regions[region == owner->regions[1]]);
}

static void hoist(ad_context *ad, ir_inst *check) {
  ir_inst *outermost = NULL, *failure = check->regions[0]->first;
  for (ir_inst *loop = ir_enclosing_loop(check); loop && can_leave(check, loop);
       loop = ir_enclosing_loop(loop))
    outermost = loop;
  if (!outermost) return;
  ad->origin = check->origin;
  ir_before(ad, outermost);
  enter_like(ad, &(ad_ahead){.loop = outermost}, check->regions[0]);
  ir_remove(check);
  ir_remove(failure);
  ir_insert(ad, failure);
}

void ad_hoist_failures(ad_context *ad) {
  ir_list checks = {0};
  VEC_EACH (function, ad->functions)
    IR_WALK (inst, &function->body)
      if (function->is_active && inst->parent->loops && is_check(inst)) VEC_PUSH(ad->pool, checks, inst);
  VEC_EACH (check, checks) hoist(ad, check);
}
