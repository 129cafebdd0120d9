// Needs a linked program. Leaves one in which a link copies nothing unless it is referred to, everything has
// a name, and no alias, comdat, section or appending array ties things together.
#include "base/llvm/debug_types.h"
#include "jit/passes/host_marks.h"
#include "jit/passes/passes.h"

#include <llvm-c/Comdat.h>
#include <string.h>

// The aliases stay, unused, so that a function can still be asked for by such a name.
static void bypass_aliases(LLVMModuleRef module) {
  for (LLVMValueRef a = LLVMGetFirstGlobalAlias(module); a; a = LLVMGetNextGlobalAlias(a)) {
    LLVMReplaceAllUsesWith(a, LLVMAliasGetAliasee(a));
    LLVMSetLinkage(a, LLVMInternalLinkage);
  }
  for (LLVMValueRef i = LLVMGetFirstGlobalIFunc(module); i; i = LLVMGetNextGlobalIFunc(i))
    LLVMSetLinkage(i, LLVMInternalLinkage);
}

bool jit_is_address_taken(LLVMValueRef value) {
  for (LLVMUseRef use = LLVMGetFirstUse(value); use; use = LLVMGetNextUse(use)) {
    LLVMValueRef user = LLVMGetUser(use);
    if (value_is_callee(use) || LLVMIsABlockAddress(user) || LLVMIsAGlobalAlias(user)) continue;
    if (!LLVMIsAConstant(user) || LLVMIsAGlobalValue(user) || jit_is_address_taken(user)) return true;
  }
  return false;
}

// Even a constant whose address means nothing is shared: a pointer to it may outlive a derivative.
bool jit_is_shared(LLVMValueRef global) {
  if (!LLVMIsAFunction(global)) return !value_holds_labels(LLVMGetInitializer(global));
  return jit_is_address_taken(global) || strcmp(value_name(global), JIT_CONSTRUCT) == 0;
}

static void settle_name(pool *p, LLVMValueRef global) {
  LLVMLinkage linkage = LLVMGetLinkage(global);
  if (!*value_name(global))
    jit_rename(global, "adjit.unnamed");
  else if (linkage == LLVMInternalLinkage && jit_process_symbol(value_name(global)))
    jit_rename(global, pool_format(p, "%s" JIT_LOCAL_SUFFIX, value_name(global)));
}

value_list jit_share(pool *p, LLVMModuleRef program) {
  debug_note_aligned_floats(p, program);
  jit_run_passes(p, program, "strip-nonlinetable-debuginfo", NULL);
  bypass_aliases(program);
  jit_gather_structors(p, program);
  jit_raise_panics(p, program);
  value_list all = jit_globals(p, program);
  VEC_EACH (global, all)
    if (LLVMGetLinkage(global) == LLVMAppendingLinkage && !LLVMGetFirstUse(global)) jit_delete_global(global);

  jit_bind_host(p, program);
  value_list shared = {0};
  all = jit_globals(p, program);
  VEC_EACH (global, all) {
    // What arrives as `available_externally` is defined by the process.
    if (LLVMIsDeclaration(global) || LLVMGetLinkage(global) == LLVMAvailableExternallyLinkage) continue;
    bool share = jit_is_shared(global);
    if (share) VEC_PUSH(p, shared, global);
    settle_name(p, global);
    LLVMSetComdat(global, NULL);
    LLVMSetSection(global, "");
    LLVMSetLinkage(global, share ? LLVMAvailableExternallyLinkage : LLVMInternalLinkage);
    LLVMSetVisibility(global, LLVMDefaultVisibility);
  }
  return shared;
}
