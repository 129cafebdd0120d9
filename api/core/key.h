// The key under which a derivative's code is shared and cached.
#ifndef API_CORE_KEY_H
#define API_CORE_KEY_H

#include "api/core/compile.h"

// A digest of all that decides the code. No address is among that.
jit_digest key_of_derivative(pool *, const jit_image *, recipe, const adjit_options *, jit_goal);
// A jit_annex's `hash`.
void key_hash_annex(pool *, const jit_annex *, jit_hasher *);

#endif
