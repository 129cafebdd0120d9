// Finds the Const parameters behind which active numbers are stored and read back. The caller has no shadow
// for such scratch memory, and nobody knows its extent, so it is treated as what a variable points to: all
// that the parameter leads to gets a shadow by address. Only that parameter's memory pays for it.
#include "ad/lift/lift.h"
#include "ad/memory/memory.h"

static bool passes_tangents(const ad_node *node) {
  if (!node || !(node->flags & AD_FOREIGN) || node->flags & AD_UNSTABLE) return false;
  VEC_EACH (cell, node->cells)
    if (cell->written && cell->read && ad_has_tangent(&cell->slot)) return true;
  return false;
}

// Memory that is only ever the caller's, and can have no shadow otherwise.
static bool reaches_plain_scratch(ad_context *ad, const ad_node *start, bool *reaches_other) {
  VEC(const ad_node *) reached = {0};
  map seen = {0};
  VEC_PUSH(ad->pool, reached, start);
  VEC_EACH (node, reached) {
    if (passes_tangents(node) && !ad_can_have_shadow(node)) return true;
    *reaches_other |= passes_tangents(node);
    VEC_EACH (cell, node->cells) {
      ad_node *next = ad_node_behind(&cell->slot);
      if (!next || map_get(&seen, next)) continue;
      map_put(ad->pool, &seen, next, next);
      VEC_PUSH(ad->pool, reached, next);
    }
  }
  return false;
}

typedef struct {
  ir_notes derived; // the pointers that come from the parameter
  bool grew;
} search;

static void derive(search *s, const ir_inst *from, ir_inst *to) {
  if (!ir_note(&s->derived, from) || ir_note(&s->derived, to)) return;
  ir_set_note(&s->derived, to, to);
  s->grew = true;
}

static void derive_across_call(search *s, const ir_inst *call) {
  VEC_EACH_INDEXED (parameter, i, call->callee->parameters) derive(s, call->operands[i], parameter);
  AD_EACH_RESULT(result, call) derive(s, call->callee->body.last->operands[result->index], result);
}

// A pointer is followed through memory only while that is the caller's alone.
static void derive_at(ad_context *ad, search *s, ir_inst *inst) {
  if (ir_calls(inst, AD_CALLS_DEFINED)) derive_across_call(s, inst);
  if (inst->op == IR_SET) derive(s, inst->operands[1], inst->operands[0]);
  if (inst->type != ad->pointer) return;
  for (unsigned i = 1; inst->op == IR_SELECT && i < 3; i++) derive(s, inst->operands[i], inst);
  if (inst->op == IR_GET || inst->op == IR_OFFSET ||
      (inst->op == IR_LOAD && !ad_can_have_shadow(ad_node_of(ad, inst->operands[0]))))
    derive(s, inst->operands[0], inst);
}

static bool stores_tangents(ad_context *ad, const ir_inst *inst) {
  if (inst->op == IR_STORE && !ad_has_tangent(ad_slot_of(ad, inst->operands[1]))) return false;
  return (inst->op == IR_STORE || inst->op == IR_COPY) && passes_tangents(ad_node_of(ad, inst->operands[0]));
}

// Unification also merges constant data with the temporaries that go to the same functions, and data mustn't
// become active. So there it takes a store through a pointer that really comes from the parameter.
static bool is_stored_through(ad_context *ad, ir_inst *parameter) {
  search s = {{.pool = ad->pool}, true};
  ir_set_note(&s.derived, parameter, parameter);
  while (s.grew) {
    s.grew = false;
    AD_WALK_RETURNING (inst, ad) {
      derive_at(ad, &s, inst);
      if (ir_writes_primal(inst) && ir_note(&s.derived, inst->operands[0]) && stores_tangents(ad, inst))
        return true;
    }
  }
  return false;
}

bool ad_is_scratch(const ad_context *ad, const ir_inst *parameter) {
  return map_get(&ad->memory->scratch, parameter);
}

static bool leads_to_scratch(ad_context *ad, ir_inst *parameter) {
  if (parameter->type != ad->pointer || ad_is_scratch(ad, parameter)) return false;
  bool shares_node = false;
  return reaches_plain_scratch(ad, ad_ref_of(ad, parameter).node, &shares_node) ||
         (shares_node && is_stored_through(ad, parameter));
}

bool ad_find_scratch(ad_context *ad) {
  if (ad->request->map || ad->level || ad->has_later_order || ad_is_callback(ad) || ad_shadow_count(ad) > 1 ||
      (ad->request->marker && ad->request->marker->has_later_order))
    return false; // these find no shadows by address
  const ir_function *root = ad_root(ad);
  ir_inst **next = root->parameters.at;
  ir_list found = {0};
  for (unsigned i = 0; i < LLVMCountParams(root->origin); i++)
    for (size_t n = ad_count_scalars(LLVMTypeOf(LLVMGetParam(root->origin, i))); n > 0; n--, next++)
      if (ad->spec->parameters[i] == AD_CONST && leads_to_scratch(ad, *next))
        VEC_PUSH(ad->pool, found, *next);
  VEC_EACH (parameter, found) {
    map_put(ad->pool, &ad->memory->scratch, parameter, parameter);
    ad_set_flags(&ad->memory->graph, ad_ref_of(ad, parameter), AD_BEHIND_GLOBAL | AD_BY_ADDRESS | AD_SHARED);
  }
  return found.count;
}
