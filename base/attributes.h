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

// Null unless this parameter, counting from 0, is `byval`.
static inline LLVMTypeRef attribute_byval_type(LLVMValueRef function_or_call, unsigned parameter) {
  LLVMAttributeRef byval = attribute_find(function_or_call, parameter + 1, "byval");
  return byval ? LLVMGetTypeAttributeValue(byval) : NULL;
}

static inline void attribute_set_text(LLVMValueRef function, const char *name, const char *value) {
  LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(function));
  LLVMAddAttributeAtIndex(
      function, LLVMAttributeFunctionIndex,
      LLVMCreateStringAttribute(context, name, (unsigned)strlen(name), value, (unsigned)strlen(value)));
}

#endif
