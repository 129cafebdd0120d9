#include "ad/reverse/seeds.h"

#include "ad/catalogue/external.h"
#include "ad/loops/access.h"
#include "ad/loops/invariance.h"
#include "ad/reverse/reverse.h"

enum { MAX_SINKS = 16, MAX_STEPS = 64 };

ir_inst *ad_open_replay(ad_context *ad) {
  ir_inst *holder = ir_if(ad, ir_bool(ad, true));
  holder->region_flags = IR_REPLAYED;
  return holder;
}

// The root's goal

// Whether all that says if and where it stores is known ahead.
static bool is_foreseen(const ad_ahead *ahead, const ir_inst *store) {
  bool foreseen = store->op == IR_T_STORE && ir_is_float(store->operands[2]->type) && !store->parent->loops &&
                  ir_base(store->operands[0])->op == IR_PARAMETER &&
                  ad_is_invariant(ahead, store->operands[0]) && ad_is_invariant(ahead, store->operands[1]);
  for (const ir_inst *branch = store->parent->owner; foreseen && branch; branch = branch->parent->owner)
    foreseen = ad_is_invariant(ahead, branch->operands[0]);
  return foreseen;
}

// The stores whose transposes would be the replay's first accesses of their shadows, in the replay's order.
static ir_list list_last_stores(ad_context *ad, const ad_ahead *ahead, const ir_inst *result) {
  ir_list later = {0}, stores = {0}, passed = {0};
  map with_pointers = {0};
  IR_WALK (inst, &ad_root(ad)->body) {
    if (inst->op == IR_STORE && inst->space.shadow && inst->space.owner)
      map_put(ad->pool, &with_pointers, inst->space.owner, inst);
    if (inst->position > ahead->loop->position && (inst->op == IR_CALL || ad_accesses_shadow(inst)) &&
        !(result && inst->count && ir_base(inst->operands[0]) == result))
      VEC_PUSH(ad->pool, later, inst);
  }
  while (later.count && stores.count < MAX_SINKS && passed.count < MAX_STEPS) {
    ir_inst *inst = later.at[--later.count];
    if (ir_effects(inst) & IR_CALLS || !inst->space.owner) break;
    bool is_first = !map_get(&with_pointers, inst->space.owner) && is_foreseen(ahead, inst);
    VEC_EACH (other, passed)
      is_first &= !ad_may_overlap(inst->space, other->space) || ad_are_distinct_fields(ad, inst, other);
    VEC_PUSH(ad->pool, *(is_first ? &stores : &passed), inst);
  }
  return stores;
}

static void repeat_branches(ad_context *ad, ad_ahead *ahead, const ir_region *region) {
  const ir_inst *branch = region->owner;
  if (!branch) return;
  repeat_branches(ad, ahead, branch->parent);
  if (ir_encloses(region, ahead->loop->parent)) return;
  ir_inst *twin = ir_if(ad, ir_freeze(ad, ad_emit_ahead(ad, ahead, branch->operands[0])));
  ir_at_end(ad, twin->regions[region == branch->regions[1]]);
}

// A function that throws before it gets to the store may have been given a null pointer.
static ir_inst *take_seed(ad_context *ad, ad_ahead ahead, ir_inst *store) {
  LLVMTypeRef type = store->operands[2]->type;
  ir_inst *seed = ir_t_variable(ad, type);
  repeat_branches(ad, &ahead, store->parent);
  ir_if(ad, ir_is_set(ad, ir_base(store->operands[0])));
  ir_inst *address = ad_emit_ahead(ad, &ahead, store->operands[0]),
          *live = ad_emit_ahead(ad, &ahead, store->operands[1]);
  ir_inst *accesses[] = {IR_EMIT(ad, IR_T_LOAD, type, address, live),
                         IR_EMIT(ad, IR_T_STORE, NULL, address, live, ir_t_or_zero(ad, NULL, type))};
  for (size_t i = 0; i < COUNT_OF(accesses); i++) {
    accesses[i]->space = store->space;
    accesses[i]->alignment = store->alignment;
  }
  ir_t_put(ad, IR_T_STORE, seed, accesses[0]);
  ir_before(ad, store);
  ir_t_put(ad, IR_T_ADD_TO, seed, store->operands[2]);
  ir_remove(store);
  return seed;
}

ad_goal ad_goal_of_root(ad_context *ad, ir_inst *first, ir_inst **taker) {
  const ir_function *root = ad_root(ad);
  ir_inst *result = ad->spec->result != AD_CONST ? root->parameters.at[root->parameters.count - 1] : NULL;
  const ad_ahead ahead = {.loop = first, .from_after = true};
  const ir_list stores = list_last_stores(ad, &ahead, result);
  ad_goal goal = {.region = &root->body};
  IR_EACH (inst, &root->body)
    if (inst->op == IR_T_ADD_TO && ir_base(inst->operands[0]) == result && goal.sinks.count < MAX_SINKS &&
        ad_is_invariant(&ahead, inst->operands[0]))
      VEC_PUSH(ad->pool, goal.sinks, inst->operands[0]);
  ir_before(ad, first);
  *taker = stores.count ? ad_open_replay(ad) : NULL;
  VEC_EACH (store, stores) {
    ir_at_end(ad, (*taker)->regions[0]);
    VEC_PUSH(ad->pool, goal.sinks, take_seed(ad, ahead, store));
  }
  goal.seeds = goal.sinks;
  return goal;
}

