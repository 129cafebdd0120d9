#include "base/llvm/values.h"

#include "base/text.h"

#include "base/llvm/dispose.h"

#include <llvm-c/DebugInfo.h>
#include <string.h>

const char *value_name(LLVMValueRef value) {
  size_t length = 0;
  const char *name = LLVMGetValueName2(value, &length);
  return length ? name : "";
}

bool value_has_body(LLVMValueRef value) { return LLVMIsAFunction(value) && !LLVMIsDeclaration(value); }

bool value_is_static(LLVMValueRef global) {
  return LLVMGetLinkage(global) == LLVMInternalLinkage || LLVMGetLinkage(global) == LLVMPrivateLinkage;
}

bool value_is_shared(LLVMValueRef global) { return LLVMGetLinkage(global) == LLVMAvailableExternallyLinkage; }

bool value_is_offset(LLVMValueRef value) {
  return LLVMIsAGetElementPtrInst(value) ||
         (LLVMIsAConstantExpr(value) && LLVMGetConstOpcode(value) == LLVMGetElementPtr);
}

bool value_is_callee(LLVMUseRef use) {
  LLVMValueRef user = LLVMGetUser(use);
  return (LLVMIsACallInst(user) || LLVMIsAInvokeInst(user)) &&
         use == LLVMGetOperandUse(user, (unsigned)LLVMGetNumOperands(user) - 1);
}

bool value_holds_labels(LLVMValueRef constant) {
  if (LLVMIsABlockAddress(constant)) return true;
  for (int i = 0; !LLVMIsAGlobalValue(constant) && i < LLVMGetNumOperands(constant); i++)
    if (value_holds_labels(LLVMGetOperand(constant, (unsigned)i))) return true;
  return false;
}

const char *value_text(pool *p, LLVMValueRef variable, const char *otherwise) {
  LLVMValueRef text = LLVMIsAGlobalVariable(variable) ? LLVMGetInitializer(variable) : NULL;
  size_t length = 0;
  if (!text || !LLVMIsAConstantDataArray(text) || !LLVMIsConstantString(text)) return otherwise;
  const char *bytes = LLVMGetAsString(text, &length);
  return pool_format(p, "%.*s", (int)length, bytes);
}

const char *value_place(pool *p, LLVMValueRef instruction) {
  unsigned length = 0, line = instruction ? LLVMGetDebugLocLine(instruction) : 0;
  const char *file = line ? LLVMGetDebugLocFilename(instruction, &length) : NULL;
  return line ? pool_format(p, "%.*s:%u", (int)length, length ? file : "", line) : NULL;
}

const char *value_type_text(pool *p, LLVMTypeRef type) {
  char *text = LLVMPrintTypeToString(type);
  pool_defer(p, dispose_message, text);
  return text;
}

value_list value_instructions(pool *p, LLVMValueRef function) {
  value_list all = {0};
  for (LLVMBasicBlockRef b = LLVMGetFirstBasicBlock(function); b; b = LLVMGetNextBasicBlock(b))
    for (LLVMValueRef i = LLVMGetFirstInstruction(b); i; i = LLVMGetNextInstruction(i)) VEC_PUSH(p, all, i);
  return all;
}

value_list value_users(pool *p, LLVMValueRef value) {
  value_list users = {0};
  map seen = {0};
  for (LLVMUseRef use = LLVMGetFirstUse(value); use; use = LLVMGetNextUse(use)) {
    LLVMValueRef user = LLVMGetUser(use);
    if (!map_get(&seen, user)) VEC_PUSH(p, users, user);
    map_put(p, &seen, user, user);
  }
  return users;
}

LLVMValueRef *value_node_operands(pool *p, LLVMValueRef node, unsigned *count) {
  *count = node && LLVMIsAMDNode(node) ? LLVMGetMDNodeNumOperands(node) : 0;
  LLVMValueRef *operands = POOL_ARRAY(p, LLVMValueRef, *count + 1);
  if (*count) LLVMGetMDNodeOperands(node, operands);
  return operands;
}

unsigned value_metadata_kind(LLVMContextRef context, const char *name) {
  return LLVMGetMDKindIDInContext(context, name, (unsigned)strlen(name));
}

