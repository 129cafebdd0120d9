// The signatures that a user's allocator and deallocator may have.
#include "ad/extensions/rules/rule.h"
#include "base/llvm/attributes.h"

static LLVMTypeRef type_of_parameter(LLVMValueRef function, size_t index) {
  return LLVMTypeOf(LLVMGetParam(function, (unsigned)index));
}

// A call is repeated for the shadow, perhaps much later, so each argument must be one scalar.
static bool takes_scalars(LLVMValueRef function) {
  enum { MOST_PARAMETERS = 63 }; // see ad_argument_set
  bool scalars = LLVMCountParams(function) <= MOST_PARAMETERS;
  for (unsigned i = 0; i < LLVMCountParams(function); i++) {
    LLVMTypeRef type = type_of_parameter(function, i);
    scalars &= (ir_is_pointer(type) || ir_is_integer(type) || ir_is_float(type)) &&
               !attribute_find(function, i + 1, "byval");
  }
  return scalars;
}

bool ad_can_allocate(LLVMValueRef function, size_t size) {
  return ir_is_pointer(LLVMGetReturnType(LLVMGlobalGetValueType(function))) && takes_scalars(function) &&
         size < LLVMCountParams(function) && ir_is_integer(type_of_parameter(function, size));
}

bool ad_can_deallocate(LLVMValueRef function) {
  bool takes_pointer = false;
  for (unsigned i = 0; i < LLVMCountParams(function); i++)
    takes_pointer |= ir_is_pointer(type_of_parameter(function, i));
  return takes_pointer && takes_scalars(function) && !LLVMIsFunctionVarArg(LLVMGlobalGetValueType(function));
}
