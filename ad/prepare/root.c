// Makes the root, and tells LLVM's passes what they may change: everything but the root, what the rest of
// the program shares, and the calls of opaque functions.
#include "ad/prepare/passes.h"
#include "base/attributes.h"
#include "base/text.h"

#include <llvm-c/Comdat.h>
#include <string.h>

static const char opaque[] = "adjit-opaque";

void prep_make_root(preparer *p, LLVMValueRef function) {
  LLVMTypeRef type = LLVMGlobalGetValueType(function);
  if (LLVMIsFunctionVarArg(type))
    pool_fail(p->pool, ADJIT_NOT_DIFFERENTIABLE,
              "cannot differentiate '%s': it is variadic; call it from a function with fixed parameters",
              value_name(function));
  LLVMValueRef root = LLVMAddFunction(p->module, pool_format(p->pool, "%s.root", value_name(function)), type);
  prep_copy_attributes(p, function, root, LLVMCountParams(root));
  LLVMSetFunctionCallConv(root, LLVMCCallConv);
  LLVMRemoveStringAttributeAtIndex(root, LLVMAttributeFunctionIndex, opaque, sizeof opaque - 1);
  prep_drop_attribute(root, LLVMAttributeFunctionIndex, "memory");
  prep_drop_attribute(root, LLVMAttributeFunctionIndex, "naked");
  for (unsigned i = 1; i <= LLVMCountParams(root); i++) {
    prep_drop_attribute(root, i, "sret");
    if (!attribute_find(root, i, "byval")) continue;
    // These were true of the copy.
    prep_drop_attribute(root, i, "byval");
    prep_drop_attribute(root, i, "align");
    prep_drop_attribute(root, i, "noalias");
  }
  prep_forward(p, root, function);
  p->root = root;
}

void prep_pin(preparer *p, LLVMValueRef global, LLVMLinkage meanwhile) {
  VEC_PUSH(p->pool, p->pinned, ((prep_pinned){global, LLVMGetLinkage(global)}));
  LLVMSetLinkage(global, meanwhile);
}

void prep_unpin(preparer *p) {
  VEC_EACH (pinned, p->pinned)
    if (!LLVMIsDeclaration(pinned.global)) LLVMSetLinkage(pinned.global, pinned.linkage);
  p->pinned.count = 0;
}

static bool is_shared(LLVMValueRef global) {
  return LLVMGetLinkage(global) == LLVMAvailableExternallyLinkage;
}

static bool is_opaque(LLVMValueRef function) {
  return LLVMGetStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, opaque, sizeof opaque - 1) ||
         text_starts_with(value_name(function), "adjit_stop_gradient");
}

void prep_hide_private_functions(preparer *p) {
  value_list bodies = prep_bodies(p);
  VEC_EACH (function, bodies) {
    LLVMSetComdat(function, NULL);
    if (is_opaque(function))
      prep_pin(p, function, LLVMWeakAnyLinkage); // LLVM concludes nothing from a body that may be replaced
    else if (is_shared(function))
      prep_pin(p, function, LLVMExternalLinkage);
    else if (function != p->root)
      LLVMSetLinkage(function, LLVMInternalLinkage);
  }
  for (LLVMValueRef g = LLVMGetFirstGlobal(p->module); g; g = LLVMGetNextGlobal(g))
    if (is_shared(g) || strcmp(value_name(g), "adjit.callbacks") == 0) prep_pin(p, g, LLVMExternalLinkage);
}
