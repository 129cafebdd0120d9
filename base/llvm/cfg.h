// The control-flow graph of an LLVM function, its loops and their induction variables, which LLVM's C API
// doesn't give.
#ifndef BASE_LLVM_CFG_H
#define BASE_LLVM_CFG_H

#include "base/pool.h"

#include <llvm-c/Core.h>
#include <llvm-c/Target.h>

typedef struct cfg_block cfg_block;
typedef VEC(cfg_block *) cfg_blocks;

struct cfg_block {
  LLVMBasicBlockRef llvm;
  size_t order; // in reverse postorder, so a back edge is one that doesn't raise it
  unsigned successor_count;
  cfg_block **successors; // followed by two nulls
  cfg_blocks predecessors;
  cfg_block *loop;  // the header of the innermost loop that it is in, which may be itself
  cfg_block *outer; // for a header: that of the loop around its own
  cfg_block *latch; // for a header: the source of its back edge, if there is just one
  size_t entries;   // edges that arrive other than back edges
  // The rest is set by cfg_follow_paths.
  cfg_block *dominator;
  size_t exits;  // for a header: edges that leave its loop, other than those to a dead end
  bool returns;  // some path leads from here to `ret`
  bool dead_end; // a straight line to `unreachable`
};

typedef struct {
  LLVMBasicBlockRef from, to;
} cfg_edge;
typedef VEC(cfg_edge) cfg_edges;

typedef struct {
  cfg_blocks blocks; // those that can be reached, in order
  map of_llvm;
  cfg_edges back_edges;   // as a depth-first walk meets them
  cfg_block *irreducible; // the header of a loop that has another way in, if there is one
} cfg_graph;

cfg_graph cfg_read(pool *, LLVMValueRef function);
// What `first` reaches without going on from `last`, which gets no successors. Empty if that is more than
// `most` blocks.
cfg_graph cfg_read_between(pool *, LLVMBasicBlockRef first, LLVMBasicBlockRef last, size_t most);
void cfg_follow_paths(pool *, const cfg_graph *); // of a reducible graph
// The loop that a null header stands for holds everything.
bool cfg_in_loop(const cfg_block *, const cfg_block *header);

// A phi of a loop's header that goes from `start` by `step` * `scale`. The caller must see that the step is
// invariant.
typedef struct {
  LLVMValueRef phi, start, step, next;
  int64_t scale;
  LLVMBasicBlockRef before; // from which the loop is entered
} cfg_induction;
// `value` is the phi, or else its `next`.
bool cfg_match_induction(LLVMTargetDataRef, cfg_edge back_edge, LLVMValueRef value, cfg_induction *);

// The latch goes round again while an induction variable stands in the relation `predicate` to `limit`. The
// caller must see that the limit and the step are invariant.
typedef struct {
  cfg_induction iv;
  int64_t step; // with its scale, and it can be negated; 0 if it isn't a constant
  LLVMValueRef test, limit;
  LLVMIntPredicate predicate;
  bool stepped; // the test sees the variable after its step
  // The test may see it through a sum with a constant, and then through an extension with zeros; or null.
  LLVMValueRef sum, extension;
  bool is_narrowed; // a test for equality sees only the low 32 of its 64 bits, as for `int i; i <= n`
  LLVMBasicBlockRef exit;
} cfg_counter;
bool cfg_match_counter(LLVMTargetDataRef, cfg_edge back_edge, cfg_counter *);

#endif
