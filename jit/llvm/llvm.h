// Conveniences over LLVM's C API, for code that runs in a pool.
#ifndef JIT_LLVM_LLVM_H
#define JIT_LLVM_LLVM_H

#include "base/llvm/values.h"
#include "base/pool.h"

#include <llvm-c/Core.h>
#include <llvm-c/Error.h>
#include <llvm-c/TargetMachine.h>

typedef VEC(const char *) jit_names;

typedef struct {
  const char *at;
  size_t size;
} jit_bytes;

static inline jit_bytes jit_bytes_of(LLVMMemoryBufferRef buffer) {
  return (jit_bytes){LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)};
}

// LLVM prints the diagnostics of any other context, and exits on its errors.
LLVMContextRef jit_context_create(void);
void jit_context_destroy(LLVMContextRef);
// A context that the pool disposes of, with all its modules.
LLVMContextRef jit_context(pool *);
// The first error that this thread's contexts have reported since the last call, or null.
const char *jit_take_diagnostic(pool *);
LLVMBuilderRef jit_builder(pool *, LLVMModuleRef);
LLVMMemoryBufferRef jit_own_buffer(pool *, LLVMMemoryBufferRef);
// Moves one of LLVM's strings into the pool, without its last line ends.
const char *jit_own_message(pool *, char *message);
// Ends the job with ADJIT_INTERNAL_ERROR unless `error` is null.
void jit_check(pool *, LLVMErrorRef error, const char *doing);
// `machine` may be null.
void jit_run_passes(pool *, LLVMModuleRef, const char *passes, LLVMTargetMachineRef machine);
void jit_run_function_passes(pool *, LLVMValueRef function, const char *passes);
// Reads our own bitcode into a module's context, and disposes of the buffer.
LLVMModuleRef jit_read_beside(pool *, LLVMModuleRef, LLVMMemoryBufferRef bitcode);
void jit_link_into(pool *, LLVMModuleRef, LLVMModuleRef more); // which it consumes
// What the verifier finds wrong, or null.
const char *jit_verify(pool *, LLVMModuleRef);

void jit_rename(LLVMValueRef, const char *name);
const char *jit_type_text(pool *, LLVMTypeRef);

// These are snapshots, so the caller may delete as it goes.
value_list jit_globals(pool *, LLVMModuleRef); // functions and variables
value_list jit_calls(pool *, LLVMModuleRef);

bool jit_is_fixed_alloca(LLVMValueRef instruction); // one that is part of its function's frame

LLVMValueRef jit_find_global(LLVMModuleRef, const char *name); // a function or a variable, or null
void jit_delete_global(LLVMValueRef);
// Adds a function without parameters, and leaves the builder in its first block.
LLVMValueRef jit_start_procedure(LLVMBuilderRef, LLVMModuleRef, const char *name);
// Adds an external function that does nothing but refer to `values`, so that a link brings them along.
void jit_add_keeper(pool *, LLVMModuleRef, const char *name, value_list values);

#endif
