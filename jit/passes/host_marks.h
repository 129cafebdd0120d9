// How a program marks the functions and variables that it has imported from its host.
#ifndef JIT_PASSES_HOST_MARKS_H
#define JIT_PASSES_HOST_MARKS_H

#include "jit/llvm/llvm.h"

// Starts the name of such a definition's section. The whole name is a symbol for the host's address.
#define JIT_HOST_MARK "adjit.host."

// These two attributes go on functions: a call through a pointer may arrive there, and it can be compiled
// even if it is only declared.
#define JIT_POINTED_TO "adjit-pointed-to"
#define JIT_HAS_DERIVATIVE "adjit-has-derivative"

// share.c: whether it has any use but to be called.
bool jit_is_address_taken(LLVMValueRef);
// Before the program is shared: leaves to the host what is the host's.
void jit_bind_host(pool *, LLVMModuleRef program);
// Before a copy is optimised: makes calls go to its own code, and addresses stay the host's.
void jit_separate_host_code(pool *, LLVMModuleRef);

#endif
