// Addresses that move by a constant stride from one iteration of a loop to the next.
#ifndef AD_LOOPS_ACCESS_H
#define AD_LOOPS_ACCESS_H

#include "ad/ir/ir.h"

enum { AD_MAX_TERMS = 8 };

// stride * index + constant + the sum of each term's value, which the loop doesn't change, times its factor.
// No value has two terms, and no factor is 0.
typedef struct {
  int64_t stride, constant;
  size_t count;
  struct {
    ir_inst *value;
    int64_t factor;
  } terms[AD_MAX_TERMS];
} ad_affine;

bool ad_match_affine(ir_inst *value, const ir_inst *loop, ad_affine *);
bool ad_differ_by_constant(const ad_affine *, const ad_affine *);
// A linear operation on memory, and not on a variable.
static inline bool ad_accesses_shadow(const ir_inst *inst) {
  return inst->linear && ir_effects(inst) && inst->operands[0]->op != IR_VARIABLE;
}
int64_t ad_bytes_accessed(const ad_context *, const ir_inst *access);
// Whether two accesses of memory may touch the same bytes in different iterations, and in the same one.
bool ad_meet_across_iterations(const ad_context *, const ir_inst *, const ir_inst *, const ir_inst *loop);
bool ad_meet_within_iteration(const ad_context *, const ir_inst *, const ir_inst *, const ir_inst *loop);
bool ad_is_innermost(const ir_inst *loop);
bool ad_may_overlap(ir_space, ir_space);

// Emits a copy of `value` and of what it depends on within `region`. `copies` maps values to their copies,
// and may start with substitutes, such as one for a loop's index.
ir_inst *ad_copy_slice(ad_context *, ir_inst *value, const ir_region *, map *copies);
// The same for all of a region but its index.
void ad_copy_region(ad_context *, const ir_region *, map *copies, bool with_linear);

#endif
