// Specialisation: constant arguments take their values at compile time. The function is differentiated with
// those values in it, and only the entries compare them with what a call passes, so no analysis sees a test.
#ifndef AD_SPECIALISE_H
#define AD_SPECIALISE_H

#include "ad/ir/request.h"
#include "base/pool.h"

typedef struct ad_binding {
  size_t parameter; // of the function itself, whatever the order
  bool is_float;
  int64_t integer;
  double real;
} ad_binding;

// Returns a function of the same type that ignores the bound parameters, or `function` if there are none.
LLVMValueRef ad_specialise(pool *, LLVMValueRef function, const ad_request *);
// Makes the finished entries fail, before they do anything, on any other values.
void ad_guard_entries(pool *, LLVMModuleRef, const ad_request *);

#endif
