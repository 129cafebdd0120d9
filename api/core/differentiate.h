// A derivative as IR: the half of a compilation that loading and exporting share.
#ifndef API_CORE_DIFFERENTIATE_H
#define API_CORE_DIFFERENTIATE_H

#include "api/core/compile.h"

typedef struct {
  LLVMModuleRef module;
  parsed_specs parsed;
  const char *entries[JIT_PARTS]; // the names of those that it has
} differentiated_module;

// Copies the function out of its program, and differentiates the copy. The entries' names start with `stem`.
// `identity` is as in ad_request.
differentiated_module differentiate_request(pool *, const jit_frozen_program *, derivative_request,
                                            const adjit_options *, const char *stem, uint64_t identity);
// The symbol by which that module knows the shadow of the options' active global number `index`.
const char *active_global_shadow(pool *, size_t index);

#endif
