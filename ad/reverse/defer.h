// Has a fused loop run without a tape, and again in the replay from a copy of its state.
#ifndef AD_REVERSE_DEFER_H
#define AD_REVERSE_DEFER_H

#include "ad/ir/ir.h"

// For one of the root's outermost loops: it has a count, no effects, and state only in the root's own
// buffers.
bool ad_can_defer(ad_context *, const ir_inst *loop);
// Leaves a copy that tapes nothing, and after it puts the loop in an IR_DEFERRED `if` that first brings back
// the state before both.
void ad_defer(ad_context *, ir_inst *loop);

#endif
