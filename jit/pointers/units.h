// The translation units whose bitcode a loaded file embeds, and where their statics lie.
#ifndef JIT_POINTERS_UNITS_H
#define JIT_POINTERS_UNITS_H

#include "jit/llvm/llvm.h"
#include "jit/pointers/loaded.h"

typedef struct {
  loaded_file *file;
  byte_range bitcode;
  LLVMModuleRef module; // null until it is needed; the rest comes with it
  const char *source;   // the last part of its path, which is all that the symbols have
  bool faithful;        // its variables are in the file just as the IR has them
} embedded_unit;

typedef struct {
  embedded_unit *unit; // null if there is none
  LLVMValueRef value;
} embedded_definition;

// What a symbol is called in the source, if it is a static that the compiler has made unique.
const char *embedded_plain_name(pool *, const char *symbol);

// Units are read into the context.
embedded_definition embedded_definition_named(pool *, LLVMContextRef, loaded_file *, const char *name);
embedded_definition embedded_function_at(pool *, LLVMContextRef, loaded_file *, const void *address);
// Null if it has found the static's symbol, and otherwise the reason and a remedy.
const char *embedded_find_static(pool *, const embedded_unit *, LLVMValueRef, elf_symbol *);

#endif
