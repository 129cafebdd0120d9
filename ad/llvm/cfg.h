// Dominators and loops of a reducible LLVM function, which LLVM's C API doesn't give.
#ifndef AD_LLVM_CFG_H
#define AD_LLVM_CFG_H

#include "ad/ir/ir.h"

typedef struct ad_block ad_block;
typedef VEC(ad_block *) ad_blocks;

struct ad_block {
  LLVMBasicBlockRef llvm;
  size_t order; // in reverse postorder
  ad_block *successors[2];
  ad_blocks predecessors;
  ad_block *dominator;
  ad_block *loop;  // the header of the innermost loop that it is in, which may be itself
  ad_block *outer; // for a header: that of the loop around its own
  ad_block *latch; // for a header: the source of its back edge, if there is just one
  size_t entries;  // edges that arrive other than back edges
  size_t exits;    // for a header: edges that leave its loop, other than those to a dead end
  bool returns;    // some path leads from here to `ret`
  bool dead_end;   // a straight line to `unreachable`
};

typedef struct {
  ad_blocks blocks; // in reverse postorder
  map of_llvm;
} ad_cfg;

ad_cfg ad_analyse_cfg(ad_context *, LLVMValueRef function);
// The loop that a null header stands for holds everything.
bool ad_in_loop(const ad_block *, const ad_block *header);

#endif
