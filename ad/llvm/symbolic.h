// Runs a block on symbols, to prove that two pieces of code do the same. Terms are interned, so equal terms
// are one pointer, and they mean the same value. Unequal terms prove nothing.
#ifndef AD_LLVM_SYMBOLIC_H
#define AD_LLVM_SYMBOLIC_H

#include "ad/llvm/edit.h"

typedef struct term term;

typedef struct {
  preparer *p;
  map interned;
  size_t count;
} sym_table;

typedef struct {
  sym_table *table;
  map values;         // the terms of the block's phis, which the caller binds, and of its instructions
  const term *memory; // the latest effect, which includes those before it
} sym_run;

// Skips all effects after the first `effects`.
void sym_execute(sym_run *, LLVMBasicBlockRef, size_t effects);
void sym_bind(sym_run *, LLVMValueRef, const term *);
const term *sym_value(sym_run *, LLVMValueRef);

// Integers and pointers are sums of multiples of other terms, modulo their size.
const term *sym_constant(sym_run *, LLVMTypeRef, int64_t);
const term *sym_add_multiple(sym_run *, const term *x, int64_t factor, const term *y);
bool sym_is_sum(const term *);
bool sym_is_constant(const term *, int64_t *value);
// `divisor` is a power of two, unless the term is a constant.
bool sym_is_multiple(const term *, uint64_t divisor);
bool sym_mentions(const term *, LLVMValueRef unknown);

// Whether a pointer is where an object starts that no other pointer leads to.
bool sym_is_allocation(LLVMValueRef);
// Whether values of these types at these addresses can't overlap.
bool sym_are_disjoint(sym_run *, const term *x, LLVMTypeRef x_type, const term *y, LLVMTypeRef y_type);

#endif
