// Finds what generated code only declares.
#ifndef JIT_LLVM_SYMBOLS_H
#define JIT_LLVM_SYMBOLS_H

#include "base/error.h"

#include <stdbool.h>

typedef struct {
  const char *name;
  void *address;
} jit_symbol;

// A table that owns its names. All zeros is an empty one.
typedef struct {
  jit_symbol *at;
  size_t count, capacity;
} jit_symbols;

adjit_status jit_symbols_add(jit_symbols *, const char *name, void *address);
adjit_status jit_symbols_add_all(jit_symbols *, const jit_symbols *from);
void *jit_symbols_find(const jit_symbols *, const char *name); // null if absent
void jit_symbols_clear(jit_symbols *);

// Looks in the process, then in the libraries that compiled code takes for granted. Null if absent.
void *jit_process_symbol(const char *name);

#endif
