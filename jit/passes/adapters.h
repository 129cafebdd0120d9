// Small functions that are generated beside an entry, as they depend on its type. Each returns the name.
#ifndef JIT_PASSES_ADAPTERS_H
#define JIT_PASSES_ADAPTERS_H

#include "jit/llvm/llvm.h"

// A tape is replayed by the code that recorded it. So the replay's stub leads to a selector, a function of
// the replay's type that asks where to go.
const char *jit_add_replay_selector(pool *, LLVMValueRef replay);
#define JIT_CHOOSE_REPLAY "adjit.choose_replay"

// Calls any function of the entry's type, with the values that `arguments` point to. `result` may be null.
typedef void jit_caller(adjit_fn entry, void *result, void *const *arguments);
const char *jit_add_caller(pool *, LLVMValueRef entry);

#endif
