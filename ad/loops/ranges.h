// The bytes that an access spans as its nest runs, and run-time tests of whether two accesses overlap.
// Buffers that are swapped, and the rows of a matrix, are one to the memory analysis, so only the run can
// tell them apart. All of this is emitted at the cursor.
#ifndef AD_LOOPS_RANGES_H
#define AD_LOOPS_RANGES_H

#include "ad/loops/access.h"
#include "ad/loops/invariance.h"

// From `low` up to `high`, in bytes from the address at which all indices are 0. That address stays a form,
// so that what two have in common cancels, and their test can often leave the loops around it too.
typedef struct {
  ad_affine address;
  ir_inst *low, *high;
} ad_range;

// Whether it can be computed there, which is ahead of the access's nest or of a loop around that.
bool ad_has_range(const ad_ahead *, const ad_access *);
// If a branch keeps one of the nest's loops from running at all, the range is arbitrary.
ad_range ad_emit_range(ad_context *, ad_ahead *, const ad_access *);
ir_inst *ad_emit_start(ad_context *, ad_ahead *, const ad_range *); // a pointer
ir_inst *ad_emit_stride(ad_context *, ad_ahead *, const ad_affine *, const ir_inst *loop);
static inline ir_inst *ad_emit_bytes(ad_context *ad, const ad_range *r) {
  return ir_binary(ad, LLVMSub, r->high, r->low);
}
void ad_widen_range(ad_context *, ad_ahead *, ad_range *,
                    const ad_range *other); // so that it covers the other too
ir_inst *ad_test_apart(ad_context *, ad_ahead *, const ad_range *, const ad_range *);
// True only if neither touches, in one iteration of the nest's outermost loop, what the other does in
// another.
ir_inst *ad_test_iterations_apart(ad_context *, ad_ahead *, const ad_access *, const ad_access *);
// True only if the access touches no byte in two of those iterations; or else, no byte twice within one.
ir_inst *ad_test_distinct(ad_context *, ad_ahead *, const ad_access *, bool within_iteration);
// For two strided accesses of one innermost loop that has a count: a number of consecutive iterations among
// which neither touches what the other does in another iteration. At least 1.
ir_inst *ad_independent_run(ad_context *, const ad_access *, const ad_access *);

#endif
