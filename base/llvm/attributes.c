#include "base/llvm/attributes.h"

#include <string.h>

static unsigned length_of(const char *text) { return (unsigned)strlen(text); }

static LLVMContextRef context_of(LLVMValueRef value) { return LLVMGetTypeContext(LLVMTypeOf(value)); }

unsigned attribute_kind(const char *name) { return LLVMGetEnumAttributeKindForName(name, strlen(name)); }

LLVMAttributeRef attribute_find(LLVMValueRef holder, LLVMAttributeIndex index, const char *name) {
  return LLVMIsAFunction(holder) ? LLVMGetEnumAttributeAtIndex(holder, index, attribute_kind(name))
                                 : LLVMGetCallSiteEnumAttribute(holder, index, attribute_kind(name));
}

void attribute_attach(LLVMValueRef holder, LLVMAttributeIndex index, LLVMAttributeRef attribute) {
  (LLVMIsAFunction(holder) ? LLVMAddAttributeAtIndex : LLVMAddCallSiteAttribute)(holder, index, attribute);
}

void attribute_add(LLVMValueRef holder, LLVMAttributeIndex index, const char *name, uint64_t value) {
  attribute_attach(holder, index, LLVMCreateEnumAttribute(context_of(holder), attribute_kind(name), value));
}

void attribute_drop(LLVMValueRef holder, LLVMAttributeIndex index, const char *name) {
  if (LLVMIsAFunction(holder))
    LLVMRemoveEnumAttributeAtIndex(holder, index, attribute_kind(name));
  else
    LLVMRemoveCallSiteEnumAttribute(holder, index, attribute_kind(name));
}

void attribute_copy(pool *p, LLVMValueRef from, LLVMAttributeIndex from_index, LLVMValueRef to,
                    LLVMAttributeIndex to_index) {
  const bool function = LLVMIsAFunction(from);
  const unsigned count =
      (function ? LLVMGetAttributeCountAtIndex : LLVMGetCallSiteAttributeCount)(from, from_index);
  LLVMAttributeRef *attributes = POOL_ARRAY(p, LLVMAttributeRef, count);
  (function ? LLVMGetAttributesAtIndex : LLVMGetCallSiteAttributes)(from, from_index, attributes);
  for (unsigned i = 0; i < count; i++) attribute_attach(to, to_index, attributes[i]);
}

void attribute_mark(LLVMValueRef holder, const char *name) {
  attribute_add(holder, LLVMAttributeFunctionIndex, name, 0);
}

void attribute_unmark(LLVMValueRef holder, const char *name) {
  attribute_drop(holder, LLVMAttributeFunctionIndex, name);
}

void attribute_make_pure(LLVMValueRef holder) {
  attribute_mark(holder, "memory"); // with the value 0, which is `none`
  attribute_mark(holder, "nounwind");
  attribute_mark(holder, "willreturn");
}

const char *attribute_text(LLVMValueRef holder, const char *name) {
  LLVMAttributeRef found =
      (LLVMIsAFunction(holder) ? LLVMGetStringAttributeAtIndex : LLVMGetCallSiteStringAttribute)(
          holder, LLVMAttributeFunctionIndex, name, length_of(name));
  unsigned length = 0;
  const char *text = found ? LLVMGetStringAttributeValue(found, &length) : NULL;
  return found && !length ? "" : text;
}

void attribute_set_text(LLVMValueRef holder, const char *name, const char *text) {
  attribute_attach(
      holder, LLVMAttributeFunctionIndex,
      LLVMCreateStringAttribute(context_of(holder), name, length_of(name), text, length_of(text)));
}

void attribute_drop_text(LLVMValueRef holder, const char *name) {
  (LLVMIsAFunction(holder) ? LLVMRemoveStringAttributeAtIndex : LLVMRemoveCallSiteStringAttribute)(
      holder, LLVMAttributeFunctionIndex, name, length_of(name));
}

LLVMTypeRef attribute_byval_type(LLVMValueRef holder, unsigned parameter) {
  LLVMAttributeRef byval = attribute_find(holder, parameter + 1, "byval");
  return byval ? LLVMGetTypeAttributeValue(byval) : NULL;
}

unsigned attribute_byval_alignment(LLVMTargetDataRef layout, LLVMValueRef holder, unsigned parameter) {
  LLVMAttributeRef asked = attribute_find(holder, parameter + 1, "align");
  return asked ? (unsigned)LLVMGetEnumAttributeValue(asked)
               : LLVMABIAlignmentOfType(layout, attribute_byval_type(holder, parameter));
}

// LLVM's `memory` attribute has two bits for each kind of memory, of which the higher stands for writes.
bool attribute_never_writes(LLVMValueRef holder) {
  LLVMAttributeRef memory = attribute_find(holder, LLVMAttributeFunctionIndex, "memory");
  return memory && !(LLVMGetEnumAttributeValue(memory) & UINT64_C(0xAAAAAAAAAAAAAAAA));
}
