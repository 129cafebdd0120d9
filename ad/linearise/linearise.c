// The rules for values and variables.
#include "ad/linearise/linearise.h"

#include "ad/linearise/formula.h"

ad_value ad_value_of(ad_context *ad, ir_inst *inst) {
  return (ad_value){inst, ad_slot_of(ad, inst), *ad_companions(ad, inst)};
}

// A pointer that is moved in pieces, or as part of something larger, takes its shadow's bytes along blindly.
LLVMTypeRef ad_shadow_type(const ad_context *ad, LLVMTypeRef primal) {
  const unsigned bytes = (unsigned)LLVMStoreSizeOfType(ad->layout, primal);
  return bytes == 8 ? ad->pointer : LLVMIntTypeInContext(ad->llvm, 8 * bytes * ad->spec->width);
}

ir_inst *ad_shadow_value(ad_context *ad, ir_companions companions, LLVMTypeRef primal) {
  ir_inst *none = ir_zero(ad, ad_shadow_type(ad, primal));
  if (!companions.shadow) return none;
  const ir_inst *live = companions.live;
  bool tests_itself = live->op == IR_COMPARE && live->operands[0] == companions.shadow;
  return tests_itself ? companions.shadow : ir_select(ad, companions.live, companions.shadow, none);
}

void ad_set_shadow(ad_context *ad, ir_companions *companions, const ad_slot *slot, ir_inst *shadow) {
  const bool may_be_null =
      ad_node_behind(slot)->flags & AD_MAY_LACK_SHADOW || slot->kinds != AD_HOLDS_POINTER;
  companions->shadow = shadow;
  companions->live = may_be_null ? ir_is_set(ad, shadow) : ir_bool(ad, true);
}

// The result is as far from its shadow as whichever candidate is a pointer with one.
void ad_displace_shadow(ad_context *ad, ir_inst *result, ir_inst *const *candidates, unsigned count) {
  if (!ad_has_shadow(ad_slot_of(ad, result)) || ir_size(ad, result->type) != 8) return;
  ir_companions *companions = ad_companions(ad, result);
  for (unsigned i = count; i-- > 0;) {
    const ir_companions base = *ad_companions(ad, candidates[i]);
    if (!base.shadow || base.shadow->type != ad->pointer || !ad_keeps_address(result, i)) continue;
    ir_inst *distance = ir_binary(ad, LLVMSub, ir_bits(ad, result), ir_bits(ad, candidates[i]));
    ir_inst *shadow = ir_offset(ad, base.shadow, distance, ad->spec->width);
    ir_inst *live = ir_binary(ad, LLVMAnd, base.live, ir_is_set(ad, base.shadow));
    companions->shadow = companions->shadow ? ir_select(ad, live, shadow, companions->shadow) : shadow;
    companions->live = companions->live ? ir_binary(ad, LLVMOr, live, companions->live) : live;
  }
}

static const ir_companions *companion_variables(ad_context *ad, ir_inst *variable) {
  ir_companions *companions = ad_companions(ad, variable);
  const ad_form form = ad_form_of_value(ad, variable);
  if (!companions->shadow && ad_has_shadow(ad_known_slot(ad, variable)))
    companions->shadow = ir_variable(ad, ad_shadow_type(ad, variable->type));
  for (unsigned i = 0; i < form.count; i++)
    if (!companions->tangents[i]) companions->tangents[i] = ir_t_variable(ad, form.type);
  return companions;
}

static void linearise_get(ad_context *ad, ir_inst *get) {
  const ir_companions *variables = companion_variables(ad, get->operands[0]);
  if (variables->shadow && ad_has_shadow(ad_known_slot(ad, get)))
    ad_set_shadow(ad, ad_companions(ad, get), ad_known_slot(ad, get), ir_get(ad, variables->shadow));
  for (unsigned i = 0; i < 2 && i < ad_form_of_value(ad, get).count; i++)
    ad_companions(ad, get)->tangents[i] = ir_t_get(ad, variables->tangents[i]);
}

static void linearise_set(ad_context *ad, ir_inst *variable, ir_inst *value) {
  const ir_companions *variables = companion_variables(ad, variable);
  if (variables->shadow) ir_set(ad, variables->shadow, ad_shadow_or_null(ad, value));
  for (unsigned i = 0; i < 2 && variables->tangents[i]; i++)
    ir_t_put(ad, IR_T_STORE, variables->tangents[i], ad_companions(ad, value)->tangents[i]);
}

