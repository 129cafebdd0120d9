// Keeps the tape of a time-stepping loop within a limit. The primal runs the loop with no tape, and the
// replay runs segments of it again from snapshots of its state, taping and reversing one step at a time.
#ifndef AD_REVERSE_CHECKPOINT_H
#define AD_REVERSE_CHECKPOINT_H

#include "ad/ir/ir.h"

bool ad_can_checkpoint(ad_context *, const ir_inst *loop); // one of the root's outermost
// Has the entry enforce the request's limit, and marks the root's loops that are to be checkpointed.
void ad_plan_checkpoints(ad_context *);
// Emits, at the cursor, the replay of a marked loop, and leaves a copy without linear operations in its
// place. Within that replay is `loop` itself, now of one step, which is yet to be given its own replay.
void ad_replay_from_checkpoints(ad_context *, ir_inst *loop);

// For a loop that could be checkpointed: leaves a copy that tapes nothing, and after it puts the loop in an
// IR_DEFERRED `if` that first brings back the state before both.
void ad_defer(ad_context *, ir_inst *loop);

#endif
