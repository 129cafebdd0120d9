#include "jit/passes/adapters.h"

#include "base/llvm/attributes.h"

static LLVMBuilderRef begin(pool *p, LLVMValueRef function) {
  LLVMModuleRef module = LLVMGetGlobalParent(function);
  LLVMBuilderRef builder = jit_builder(p, module);
  LLVMPositionBuilderAtEnd(builder,
                           LLVMAppendBasicBlockInContext(LLVMGetModuleContext(module), function, ""));
  return builder;
}

static LLVMValueRef call_like(LLVMBuilderRef builder, LLVMValueRef entry, LLVMValueRef target,
                              LLVMValueRef *arguments) {
  static const char *const extensions[] = {"signext", "zeroext"};
  const unsigned count = LLVMCountParams(entry);
  LLVMValueRef call = LLVMBuildCall2(builder, LLVMGlobalGetValueType(entry), target, arguments, count, "");
  for (size_t i = 0; i < COUNT_OF(extensions); i++)
    for (unsigned index = 1; index <= count; index++)
      if (attribute_find(entry, index, extensions[i])) attribute_add(call, index, extensions[i], 0);
  return call;
}

const char *jit_add_replay_selector(pool *p, LLVMValueRef replay) {
  LLVMModuleRef module = LLVMGetGlobalParent(replay);
  LLVMTypeRef pointer = LLVMPointerTypeInContext(LLVMGetModuleContext(module), 0);
  LLVMTypeRef type = LLVMGlobalGetValueType(replay);
  unsigned count = LLVMCountParams(replay);
  LLVMTypeRef *parameters = POOL_ARRAY(p, LLVMTypeRef, count + 1);
  parameters[0] = pointer;
  LLVMGetParamTypes(type, parameters + 1);
  const char *name = pool_format(p, "%s.selector", value_name(replay));
  LLVMValueRef selector =
      LLVMAddFunction(module, name, LLVMFunctionType(LLVMGetReturnType(type), parameters, count + 1, false));
  attribute_add(selector, 1, "nest", 0); // the stub passes its slot here

  LLVMValueRef *arguments = POOL_ARRAY(p, LLVMValueRef, count + 1);
  LLVMGetParams(selector, arguments);
  LLVMBuilderRef builder = begin(p, selector);
  LLVMValueRef slot_and_tape[] = {arguments[0], arguments[count]};
  call_like(builder, replay, value_build_call(p, builder, JIT_CHOOSE_REPLAY, pointer, slot_and_tape, 2),
            arguments + 1);
  LLVMBuildRetVoid(builder);
  return name;
}

static void store_unless_null(LLVMBuilderRef builder, LLVMValueRef value, LLVMValueRef place) {
  LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(place));
  LLVMValueRef function = LLVMGetBasicBlockParent(LLVMGetInsertBlock(builder));
  LLVMBasicBlockRef wanted = LLVMAppendBasicBlockInContext(context, function, "");
  LLVMBasicBlockRef end = LLVMAppendBasicBlockInContext(context, function, "");
  LLVMBuildCondBr(builder, LLVMBuildIsNull(builder, place, ""), end, wanted);
  LLVMPositionBuilderAtEnd(builder, wanted);
  LLVMSetAlignment(LLVMBuildStore(builder, value, place), 1);
  LLVMBuildBr(builder, end);
  LLVMPositionBuilderAtEnd(builder, end);
}

const char *jit_add_caller(pool *p, LLVMValueRef entry) {
  LLVMModuleRef module = LLVMGetGlobalParent(entry);
  LLVMContextRef context = LLVMGetModuleContext(module);
  LLVMTypeRef pointer = LLVMPointerTypeInContext(context, 0), nothing = LLVMVoidTypeInContext(context);
  const char *name = pool_format(p, "%s.caller", value_name(entry));
  LLVMValueRef caller = LLVMAddFunction(
      module, name, LLVMFunctionType(nothing, (LLVMTypeRef[]){pointer, pointer, pointer}, 3, false));
  // Optimising it would cost every compilation far more than it saves.
  attribute_mark(caller, "noinline");
  attribute_mark(caller, "optnone");

  LLVMBuilderRef builder = begin(p, caller);
  LLVMValueRef *values = POOL_ARRAY(p, LLVMValueRef, LLVMCountParams(entry));
  for (unsigned i = 0; i < LLVMCountParams(entry); i++) {
    LLVMValueRef index = LLVMConstInt(LLVMInt64TypeInContext(context), i, false);
    LLVMValueRef item = LLVMBuildGEP2(builder, pointer, LLVMGetParam(caller, 2), &index, 1, "");
    values[i] = LLVMBuildLoad2(builder, LLVMTypeOf(LLVMGetParam(entry, i)),
                               LLVMBuildLoad2(builder, pointer, item, ""), "");
    LLVMSetAlignment(values[i], 1);
  }
  LLVMValueRef result = call_like(builder, entry, LLVMGetParam(caller, 0), values);
  if (LLVMTypeOf(result) != nothing) store_unless_null(builder, result, LLVMGetParam(caller, 1));
  LLVMBuildRetVoid(builder);
  return name;
}
