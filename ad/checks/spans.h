// The least and the greatest offset at which a function accesses numbers through each of its pointers, kept
// in variables as it runs. An affine access counts once for its whole nest, so most loops stay as they are.
#ifndef AD_CHECKS_SPANS_H
#define AD_CHECKS_SPANS_H

#include "ad/ir/ir.h"

// Loads, stores or copies of one region, at constant offsets from one address.
typedef struct {
  ir_inst *address, *first;
  int64_t low, high;
  ir_inst *bytes; // in place of `high`, for a copy whose length varies
} ad_site;

// What a pointer's reads, or its writes, cover of one member of its struct. It lasts as long as the pointer.
typedef struct {
  ir_function *function;
  ir_inst *pointer; // which is no OFFSET
  bool writes, is_global, is_start;
  bool is_useful, is_active; // some of the numbers
  int64_t first, last;       // the member's offsets
  VEC(ad_site *) sites;
  ir_inst *low, *high; // variables, once it is tracked; `low` is the greater until there is an access
} ad_running_span;
typedef VEC(ad_running_span *) ad_running_spans;

// Whether the operand leads to numbers that may be the caller's; and whether by a pointer that a global
// variable held before the call.
bool ad_reaches_callers_numbers(const ad_context *, const ir_inst *, unsigned operand);
bool ad_reaches_numbers_by_global(const ad_context *, const ir_inst *, unsigned operand);
ad_running_spans ad_list_running_spans(ad_context *);
// `indices` starts empty, and lets spans share their work.
void ad_track_span(ad_context *, ad_running_span *, map *indices);

void ad_keep_extreme(ad_context *, ir_inst *variable, LLVMIntPredicate better, ir_inst *value);
void ad_after_definition(ad_context *, ir_function *, ir_inst *value); // moves the cursor

#endif
