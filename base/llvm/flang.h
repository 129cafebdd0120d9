// Which flang made a module. Its runtime's functions, descriptors and type tables differ between versions.
#ifndef BASE_LLVM_FLANG_H
#define BASE_LLVM_FLANG_H

#include "base/pool.h"

#include <llvm-c/Core.h>

typedef struct {
  unsigned oldest, newest; // major versions; 0 if no flang had a part in the module
  bool alone;              // and no other compiler had one
} flang_versions;

flang_versions flang_versions_of(pool *, LLVMModuleRef);
// flang names itself in `llvm.ident` only from version 20 on. This adds the name to an earlier one's module,
// so that it lasts through linking. `writer` is the major version of the LLVM that wrote it, or 0 if unknown.
void flang_identify(pool *, LLVMModuleRef, unsigned writer);

#endif
