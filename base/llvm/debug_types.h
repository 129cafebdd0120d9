// What only the types in debug information show. It is noted before those are stripped.
#ifndef BASE_LLVM_DEBUG_TYPES_H
#define BASE_LLVM_DEBUG_TYPES_H

#include "base/pool.h"

#include <llvm-c/Core.h>

// An attribute of a function whose parameters lead to `float`s in a vector, or in a type that is aligned as a
// double is. A copy of those has the very same code as one of doubles.
#define TAKES_ALIGNED_FLOATS "adjit-aligned-floats"
void debug_note_aligned_floats(pool *, LLVMModuleRef);

#endif
