// What the caller and the program's variables say about memory.
#include "ad/lift/lift.h"
#include "ad/memory/memory.h"
#include "base/llvm/attributes.h"

// A variable's shadow dies with the call, so the caller is never given it. It is found again by its address.
static void constrain_published(ad_graph *g, ad_ref ref) {
  if (ad_resolve(ref).node->flags & (AD_GLOBAL | AD_BEHIND_GLOBAL)) ad_set_flags(g, ref, AD_BY_ADDRESS);
}

static void constrain_boundary(ad_context *ad, ir_inst *value, ad_activity activity, LLVMValueRef parameter) {
  ad_graph *g = &ad->memory->graph;
  ad_slot *slot = ad_slot_of(ad, value);
  const bool active = activity != AD_CONST;
  if (!ir_is_pointer(value->type) && active && parameter) ad_activate(g, slot, (ad_cause){.inst = value});
  if (!ir_is_pointer(value->type) && !parameter) ad_set_fact(g, &slot->useful, active);
  if (!(slot->kinds & AD_HOLDS_POINTER) || ir_is_float(value->type)) return;
  unsigned flags = AD_ESCAPES | (active && ir_is_pointer(value->type) ? AD_DUAL
                                 : parameter                          ? AD_FOREIGN | AD_MAY_LACK_SHADOW
                                                                      : 0);
  if (parameter && ad->request->marker && ad->request->marker->runtime_activity) flags |= AD_MAY_LACK_SHADOW;
  const ad_ref ref = ad_target(g, slot);
  ad_set_flags(g, ref, flags);
  if (active && !parameter) constrain_published(g, ref);
  if (parameter && !ref.node->name) ref.node->name = parameter;
}

// Even one that the code doesn't name may be reached through a pointer that a variable holds.
void ad_constrain_active_globals(ad_context *ad) {
  for (size_t i = 0; !ad->has_later_order && i < ad->request->active_global_count; i++) {
    LLVMValueRef global = LLVMGetNamedGlobal(ad->module, ad->request->active_globals[i].name);
    ad->memory->globals_are_active = ad->memory->globals_are_useful = true;
    if (global)
      ad_slot_of(ad, ir_constant(ad, global));
    else
      ad->memory->unseen_global = ad->request->active_globals[i].name;
  }
}

void ad_constrain_caller(ad_context *ad) {
  const ir_function *root = ad_root(ad);
  ir_inst **next = root->parameters.at;
  for (unsigned i = 0; i < LLVMCountParams(root->origin); i++) {
    LLVMValueRef parameter = LLVMGetParam(root->origin, i);
    for (size_t n = ad_count_scalars(LLVMTypeOf(parameter)); n > 0; n--, next++) {
      constrain_boundary(ad, *next, ad->spec->parameters[i], parameter);
      if (ad_slot_of(ad, *next)->target.node && !attribute_find(root->origin, i + 1, "noalias"))
        ad_set_flags(&ad->memory->graph, ad_ref_of(ad, *next), AD_SHARED);
    }
  }
  for (unsigned i = 0; i < root->body.last->count; i++)
    constrain_boundary(ad, root->body.last->operands[i], ad->spec->result, NULL);
}

// What follows for the memory that a node's pointers lead to.
static unsigned inherited(unsigned flags) {
  const unsigned unseen = AD_MAY_LACK_SHADOW | AD_ESCAPES | AD_SHARED;
  unsigned result = flags & (AD_ESCAPES | AD_MAY_LACK_SHADOW | AD_EXPOSED | AD_UNSTABLE);
  if (flags & AD_DUAL) result |= AD_DUAL | unseen;
  if (flags & (AD_FOREIGN | AD_EXPOSED)) result |= AD_FOREIGN | unseen;
  if (flags & (AD_GLOBAL | AD_BEHIND_GLOBAL)) result |= AD_BEHIND_GLOBAL | AD_BY_ADDRESS | unseen;
  if (flags & AD_READ_ONLY) result |= AD_BY_ADDRESS;
  return result;
}

// Memory behind a global could be any variable, or any other such memory, so they share what is true of one.
static void constrain_behind_global(ad_context *ad, const ad_node *node, ad_cell *cell) {
  ad_memory *m = ad->memory;
  const bool behind = node->flags & AD_BEHIND_GLOBAL;
  if (!(cell->slot.kinds & AD_FLOATS)) return;
  ad_set_fact(&m->graph, &m->globals_are_active, cell->slot.active);
  if (cell->slot.active) m->globals_floats |= cell->slot.kinds & AD_FLOATS;
  ad_set_fact(&m->graph, &m->globals_are_useful, cell->slot.useful);
  ad_set_fact(&m->graph, &m->writes_behind_globals, behind && cell->written && cell->slot.active);
  if (!m->globals_cause) m->globals_cause = cell->slot.cause;
  if (behind ? m->globals_are_active : m->writes_behind_globals)
    ad_activate(&m->graph, &cell->slot, (ad_cause){.before = m->globals_cause});
  ad_set_fact(&m->graph, &cell->slot.useful, cell->slot.active && m->globals_are_useful);
}

// A callback's caller may read whatever it writes, also where there is no shadow to take the derivative.
static void constrain_for_caller(ad_context *ad, const ad_node *node) {
  VEC_EACH (cell, node->cells) {
    const bool seen =
        cell->written && node->flags & AD_MAY_LACK_SHADOW && node->flags & (AD_FOREIGN | AD_DUAL);
    ad_set_fact(&ad->memory->graph, &cell->read, seen);
    ad_set_fact(&ad->memory->graph, &cell->slot.useful, seen);
  }
}

void ad_constrain_node(ad_context *ad, ad_node *node) {
  ad_graph *g = &ad->memory->graph;
  if (node->flags & AD_EXPOSED) ad_set_flags(g, (ad_ref){node, 0}, AD_READ | AD_WRITTEN);
  if (ad->memory->phase > AD_CONSTRAINING && !(node->flags & AD_ORIGINS) &&
      node->flags & (AD_READ | AD_WRITTEN))
    ad_set_flags(g, (ad_ref){node, 0}, inherited(AD_FOREIGN));
  if (ad_is_callback(ad)) constrain_for_caller(ad, node);
  if (ad_may_hide_activity(ad, node)) ad_guess_contents(ad, node);
  VEC_EACH (cell, node->cells) {
    if (node->flags & AD_DUAL) ad_activate(g, &cell->slot, (ad_cause){.node = node});
    ad_set_fact(g, &cell->slot.useful, node->flags & AD_DUAL);
    if (node->flags & AD_MISALIGNED && cell->slot.kinds & AD_FLOATS &&
        cell->size < (cell->slot.kinds & AD_HOLDS_DOUBLE ? 8 : 4))
      ad_add_kinds(g, &cell->slot, AD_UNALIGNED);
    if (node->flags & (AD_GLOBAL | AD_BEHIND_GLOBAL)) constrain_behind_global(ad, node, cell);
    if (cell->slot.target.node && cell->written && node->flags & AD_DUAL)
      constrain_published(g, cell->slot.target);
    if (cell->slot.target.node) ad_set_flags(g, cell->slot.target, inherited(node->flags));
  }
}
