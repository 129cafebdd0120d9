// Differentiation: an LLVM module goes in, and the same module comes out with a derivative's entries in it.
//
// The module is the caller's private, verified copy of what the function reaches, in a context that no other
// thread is using, with the target's triple and data layout. What the program's derivatives share (its
// variables, and the functions whose address is taken) is `available_externally`, or only declared, so that
// it keeps its one address. The result is not optimised. It calls the functions of base/abi/runtime.h, and
// may call libm and libc functions that the input didn't.
#ifndef AD_AD_H
#define AD_AD_H

#include "ad/ir/request.h"
#include "ad/memory/layout.h"
#include "base/pool.h"

// After a failure the module is fit only to be disposed of.
adjit_status ad_differentiate(LLVMModuleRef, const ad_request *);

// Fills one element for each parameter, with zeros for those that are no pointers. Changes the module,
// and leaves constant the variables that the function never writes.
adjit_status ad_describe(LLVMModuleRef, const char *function, ad_pointee *parameters);

// Where the active parameters' memory has pointers: see ad/memory/layout.h. Changes the module.
ad_pointer *ad_describe_layouts(pool *, LLVMModuleRef, const ad_request *);

// An optimisation can be turned off by its name, to test the others.
typedef struct {
  const char *name;
  unsigned bit;
} ad_option;
enum { AD_MOST_OPTIONS = 28 };
size_t ad_list_options(ad_option[AD_MOST_OPTIONS]);
unsigned ad_options_named(const char *list); // with commas

// Implicit functions: see ad/solvers/solvers.h. This expands their markers, adds the rules that they need to
// the request, and returns how many orders are then nested within its function.
unsigned ad_resolve_solvers(pool *, LLVMModuleRef, ad_request *);

// Enzyme's markers: see ad/enzyme/markers.h. This makes the stubs that the request's function reaches,
// and returns how many orders are then nested within it.
unsigned ad_resolve_markers(pool *, LLVMModuleRef, const ad_request *);
// Makes all the stubs, for code that is only run. Takes the rules and the options from the request.
void ad_resolve_all_markers(pool *, LLVMModuleRef, const ad_request *);

#endif
