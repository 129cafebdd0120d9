// Small helpers for building LLVM's IR, at the context's builder.
#ifndef AD_LLVM_BUILD_H
#define AD_LLVM_BUILD_H

#include "ad/ir/ir.h"
#include "ad/llvm/edit.h"

// `begin` leaves the builder where the condition holds, and returns where the two ways join.
LLVMBasicBlockRef ad_begin_if(ad_context *, LLVMValueRef condition);
void ad_end_if(ad_context *, LLVMBasicBlockRef join);
// Ends it with a phi, of `value` where the condition held.
LLVMValueRef ad_end_if_with(ad_context *, LLVMBasicBlockRef join, LLVMValueRef value, LLVMValueRef otherwise);
LLVMBasicBlockRef ad_new_block(ad_context *);
LLVMValueRef ad_start_function(ad_context *, const char *name,
                               LLVMTypeRef); // a private one, with the builder in it
void ad_return_failure(ad_context *);        // NaN wherever the function's result has a float
static inline LLVMValueRef ad_word(const ad_context *ad, uint64_t n) {
  return LLVMConstInt(ad->i64, n, false);
}
LLVMValueRef ad_field(const ad_context *, LLVMValueRef record, size_t offset);             // its address
LLVMTypeRef ad_type_of_call(const ad_context *, LLVMTypeRef result, value_list arguments); // null for `void`
// With the callee's calling convention, and the attributes that decide how its arguments are passed.
LLVMValueRef ad_call_as_declared(ad_context *, LLVMValueRef callee, LLVMValueRef *arguments);
void ad_copy_passing(LLVMValueRef from, LLVMValueRef to, unsigned parameters);
void ad_copy_extension(LLVMValueRef from, LLVMAttributeIndex, LLVMValueRef to, LLVMAttributeIndex);
// Calls a C function, declaring it if need be. It must not throw.
LLVMValueRef ad_call(ad_context *, const char *name, LLVMTypeRef result, size_t count,
                     LLVMValueRef *arguments);
LLVMValueRef ad_call_intrinsic(ad_context *, const char *name, size_t overloads, LLVMTypeRef *, size_t count,
                               LLVMValueRef *arguments);
LLVMValueRef ad_call_pure(ad_context *, const char *stem, LLVMTypeRef, size_t count, LLVMValueRef *arguments);
#define AD_VALUES(...)                                                                                       \
  sizeof((LLVMValueRef[]){__VA_ARGS__}) / sizeof(LLVMValueRef), (LLVMValueRef[]) { __VA_ARGS__ }

int64_t ad_count_elements(LLVMTypeRef); // its direct ones, or -1 for a scalar
LLVMTypeRef ad_element_type(LLVMTypeRef, int64_t index);
bool ad_has_scalar(LLVMTypeRef, bool (*is)(LLVMTypeRef));
LLVMValueRef ad_filled(ad_context *, LLVMTypeRef, double number); // in each float, with zeros elsewhere
// Between a value of any type and its scalars. Each moves `*scalars` past those that it uses.
LLVMValueRef ad_pack(ad_context *, LLVMTypeRef, LLVMValueRef **scalars);
void ad_unpack(ad_context *, LLVMValueRef, LLVMValueRef **scalars);
value_list ad_unpacked(ad_context *, LLVMValueRef);

#endif
