#include "jit/passes/emit.h"

#include "base/llvm/attributes.h"
#include "base/text.h"
#include "jit/llvm/host.h"
#include "jit/passes/host_marks.h"
#include "jit/passes/passes.h"

#include <llvm-c/Comdat.h>
#include <llvm-c/DebugInfo.h>
#include <stdlib.h>

// Returns whether any code is left to optimise.
static bool export_only(pool *p, LLVMModuleRef module, jit_names exports) {
  value_list all = jit_globals(p, module);
  VEC_EACH (global, all) {
    LLVMLinkage linkage = LLVMGetLinkage(global);
    if (LLVMIsDeclaration(global) || linkage == LLVMAvailableExternallyLinkage ||
        linkage == LLVMPrivateLinkage || linkage == LLVMAppendingLinkage)
      continue;
    LLVMSetComdat(global, NULL);
    LLVMSetLinkage(global, LLVMInternalLinkage);
  }
  bool has_code = false;
  VEC_EACH (name, exports) {
    LLVMValueRef global = jit_find_global(module, name);
    LLVMSetLinkage(global, LLVMExternalLinkage);
    LLVMSetUnnamedAddress(global, LLVMNoUnnamedAddr);
    has_code |= LLVMIsAFunction(global) != NULL;
  }
  return has_code;
}

// An exception may pass through any frame, also one that a C compiler took to be `nounwind`.
static void allow_unwinding(LLVMModuleRef module) {
  enum { ASYNCHRONOUS = 2 };
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f))
    if (!LLVMIsDeclaration(f)) attribute_add(f, LLVMAttributeFunctionIndex, "uwtable", ASYNCHRONOUS);
}

void jit_optimise(pool *p, LLVMModuleRef module, LLVMTargetMachineRef machine, jit_names exports,
                  jit_goal goal) {
  LLVMStripModuleDebugInfo(module);
  jit_separate_host_code(p, module);
  bool has_code = export_only(p, module, exports);
  jit_run_passes(p, module, "globaldce", machine);
  if (goal != JIT_FOR_EXPORT) jit_lower_thread_locals(p, module);
  if (goal != JIT_FOR_LATENCY) jit_partition(p, module);
  jit_guard_calls(p, module);
  jit_retarget(p, module);
  allow_unwinding(module);
  if (goal == JIT_FOR_LATENCY) {
    jit_run_passes(p, module, "elim-avail-extern,globaldce", machine);
  } else {
    if (goal == JIT_FOR_SPEED) jit_apply_budget(p, module);
    jit_offer_vector_maths(p, module);
    if (has_code)
      jit_run_optimiser(p, module, machine);
    else
      jit_run_passes(p, module, "elim-avail-extern", machine);
    jit_finish_vector_maths(p, module);
    jit_run_passes(p, module, "globaldce", machine);
  }
  jit_align_stack(p, module);
  jit_work_around_fma(p, module);
  jit_work_around_addresses(p, module);
}

LLVMMemoryBufferRef jit_emit(pool *p, LLVMModuleRef module, LLVMTargetMachineRef machine) {
  jit_make_position_independent(p, module);
  return jit_emit_as_it_is(p, module, machine);
}

LLVMMemoryBufferRef jit_emit_as_it_is(pool *p, LLVMModuleRef module, LLVMTargetMachineRef machine) {
  char *message = NULL;
  LLVMMemoryBufferRef object = NULL;
  bool failed = LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMObjectFile, &message, &object);
  if (failed) pool_fail(p, ADJIT_INTERNAL_ERROR, "cannot generate code: %s", jit_own_message(p, message));
  jit_own_buffer(p, object);
  const char *fault = jit_take_diagnostic(p); // bad inline assembly still gives an object
  if (fault) pool_fail(p, ADJIT_INVALID_IR, "the IR can't be compiled for this machine: %s", fault);
  return object;
}

void jit_dump(LLVMModuleRef module, const char *stage) {
  const char *stages = secure_getenv("ADJIT_DUMP");
  if (stages && text_list_has(stages, ',', stage)) LLVMDumpModule(module);
}
