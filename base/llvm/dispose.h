// LLVM's destructors, in the form that `pool_defer` takes.
#ifndef BASE_LLVM_DISPOSE_H
#define BASE_LLVM_DISPOSE_H

#include "base/pool.h"

#include <llvm-c/Core.h>
#include <llvm-c/Error.h>
#include <llvm-c/TargetMachine.h>

static inline void dispose_builder(void *builder) { LLVMDisposeBuilder(builder); }
static inline void dispose_buffer(void *buffer) { LLVMDisposeMemoryBuffer(buffer); }
static inline void dispose_message(void *message) { LLVMDisposeMessage(message); }
static inline void dispose_error_message(void *message) { LLVMDisposeErrorMessage(message); }
static inline void dispose_layout(void *layout) { LLVMDisposeTargetData(layout); }
static inline void dispose_machine(void *machine) { LLVMDisposeTargetMachine(machine); }
static inline void dispose_module(void *module) { LLVMDisposeModule(module); }

static inline void dispose_held_module(void *holder) {
  if (*(LLVMModuleRef *)holder) LLVMDisposeModule(*(LLVMModuleRef *)holder);
}

// A place for a module, which the pool disposes of unless it is taken out.
static inline LLVMModuleRef *module_holder(pool *p) {
  LLVMModuleRef *holder = POOL_NEW(p, LLVMModuleRef);
  pool_defer(p, dispose_held_module, (void *)holder);
  return holder;
}

#endif
