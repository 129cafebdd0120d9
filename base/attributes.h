// LLVM's attributes, by the names that they have in IR.
#ifndef BASE_ATTRIBUTES_H
#define BASE_ATTRIBUTES_H

#include <llvm-c/Core.h>
#include <string.h>

static inline unsigned attribute_kind(const char *name) {
  return LLVMGetEnumAttributeKindForName(name, strlen(name));
}

// Null if it has none of that name.
static inline LLVMAttributeRef attribute_find(LLVMValueRef function_or_call, LLVMAttributeIndex index,
                                              const char *name) {
  return LLVMIsAFunction(function_or_call)
             ? LLVMGetEnumAttributeAtIndex(function_or_call, index, attribute_kind(name))
             : LLVMGetCallSiteEnumAttribute(function_or_call, index, attribute_kind(name));
}

#endif
