// Which clause of a landing pad catches an exception. The types that a module throws are known, so that is
// worked out beforehand, and at run time only the addresses of type_info objects are compared.
#ifndef AD_PREPARE_CATCHING_H
#define AD_PREPARE_CATCHING_H

#include "ad/prepare/passes.h"

// The type_info of what a function of the C++ library does nothing but throw. Null for other functions.
LLVMValueRef catch_type_thrown_by(preparer *, LLVMValueRef function);

// The number that stands for a clause's type, which isn't 0.
LLVMValueRef catch_selector(preparer *, map *selectors, LLVMValueRef type);

typedef struct {
  LLVMValueRef selector; // 0 if no clause matches
  LLVMValueRef value;    // what the handler gets: the address of the base class, or the thrown pointer
} catch_match;

// Builds the choice for the exception `object`, whose `type` is one of `thrown`.
catch_match catch_choose(preparer *, LLVMValueRef pad, value_list thrown, map *selectors, LLVMValueRef object,
                         LLVMValueRef type);

#endif
