#include "jit/llvm/llvm.h"

#include "base/deep_stack.h"
#include "base/llvm/attributes.h"
#include "base/llvm/dispose.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/BitReader.h>
#include <llvm-c/Linker.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <string.h>

static _Thread_local char *diagnostic;

static void note_diagnostic(LLVMDiagnosticInfoRef info, void *unused) {
  (void)unused;
  if (!diagnostic && LLVMGetDiagInfoSeverity(info) == LLVMDSError)
    diagnostic = LLVMGetDiagInfoDescription(info);
}

const char *jit_take_diagnostic(pool *p) {
  char *message = diagnostic;
  diagnostic = NULL;
  return message ? jit_own_message(p, message) : NULL;
}

LLVMContextRef jit_context_create(void) {
  LLVMContextRef context = LLVMContextCreate();
  LLVMContextSetDiagnosticHandler(context, note_diagnostic, NULL);
  return context;
}

static void destroy_here(void *context) { LLVMContextDispose(context); }

// LLVM recurses through chains of constants even to free them.
void jit_context_destroy(LLVMContextRef context) {
  if (!deep_stack_run(destroy_here, context)) destroy_here(context);
}

static void dispose_context(void *context) {
  jit_context_destroy(context);
  LLVMDisposeMessage(diagnostic);
  diagnostic = NULL;
}

LLVMContextRef jit_context(pool *p) {
  LLVMContextRef context = jit_context_create();
  pool_defer(p, dispose_context, context);
  return context;
}

LLVMBuilderRef jit_builder(pool *p, LLVMModuleRef module) {
  LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetModuleContext(module));
  pool_defer(p, dispose_builder, builder);
  return builder;
}

LLVMMemoryBufferRef jit_own_buffer(pool *p, LLVMMemoryBufferRef buffer) {
  pool_defer(p, dispose_buffer, buffer);
  return buffer;
}

const char *jit_own_message(pool *p, char *message) {
  if (!message) return "";
  pool_defer(p, dispose_message, message);
  for (size_t end = strlen(message); end && message[end - 1] == '\n'; end--) message[end - 1] = '\0';
  return message;
}

void jit_check(pool *p, LLVMErrorRef error, const char *doing) {
  if (!error) return;
  char *message = LLVMGetErrorMessage(error);
  pool_defer(p, dispose_error_message, message);
  pool_fail(p, ADJIT_INTERNAL_ERROR, "LLVM failed while %s: %s", doing, message);
}

void jit_run_passes(pool *p, LLVMModuleRef module, const char *passes, LLVMTargetMachineRef machine) {
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMPassBuilderOptionsSetLoopVectorization(options, true);
  LLVMPassBuilderOptionsSetSLPVectorization(options, true);
  LLVMPassBuilderOptionsSetLoopInterleaving(options, true);
  LLVMPassBuilderOptionsSetLoopUnrolling(options, true);
  LLVMPassBuilderOptionsSetCallGraphProfile(options, false);
  LLVMErrorRef error = LLVMRunPasses(module, passes, machine, options);
  LLVMDisposePassBuilderOptions(options);
  jit_check(p, error, "running its passes");
}

void jit_run_function_passes(pool *p, LLVMValueRef function, const char *passes) {
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMErrorRef error = LLVMRunPassesOnFunction(function, passes, NULL, options);
  LLVMDisposePassBuilderOptions(options);
  jit_check(p, error, "running its passes");
}

const char *jit_verify(pool *p, LLVMModuleRef module) {
  char *message = NULL;
  bool broken = LLVMVerifyModule(module, LLVMReturnStatusAction, &message);
  const char *text = jit_own_message(p, message);
  return broken ? text : NULL;
}

void jit_rename(LLVMValueRef value, const char *name) { LLVMSetValueName2(value, name, strlen(name)); }

const char *jit_type_text(pool *p, LLVMTypeRef type) {
  if (LLVMGetTypeKind(type) == LLVMStructTypeKind && LLVMGetStructName(type))
    return pool_format(p, "%%%s", LLVMGetStructName(type));
  return value_type_text(p, type);
}

value_list jit_globals(pool *p, LLVMModuleRef module) {
  value_list all = {0};
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) VEC_PUSH(p, all, f);
  for (LLVMValueRef g = LLVMGetFirstGlobal(module); g; g = LLVMGetNextGlobal(g)) VEC_PUSH(p, all, g);
  return all;
}

value_list jit_calls(pool *p, LLVMModuleRef module) {
  value_list calls = {0};
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) {
    value_list all = value_instructions(p, f);
    VEC_EACH (instruction, all)
      if (LLVMIsACallInst(instruction) || LLVMIsAInvokeInst(instruction)) VEC_PUSH(p, calls, instruction);
  }
  return calls;
}

bool jit_is_fixed_alloca(LLVMValueRef i) {
  LLVMBasicBlockRef block = LLVMGetInstructionParent(i);
  return LLVMIsAAllocaInst(i) && LLVMIsAConstantInt(LLVMGetOperand(i, 0)) &&
         block == LLVMGetEntryBasicBlock(LLVMGetBasicBlockParent(block));
}

LLVMValueRef jit_find_global(LLVMModuleRef module, const char *name) {
  LLVMValueRef function = LLVMGetNamedFunction(module, name);
  return function ? function : LLVMGetNamedGlobal(module, name);
}

void jit_delete_global(LLVMValueRef global) {
  if (!global) return;
  if (LLVMIsAFunction(global))
    LLVMDeleteFunction(global);
  else
    LLVMDeleteGlobal(global);
}

LLVMValueRef jit_start_procedure(LLVMBuilderRef builder, LLVMModuleRef module, const char *name) {
  LLVMContextRef context = LLVMGetModuleContext(module);
  LLVMValueRef function =
      LLVMAddFunction(module, name, LLVMFunctionType(LLVMVoidTypeInContext(context), NULL, 0, false));
  LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(context, function, ""));
  return function;
}

void jit_add_keeper(pool *p, LLVMModuleRef module, const char *name, value_list values) {
  LLVMBuilderRef builder = jit_builder(p, module);
  jit_start_procedure(builder, module, name);
  VEC_EACH (value, values) LLVMBuildFreeze(builder, value, "");
  LLVMBuildRetVoid(builder);
}

LLVMModuleRef jit_read_beside(pool *p, LLVMModuleRef module, LLVMMemoryBufferRef bitcode) {
  LLVMModuleRef read = NULL;
  if (!LLVMParseBitcodeInContext2(LLVMGetModuleContext(module), jit_own_buffer(p, bitcode), &read))
    return read;
  const char *fault = jit_take_diagnostic(p);
  pool_fail(p, ADJIT_INTERNAL_ERROR, "cannot read adjit's own bitcode: %s", fault ? fault : "");
}

void jit_link_into(pool *p, LLVMModuleRef module, LLVMModuleRef more) {
  LLVMSetTarget(more, LLVMGetTarget(module));
  LLVMSetDataLayout(more, LLVMGetDataLayoutStr(module));
  if (!LLVMLinkModules2(module, more)) return;
  const char *fault = jit_take_diagnostic(p);
  pool_fail(p, ADJIT_INVALID_IR, "the generated code doesn't link: %s", fault ? fault : "");
}
