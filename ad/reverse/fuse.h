// Has each iteration of a sum replayed straight after its own forward work. The tape then holds one
// iteration, which is still in the cache or in registers. That needs the sum's adjoint. If it can't be known
// before the loop, the loop may be deferred: it runs untaped, and again where the replay has that adjoint.
// A callee is fused in the same way: it is given its results' adjoints, and replays itself before it returns.
#ifndef AD_REVERSE_FUSE_H
#define AD_REVERSE_FUSE_H

#include "ad/ir/ir.h"

typedef VEC(ir_space) ad_spaces;

typedef struct ad_fusion {
  ir_list sums, seeds; // linear variables: those that the loop carries, and their adjoints
  // If the source's loop writes to shadows, this one is around it, and has it make `length` iterations at a
  // time. That is 1, or all of them if the run finds that they hand something on through the `scratch`.
  ad_spaces scratch;
  ir_inst *length;
} ad_fusion;

// Whether the run can tell if an iteration may read what another left in these spaces.
bool ad_can_inspect(ad_context *, const ir_inst *loop, const ad_spaces *);
// Emits that test before the loop.
ir_inst *ad_inspect_scratch(ad_context *, ir_inst *loop, const ad_spaces *);
// Whether it loads a tangent whose value is no longer loaded, as only an `...Only` output needed that.
bool ad_has_lost_its_value(const ir_inst *);

// Gives such loops, and the RETURNs of such callees, a `fusion`. Computes their seeds ahead, or defers them.
void ad_fuse_sums(ad_context *);
static inline bool ad_is_fused(const ir_function *function) { return function->body.last->fusion; }

#endif
