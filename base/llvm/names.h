// Symbols as the source spells them, for C++, Rust and Fortran.
#ifndef BASE_LLVM_NAMES_H
#define BASE_LLVM_NAMES_H

#include "base/pool.h"

// In full, or null if it isn't mangled as in C++.
const char *name_demangle(pool *, const char *symbol);
// For people. A long name loses the arguments of its templates, and one that isn't mangled stays as it is.
const char *name_in_source(pool *, const char *symbol);
// The same for each symbol that a message has in single quotes.
const char *name_all_in_source(pool *, const char *message);

#endif
