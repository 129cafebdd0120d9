#include "ad/loops/access.h"

int64_t ad_bytes_accessed(const ad_context *ad, const ir_inst *access) {
  const int64_t size = ir_size(ad, access->type ? access->type : access->operands[access->count - 1]->type);
  return !access->linear || access->op == IR_T_RESTORE ? size : size * ad->spec->width;
}

bool ad_match_access(const ad_context *ad, ir_inst *inst, const ir_inst *nest, ad_access *a) {
  *a = (ad_access){.inst = inst, .nest = nest};
  if (!ir_effects(inst) || ir_effects(inst) & (IR_BULK | IR_CALLS) ||
      !ad_match_affine(inst->operands[0], nest, &a->address))
    return false;
  a->size = ad_bytes_accessed(ad, inst);
  a->stride = ad_factor_of(&a->address, &(ad_term){.loop = nest});
  return true;
}

bool ad_match_strided(const ad_context *ad, ir_inst *inst, const ir_inst *nest, ad_access *a) {
  if (ad_match_access(ad, inst, nest, a) && ad_has_constant_strides(&a->address)) return true;
  *a = (ad_access){.inst = inst, .nest = nest};
  return false;
}

void ad_widen_access(ad_access *whole, const ad_access *a) {
  const int64_t own_end = a->address.constant + a->size, end = whole->address.constant + whole->size;
  if (a->address.constant < whole->address.constant) whole->address.constant = a->address.constant;
  whole->size = (own_end > end ? own_end : end) - whole->address.constant;
}
