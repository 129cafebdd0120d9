// A search for the functions, variables and other constants that some code refers to.
#ifndef BASE_LLVM_REACH_H
#define BASE_LLVM_REACH_H

#include "base/llvm/values.h"

// It starts as zeros but for the pool.
typedef struct {
  pool *pool;
  bool (*skips)(LLVMValueRef); // or null
  value_list found;            // grows while it is walked
  map seen;                    // those, and whatever was given to `reach_is_new`
} reach_search;

bool reach_is_new(reach_search *, void *thing); // only the first time
void reach_value(reach_search *, LLVMValueRef); // ignores null, and all but constants
void reach_operands(reach_search *, LLVMValueRef user);
// Adds all that what has been found leads to.
void reach_all(reach_search *);
reach_search reach_from(pool *, LLVMValueRef start, bool (*skips)(LLVMValueRef)); // a whole search

#endif
