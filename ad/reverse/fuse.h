// Has each iteration of a sum replayed straight after its own forward work. The tape then holds one
// iteration, which is still in the cache or in registers. That needs the sum's adjoint. If it can't be known
// before the loop, the loop may be deferred: it runs untaped, and again where the replay has that adjoint.
#ifndef AD_REVERSE_FUSE_H
#define AD_REVERSE_FUSE_H

#include "ad/ir/ir.h"

typedef struct ad_fusion {
  ir_list sums, seeds; // linear variables: those that the loop carries, and their adjoints
} ad_fusion;

typedef VEC(ir_space) ad_spaces;
// Emits, before the loop, a test of whether an iteration may read what another left in these spaces. Null if
// that can't be told.
ir_inst *ad_inspect_scratch(ad_context *, ir_inst *loop, const ad_spaces *);

// Gives such loops of the root a `fusion`, and computes their seeds ahead of them or defers them.
void ad_fuse_sums(ad_context *);

#endif
