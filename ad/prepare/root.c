// Makes the root, and tells LLVM's passes what they may change: everything but the root, what the rest of
// the program shares, and the calls of opaque functions.
#include "ad/prepare/passes.h"
#include "base/llvm/attributes.h"
#include "base/text.h"

#include <llvm-c/Comdat.h>
#include <string.h>

void prep_make_root(preparer *p, LLVMValueRef function) {
  if (LLVMIsFunctionVarArg(LLVMGlobalGetValueType(function)))
    pool_fail(p->pool, ADJIT_NOT_DIFFERENTIABLE,
              "cannot differentiate '%s': it is variadic; call it from a function with fixed parameters",
              value_name(function));
  LLVMValueRef root = p->root = prep_wrap(p, function, "root");
  LLVMSetFunctionCallConv(root, LLVMCCallConv);
  attribute_drop_text(root, AD_OPAQUE);
  attribute_unmark(root, "memory");
  for (unsigned i = 1; i <= LLVMCountParams(root); i++) {
    attribute_drop(root, i, "sret");
    if (attribute_find(root, i, "byval")) PREP_DROP(root, i, "byval", "align", "noalias"); // true of the copy
  }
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

static bool is_opaque(LLVMValueRef function) {
  return attribute_text(function, AD_OPAQUE) || text_starts_with(value_name(function), "adjit_stop_gradient");
}

void prep_hide_private_functions(preparer *p) {
  PREP_EACH (function, prep_bodies(p)) {
    LLVMSetComdat(function, NULL);
    if (is_opaque(function))
      prep_pin(p, function, LLVMWeakAnyLinkage); // LLVM concludes nothing from a body that may be replaced
    else if (value_is_shared(function))
      prep_pin(p, function, LLVMExternalLinkage);
    else if (function != p->root)
      LLVMSetLinkage(function, LLVMInternalLinkage);
  }
  for (LLVMValueRef g = LLVMGetFirstGlobal(p->module); g; g = LLVMGetNextGlobal(g))
    if (value_is_shared(g) || strcmp(value_name(g), "adjit.callbacks") == 0)
      prep_pin(p, g, LLVMExternalLinkage);
}
