// The spec: "MODE, [WIDTH,] an activity for each parameter, the result's activity".
#ifndef API_SPEC_SPEC_H
#define API_SPEC_SPEC_H

#include "api/spec/prototype.h"

// Ends the job with ADJIT_INVALID_ARGUMENT unless the text is a spec that fits the function.
ad_spec spec_parse(pool *, const char *text, prototype function);
// One spelling for all specs that mean the same.
const char *spec_text(pool *, const ad_spec *, prototype function);

// A function, and the specs that were applied to it one after the other.
typedef struct {
  const char *function;
  jit_names specs;
  bool has_active_globals;
  bool meets_callbacks, is_callback; // as in ad_request
} derivative_request;

// A request applied to the function's type.
typedef struct {
  ad_spec *specs;
  const ad_spec *last;
  prototype differentiated; // the function, or the entry, that the last spec applies to
} parsed_specs;

parsed_specs request_parse(pool *, derivative_request, LLVMValueRef function);

#endif
