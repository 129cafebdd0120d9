// LLVM's attributes, by the names that they have in IR. A holder is a function or a call.
#ifndef BASE_LLVM_ATTRIBUTES_H
#define BASE_LLVM_ATTRIBUTES_H

#include "base/pool.h"

#include <llvm-c/Core.h>
#include <llvm-c/Target.h>

unsigned attribute_kind(const char *name);
LLVMAttributeRef attribute_find(LLVMValueRef holder, LLVMAttributeIndex, const char *name); // or null
void attribute_attach(LLVMValueRef holder, LLVMAttributeIndex, LLVMAttributeRef);
void attribute_add(LLVMValueRef holder, LLVMAttributeIndex, const char *name, uint64_t value);
void attribute_drop(LLVMValueRef holder, LLVMAttributeIndex, const char *name);
void attribute_copy(pool *, LLVMValueRef from, LLVMAttributeIndex, LLVMValueRef to, LLVMAttributeIndex);

// The rest of these are on the holder as a whole.
void attribute_mark(LLVMValueRef holder, const char *name);
void attribute_unmark(LLVMValueRef holder, const char *name);
void attribute_make_pure(LLVMValueRef holder); // it only computes its result
bool attribute_never_writes(LLVMValueRef holder);

const char *attribute_text(LLVMValueRef holder, const char *name); // null if absent
void attribute_set_text(LLVMValueRef holder, const char *name, const char *text);
void attribute_drop_text(LLVMValueRef holder, const char *name);

// Parameters count from 0. The type is null unless this one is `byval`, which the alignment needs it to be.
LLVMTypeRef attribute_byval_type(LLVMValueRef holder, unsigned parameter);
unsigned attribute_byval_alignment(LLVMTargetDataRef, LLVMValueRef holder, unsigned parameter);

#endif
