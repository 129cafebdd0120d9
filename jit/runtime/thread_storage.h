// The thread-local variables of programs. An object that ORC links can't have native ones, so generated
// code asks for their addresses here. `owner` is the program's `__dso_handle`.
#ifndef JIT_RUNTIME_THREAD_STORAGE_H
#define JIT_RUNTIME_THREAD_STORAGE_H

#include <stddef.h>

#define JIT_THREAD_ADDRESS "adjit.thread_address"
#define JIT_HOST_THREAD_ADDRESS "adjit.host_thread_address"

// This thread's copy of the variable whose initial value is at `initial`. Null if memory has run out.
void *jit_storage_address(const void *owner, const void *initial, size_t size, size_t alignment);
void *jit_storage_address_or_fail(const void *owner, const void *initial, size_t size, size_t alignment);
// Stands in for __cxa_thread_atexit, which would call into a program after its end.
int jit_storage_at_exit(void (*destroy)(void *), void *object, const void *owner);
// Destroys and frees what any thread still has of a program that no longer runs.
void jit_storage_release(const void *owner);

#endif
