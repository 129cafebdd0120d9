// Clean-ups that must happen before the tape is planned, as LLVM can't take back what is stored.
#ifndef AD_OPTIMISE_SIMPLIFY_H
#define AD_OPTIMISE_SIMPLIFY_H

#include "ad/ir/ir.h"

// Removes what has no effect.
void ad_prune(ad_context *);
// Shares equal values, lifts invariant ones out of loops, and prunes.
void ad_simplify(ad_context *);
void ad_simplify_within(ad_context *, ir_region *); // which leaves what has become needless

#endif