// Predictions

typedef struct {
  const ir_inst *anchor;
  bool calls_return;
} early;

// A callee's load is repeatable only if no call writes its memory.
static bool may_hold_back(const early *e, const ir_inst *inst, const ir_inst *load) {
  if (inst->op == IR_FAIL || inst->flags & IR_NO_RETURN) return true;
  if (inst->op == IR_CALL) return !e->calls_return;
  if (ir_effects(inst) & IR_CALLS)
    return !ir_calls(inst, AD_COMPUTES) && !ad_calls_external(inst, AD_RELEASE);
  return !e->calls_return && ir_writes_primal(inst) && ad_may_overlap(inst->space, load->space);
}

// The seed's code has the branches that the load is under.
static bool can_load_early(void *context, ir_inst *load) {
  const early *e = context;
  if (load->op != IR_LOAD || !(load->flags & IR_RELOADABLE) || !(load->flags & IR_UNCHANGED) ||
      load->position < e->anchor->position || ir_enclosing_loop(load) != ir_enclosing_loop(e->anchor))
    return false;
  const ir_region *body = load->parent;
  while (body->owner) body = body->owner->parent;
  for (const ir_inst *inst = e->anchor; inst != load; inst = ir_walk(inst, body))
    if (may_hold_back(e, inst, load)) return false;
  return true;
}

// What a step needs of the primal's values, if anything.
static ir_inst *value_for(const ir_inst *step) {
  if (step->op == IR_IF) return step->operands[0];
  return step->op == IR_T_SCALE || step->op == IR_T_GATE ? step->operands[1] : NULL;
}

static bool is_known(const ad_ahead *ahead, const ad_coefficient *c, int *steps) {
  if (!c || !c->step) return true;
  return ++*steps <= MAX_STEPS && (!value_for(c->step) || ad_is_invariant(ahead, value_for(c->step))) &&
         is_known(ahead, c->before, steps) && is_known(ahead, c->other, steps);
}

bool ad_predict(ad_context *ad, ad_prediction *p, const ir_inst *source, bool calls_return) {
  const ad_ahead ahead = {.loop = p->anchor,
                          .from_after = true,
                          .admits = can_load_early,
                          .context = &(early){p->anchor, calls_return}};
  int steps = 0;
  p->type = source->type;
  p->shares = POOL_ARRAY(ad->pool, const ad_coefficient *, p->goal->sinks.count);
  bool known = ir_is_float(p->type) &&
               ad_follow_tangent(ad, p->anchor, source, p->goal->region, &p->goal->sinks, p->shares);
  for (size_t i = 0; known && i < p->goal->sinks.count; i++) known = is_known(&ahead, p->shares[i], &steps);
  return known;
}

static ir_inst *emit_early(ad_context *ad, const ad_prediction *p, ir_inst *value) {
  return ad_emit_ahead(ad, &(ad_ahead){.loop = p->anchor, .from_after = true}, value);
}

// Transposes the steps. `adjoint` is that of a tangent which holds the source with this coefficient.
static void pass_back(ad_context *ad, const ad_prediction *p, const ad_coefficient *c, ir_inst *adjoint,
                      ir_inst *seed) {
  if (!c) return;
  if (!c->step) {
    ir_t_put(ad, IR_T_ADD_TO, seed, adjoint);
    return;
  }
  ir_inst *value = value_for(c->step) ? emit_early(ad, p, value_for(c->step)) : NULL;
  ir_inst *branch = c->step->op == IR_IF ? ir_if(ad, ir_freeze(ad, value)) : NULL;
  if (c->step->op != IR_IF && !c->other) {
    ir_inst *twin = ir_clone(ad, c->step);
    twin->type = twin->operands[0]->type;
    twin->operands[0] = adjoint;
    if (value) twin->operands[1] = value;
    adjoint = twin;
  }
  pass_back(ad, p, c->before, adjoint, seed);
  if (branch) ir_at_end(ad, branch->regions[1]);
  pass_back(ad, p, c->other, adjoint, seed);
  if (branch) ir_after(ad, branch);
}

// That of the tangent which has the coefficient.
static LLVMTypeRef type_after(const ad_coefficient *c, LLVMTypeRef source) {
  if (!c->step) return source;
  return c->step->type ? c->step->type : type_after(c->before ? c->before : c->other, source);
}

void ad_emit_seed(ad_context *ad, const ad_prediction *p, ir_inst *seed) {
  ir_before(ad, p->anchor);
  ad_open_replay(ad);
  ir_t_put(ad, IR_T_STORE, seed, NULL);
  VEC_EACH_INDEXED (place, i, p->goal->seeds) {
    if (!p->shares[i]) continue;
    ir_inst *from = emit_early(ad, p, place);
    pass_back(ad, p, p->shares[i],
              IR_EMIT(ad, IR_T_LOAD, type_after(p->shares[i], p->type), from, ir_bool(ad, true)), seed);
  }
}
