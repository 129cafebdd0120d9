// A loop that may be several copies of one body. copies.c proves that it is, and first_copy.c drops the
// others.
#ifndef AD_PREPARE_REROLL_UNROLLED_H
#define AD_PREPARE_REROLL_UNROLLED_H

#include "ad/llvm/symbolic.h"

// A value that outlives an iteration, for the next one or after the loop.
typedef struct {
  LLVMValueRef last;
  LLVMValueRef phi;   // that takes it, or null
  LLVMValueRef first; // its counterpart in the first copy; null if that is `phi + step`
  int64_t step;
} output;

typedef struct {
  preparer *p;
  LLVMBasicBlockRef header, latch;
  sym_span span;
  cfg_counter counter;
  sym_run whole; // the body, run once
  VEC(output) outputs;
  value_list effects;
  map recurrent; // what follows from a carried value other than a counter
  map surplus;   // the effects of the other copies
  map needed;    // the instructions of the first
} unrolled;

static inline bool is_carried(const unrolled *u, LLVMValueRef value) {
  return LLVMIsAPHINode(value) && prep_is_in(value, u->header);
}

// Finds the instructions that the first copy needs, once `surplus` and each output's `first` are set.
bool prep_can_keep_first_copy(unrolled *);
void prep_keep_first_copy(unrolled *);

#endif
