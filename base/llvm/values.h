// What every layer asks of LLVM's values, and its C API lacks.
#ifndef BASE_LLVM_VALUES_H
#define BASE_LLVM_VALUES_H

#include "base/pool.h"

#include <llvm-c/Core.h>

typedef VEC(LLVMValueRef) value_list;

const char *value_name(LLVMValueRef); // "" if it has none
bool value_has_body(LLVMValueRef);    // false for anything but a function
bool value_is_static(LLVMValueRef global);
bool value_is_shared(LLVMValueRef global); // its one definition is elsewhere, and this is a copy
bool value_is_offset(LLVMValueRef);        // a getelementptr, be it an instruction or a constant
bool value_is_callee(LLVMUseRef);
bool value_is_of_language_library(LLVMValueRef function); // by its name: C++'s, Fortran's or the compiler's
bool value_is_call(LLVMValueRef);                         // or an invoke
// A table for computed gotos belongs to one copy of its function.
bool value_holds_labels(LLVMValueRef constant);
// The string that a variable starts with, or `otherwise` for any other value.
const char *value_text(pool *, LLVMValueRef variable, const char *otherwise);

// As in "model.c:12". Null if the instruction has no line, or is null.
const char *value_place(pool *, LLVMValueRef instruction);
const char *value_type_text(pool *, LLVMTypeRef);

// These are snapshots, so the caller may change or erase as it goes.
value_list value_instructions(pool *, LLVMValueRef function);
LLVMValueRef *value_parameters(pool *, LLVMValueRef function);
value_list value_users(pool *, LLVMValueRef); // each user once

// Of a metadata node, followed by a null. Any other value, and null, has none.
LLVMValueRef *value_node_operands(pool *, LLVMValueRef node, unsigned *count);
unsigned value_metadata_kind(LLVMContextRef, const char *name);

// A private, read-only variable.
LLVMValueRef value_add_constant(LLVMModuleRef, LLVMValueRef contents, const char *name);
LLVMValueRef value_add_text(LLVMModuleRef, const char *text, const char *name);

// These take any address, aligned or not.
LLVMValueRef value_build_load(LLVMBuilderRef, LLVMTypeRef, LLVMValueRef address);
void value_build_store(LLVMBuilderRef, LLVMValueRef value, LLVMValueRef address);
void value_build_return(LLVMBuilderRef, LLVMValueRef value); // null, or a call that gives nothing, for `void`

// Calls the function of that name, declaring it on demand with the arguments' types.
LLVMValueRef value_build_call(pool *, LLVMBuilderRef, const char *name, LLVMTypeRef result,
                              LLVMValueRef *arguments, unsigned count);

// Makes every branch to `old` go to `target`, and changes no phi.
void value_retarget(pool *, LLVMBasicBlockRef old, LLVMBasicBlockRef target);
// Moves what comes before an instruction into a new block, which takes over the edges that came in. Returns
// that block with no terminator, and the builder at its end, with the instruction's line.
LLVMBasicBlockRef value_split_before(pool *, LLVMBuilderRef, LLVMValueRef instruction);

// A vector's element, or any other type itself.
static inline LLVMTypeRef value_lane_type(LLVMTypeRef type) {
  return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetElementType(type) : type;
}

#endif