void ad_linearise_select(ad_context *ad, ir_inst *select, bool gated) {
  ir_inst *condition = select->operands[0];
  const ir_companions a = *ad_companions(ad, select->operands[1]),
                      b = *ad_companions(ad, select->operands[2]);
  if (ad_has_shadow(ad_known_slot(ad, select))) {
    ir_inst *first = ad_shadow_value(ad, a, select->type), *second = ad_shadow_value(ad, b, select->type);
    ad_set_shadow(ad, ad_companions(ad, select), ad_known_slot(ad, select),
                  ir_select(ad, condition, first, second));
  }
  for (unsigned i = 0; i < 2 && i < ad_form_of_value(ad, select).count; i++) {
    ir_inst *first = gated ? ir_t_gate(ad, a.tangents[i], condition, true) : a.tangents[i];
    ir_inst *second = gated ? ir_t_gate(ad, b.tangents[i], condition, false) : b.tangents[i];
    ad_companions(ad, select)->tangents[i] = ir_t_add(ad, first, second);
  }
}

static void linearise_offset(ad_context *ad, ir_inst *offset) {
  ir_companions base = *ad_companions(ad, offset->operands[0]), *companions = ad_companions(ad, offset);
  if (!base.shadow) return;
  companions->live = base.live;
  companions->shadow = ir_offset(ad, base.shadow, offset->operands[1], offset->scale * ad->spec->width);
  if (companions->shadow != base.shadow && ir_is(base.live, true))
    companions->shadow->flags = offset->flags & IR_IN_BOUNDS;
}

static void linearise_math(ad_context *ad, ir_inst *math) {
  for (unsigned i = 0; i < math->count && ad_has_tangent(ad_slot_of(ad, math)); i++) {
    ir_inst *term = ad_apply_partial(ad, math, i, ad_tangent(ad, math->operands[i]));
    ad_companions(ad, math)->tangents[0] = ir_t_add(ad, ad_tangent(ad, math), term);
  }
}

static void linearise_cast(ad_context *ad, ir_inst *cast) {
  ir_companions from = *ad_companions(ad, cast->operands[0]), *companions = ad_companions(ad, cast);
  const bool same_size = ir_bit_size(ad, cast->type) == ir_bit_size(ad, cast->operands[0]->type);
  if (cast->opcode >= LLVMFPToUI && cast->opcode <= LLVMSIToFP) return;
  if (!same_size && !ir_is_float(cast->type)) {
    ad_linearise_bits(ad, cast);
    return;
  }
  if (same_size && ad_has_shadow(ad_known_slot(ad, cast)) && from.shadow) {
    companions->shadow = from.shadow;
    companions->live = cast->opcode == LLVMIntToPtr
                           ? ir_binary(ad, LLVMAnd, from.live, ir_is_set(ad, from.shadow))
                           : from.live;
  }
  const ad_form form = ad_form_of_value(ad, cast);
  if (ad_cast_untyped(ad, cast)) return;
  for (unsigned i = 0; i < form.count; i++)
    companions->tangents[i] = ir_t_convert(ad, from.tangents[i], form.type);
}

static void linearise_allocation(ad_context *ad, ir_inst *block) {
  if (!ad_has_shadow(ad_known_slot(ad, block))) return;
  if (block->alignment < 8) block->alignment = 8; // the address of a piece of a float says which piece it is
  // A replay needs its shadows after this function has returned, or after a loop has popped its stack.
  const bool outlives = ad_has_replay(ad) && (ad_is_split(ad) || block->parent != &ad_root(ad)->body ||
                                              !ir_is_number(block->operands[0], NULL));
  const bool is_local = block->op == IR_STACK && !block->parent->owner && block->parent != &ad_root(ad)->body;
  ad_companions(ad, block)->shadow = is_local && outlives
                                         ? ad_new_local_shadow(ad, block)
                                         : ad_new_shadow(ad, block->operands[0], ad_ref_of(ad, block).node,
                                                         block->op == IR_STACK && !outlives);
  ad_companions(ad, block)->live = ir_bool(ad, true);
}

static bool some_cell(ad_context *ad, ir_inst *pointer, bool (*has)(const ad_slot *)) {
  VEC_EACH (cell, ad_ref_of(ad, pointer).node->cells)
    if (has(&cell->slot)) return true;
  return false;
}

// In an inactive function a copy's numbers are constants, but its pointers keep their shadows.
static bool clears_instead(ad_context *ad, const ir_inst *copy) {
  if (!some_cell(ad, copy->operands[1], ad_has_tangent)) return false;
  if (some_cell(ad, copy->operands[0], ad_has_shadow))
    AD_REFUSE(ad, copy->origin,
              "an inactive function copies pointers together with active numbers; copy each member by name");
  ad_clear_companions(ad, ad_place_accessed(ad, copy, 0), copy->operands[2]);
  return true;
}

