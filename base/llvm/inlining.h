// Where the compiler that made the IR may have put a function's body in place of a call. It can do so only
// within one module, so an optimised module's functions are tagged before it is linked with others.
#ifndef BASE_LLVM_INLINING_H
#define BASE_LLVM_INLINING_H

#include "base/llvm/values.h"

void inlining_tag_module(pool *, LLVMModuleRef);
// The other functions in which a call of this one may have been inlined, or seen through in another way.
value_list inlining_suspects(pool *, LLVMValueRef function);
// Whether the function comes from a module that was tagged so.
bool inlining_was_optimised(LLVMValueRef function);

#endif
