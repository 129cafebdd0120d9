// The IR type of a function, or of an entry that has yet to be made.
#ifndef API_SPEC_PROTOTYPE_H
#define API_SPEC_PROTOTYPE_H

#include "ad/ad.h"
#include "jit/llvm/llvm.h"

typedef struct {
  LLVMTypeRef type;
  bool is_signed; // a small integer that the caller must extend with its sign
} prototype_parameter;

typedef struct {
  const char *name; // for messages
  LLVMTypeRef result;
  VEC(prototype_parameter) parameters;
} prototype;

prototype prototype_of(pool *, LLVMValueRef function, const char *name);
// The calling convention: what an entry takes and returns.
prototype prototype_of_entry(pool *, prototype function, const ad_spec *, adjit_part);
LLVMTypeRef prototype_type(pool *, prototype);
// As in "double @f(i64, ptr)".
const char *prototype_text(pool *, prototype);

#endif
