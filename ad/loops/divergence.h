// Which values differ between a loop's iterations, when several of them run side by side and go through their
// inner loops in step. The others are uniform, and are computed once for all.
#ifndef AD_LOOPS_DIVERGENCE_H
#define AD_LOOPS_DIVERGENCE_H

#include "ad/ir/ir.h"

typedef struct {
  const ir_inst *loop;
  bool shares_tape; // the iterations take their blocks of the tape together, and interleave them
  map varying;      // values, variables, and the owners of private memory; the caller may put in some first
} ad_divergence;

void ad_find_divergence(ad_context *, ad_divergence *);
static inline bool ad_varies(const ad_divergence *d, const void *value) {
  return map_get(&d->varying, value) != NULL;
}
// An `if` whose sides some iterations take and others don't.
bool ad_diverges(const ad_divergence *, const ir_inst *);
bool ad_is_masked(const ad_divergence *, const ir_inst *); // it is within such an `if`
// What an address or a 64-bit integer grows by from one iteration to the next, if that is a constant.
bool ad_match_step(const ad_divergence *, const ir_inst *value, int64_t *step);

// The variable that it reads or writes, or null.
static inline ir_inst *ad_variable_of(const ir_inst *inst) {
  return inst->count && inst->operands[0]->op == IR_VARIABLE ? inst->operands[0] : NULL;
}
// A SIMD loop's index within its group of lanes. Memory that is indexed by this has room for every lane.
ir_inst *ad_emit_lane(ad_context *, const ir_inst *loop);
bool ad_is_lane(const ir_inst *value, const ir_inst *loop);

// A tangent that has lanes of its own, as the derivative is wide, or an operation on one. It is made once for
// each of a SIMD loop's lanes.
static inline bool ad_is_wide(const ad_context *ad, const ir_inst *inst) {
  return ad->spec->width > 1 && ((inst->linear && inst->op != IR_T_RESTORE) || inst->op == IR_NONZERO);
}

#endif
