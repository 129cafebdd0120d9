// The loads, stores and additions of a nest, with their addresses as affine forms.
#ifndef AD_LOOPS_ACCESS_H
#define AD_LOOPS_ACCESS_H

#include "ad/loops/affine.h"

typedef struct {
  ir_inst *inst;
  const ir_inst *nest;
  ad_affine address;
  int64_t size;   // in bytes
  int64_t stride; // the constant part of the step from one iteration of the outermost loop to the next
} ad_access;

// False for what isn't one scalar or its tangents, or has no affine address. Its address and stride are then
// 0.
bool ad_match_access(const ad_context *, ir_inst *, const ir_inst *nest, ad_access *);
// The same, but false if a stride isn't constant.
bool ad_match_strided(const ad_context *, ir_inst *, const ir_inst *nest, ad_access *);
void ad_widen_access(ad_access *, const ad_access *a_constant_apart); // to take in the other
int64_t ad_bytes_accessed(const ad_context *, const ir_inst *access);

// A linear operation on memory, and not on a variable.
static inline bool ad_accesses_shadow(const ir_inst *inst) {
  return inst->linear && ir_effects(inst) && inst->operands[0]->op != IR_VARIABLE;
}
static inline bool ad_may_overlap(ir_space a, ir_space b) {
  return !a.owner || !b.owner || (a.owner == b.owner && a.shadow == b.shadow);
}

#endif
