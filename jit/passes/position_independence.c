#include "base/llvm/attributes.h"
#include "base/text.h"
#include "jit/llvm/object.h"
#include "jit/passes/passes.h"

static LLVMValueRef redeclare_function(pool *p, LLVMValueRef old) {
  LLVMValueRef fresh = LLVMAddFunction(LLVMGetGlobalParent(old), "", LLVMGlobalGetValueType(old));
  LLVMSetFunctionCallConv(fresh, LLVMGetFunctionCallConv(old));
  attribute_copy(p, old, LLVMAttributeFunctionIndex, fresh, LLVMAttributeFunctionIndex);
  for (unsigned i = 0; i <= LLVMCountParams(old); i++) attribute_copy(p, old, i, fresh, i);
  return fresh;
}

static LLVMValueRef redeclare_variable(LLVMValueRef old) {
  LLVMValueRef fresh = LLVMAddGlobalInAddressSpace(LLVMGetGlobalParent(old), LLVMGlobalGetValueType(old), "",
                                                   LLVMGetPointerAddressSpace(LLVMTypeOf(old)));
  LLVMSetGlobalConstant(fresh, LLVMIsGlobalConstant(old));
  LLVMSetAlignment(fresh, LLVMGetAlignment(old));
  return fresh;
}

// A `dso_local` symbol is assumed to lie within 2 GiB. The C API can't clear that flag, so each declaration
// is made anew.
static void redeclare(pool *p, LLVMValueRef old) {
  LLVMValueRef fresh = LLVMIsAFunction(old) ? redeclare_function(p, old) : redeclare_variable(old);
  const char *name = pool_format(p, "%s", value_name(old));
  LLVMSetLinkage(fresh, LLVMGetLinkage(old));
  LLVMReplaceAllUsesWith(old, fresh);
  jit_delete_global(old);
  jit_rename(fresh, name);
}

// Unwind tables reach a personality through a weak pointer named after it. ORC would merge those of all
// objects into the first, which may be freed before the rest. So each object gets a personality of its own.
static LLVMValueRef own_personality(pool *p, LLVMModuleRef module, LLVMValueRef personality) {
  LLVMContextRef context = LLVMGetModuleContext(module);
  LLVMTypeRef word = LLVMInt32TypeInContext(context);
  LLVMTypeRef pointer = LLVMPointerTypeInContext(context, 0);
  LLVMTypeRef parameters[] = {word, word, LLVMInt64TypeInContext(context), pointer, pointer};
  LLVMTypeRef type = LLVMFunctionType(word, parameters, COUNT_OF(parameters), false);
  LLVMValueRef own = LLVMAddFunction(module, "adjit.personality." JIT_SERIAL, type);
  LLVMSetLinkage(own, LLVMInternalLinkage);
  LLVMValueRef arguments[COUNT_OF(parameters)];
  LLVMGetParams(own, arguments);
  LLVMBuilderRef builder = jit_builder(p, module);
  LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(context, own, ""));
  LLVMValueRef call = LLVMBuildCall2(builder, type, personality, arguments, COUNT_OF(arguments), "");
  LLVMSetTailCall(call, true);
  LLVMBuildRet(builder, call);
  return own;
}

void jit_make_position_independent(pool *p, LLVMModuleRef module) {
  map personalities = {0};
  value_list all = jit_globals(p, module);
  VEC_EACH (global, all) {
    if (!LLVMIsAFunction(global) || !LLVMHasPersonalityFn(global)) continue;
    LLVMValueRef personality = LLVMGetPersonalityFn(global);
    if (!map_get(&personalities, personality))
      map_put(p, &personalities, personality, own_personality(p, module, personality));
    LLVMSetPersonalityFn(global, map_get(&personalities, personality));
  }
  VEC_EACH (global, all)
    if (LLVMIsDeclaration(global) && !text_starts_with(value_name(global), "llvm.")) redeclare(p, global);
}
