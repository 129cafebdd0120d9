#include "base/values.h"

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
