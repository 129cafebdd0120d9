// The key under which a derivative's code is shared and cached.
#ifndef API_CORE_KEY_H
#define API_CORE_KEY_H

#include "api/core/compile.h"

// A digest of all that decides the code. No address is among that.
jit_digest key_of_derivative(pool *, const jit_frozen_program *, derivative_request, const adjit_options *,
                             jit_goal);
// The `hash` of jit_extras.
void key_hash_extras(pool *, const jit_extras *, jit_hasher *);

#endif
