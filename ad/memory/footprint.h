// What a call will touch of its caller's memory, as far as that can be worked out on entry. The root's
// addresses, counts and conditions are computed again ahead of it, without loops or branches, so its own
// code stays as it is.
#ifndef AD_MEMORY_FOOTPRINT_H
#define AD_MEMORY_FOOTPRINT_H

#include "ad/ir/ir.h"
#include "base/abi/overlaps.h"

// What one pointer leads to. It is an argument, a companion, or is loaded from the memory of another array.
typedef struct ad_array {
  ir_inst *pointer;       // the root's
  ir_inst *base, *shadow; // copies, as are all the values below; `shadow` is null if it never has one
  ir_inst *touched;       // whether the call may get to an access
  unsigned parameter;
  int id;              // the same for two loads of one pointer; negative for a companion, which has no sweeps
  int32_t flags;       // that all of its accesses have
  bool may_go_further; // than its sweeps
  bool is_first_row;   // `pointer` is another one in each iteration of a loop
  const struct ad_array *holder;
  int64_t offset; // of the pointer within that
} ad_array;

typedef struct {
  rt_sweep row; // but for its words, which are these
  const ad_array *array;
  ir_inst *start, *reached, *counts[RT_MAX_LOOPS], *steps[RT_MAX_LOOPS];
  VEC(rt_access) accesses;
} ad_sweep;

typedef struct {
  VEC(ad_array *) arrays;
  VEC(ad_sweep *) sweeps;
  int ids;
  map copies; // from the root's parameters to their copies
} ad_footprint;

ad_array *ad_add_array(ad_context *, ad_footprint *, ad_array);
// Given the copies and the arguments' arrays, finds the rest, and emits its values at the cursor.
void ad_find_footprint(ad_context *, ad_footprint *);

// It compares numbers, or tests an element of a mask, and so says nothing of how far an index may go.
bool ad_is_about_data(const ir_inst *condition);

// From a sweep's lowest address to just past its highest, as integers. They are arbitrary unless it is
// reached.
typedef struct {
  ir_inst *low, *high;
} ad_span;
ad_span ad_emit_span(ad_context *, const ad_sweep *);
ad_span ad_join_spans(ad_context *, ad_span, ad_span);

#endif