static void linearise_instruction(ad_context *ad, ir_inst *inst) {
  ir_inst **operands = inst->operands;
  if (inst->type) ad_slot_of(ad, inst);
  AD_EACH_EXTENSION (extension, ad)
    if (extension->intercept && extension->intercept(ad, inst)) return;
  switch (inst->op) {
  case IR_GET: linearise_get(ad, inst); break;
  case IR_SET: linearise_set(ad, operands[0], operands[1]); break;
  case IR_SELECT: ad_linearise_select(ad, inst, true); break;
  case IR_OFFSET: linearise_offset(ad, inst); break;
  case IR_MATH: linearise_math(ad, inst); break;
  case IR_CAST: linearise_cast(ad, inst); break;
  case IR_BINARY:
    ad_linearise_bits(ad, inst);
    ad_displace_shadow(ad, inst, operands, 2);
    ad_mark_decoded(ad, inst);
    break;
  case IR_LOAD:
    *ad_companions(ad, inst) =
        ad_load_companions(ad, ad_place_accessed(ad, inst, 0), inst, ad_known_slot(ad, inst));
    break;
  case IR_STORE: ad_store_companions(ad, ad_place_accessed(ad, inst, 0), ad_value_of(ad, operands[1])); break;
  case IR_COPY:
    ir_before(ad, inst);
    ad_copy_companions(ad, ad_place_accessed(ad, inst, 0), ad_place_accessed(ad, inst, 1), operands[2],
                       inst->may_overlap);
    break;
  case IR_FILL: ad_clear_companions(ad, ad_place_accessed(ad, inst, 0), operands[2]); break;
  case IR_STACK:
  case IR_ARENA: linearise_allocation(ad, inst); break;
  case IR_CALL:
  case IR_OPAQUE: ad_linearise_opaque(ad, inst); break;
  default: break;
  }
}

static void mark_certain(ir_region *region) {
  IR_EACH_BACKWARDS (inst, region) {
    for (int i = 0; i < 2 && inst->regions[i]; i++) mark_certain(inst->regions[i]);
    if (inst->op == IR_SELECT || inst->op == IR_COMPARE) continue;
    for (unsigned i = 0; i < inst->count && (inst->flags & IR_NOT_SPECULATED || !(ir_traits(inst) & IR_PURE));
         i++)
      if (inst->operands[i]->parent == region || inst->op == IR_MATH)
        inst->operands[i]->flags |= IR_NOT_SPECULATED;
  }
}

static ir_list primal_of(ad_context *ad, ir_function *function) {
  ir_list primal = {0};
  IR_WALK (inst, &function->body)
    if (!(inst->flags & IR_NO_RETURN)) VEC_PUSH(ad->pool, primal, inst);
  mark_certain(&function->body);
  return primal;
}

static void complete_before(ad_context *ad, ir_inst *inst, ir_list *pointers) {
  ir_before(ad, inst);
  VEC_EACH (pointer, *pointers) ad_complete_shadow(ad, pointer);
  pointers->count = 0;
}

static void linearise_function(ad_context *ad, ir_function *function, ir_list primal) {
  VEC_EACH (inst, primal) {
    *ad_companions(ad, inst) = (ir_companions){0};
    if (inst->op == IR_GET || inst->op == IR_SET) *ad_companions(ad, inst->operands[0]) = (ir_companions){0};
  }
  ad_linearise_signature(ad, function);
  const map followed = ad_list_followed(ad, primal);
  ir_list incomplete = {0}; // until all of a call's results, or all the parameters, have their companions
  VEC_EACH (inst, primal) {
    ad->origin = inst->origin;
    if (inst->op != IR_RESULT && inst->op != IR_PARAMETER) complete_before(ad, inst, &incomplete);
    if (map_get(&followed, inst)) VEC_PUSH(ad->pool, incomplete, inst);
    ad_check_decoded(ad, inst);
    ir_after(ad, inst);
    if (inst->op == IR_COPY && ad_is_inactive(ad, function) && clears_instead(ad, inst)) continue;
    if (!(inst->flags & IR_NO_COMPANIONS)) linearise_instruction(ad, inst);
  }
  ad_linearise_return(ad, function);
}

// Separate shadows are one linearisation after another of the same primal. Simplifying then leaves them one
// copy of each partial.
void ad_linearise(ad_context *ad) {
  const size_t count = ad->functions.count; // those that are added meanwhile are linear already
  ir_function **functions = ad->functions.at;
  ad->memory->needs_kinds = ad_needs_kinds(ad);
  ir_list *primals = POOL_ARRAY(ad->pool, ir_list, count);
  for (size_t i = 0; i < count; i++)
    if (functions[i]->is_active) primals[i] = primal_of(ad, functions[i]);
  for (unsigned shadow = 0; shadow < ad_shadow_count(ad); shadow++)
    for (size_t i = 0; i < count; i++)
      if (functions[i]->is_active) linearise_function(ad, functions[i], primals[i]);
  ad_spare_unneeded_primals(ad, primals, count);
}
