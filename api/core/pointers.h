// Functions that a program is given by their address.
#ifndef API_CORE_POINTERS_H
#define API_CORE_POINTERS_H

#include "api/core/compile.h"
#include "jit/pointers/loaded.h"

// The work of adjit_program_add_pointer, for a program that no other thread is changing.
const char *pointers_add(pool *, adjit_program *, adjit_fn);
// If the request's function stands for an entry, makes both say how that was made, before the request's
// specs.
void pointers_expand(pool *, jit_frozen_program **, derivative_request *);

// callbacks.c: see jit/passes/extras.h.
jit_code *callback_differentiate(pool *, const jit_extras *extras, const struct jit_callback_request *);

// libm.c: declares the function of the C library at this address, if ad/ knows its derivative, or gives null.
LLVMValueRef libm_declare(loaded_files *, LLVMModuleRef, void *code);

#endif
