// Attributes by which a differentiation tells the JIT about a function.
#ifndef BASE_LLVM_MARKS_H
#define BASE_LLVM_MARKS_H

// It is part of a numerical library's kernel, and so is hot even if it only moves numbers.
#define MARK_LIBRARY_KERNEL "adjit-library-kernel"

#endif
