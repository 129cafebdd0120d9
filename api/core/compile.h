// What a derivative is made from.
#ifndef API_CORE_COMPILE_H
#define API_CORE_COMPILE_H

#include "api/core/handles.h"

// A function, and the specs that were applied to it one after the other.
typedef struct {
  const char *function;
  jit_names specs;
  bool has_active_globals;
  bool meets_callbacks, is_callback; // as in ad_request
} recipe;

// Borrows its strings from the code.
recipe recipe_of(pool *, const jit_code *);

// A recipe applied to the function's type.
typedef struct {
  ad_spec *specs;
  const ad_spec *last;
  prototype differentiated; // the function, or the entry, that the last spec applies to
} chain;

chain chain_parse(pool *, recipe, LLVMValueRef function);

// Stores the handle as soon as it exists: the caller destroys it if the job fails.
void compile_recipe(pool *, adjit_engine *, jit_image *, recipe, const adjit_options *, adjit_derivative **);

#endif
