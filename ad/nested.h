// A derivative that the program itself calls, through one of Enzyme's markers or an implicit function. It is
// made in a copy of the module, and linked back. Its request has a `marker`.
#ifndef AD_NESTED_H
#define AD_NESTED_H

#include "ad/ir/request.h"
#include "base/pool.h"

// Gives the request's entries names that the module doesn't have.
void ad_name_nested_entries(pool *, LLVMModuleRef, ad_request *);
// Returns where the pool holds the copy.
LLVMModuleRef *ad_nested_derivative(pool *, LLVMModuleRef original, const ad_request *);
void ad_link_nested(pool *, LLVMModuleRef, LLVMModuleRef *holder, const ad_request *);
// Once it is linked. The entry becomes private.
LLVMValueRef ad_nested_entry(LLVMModuleRef, const ad_request *, adjit_part);

#endif
