// Runs code on symbols, to prove that two pieces of code do the same. Terms are interned, so equal terms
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
  map values;         // the terms of the first block's phis, which the caller binds, and of the instructions
  const term *memory; // the latest effect, which includes those before it
  const term *path;   // the sides of the branches around the block that is running
} sym_run;

// Blocks that are entered only at the first, and left only from the last. Any loop among them is left only
// by its latch.
typedef struct {
  cfg_graph cfg;
  value_list body; // all the instructions, in order
} sym_span;
bool sym_read_span(preparer *, LLVMBasicBlockRef first, LLVMBasicBlockRef last, sym_span *);
bool sym_is_in_span(const sym_span *, LLVMValueRef);
// The first block after this one that is on all its ways to the last.
const cfg_block *sym_find_join(const sym_span *, const cfg_block *);

// Leaves out the effects that are keys of `skipped`. Returns false if it gives up.
bool sym_execute(sym_run *, const sym_span *, const map *skipped);
void sym_execute_block(sym_run *, LLVMBasicBlockRef, const map *skipped);
// A term that equals only those with the same tag, by its address, and the same parts, which may be null.
const term *sym_combine(sym_run *, const char *tag, LLVMTypeRef, const term *const *parts, size_t count);
#define SYM_COMBINE(run, tag, type, ...)                                                                     \
  sym_combine(run, tag, type, (const term *[]){__VA_ARGS__},                                                 \
              sizeof((const term *[]){__VA_ARGS__}) / sizeof(const term *))
void sym_bind(sym_run *, LLVMValueRef, const term *);
const term *sym_value(sym_run *, LLVMValueRef);

// Integers and pointers are sums of multiples of other terms, modulo their size.
const term *sym_constant(sym_run *, LLVMTypeRef, int64_t);
const term *sym_add_multiple(sym_run *, const term *x, int64_t factor, const term *y);
bool sym_is_sum(const term *);
bool sym_is_constant(const term *, int64_t *value);
// `divisor` is a power of two, unless the term is a constant.
bool sym_is_multiple(const term *, uint64_t divisor);
// A 64-bit sum with the same remainder by a power of two, which sees through casts and masks.
const term *sym_modulo(sym_run *, const term *sum, uint64_t divisor);
bool sym_mentions(const term *, LLVMValueRef unknown);

bool sym_may_trap(LLVMValueRef instruction); // a load, or a division of integers
// Whether a pointer is where an object starts that no other pointer leads to.
bool sym_is_allocation(LLVMValueRef);
// Whether values of these types at these addresses can't overlap.
bool sym_are_disjoint(sym_run *, const term *x, LLVMTypeRef x_type, const term *y, LLVMTypeRef y_type);

#endif
