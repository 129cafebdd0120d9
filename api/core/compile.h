// From a request to a handle, and back.
#ifndef API_CORE_COMPILE_H
#define API_CORE_COMPILE_H

#include "api/core/handles.h"
#include "api/spec/spec.h"

// Borrows its strings from the code.
derivative_request request_of_code(pool *, const jit_code *);

// Stores the handle as soon as it exists: the caller destroys it if the job fails.
void compile_request(pool *, adjit_engine *, jit_frozen_program *, derivative_request, const adjit_options *,
                     adjit_derivative **);

#endif
