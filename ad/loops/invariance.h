// Whether a value is the same in all of a loop's iterations, and so can be computed ahead of the loop.
#ifndef AD_LOOPS_INVARIANCE_H
#define AD_LOOPS_INVARIANCE_H

#include "ad/ir/ir.h"

// The place ahead of a loop, and what may be done there. By default that is to use the values from outside
// the loop, and to repeat the operations that ir_can_move.
typedef struct {
  const ir_inst *loop;
  // Allows further instructions: a load that nothing overwrites, or an index that `copies` will have.
  bool (*admits)(void *context, ir_inst *);
  void *context;
  size_t most;     // instructions to repeat for one value; 0 for as many as the query can follow
  bool from_after; // the values may come from after the loop too, which needs current positions
  map copies;      // from a value to what has been emitted for it, or is to stand in for it
} ad_ahead;

static inline bool ad_is_in_loop(const ir_inst *value, const ir_inst *loop) {
  return value->parent && ir_encloses(loop->regions[0], value->parent);
}
bool ad_is_invariant(const ad_ahead *, ir_inst *value);
// Emits at the cursor a copy of `value` and of what it needs. The copy keeps its flags, so it may be poison
// where the original wouldn't have run.
ir_inst *ad_emit_ahead(ad_context *, ad_ahead *, ir_inst *value);
// With this, ad_emit_ahead gives the values of one iteration.
ad_ahead ad_at_iteration(ad_context *, const ir_inst *loop, ir_inst *index);

#endif
