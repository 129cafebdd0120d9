// A function's address becomes a small number, and a call through a pointer a choice between direct calls.
#include "gpu/generator/generate.h"

static bool is_call_of(LLVMValueRef user, LLVMValueRef function) {
  return LLVMIsACallInst(user) && LLVMGetCalledValue(user) == function;
}

static bool is_address_taken(LLVMValueRef function) {
  for (LLVMUseRef use = LLVMGetFirstUse(function); use; use = LLVMGetNextUse(use)) {
    LLVMValueRef user = LLVMGetUser(use);
    if (LLVMIsABlockAddress(user)) continue;
    if (!LLVMIsACallInst(user) || !value_is_callee(use)) return true;
  }
  return false;
}

static LLVMValueRef stand_in(const gpu_generator *g, size_t index) {
  enum { SPACING = 16 }; // C++ keeps a flag in the lowest bit of a pointer to a member
  return LLVMConstIntToPtr(gpu_number(g, (index + 1) * SPACING), g->pointer);
}

// It takes the call's arguments, then the pointer.
static LLVMValueRef define_dispatcher(gpu_generator *g, LLVMTypeRef type, value_list targets) {
  const unsigned count = LLVMCountParamTypes(type);
  LLVMTypeRef *types = POOL_ARRAY(g->pool, LLVMTypeRef, count + 1), result = LLVMGetReturnType(type);
  LLVMValueRef *arguments = POOL_ARRAY(g->pool, LLVMValueRef, count + 1);
  LLVMGetParamTypes(type, types);
  types[count] = g->pointer;
  LLVMValueRef dispatcher = gpu_start_function(g, "", LLVMFunctionType(result, types, count + 1, false));
  LLVMGetParams(dispatcher, arguments);
  VEC_EACH_INDEXED (target, i, targets) {
    if (LLVMGlobalGetValueType(target) != type) continue;
    LLVMBasicBlockRef next =
        gpu_begin_if(g, LLVMBuildICmp(g->builder, LLVMIntEQ, arguments[count], stand_in(g, i), ""));
    LLVMValueRef value = gpu_call(g, target, arguments, count);
    LLVMBuildRet(g->builder, result == g->nothing ? NULL : value);
    gpu_end_if(g, next);
  }
  gpu_build_failure(g, ADJIT_INVALID_ARGUMENT,
                    "an item called a pointer to a function that isn't in its kernel");
  LLVMBuildUnreachable(g->builder);
  return dispatcher;
}

static void redirect(gpu_generator *g, LLVMValueRef call, LLVMValueRef dispatcher) {
  const unsigned count = (unsigned)LLVMGetNumOperands(call);
  LLVMValueRef *operands = POOL_ARRAY(g->pool, LLVMValueRef, count);
  for (unsigned i = 0; i < count; i++) operands[i] = LLVMGetOperand(call, i);
  LLVMPositionBuilderBefore(g->builder, call);
  LLVMReplaceAllUsesWith(call, gpu_call(g, dispatcher, operands, count));
  LLVMInstructionEraseFromParent(call);
}

static void forget_address(const gpu_generator *g, LLVMValueRef function, LLVMValueRef number) {
  value_list calls = {0}, users = value_users(g->pool, function);
  VEC_EACH (user, users) {
    if (LLVMIsABlockAddress(user))
      GPU_REFUSE(g, "'%s' has a computed goto; use a switch", value_name(function));
    if (is_call_of(user, function)) VEC_PUSH(g->pool, calls, user);
  }
  LLVMReplaceAllUsesWith(function, number);
  VEC_EACH (call, calls) LLVMSetOperand(call, LLVMGetNumArgOperands(call), function);
}

void gpu_resolve_calls(gpu_generator *g) {
  value_list targets = {0}, calls = jit_calls(g->pool, g->module);
  for (LLVMValueRef f = LLVMGetFirstFunction(g->module); f; f = LLVMGetNextFunction(f))
    if (is_address_taken(f)) VEC_PUSH(g->pool, targets, f);
  map dispatchers = {0};
  VEC_EACH (call, calls) {
    LLVMValueRef callee = LLVMGetCalledValue(call);
    LLVMTypeRef type = LLVMGetCalledFunctionType(call);
    if (LLVMIsAFunction(callee) || LLVMIsAInlineAsm(callee)) continue;
    if (LLVMIsFunctionVarArg(type)) GPU_REFUSE(g, "it calls a variadic function through a pointer");
    if (!map_get(&dispatchers, type))
      map_put(g->pool, &dispatchers, type, define_dispatcher(g, type, targets));
    redirect(g, call, map_get(&dispatchers, type));
  }
  VEC_EACH_INDEXED (target, i, targets) forget_address(g, target, stand_in(g, i));
}
