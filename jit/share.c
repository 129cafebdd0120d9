// Needs a linked program. Leaves one in which a link copies nothing unless it is referred to, everything has
// a name, and no alias, comdat, section or appending array ties things together.
#include "jit/passes.h"
#include "jit/pointers/pointers.h"

#include <llvm-c/Comdat.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  uint64_t priority;
  size_t position;
  LLVMValueRef function;
} structor;
typedef VEC(structor) structors;

static int by_priority(const void *left, const void *right) {
  const structor *a = left;
  const structor *b = right;
  if (a->priority != b->priority) return a->priority < b->priority ? -1 : 1;
  return a->position < b->position ? -1 : 1;
}

static structors list_structors(pool *p, LLVMModuleRef module, const char *name) {
  structors all = {0};
  LLVMValueRef array = LLVMGetNamedGlobal(module, name);
  LLVMValueRef items = array ? LLVMGetInitializer(array) : NULL;
  for (int i = 0; items && LLVMIsAConstantArray(items) && i < LLVMGetNumOperands(items); i++) {
    LLVMValueRef item = LLVMGetOperand(items, (unsigned)i);
    if (!LLVMIsAConstantStruct(item) || !LLVMIsAConstantInt(LLVMGetOperand(item, 0))) continue;
    structor found = {LLVMConstIntGetZExtValue(LLVMGetOperand(item, 0)), all.count, LLVMGetOperand(item, 1)};
    if (!LLVMIsNull(found.function)) VEC_PUSH(p, all, found);
  }
  if (all.count) qsort(all.at, all.count, sizeof *all.at, by_priority);
  return all;
}

static LLVMValueRef register_at_exit(pool *p, LLVMBuilderRef builder, LLVMModuleRef module,
                                     LLVMValueRef call) {
  LLVMContextRef context = LLVMGetModuleContext(module);
  LLVMValueRef handle = LLVMGetNamedGlobal(module, "__dso_handle");
  if (!handle) handle = LLVMAddGlobal(module, LLVMInt8TypeInContext(context), "__dso_handle");
  LLVMValueRef arguments[] = {call, LLVMConstNull(LLVMTypeOf(handle)), handle};
  return value_build_call(p, builder, "__cxa_atexit", LLVMInt32TypeInContext(context), arguments, 3);
}

static void gather_constructors(pool *p, LLVMModuleRef module) {
  structors constructors = list_structors(p, module, "llvm.global_ctors");
  structors destructors = list_structors(p, module, "llvm.global_dtors");
  if (!constructors.count && !destructors.count) return;
  LLVMBuilderRef builder = jit_builder(p, module);
  LLVMTypeRef type = LLVMGlobalGetValueType(jit_start_procedure(builder, module, JIT_CONSTRUCT));
  VEC_EACH (destructor, destructors) register_at_exit(p, builder, module, destructor.function);
  VEC_EACH (constructor, constructors) LLVMBuildCall2(builder, type, constructor.function, NULL, 0, "");
  LLVMBuildRetVoid(builder);
}

// glibc links this function into each library, so that its handlers end with that library.
static void define_atexit(pool *p, LLVMModuleRef module) {
  LLVMContextRef context = LLVMGetModuleContext(module);
  LLVMTypeRef pointer = LLVMPointerTypeInContext(context, 0);
  LLVMValueRef function = LLVMGetNamedFunction(module, "atexit");
  if (!function || !LLVMIsDeclaration(function) ||
      LLVMGlobalGetValueType(function) !=
          LLVMFunctionType(LLVMInt32TypeInContext(context), &pointer, 1, false))
    return;
  LLVMGlobalClearMetadata(function); // a declaration's debug information is invalid on a body
  LLVMBuilderRef builder = jit_builder(p, module);
  LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(context, function, ""));
  LLVMBuildRet(builder, register_at_exit(p, builder, module, LLVMGetParam(function, 0)));
}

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
  jit_run_passes(p, program, "strip-nonlinetable-debuginfo", NULL);
  bypass_aliases(program);
  gather_constructors(p, program);
  define_atexit(p, program);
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
