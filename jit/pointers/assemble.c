// Cuts each unit down to its items, gives them their names in the program, and links the units.
#include "base/llvm/attributes.h"
#include "base/llvm/inlining.h"
#include "jit/pointers/import.h"

#include <llvm-c/Comdat.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Target.h>

static LLVMValueRef declare_like(pool *p, LLVMValueRef old, LLVMTypeRef type) {
  LLVMModuleRef module = LLVMGetGlobalParent(old);
  if (LLVMGetTypeKind(type) == LLVMFunctionTypeKind) {
    LLVMValueRef function = LLVMAddFunction(module, "", type);
    for (unsigned i = 0; LLVMIsAFunction(old) && i <= LLVMCountParams(old); i++)
      attribute_copy(p, old, i, function, i);
    return function;
  }
  LLVMValueRef variable = LLVMAddGlobal(module, type, "");
  LLVMSetAlignment(variable, LLVMGetAlignment(old));
  LLVMSetThreadLocal(variable, LLVMIsThreadLocal(old));
  LLVMSetGlobalConstant(variable, LLVMIsGlobalConstant(old));
  return variable;
}

// A declaration may leave out the length of an array, or all of a struct.
static LLVMTypeRef type_of_variable(const import_item *item) {
  LLVMModuleRef module = item->unit->module;
  LLVMTypeRef type = LLVMGlobalGetValueType(item->global);
  const bool whole =
      LLVMTypeIsSized(type) && (!LLVMIsDeclaration(item->global) ||
                                LLVMABISizeOfType(LLVMGetModuleDataLayout(module), type) >= item->size);
  return whole ? type : LLVMArrayType2(LLVMInt8TypeInContext(LLVMGetModuleContext(module)), item->size);
}

static LLVMValueRef reshape(pool *p, const import_item *item) {
  LLVMValueRef global = item->global;
  if (item->role == IMPORT_VARIABLE) {
    global = declare_like(p, global, type_of_variable(item));
    LLVMSetInitializer(global, LLVMConstNull(LLVMGlobalGetValueType(global)));
  } else if (item->role == IMPORT_REFERENCE && !LLVMIsDeclaration(global)) {
    global = declare_like(p, global, LLVMGlobalGetValueType(global));
  } else if (item->role == IMPORT_DEFINITION && LLVMGetLinkage(global) != LLVMAvailableExternallyLinkage) {
    LLVMSetLinkage(global, LLVMExternalLinkage);
  }
  if (global != item->global) LLVMReplaceAllUsesWith(item->global, global);
  LLVMSetVisibility(global, LLVMDefaultVisibility);
  LLVMSetSection(global, item->mark ? item->mark : "");
  return global;
}

// The host has run its constructors, and has what its assembly defines.
static void hide_everything(pool *p, LLVMModuleRef module, const map *named) {
  LLVMSetModuleInlineAsm2(module, "", 0);
  value_list all = jit_globals(p, module);
  for (LLVMValueRef a = LLVMGetFirstGlobalAlias(module); a; a = LLVMGetNextGlobalAlias(a))
    VEC_PUSH(p, all, a);
  for (LLVMValueRef i = LLVMGetFirstGlobalIFunc(module); i; i = LLVMGetNextGlobalIFunc(i))
    VEC_PUSH(p, all, i);
  VEC_EACH (global, all) {
    if (!LLVMIsAGlobalAlias(global)) LLVMSetComdat(global, NULL);
    if (map_get(named, global) || LLVMIsDeclaration(global)) continue;
    if (LLVMGetLinkage(global) == LLVMAppendingLinkage) jit_rename(global, "");
    if (!value_is_static(global)) LLVMSetLinkage(global, LLVMInternalLinkage);
    jit_rename(global, pool_format(p, "%s", embedded_plain_name(p, value_name(global))));
  }
}

// Two globals of a unit may stand for one thing, and then the definition takes the uses of both.
static void give_name(LLVMValueRef global, const char *name, const map *named) {
  LLVMValueRef holder = jit_find_global(LLVMGetGlobalParent(global), name);
  if (holder && map_get(named, holder)) {
    LLVMValueRef kept = LLVMIsDeclaration(global) ? holder : global,
                 dropped = kept == holder ? global : holder;
    LLVMReplaceAllUsesWith(dropped, kept);
    jit_rename(dropped, "");
    global = kept;
  } else if (holder) {
    jit_rename(holder, "");
  }
  jit_rename(global, name);
}

static void cut_down(pool *p, const embedded_unit *unit, import_items items) {
  map named = {0};
  import_items own = {0};
  VEC_EACH (item, items) {
    if (item->unit != unit || !item->name) continue;
    jit_rename(item->global, "");
    item->global = reshape(p, item);
    map_put(p, &named, item->global, item);
    VEC_PUSH(p, own, item);
  }
  hide_everything(p, unit->module, &named);
  for (LLVMValueRef a = LLVMGetFirstGlobalAlias(unit->module); a; a = LLVMGetNextGlobalAlias(a))
    jit_rename(a, "");
  VEC_EACH (item, own) give_name(item->global, item->name, &named);
  jit_run_passes(p, unit->module, "globaldce", NULL);
}

LLVMModuleRef import_assemble(pool *p, import_items items) {
  LLVMModuleRef whole = NULL;
  VEC_EACH (item, items) {
    LLVMModuleRef module = item->unit->module;
    if (!module) continue;
    inlining_tag_module(p, module);
    cut_down(p, item->unit, items);
    item->unit->module = NULL;
    if (whole && LLVMLinkModules2(whole, module)) {
      const char *fault = jit_take_diagnostic(p);
      pool_fail(p, ADJIT_INVALID_IR, "the bitcode of %s in %s doesn't link with the rest: %s",
                item->unit->source, item->unit->file->path, fault ? fault : "");
    }
    if (!whole) whole = module;
  }
  return whole;
}
