// The shadows of the program's variables, which belong to the call unless the caller gives one.
#include "ad/linearise/linearise.h"

ir_inst *ad_find_shadow(ad_context *ad, ir_inst *address, bool create) {
  if (ad_shadow_count(ad) > 1 && create)
    AD_REFUSE(ad, ad->origin,
              "active values are stored through a pointer that a variable holds, which enzyme_width can't "
              "follow; pass the memory as an argument");
  ir_inst *width = ir_i64(ad, ad->spec->width);
  ir_inst *found = ir_runtime(ad, "adjit_rt_find_shadow", ad->pointer,
                              IR_OPERANDS(address, width, ir_integer(ad, ad->i32, create)));
  found->flags = IR_LEAVES_POINTERS;
  return found;
}

ir_inst *ad_unless_in_shadow_map(ad_context *ad, ir_inst *shadow, const ad_slot *slot) {
  const unsigned flags = slot->target.node ? ad_node_behind(slot)->flags : 0;
  if (ir_is(shadow, 0) || !(flags & AD_BY_ADDRESS) || !(flags & (AD_GLOBAL | AD_BEHIND_GLOBAL)))
    return shadow;
  return ir_runtime(ad, "adjit_rt_unless_in_shadow_map", ad->pointer, 1, &shadow);
}

static bool finds_by_address(const ad_graph *g) {
  VEC_EACH (node, g->nodes)
    if (!node->merged.node && node->flags & AD_SHADOWED && node->flags & AD_BY_ADDRESS &&
        node->flags & (AD_GLOBAL | AD_BEHIND_GLOBAL | AD_DUAL))
      return true;
  return false;
}

static ir_inst *size_of_global(ad_context *ad, const ir_inst *global) {
  LLVMTypeRef type = LLVMGlobalGetValueType(global->origin);
  return ir_i64(ad, LLVMTypeIsSized(type) ? ir_size(ad, type) : 0);
}

// Where pointers may lead to it, its shadow must be the one that they find, even if they point just past it.
static ir_inst *own_shadow(ad_context *ad, ir_inst *global, bool by_address) {
  ir_inst *bytes = size_of_global(ad, global);
  if (!by_address && ir_is(bytes, 0))
    AD_REFUSE(ad, NULL,
              "the variable '%s' holds active values, but its size is unknown; declare it with its size",
              value_name(global->origin));
  return by_address ? ad_find_shadow(ad, global, true)
                    : ad_new_shadow(ad, bytes, ad_ref_of(ad, global).node, !ad_is_split(ad));
}

static bool hands_on_activity(const ad_node *from, const ad_node *to) {
  bool stored = false, used = false;
  VEC_EACH (cell, from->cells) stored |= cell->written && cell->slot.active && cell->slot.kinds & AD_FLOATS;
  VEC_EACH (cell, to->cells) used |= cell->read && cell->slot.useful;
  return from != to && stored && used;
}

// The code would treat the same memory as active through the argument, and as constant by its name, or the
// other way round.
static void check_not_passed(ad_context *ad, ir_inst *global) {
  const ad_node *node = ad_node_of(ad, global);
  unsigned kinds = 0;
  VEC_EACH (cell, node->cells) kinds |= cell->slot.kinds;
  if (!(node->flags & AD_GLOBAL) || !(kinds & AD_FLOATS) || ad->level ||
      ad_active_global_of(ad, global->origin))
    return;
  ir_inst *passed = ir_bool(ad, false);
  VEC_EACH (parameter, ad_root(ad)->parameters) {
    const ad_node *own = ir_is_pointer(parameter->type) ? ad_node_of(ad, parameter) : NULL;
    if (!ad_shadow(ad, parameter) && !(own && (hands_on_activity(own, node) || hands_on_activity(node, own))))
      continue;
    ir_inst *start = ir_bits(ad, global), *offset = ir_binary(ad, LLVMSub, ir_bits(ad, parameter), start);
    passed = ir_binary(ad, LLVMOr, passed, ir_compare(ad, LLVMIntULT, offset, size_of_global(ad, global)));
  }
  ad_fail_if(
      ad, passed,
      ad_message(
          ad, NULL,
          "an argument points into the variable '%s', which the code also uses by name, and active values "
          "pass between them; make the variable an active global, and give the argument the same shadow",
          value_name(global->origin)));
}

static void shadow_scratch(ad_context *ad) {
  VEC_EACH (parameter, ad_root(ad)->parameters) {
    const ad_slot *slot = ad_known_slot(ad, parameter);
    if (ad_is_scratch(ad, parameter) && ad_has_shadow(slot))
      ad_set_shadow(ad, ad_companions(ad, parameter), slot, ad_find_shadow(ad, parameter, true));
  }
}

void ad_shadow_globals(ad_context *ad) {
  const bool by_address = finds_by_address(&ad->memory->graph);
  VEC_EACH (global, ad->memory->globals) {
    const ad_active_global *active = ad_active_global_of(ad, global->origin);
    check_not_passed(ad, global);
    if (!ad_has_shadow(ad_known_slot(ad, global)) || (!active && ad_is_read_only(global->origin))) continue;
    ad_companions(ad, global)->live = ir_bool(ad, true);
    ad_companions(ad, global)->shadow = active ? ir_constant(ad, ad_declare_variable(ad, active->shadow))
                                               : own_shadow(ad, global, by_address);
  }
  // After those, as one of them may start just where an active one ends.
  VEC_EACH (global, ad->memory->globals)
    if (by_address && ad_active_global_of(ad, global->origin))
      ir_runtime(ad, "adjit_rt_note_shadow", NULL,
                 IR_OPERANDS(global, size_of_global(ad, global), ad_shadow(ad, global)));
  shadow_scratch(ad);
}
