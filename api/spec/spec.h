// The spec: "MODE, [WIDTH,] an activity for each parameter, the result's activity".
#ifndef API_SPEC_SPEC_H
#define API_SPEC_SPEC_H

#include "api/spec/prototype.h"

// Ends the job with ADJIT_INVALID_ARGUMENT unless the text is a spec that fits the function.
ad_spec spec_parse(pool *, const char *text, prototype function);
// One spelling for all specs that mean the same.
const char *spec_text(pool *, const ad_spec *, prototype function);

#endif
