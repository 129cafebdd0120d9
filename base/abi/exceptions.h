// What generated code and jit/runtime/exceptions.c agree on, so that a derivative can catch what compiled
// code throws.
//
// A derivative has no landing pads: see ad/prepare/exceptions.c. A call that may throw only carries a mark,
// and is followed by one of `adjit_exception_take`. After the last order, jit/passes/guards.c makes each
// marked call keep its exception for that function, and return zeros.
#ifndef BASE_ABI_EXCEPTIONS_H
#define BASE_ABI_EXCEPTIONS_H

#include <unwind.h>

#define EXCEPTION_GUARD "adjit-guarded" // the mark, which is an attribute of the call

typedef struct _Unwind_Exception real_exception;

// Keeps one of C++'s exceptions. Any other, such as a thread's cancellation, goes on its way.
void adjit_exception_keep(real_exception *);
// The exception of the guarded call that has just returned, or null.
real_exception *adjit_exception_take(void);
real_exception *adjit_exception_peek(void); // the same, but it stays there
// Where the thrown object is as a handler for the type_info `wanted` sees it, or null if that doesn't catch
// it. Null as a type catches everything, and a null exception is never caught.
void *adjit_exception_match(real_exception *, const void *wanted);
// Does the bookkeeping of `throw;`, without unwinding. `globals` is the result of `__cxa_get_globals`.
void adjit_exception_rethrow(real_exception *, void *globals);

// Throws in the place of a Rust panic that would end the process, and returns if nothing would catch that.
void adjit_exception_panic(void);

#endif
