// From a module to machine code for the host.
#ifndef JIT_PASSES_EMIT_H
#define JIT_PASSES_EMIT_H

#include "jit/llvm/llvm.h"

// An export keeps native thread-local variables, and for latency nothing is optimised.
typedef enum { JIT_FOR_SPEED, JIT_FOR_LATENCY, JIT_FOR_EXPORT } jit_goal;
// Keeps only what `exports` reach. What was `available_externally` is left as a declaration, or gone.
void jit_optimise(pool *, LLVMModuleRef, LLVMTargetMachineRef, jit_names exports, jit_goal);
// An object file, which the pool disposes of. The first is for ORC, and the second for a system's linker.
LLVMMemoryBufferRef jit_emit(pool *, LLVMModuleRef, LLVMTargetMachineRef);
LLVMMemoryBufferRef jit_emit_as_it_is(pool *, LLVMModuleRef, LLVMTargetMachineRef);
// Prints the module on standard error if the list in $ADJIT_DUMP names the stage.
void jit_dump(LLVMModuleRef, const char *stage);

#endif
