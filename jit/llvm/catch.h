// Where an exception that leaves generated code ends, on its way to a caller that couldn't catch it.
#ifndef JIT_LLVM_CATCH_H
#define JIT_LLVM_CATCH_H

#include <adjit.h>

// Runs `work`. A C++ exception or a Rust panic that leaves it gives ADJIT_EXCEPTION, and a message that
// starts with `subject`.
adjit_status jit_catch(const char *subject, void (*work)(void *), void *context);

#endif
