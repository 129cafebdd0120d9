// The adjoint of a sum or of a call's result, worked out before the loop or the call has run.
#ifndef AD_REVERSE_SEEDS_H
#define AD_REVERSE_SEEDS_H

#include "ad/loops/sums.h"

// The tangents whose adjoints are known when a region starts. Each sink is a linear variable, or a value that
// the function returns, and its seed is the variable or the address that holds its adjoint.
typedef struct {
  const ir_region *region;
  ir_list sinks, seeds;
} ad_goal;

// The root's are its result, and what it stores last in its caller's memory. Such a store comes to write a
// variable, and `taker` is then the code that takes those adjoints out of the shadows, or else null. It goes
// before `first`, or anywhere later until the replay starts.
ad_goal ad_goal_of_root(ad_context *, ir_inst *first, ir_inst **taker);

// How much of one tangent reaches each of a goal's sinks.
typedef struct {
  const ad_goal *goal;
  ir_inst *anchor; // the loop or the call
  LLVMTypeRef type;
  const ad_coefficient **shares;
} ad_prediction;

// False unless all of that is known before the anchor. `source` is a sum of the loop, or a result of the
// call. With `calls_return`, the function is a callee, and no call that it makes can end otherwise.
bool ad_predict(ad_context *, ad_prediction *, const ir_inst *source, bool calls_return);
// Emits, before the anchor, what leaves the adjoint in the variable `seed`.
void ad_emit_seed(ad_context *, const ad_prediction *, ir_inst *seed);
// Opens a region, at the cursor, for linear operations that are on adjoints already. Returns its owner.
ir_inst *ad_open_replay(ad_context *);

#endif
