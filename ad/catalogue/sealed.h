// A sealed function is inactive, and is called as if it had no body: nothing in it is analysed or taped.
#ifndef AD_CATALOGUE_SEALED_H
#define AD_CATALOGUE_SEALED_H

#include "base/llvm/attributes.h"

#define AD_SEALED "adjit-sealed"

static inline bool ad_is_sealed(LLVMValueRef value) {
  return LLVMIsAFunction(value) && attribute_text(value, AD_SEALED);
}

#endif
