// What the folder's files share. They read integers by their low 32 bits, as ad_match_narrow does, and make a
// copy of a loop that relies on those forms. The loop itself stays, in case a test finds them wrong.
#ifndef AD_INDICES_REWRITER_H
#define AD_INDICES_REWRITER_H

#include "ad/loops/affine.h"
#include "ad/loops/invariance.h"

typedef struct {
  ad_context *ad;
  ir_function *function;
  size_t copied; // instructions so far
} ad_rewriter;

// copies.c

// The loop calls nothing that returns, and this many more copies of it are within the function's budget.
bool ad_can_copy(ad_rewriter *, const ir_inst *loop, unsigned copies);
// For ad_copy_whole: gives a copy its own of the variables that don't outlive an iteration.
map ad_renew_variables(const ad_rewriter *, const ir_inst *loop);
void ad_leave_scalar(ir_inst *loop); // and the loops within it
// Moves a computation on integers out of the loops that it doesn't depend on. Returns it.
ir_inst *ad_hoist(ad_context *, ir_inst *);

// widen.c

// The terms of a narrow form that have this loop, which may be null, without its index.
ir_inst *ad_emit_narrow_terms(ad_context *, const ad_affine *, const ir_inst *loop);
// Emits ahead of the nest a test that a narrow form stays within 32 bits, or within 31 without a sign.
ir_inst *ad_test_narrow_range(ad_context *, ad_ahead *, const ad_affine *, bool is_signed);
// Gives the nest's addresses 64-bit indices in place of extended ones. The result is valid if the test that
// it returns, which it emits at the cursor, is passed.
ir_inst *ad_widen_addresses(ad_context *, ir_inst *nest);
void ad_widen_by_flags(ad_context *, ir_function *);
// Returns the widened copy, or the nest itself if it has made none.
ir_inst *ad_version_if_narrow(ad_rewriter *, ir_inst *nest);

// edges.c

void ad_split_edges(ad_rewriter *, ir_inst *innermost_loop);

#endif