LLVMValueRef value_add_constant(LLVMModuleRef module, LLVMValueRef contents, const char *name) {
  LLVMValueRef variable = LLVMAddGlobal(module, LLVMTypeOf(contents), name);
  LLVMSetInitializer(variable, contents);
  LLVMSetLinkage(variable, LLVMPrivateLinkage);
  LLVMSetGlobalConstant(variable, true);
  return variable;
}

bool value_is_call(LLVMValueRef value) { return LLVMIsACallInst(value) || LLVMIsAInvokeInst(value); }

LLVMValueRef *value_parameters(pool *p, LLVMValueRef function) {
  LLVMValueRef *parameters = POOL_ARRAY(p, LLVMValueRef, LLVMCountParams(function));
  LLVMGetParams(function, parameters);
  return parameters;
}

LLVMValueRef value_add_text(LLVMModuleRef module, const char *text, const char *name) {
  return value_add_constant(
      module, LLVMConstStringInContext2(LLVMGetModuleContext(module), text, strlen(text), false), name);
}

LLVMValueRef value_build_load(LLVMBuilderRef builder, LLVMTypeRef type, LLVMValueRef address) {
  LLVMValueRef value = LLVMBuildLoad2(builder, type, address, "");
  LLVMSetAlignment(value, 1);
  return value;
}

void value_build_store(LLVMBuilderRef builder, LLVMValueRef value, LLVMValueRef address) {
  LLVMSetAlignment(LLVMBuildStore(builder, value, address), 1);
}

void value_build_return(LLVMBuilderRef builder, LLVMValueRef value) {
  LLVMBuildRet(builder, value && LLVMGetTypeKind(LLVMTypeOf(value)) != LLVMVoidTypeKind ? value : NULL);
}

LLVMValueRef value_build_call(pool *p, LLVMBuilderRef builder, const char *name, LLVMTypeRef result,
                              LLVMValueRef *arguments, unsigned count) {
  LLVMModuleRef module = LLVMGetGlobalParent(LLVMGetBasicBlockParent(LLVMGetInsertBlock(builder)));
  LLVMTypeRef *parameters = POOL_ARRAY(p, LLVMTypeRef, count);
  for (unsigned i = 0; i < count; i++) parameters[i] = LLVMTypeOf(arguments[i]);
  LLVMTypeRef type = LLVMFunctionType(result, parameters, count, false);
  return LLVMBuildCall2(builder, type, LLVMGetOrInsertFunction(module, name, strlen(name), type), arguments,
                        count, "");
}

void value_retarget(pool *p, LLVMBasicBlockRef old, LLVMBasicBlockRef target) {
  const value_list users = value_users(p, LLVMBasicBlockAsValue(old));
  VEC_EACH (branch, users)
    for (unsigned i = 0; LLVMIsAInstruction(branch) && i < LLVMGetNumSuccessors(branch); i++)
      if (LLVMGetSuccessor(branch, i) == old) LLVMSetSuccessor(branch, i, target);
}

LLVMBasicBlockRef value_split_before(pool *p, LLVMBuilderRef builder, LLVMValueRef instruction) {
  LLVMBasicBlockRef tail = LLVMGetInstructionParent(instruction);
  LLVMBasicBlockRef head =
      LLVMInsertBasicBlockInContext(LLVMGetTypeContext(LLVMTypeOf(instruction)), tail, "");
  value_retarget(p, tail, head);
  LLVMPositionBuilderAtEnd(builder, head);
  LLVMSetCurrentDebugLocation2(builder, NULL); // or what is moved would lose its own
  for (LLVMValueRef first; (first = LLVMGetFirstInstruction(tail)) != instruction;) {
    LLVMInstructionRemoveFromParent(first);
    LLVMInsertIntoBuilder(builder, first);
  }
  LLVMSetCurrentDebugLocation2(builder, LLVMInstructionGetDebugLoc(instruction));
  return head;
}

bool value_is_of_language_library(LLVMValueRef function) {
  static const char *const prefixes[] = {"_ZNS", "_ZNKS", "_ZS", "_Fortran", "__", "llvm."};
  for (size_t i = 0; i < COUNT_OF(prefixes); i++)
    if (text_starts_with(value_name(function), prefixes[i])) return true;
  return false;
}
