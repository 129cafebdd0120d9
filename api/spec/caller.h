// Calls the entries of one type with the addresses of their arguments.
#ifndef API_SPEC_CALLER_H
#define API_SPEC_CALLER_H

#include "api/spec/abi_class.h"
#include "jit/passes/adapters.h"

typedef struct {
  size_t count, result_bytes;
  ffi_type **types;            // null if libffi can't describe them
  ffi_cif interfaces[2];       // the second is a replay's, which returns nothing
  jit_caller *const *compiled; // by adjit_part, for the other case
} caller;

// The caller starts as all zeros, and needs `caller_clear` even after a failure.
void caller_prepare(pool *, caller *, const char *abi, jit_caller *const *compiled);
void caller_clear(caller *);
void caller_call(const caller *, adjit_part, adjit_fn entry, void *result, void **arguments);

#endif
