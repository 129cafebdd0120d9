// Most calls of a recursion that branches end at once, in its base case. A copy of that case beside each call
// spares them their frames on the tape, and the replay its calls.
#include "ad/loops/nest.h"
#include "ad/memory/memory.h"
#include "ad/optimise/optimise.h"

enum { MAX_COPY = 120, MAX_CALLS = 8 };

typedef struct {
  ad_context *ad;
  ir_function *function;
  ir_list calls;
  ir_inst *branch;       // of the function's body, that has all of those on one side
  const ir_region *base; // its other side
  ir_list copied;        // the body with that side in the branch's place, but for its parameters and RETURN
} recursion;

// What comes before the branch is run by the caller, and then again by the call.
static bool can_repeat(const ir_inst *inst) {
  return !(inst->flags & IR_SIDE_EFFECT) && (inst->op == IR_PARAMETER || inst->op == IR_GET ||
                                             inst->op == IR_SET || inst->op == IR_LOAD || ir_can_move(inst));
}

static bool find_branch(recursion *r) {
  IR_WALK (inst, &r->function->body)
    if (inst->op == IR_CALL && inst->callee == r->function) VEC_PUSH(r->ad->pool, r->calls, inst);
  if (!r->calls.count || r->calls.count > MAX_CALLS ||
      (r->calls.count == 1 && !r->calls.at[0]->parent->loops))
    return false;
  r->branch = ir_ancestor_in(r->calls.at[0], &r->function->body);
  if (r->branch->op != IR_IF) return false;
  const int side = ir_encloses(r->branch->regions[1], r->calls.at[0]->parent);
  r->base = r->branch->regions[!side];
  VEC_EACH (call, r->calls)
    if (!ir_encloses(r->branch->regions[side], call->parent)) return false;
  for (const ir_inst *inst = r->branch->previous; inst; inst = inst->previous)
    if (!inst->linear && !can_repeat(inst)) return false;
  return true;
}

static bool can_copy(const ir_inst *inst, int *size) {
  bool can = ++*size <= MAX_COPY && inst->op != IR_STACK && inst->op != IR_ARENA &&
             !(ir_effects(inst) & (IR_CALLS | IR_BULK));
  for (int i = 0; i < 2 && inst->regions[i]; i++)
    IR_EACH (inner, inst->regions[i]) can = can && can_copy(inner, size);
  return can;
}

static bool list_base_case(recursion *r) {
  IR_EACH (inst, &r->function->body) {
    if (inst == r->branch)
      IR_EACH (inner, r->base) VEC_PUSH(r->ad->pool, r->copied, inner);
    else if (inst->op != IR_PARAMETER && inst->op != IR_RETURN)
      VEC_PUSH(r->ad->pool, r->copied, inst);
  }
  int size = 0;
  VEC_EACH (inst, r->copied)
    if (!can_copy(inst, &size)) return false;
  return true;
}

static ir_inst *copy_of(const map *copies, ir_inst *value) {
  return map_get(copies, value) ? map_get(copies, value) : value;
}

static ir_inst *variable_like(ad_context *ad, const ir_inst *value) {
  return (value->linear ? ir_t_variable : ir_variable)(ad, value->type);
}

static void assign(ad_context *ad, ir_inst *variable, ir_inst *value) {
  if (variable->linear)
    ir_t_put(ad, IR_T_STORE, variable, value);
  else
    ir_set(ad, variable, value);
}

static map bind(const recursion *r, const ir_inst *call) {
  map copies = {0};
  VEC_EACH_INDEXED (parameter, i, r->function->parameters)
    map_put(r->ad->pool, &copies, parameter, call->operands[i]);
  IR_WALK (inst, &r->function->body)
    if (inst->count && inst->operands[0]->op == IR_VARIABLE && !map_get(&copies, inst->operands[0]))
      map_put(r->ad->pool, &copies, inst->operands[0], variable_like(r->ad, inst->operands[0]));
  return copies;
}

// Moves the call into `side`. Its results come out of the branch in variables, which `base` sets too.
static void move_call(const recursion *r, ir_inst *call, ir_region *side, ir_region *base,
                      const map *copies) {
  ad_context *ad = r->ad;
  ir_list results = {0};
  AD_EACH_RESULT(result, call) VEC_PUSH(ad->pool, results, result);
  ir_remove(call);
  ir_at_end(ad, side);
  ir_insert(ad, call);
  VEC_EACH (result, results) {
    ir_remove(result);
    ir_insert(ad, result);
  }
  VEC_EACH (result, results) {
    ir_inst *variable = variable_like(ad, result);
    ir_after(ad, side->owner);
    ir_inst *either = (variable->linear ? ir_t_get : ir_get)(ad, variable);
    ad_set_slot(ad, either, ad_known_slot(ad, result));
    ir_replace_within(side->owner->parent, result, either);
    ir_at_end(ad, side);
    assign(ad, variable, result);
    ir_at_end(ad, base);
    assign(ad, variable, copy_of(copies, r->function->body.last->operands[result->index]));
  }
}

static void copy_base_case(const recursion *r, ir_inst *call) {
  ad_context *ad = r->ad;
  map copies = bind(r, call);
  ad->origin = call->origin;
  ir_before(ad, call);
  VEC_EACH (inst, r->copied)
    if (inst->position < r->branch->position && !inst->linear) ad_copy_whole(ad, inst, &copies, true);
  ir_inst *choice = ir_if(ad, copy_of(&copies, r->branch->operands[0]));
  const int side = r->base == r->branch->regions[1];
  ir_at_end(ad, choice->regions[side]);
  VEC_EACH (inst, r->copied)
    if (!map_get(&copies, inst)) ad_copy_whole(ad, inst, &copies, true);
  IR_WALK (inst, &r->function->body)
    if (inst->op != IR_PARAMETER && map_get(&copies, inst))
      ad_set_slot(ad, map_get(&copies, inst), ad_known_slot(ad, inst));
  move_call(r, call, choice->regions[!side], choice->regions[side], &copies);
}

void ad_copy_base_cases(ad_context *ad) {
  VEC_EACH (function, ad->functions) {
    recursion r = {.ad = ad, .function = function};
    if (!function->is_active || ad->teams || !find_branch(&r) || !list_base_case(&r)) continue;
    ir_number(function);
    VEC_EACH (call, r.calls) copy_base_case(&r, call);
  }
}
