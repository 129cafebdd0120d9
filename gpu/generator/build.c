// Conveniences for the generator's passes.
#include "base/llvm/attributes.h"
#include "gpu/generator/generate.h"

#include <llvm-c/Target.h>

void gpu_refuse_map(const gpu_generator *g, const char *reason) {
  pool_fail(g->pool, ADJIT_NOT_DIFFERENTIABLE, "cannot map '%s' over items on %s: %s", g->function, g->target,
            reason);
}

LLVMValueRef gpu_number(const gpu_generator *g, uint64_t value) {
  return LLVMConstInt(g->word, value, false);
}

LLVMValueRef gpu_offset(const gpu_generator *g, LLVMValueRef address, LLVMValueRef bytes) {
  return LLVMBuildGEP2(g->builder, LLVMInt8TypeInContext(LLVMGetTypeContext(g->word)), address, &bytes, 1,
                       "");
}

LLVMBasicBlockRef gpu_new_block(const gpu_generator *g) {
  return LLVMAppendBasicBlockInContext(LLVMGetTypeContext(g->word),
                                       LLVMGetBasicBlockParent(LLVMGetInsertBlock(g->builder)), "");
}

LLVMBasicBlockRef gpu_begin_if(const gpu_generator *g, LLVMValueRef condition) {
  LLVMBasicBlockRef inside = gpu_new_block(g), join = gpu_new_block(g);
  LLVMBuildCondBr(g->builder, condition, inside, join);
  LLVMPositionBuilderAtEnd(g->builder, inside);
  return join;
}

void gpu_end_if(const gpu_generator *g, LLVMBasicBlockRef join) {
  if (!LLVMGetBasicBlockTerminator(LLVMGetInsertBlock(g->builder))) LLVMBuildBr(g->builder, join);
  LLVMPositionBuilderAtEnd(g->builder, join);
}

LLVMValueRef gpu_stack_slot(const gpu_generator *g, LLVMTypeRef type, bool zeroed) {
  LLVMBuilderRef builder = jit_builder(g->pool, g->module);
  LLVMBasicBlockRef first = LLVMGetEntryBasicBlock(g->kernel);
  LLVMPositionBuilder(builder, first, LLVMGetFirstInstruction(first));
  LLVMValueRef slot = LLVMBuildAlloca(builder, type, "");
  if (zeroed) LLVMBuildStore(builder, LLVMConstNull(type), slot);
  return slot;
}

LLVMValueRef gpu_start_function(const gpu_generator *g, const char *name, LLVMTypeRef type) {
  LLVMValueRef function = LLVMGetNamedFunction(g->module, name);
  if (!function) function = LLVMAddFunction(g->module, name, type);
  LLVMSetLinkage(function, LLVMInternalLinkage);
  LLVMPositionBuilderAtEnd(g->builder, LLVMAppendBasicBlockInContext(LLVMGetTypeContext(type), function, ""));
  LLVMSetCurrentDebugLocation2(g->builder, NULL);
  return function;
}

LLVMValueRef gpu_call(const gpu_generator *g, LLVMValueRef function, LLVMValueRef *arguments, size_t count) {
  LLVMValueRef call =
      LLVMBuildCall2(g->builder, LLVMGlobalGetValueType(function), function, arguments, (unsigned)count, "");
  LLVMSetInstructionCallConv(call, LLVMGetFunctionCallConv(function));
  for (unsigned i = 0; i <= LLVMCountParams(function); i++) attribute_copy(g->pool, function, i, call, i);
  return call;
}

value_list gpu_calls_of(const gpu_generator *g, const char *function) {
  LLVMValueRef callee = LLVMGetNamedFunction(g->module, function);
  value_list calls = {0}, users = callee ? value_users(g->pool, callee) : calls;
  VEC_EACH (user, users)
    if (LLVMIsACallInst(user) && LLVMGetCalledValue(user) == callee) VEC_PUSH(g->pool, calls, user);
  return calls;
}

size_t gpu_size_of(const gpu_generator *g, LLVMTypeRef type) {
  return LLVMTypeIsSized(type) ? LLVMABISizeOfType(LLVMGetModuleDataLayout(g->module), type) : 0;
}

static bool add_steps(const gpu_generator *g, LLVMValueRef address, int64_t *offset) {
  LLVMTypeRef type = LLVMGetGEPSourceElementType(address);
  int64_t bytes = 0;
  for (unsigned i = 1; i < (unsigned)LLVMGetNumOperands(address); i++) {
    if (!LLVMIsAConstantInt(LLVMGetOperand(address, i))) return false;
    const int64_t index = LLVMConstIntGetSExtValue(LLVMGetOperand(address, i));
    if (i > 1 && LLVMGetTypeKind(type) == LLVMStructTypeKind) {
      bytes += (int64_t)LLVMOffsetOfElement(LLVMGetModuleDataLayout(g->module), type, (unsigned)index);
      type = LLVMStructGetTypeAtIndex(type, (unsigned)index);
      continue;
    }
    if (i > 1) type = LLVMGetElementType(type);
    bytes += index * (int64_t)gpu_size_of(g, type);
  }
  *offset += bytes;
  return true;
}

LLVMValueRef gpu_base_of(const gpu_generator *g, LLVMValueRef address, int64_t *offset) {
  while (value_is_offset(address) && add_steps(g, address, offset)) address = LLVMGetOperand(address, 0);
  return address;
}

bool gpu_has_pointers(LLVMTypeRef type) {
  for (unsigned i = 0; LLVMGetTypeKind(type) == LLVMStructTypeKind && i < LLVMCountStructElementTypes(type);
       i++)
    if (gpu_has_pointers(LLVMStructGetTypeAtIndex(type, i))) return true;
  const bool is_list =
      LLVMGetTypeKind(type) == LLVMArrayTypeKind || LLVMGetTypeKind(type) == LLVMVectorTypeKind;
  return is_list ? gpu_has_pointers(LLVMGetElementType(type)) : LLVMGetTypeKind(type) == LLVMPointerTypeKind;
}
