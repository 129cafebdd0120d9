// Run-time tests of whether the iterations of a loop touch the same memory. Buffers that are swapped, and the
// rows of a matrix, are one to the memory analysis, so only the run can tell them apart.
#ifndef AD_LOOPS_OVERLAP_H
#define AD_LOOPS_OVERLAP_H

#include "ad/loops/access.h"

typedef struct {
  ir_inst *inst;
  ad_affine address;
} ad_sweep;

// Both are emitted ahead of the loop, from the difference between the addresses. What those have in common
// cancels, so the test can often leave the loops around it too.

// Whether the two touch no byte in common, if they run up to these iterations.
ir_inst *ad_test_apart(ad_context *, const ad_sweep *a, ir_inst *last_of_a, const ad_sweep *b,
                       ir_inst *last_of_b);
// The most consecutive iterations, of `count`, among which neither touches what the other does in another
// iteration. At least 1.
ir_inst *ad_independent_run(ad_context *, const ad_sweep *a, const ad_sweep *b, ir_inst *count);

#endif
