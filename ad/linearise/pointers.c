// How the run tells a pointer from a number, where the analysis can't.
#include "ad/linearise/linearise.h"

// As a `double`, every such word is subnormal, or a NaN with a payload.
ir_inst *ad_looks_like_pointer(ad_context *ad, ir_inst *word) {
  enum { FIRST_PAGE = 4096, ADDRESS_BITS = 48 };
  int64_t number = 0;
  if (ir_is_number(word, &number) && number > -FIRST_PAGE && number < FIRST_PAGE) return ir_bool(ad, false);
  // Copied bytes may be uninitialised.
  ir_inst *bits = ir_bits(ad, ir_freeze(ad, word)),
          *address = ir_binary_by(ad, LLVMAnd, bits, (INT64_C(1) << ADDRESS_BITS) - FIRST_PAGE);
  ir_inst *exponent =
      ir_binary_by(ad, LLVMAnd, ir_binary_by(ad, LLVMAdd, ir_binary_by(ad, LLVMLShr, bits, 52), 1), 0x7fe);
  return ir_binary(ad, LLVMAnd, ir_is_set(ad, address), ir_not(ad, ir_is_set(ad, exponent)));
}

ir_inst *ad_are_addresses(ad_context *ad, ir_inst *condition, ir_inst *primal, ir_inst *shadow) {
  if (ir_is(condition, false)) return condition;
  if (ad_is_for_gpu(ad))
    AD_REFUSE(ad, ad->origin,
              "bytes that the caller can see are copied, and may be a pointer or a pair of floats; copy "
              "them through their own type, or use Forward mode");
  ir_inst *result = ir_variable(ad, ad->i1);
  ir_set(ad, result, ir_bool(ad, false));
  ir_inst *branch = ir_if(ad, condition);
  ir_inst *mapped = ir_runtime(ad, "adjit_rt_are_addresses", ad->i32,
                               IR_OPERANDS(ir_bits(ad, primal), ir_bits(ad, shadow)));
  ir_set(ad, result, ir_is_set(ad, mapped));
  ir_after(ad, branch);
  return ir_get(ad, result);
}

// The false shadow is in the kernel's half of the address space, so it stays negative when it is displaced.
void ad_mark_decoded(ad_context *ad, ir_inst *binary) {
  enum { LOWEST_ADDRESS_BITS = 22 }; // which leaves out most sizes
  if (!ad_may_decode(ad, binary) || !ad_has_shadow(ad_slot_of(ad, binary))) return;
  ir_companions *companions = ad_companions(ad, binary);
  companions->shadow = ir_cast(ad, LLVMIntToPtr, ir_i64(ad, -(INT64_C(1) << 46)), ad->pointer);
  companions->live =
      ir_binary(ad, LLVMAnd, ad_looks_like_pointer(ad, binary),
                ir_is_set(ad, ir_binary_by(ad, LLVMLShr, ir_freeze(ad, binary), LOWEST_ADDRESS_BITS)));
}

static bool may_follow(ad_context *ad, const ir_inst *inst, unsigned operand) {
  if (inst->operands[operand]->type != ad->pointer) return false;
  if (inst->op == IR_RETURN) return inst->parent == &ad_root(ad)->body;
  if (inst->op == IR_OPAQUE)
    return inst->kind != AD_CALLS_DEFINED && inst->kind != AD_COMPUTES &&
           !ad_calls_external(inst, AD_INACTIVE);
  return operand < ir_count_addresses(inst) ||
         (inst->op == IR_STORE && ad_ref_of(ad, inst->operands[0]).node->flags & AD_DUAL);
}

void ad_check_decoded(ad_context *ad, ir_inst *inst) {
  for (unsigned i = 0; i < inst->count; i++) {
    ir_inst *pointer = inst->operands[i];
    const ad_node *node = may_follow(ad, inst, i) ? ad_node_of(ad, pointer) : NULL;
    if (!node || !(node->flags & AD_DECODED)) continue;
    ir_inst *base = ir_base(pointer), *shadow = ad_shadow(ad, base);
    if (!shadow || base->op == IR_CONSTANT || ad_is_allocation(base)) continue;
    ir_before(ad, inst);
    ir_inst *is_false = ir_compare(ad, LLVMIntSLT, ir_bits(ad, ad_shadow_or_null(ad, base)), ir_i64(ad, 0));
    ad_fail_if(ad, is_false,
               ad_message(ad, inst->origin,
                          "this pointer to active memory was encoded in an integer and decoded again; only "
                          "offsets, alignment and tag bits can be followed, so keep the pointer itself"));
  }
}

bool ad_always_finds_shadows(const ad_context *ad, const ad_node *node) {
  return ad->memory->writes_behind_globals && node->flags & AD_SHADOWED && node->flags & AD_BY_ADDRESS &&
         node->flags & AD_BEHIND_GLOBAL && !(node->flags & AD_DUAL);
}

ir_inst *ad_find_missing_shadow(ad_context *ad, ir_inst *shadow, ir_inst *address, ir_inst *is_pointer) {
  ir_inst *result = ir_variable(ad, ad->pointer);
  ir_set(ad, result, shadow);
  ir_inst *lacks = ir_if(ad, ir_not(ad, ir_is_set(ad, shadow)));
  ir_if(ad, ir_binary(ad, LLVMAnd, is_pointer, ir_is_set(ad, address)));
  ir_set(ad, result, ad_find_shadow(ad, address, ad->memory->writes_behind_globals));
  ir_after(ad, lacks);
  return ir_get(ad, result);
}

map ad_list_followed(ad_context *ad, ir_list primal) {
  map followed = {0};
  VEC_EACH (inst, primal)
    for (unsigned i = 0; ad->memory->writes_behind_globals && i < inst->count; i++) {
      const bool is_callee = inst->op == IR_OPAQUE && i + 1 == inst->count && LLVMIsACallInst(inst->origin);
      ir_inst *base = may_follow(ad, inst, i) && !is_callee ? ir_base(inst->operands[i]) : NULL;
      const ad_node *node = base ? ad_node_of(ad, base) : NULL;
      if (node && ad_always_finds_shadows(ad, node)) map_put(ad->pool, &followed, base, base);
    }
  return followed;
}

void ad_complete_shadow(ad_context *ad, ir_inst *pointer) {
  ir_companions *companions = ad_companions(ad, pointer);
  if (ad_is_allocation(pointer)) return;
  companions->shadow =
      ad_find_missing_shadow(ad, ad_shadow_or_null(ad, pointer), ir_freeze(ad, pointer), ir_bool(ad, true));
  companions->live = ir_bool(ad, true);
}
