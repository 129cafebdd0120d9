// Brings the host's own functions into a program, from the bitcode that its files embed.
//
// What is brought in keeps its identity: a variable is the host's live one, and a function's address is that
// of the host's code. In the program each is a definition, marked with a section whose name is a symbol for
// that address. So IR holds no address, and links as it always does.
#ifndef JIT_POINTERS_POINTERS_H
#define JIT_POINTERS_POINTERS_H

#include "jit/llvm/llvm.h"
#include "jit/llvm/symbols.h"
#include "jit/passes/host_marks.h"
#include "jit/pointers/loaded.h"

#define JIT_KEEP_VARIABLES_FLAG "-fkeep-persistent-storage-variables"
#define JIT_EMBED_FLAGS                                                                                      \
  "-Xclang -fembed-bitcode=all " JIT_KEEP_VARIABLES_FLAG " -funique-internal-linkage-names"

// What a program must take on to have a function. All of it is the pool's.
typedef struct {
  const char *name;            // null if the function has no IR
  LLVMMemoryBufferRef bitcode; // null if the program has it already
  VEC(jit_symbol) symbols;
} jit_import;

// import.c: `program` may be null. The files that the import rests on are in `files` afterwards.
jit_import jit_import_function(loaded_files *files, LLVMModuleRef program, const jit_symbols *added,
                               void *address);

#endif
