// Reads and links the IR that a host hands over, without ever letting LLVM end the process.
#ifndef JIT_READ_READ_H
#define JIT_READ_READ_H

#include "jit/llvm/llvm.h"

typedef struct {
  const char *bytes;
  size_t size;
  const char *label;
} jit_source;

jit_source jit_read_file(pool *, const char *path);
// Has a helper process read `source`, which may be damaged, and returns sound bitcode of the same module.
// Where the system allows no helper, it fails if it `insists`, and otherwise returns `source`.
jit_source jit_read_in_helper(pool *, jit_source source, bool insists);
// Replaces `*program`, a verified module for the host or null, with one that holds `source` too. A failure
// leaves it as it was.
void jit_read_into(pool *, LLVMContextRef, LLVMModuleRef *program, jit_source source);

#endif
