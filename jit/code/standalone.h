// Modules that a system's linker can take, and that run without adjit.
#ifndef JIT_CODE_STANDALONE_H
#define JIT_CODE_STANDALONE_H

#include "jit/code/frozen.h"

// Optimises a copy of the frozen program, and adds what it only refers to: the program's variables, their
// constructors and the functions whose address is taken. These are weak, so that all the objects of a
// program, and its natively compiled code too, have one of each.
void jit_make_standalone(pool *, const jit_frozen_program *, LLVMModuleRef, jit_names exports);

// The runtime's functions that a host may want, by the ends of their names.
#define JIT_RUNTIME_EXPORTS(X)                                                                               \
  X("take_status", tape_take_status)                                                                         \
  X("last_error", error_message)                                                                             \
  X("tape_create", tape_create)                                                                              \
  X("tape_destroy", tape_destroy)

// Links in a private copy of the runtime. Unless `prefix` is null, those functions are exported as
// PREFIX_take_status and so on.
void jit_link_runtime(pool *, LLVMModuleRef, const char *prefix);

// Gives a function or a variable a name that the object's user chose, unless another symbol needs it.
void jit_publish(pool *, LLVMValueRef global, const char *name);

extern const unsigned char jit_runtime_bitcode[];
extern const size_t jit_runtime_bitcode_size;

#endif
