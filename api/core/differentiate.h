// A derivative as IR: the half of a compilation that loading and exporting share.
#ifndef API_CORE_DIFFERENTIATE_H
#define API_CORE_DIFFERENTIATE_H

#include "api/core/compile.h"

typedef struct {
  LLVMModuleRef module;
  chain chain;
  const char *entries[JIT_PARTS]; // the names of those that it has
} draft;

// Copies the function out of its program, and differentiates the copy. The entries' names start with `stem`.
// `identity` is as in ad_request.
draft draft_derivative(pool *, const jit_image *, recipe, const adjit_options *, const char *stem,
                       uint64_t identity);
// The symbol by which a draft knows the shadow of the options' active global number `index`.
const char *draft_shadow(pool *, size_t index);

#endif
