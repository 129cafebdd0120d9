// Attributes by which a pass tells later passes, or the JIT, about a function.
#ifndef BASE_LLVM_MARKS_H
#define BASE_LLVM_MARKS_H

// It is part of a numerical library's kernel, and so is hot even if it only moves numbers.
#define MARK_LIBRARY_KERNEL "adjit-library-kernel"
// It has lost its body, as the code uses it only on the way to a failure.
#define MARK_ONLY_FOR_FAILURES "adjit-only-for-failures"

#endif
