// The shape of a nest, and changes to it. The loops that these change have counts.
#ifndef AD_LOOPS_NEST_H
#define AD_LOOPS_NEST_H

#include "ad/ir/ir.h"

bool ad_is_innermost(const ir_inst *loop); // it holds no loop, nor a call of a differentiated function

// These emit a copy whose operands are what `copies` has for the original's, if anything, and add it there.
// The first leaves the regions empty, with the cursor in the first of them.
ir_inst *ad_copy_outline(ad_context *, const ir_inst *, map *copies);
void ad_copy_whole(ad_context *, const ir_inst *, map *copies, bool with_linear);
// Emits a loop that makes `count` of its iterations from `first`, upwards, and leaves the cursor after that.
ir_inst *ad_copy_loop(ad_context *, const ir_inst *loop, ir_inst *first, ir_inst *count, bool with_linear);

typedef struct {
  ir_inst *loop;  // over the strips
  ir_inst *first; // the lowest iteration of the strip at hand
} ad_strips;
// Puts the loop inside one over strips of at most `length` iterations, which isn't 0. The iterations keep
// their order. The loop's own index then counts within a strip, and its body sees `first` added to that.
// Leaves the cursor before the loop.
ad_strips ad_strip_mine(ad_context *, ir_inst *loop, ir_inst *length);

#endif
