// What becomes of the host's functions and variables between a program and its machine code.
#include "jit/passes/host_marks.h"
#include "base/llvm/attributes.h"
#include "base/text.h"

#include <string.h>

static const char *mark_of(LLVMValueRef global) {
  const char *section = LLVMGetSection(global);
  return section && text_starts_with(section, JIT_HOST_MARK) ? section : NULL;
}

// A constant's contents stay in sight.
static void bind_variable(LLVMValueRef variable) {
  LLVMSetSection(variable, "");
  if (LLVMIsGlobalConstant(variable) && !LLVMIsDeclaration(variable))
    LLVMSetLinkage(variable, LLVMAvailableExternallyLinkage);
  else
    LLVMSetInitializer(variable, NULL);
}

// As libm's functions do. Any other that is only declared can wait until a call arrives there.
static bool returns_number(LLVMValueRef function) {
  const LLVMTypeKind kind = LLVMGetTypeKind(LLVMGetReturnType(LLVMGlobalGetValueType(function)));
  return kind == LLVMFloatTypeKind || kind == LLVMDoubleTypeKind || kind == LLVMX86_FP80TypeKind;
}

void jit_bind_host(pool *p, LLVMModuleRef program) {
  value_list all = jit_globals(p, program);
  VEC_EACH (global, all) {
    if (LLVMIsAGlobalVariable(global)) {
      if (mark_of(global)) bind_variable(global);
    } else if (LLVMIsDeclaration(global)) {
      if (returns_number(global) && jit_is_address_taken(global))
        attribute_set_text(global, JIT_POINTED_TO, "");
    } else if (mark_of(global) && (jit_is_address_taken(global) || attribute_text(global, JIT_POINTED_TO))) {
      LLVMSetLinkage(global, LLVMAvailableExternallyLinkage);
    }
  }
}

// The host's compiler may have changed how a static function is called, once it saw where its address goes.
// So even a call through a pointer must not arrive at the host's code.
static void divert_calls(pool *p, value_list calls, LLVMValueRef own, LLVMValueRef hosts) {
  LLVMBuilderRef builder = jit_builder(p, LLVMGetGlobalParent(own));
  VEC_EACH (call, calls) {
    LLVMValueRef callee = LLVMGetCalledValue(call), chosen = callee == hosts ? own : callee;
    if (LLVMIsAInstruction(callee) || LLVMIsAArgument(callee)) {
      if (LLVMGetCalledFunctionType(call) != LLVMGlobalGetValueType(own)) continue;
      LLVMPositionBuilderBefore(builder, call);
      chosen =
          LLVMBuildSelect(builder, LLVMBuildICmp(builder, LLVMIntEQ, callee, hosts, ""), own, callee, "");
    }
    LLVMSetOperand(call, (unsigned)LLVMGetNumOperands(call) - 1, chosen);
  }
}

void jit_separate_host_code(pool *p, LLVMModuleRef module) {
  value_list calls = {0};
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) {
    if (LLVMGetLinkage(f) != LLVMAvailableExternallyLinkage || !mark_of(f)) continue;
    if (!calls.count) calls = jit_calls(p, module);
    LLVMValueRef hosts = LLVMAddFunction(module, mark_of(f), LLVMGlobalGetValueType(f));
    value_list users = value_users(p, f);
    bool has_labels = false; // those can't be moved to a declaration
    VEC_EACH (user, users) has_labels |= LLVMIsABlockAddress(user) != NULL;
    if (!has_labels) LLVMReplaceAllUsesWith(f, hosts);
    divert_calls(p, calls, f, hosts);
    LLVMSetSection(f, "");
    LLVMSetLinkage(f, LLVMInternalLinkage);
  }
}
