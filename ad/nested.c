#include "ad/nested.h"

#include "ad/ad.h"
#include "ad/llvm/edit.h"
#include "base/llvm/dispose.h"

#include <llvm-c/Comdat.h>
#include <llvm-c/DebugInfo.h>
#include <llvm-c/Linker.h>

// What is shared is only declared, or the linker would put its prepared form in the original's place.
static void make_private(preparer *p, LLVMValueRef global) {
  LLVMSetComdat(global, NULL);
  if (LLVMIsDeclaration(global)) return;
  const bool shared = value_is_shared(global);
  if (shared && LLVMIsAFunction(global))
    prep_move_body(p, global, "unused", LLVMGlobalGetValueType(global));
  else if (shared)
    LLVMSetInitializer(global, NULL);
  if (shared) LLVMGlobalClearMetadata(global);
  LLVMSetLinkage(global, shared ? LLVMExternalLinkage : LLVMInternalLinkage);
}

// Linking the copy back must repeat nothing that the module has one of.
static void disown(LLVMModuleRef copy) {
  LLVMSetModuleInlineAsm2(copy, "", 0);
  for (LLVMValueRef a = LLVMGetFirstGlobalAlias(copy); a; a = LLVMGetNextGlobalAlias(a)) {
    LLVMReplaceAllUsesWith(a, LLVMAliasGetAliasee(a));
    LLVMSetLinkage(a, LLVMInternalLinkage);
  }
  for (LLVMValueRef g = LLVMGetFirstGlobal(copy), next = NULL; g; g = next) {
    next = LLVMGetNextGlobal(g);
    LLVMSetComdat(g, NULL);
    if (LLVMGetLinkage(g) == LLVMAppendingLinkage) LLVMDeleteGlobal(g);
  }
  for (LLVMValueRef f = LLVMGetFirstFunction(copy); f; f = LLVMGetNextFunction(f)) LLVMSetComdat(f, NULL);
}

static void keep_only_entries(pool *pool, LLVMModuleRef copy, const ad_request *request) {
  preparer p = prep_start(pool, copy);
  for (LLVMValueRef g = LLVMGetFirstGlobal(copy); g; g = LLVMGetNextGlobal(g)) make_private(&p, g);
  for (LLVMValueRef f = LLVMGetFirstFunction(copy); f; f = LLVMGetNextFunction(f)) make_private(&p, f);
  for (size_t part = 0; part < COUNT_OF(request->entries); part++)
    if (request->entries[part])
      LLVMSetLinkage(LLVMGetNamedFunction(copy, request->entries[part]), LLVMExternalLinkage);
}

void ad_name_nested_entries(pool *p, LLVMModuleRef module, ad_request *request) {
  static const char *const endings[] = {"whole", "record", "replay"};
  for (size_t part = 0; part < COUNT_OF(endings); part++)
    if ((part != ADJIT_WHOLE) == ad_mode_is_split(request->specs->mode))
      for (unsigned n = 0; !n || LLVMGetNamedFunction(module, request->entries[part]); n++)
        request->entries[part] = pool_format(p, "%s.%s.%u", request->marker->stub, endings[part], n);
}

LLVMModuleRef *ad_nested_derivative(pool *p, LLVMModuleRef original, const ad_request *request) {
  LLVMModuleRef *copy = module_holder(p);
  *copy = LLVMCloneModule(original);
  disown(*copy);
  pool_check(p, ad_differentiate(*copy, request));
  return copy;
}

void ad_link_nested(pool *p, LLVMModuleRef module, LLVMModuleRef *holder, const ad_request *request) {
  LLVMModuleRef copy = *holder;
  keep_only_entries(p, copy, request);
  LLVMStripModuleDebugInfo(copy);
  *holder = NULL; // the linker's now
  if (LLVMLinkModules2(module, copy))
    pool_fail(p, ADJIT_INTERNAL_ERROR, "adjit can't link the derivative of '%s'; please report this",
              request->function);
}

LLVMValueRef ad_nested_entry(LLVMModuleRef module, const ad_request *request, adjit_part part) {
  LLVMValueRef entry = LLVMGetNamedFunction(module, request->entries[part]);
  LLVMSetLinkage(entry, LLVMInternalLinkage);
  return entry;
}
