// The generator's pipeline. The host's kernel keeps the host's runtime and may call any function, so it needs
// only the loop and the items' own variables.
#include "gpu/generator/generate.h"

#include "ad/extensions/maps/maps.h"
#include "base/llvm/attributes.h"
#include "gpu/vendor.h"
#include "jit/passes/emit.h"
#include "jit/passes/passes.h"

#include <llvm-c/DebugInfo.h>

static void drop_unreached(gpu_generator *g, jit_names kept) {
  value_list all = jit_globals(g->pool, g->module);
  VEC_EACH (global, all)
    if (LLVMGetLinkage(global) == LLVMExternalLinkage && !LLVMIsDeclaration(global))
      LLVMSetLinkage(global, LLVMInternalLinkage);
  VEC_EACH (name, kept) LLVMSetLinkage(LLVMGetNamedFunction(g->module, name), LLVMExternalLinkage);
  jit_run_passes(g->pool, g->module, "globaldce", NULL);
}

static void define_atomic_addition(gpu_generator *g, const char *name) {
  LLVMValueRef function = LLVMGetNamedFunction(g->module, name);
  if (!function) return;
  gpu_start_function(g, name, LLVMGlobalGetValueType(function));
  LLVMBuildAtomicRMW(g->builder, LLVMAtomicRMWBinOpFAdd, LLVMGetParam(function, 0), LLVMGetParam(function, 1),
                     LLVMAtomicOrderingMonotonic, false);
  LLVMBuildRetVoid(g->builder);
}

static void finish_for_gpu(gpu_generator *g) {
  gpu_flatten(g);
  gpu_hoist_sums(g);
  gpu_shrink_stack(g);
  // A launch can ask the driver about its arrays, but not about what lies behind the pointers in them.
  VEC_EACH (slot, g->plan->slots)
    if (slot.shared && slot.written && slot.holds_pointers)
      attribute_set_text(g->kernel, GPU_ADDS_ANYWHERE, "true");
  g->plan->uses_arena = LLVMGetFirstUse(LLVMGetParam(g->kernel, GPU_ARENA)) != NULL;
  if (g->plan->uses_arena && g->irreversible)
    GPU_REFUSE(g,
               "it %s, which couldn't be undone if its tape or its heap overflowed; pass that memory as an "
               "array of its own",
               g->irreversible);
}

void gpu_generate(gpu_generator *g, LLVMModuleRef module, const char *const entries[3], const char *name) {
  LLVMContextRef context = LLVMGetModuleContext(module);
  g->module = module;
  g->builder = jit_builder(g->pool, module);
  g->word = LLVMInt64TypeInContext(context);
  g->pointer = LLVMPointerTypeInContext(context, 0);
  g->nothing = LLVMVoidTypeInContext(context);
  jit_names kept = {0};
  for (size_t part = 0; part < 3; part++)
    if (entries[part]) VEC_PUSH(g->pool, kept, entries[part]);

  if (!g->plan->on_host) {
    LLVMStripModuleDebugInfo(module);
    gpu_number_failures(g);
  }
  drop_unreached(g, kept);
  gpu_carry_variables(g);
  gpu_build_kernel(g, entries, name);
  drop_unreached(g, (jit_names){.at = &name, .count = 1});
  if (g->plan->on_host) {
    define_atomic_addition(g, AD_ADD_DOUBLE);
    define_atomic_addition(g, AD_ADD_FLOAT);
  } else {
    finish_for_gpu(g);
  }
  jit_dump(module, "kernel");
  const char *fault = jit_verify(g->pool, module);
  if (fault)
    pool_fail(g->pool, ADJIT_INTERNAL_ERROR, "adjit made an invalid kernel for '%s'; please report this: %s",
              g->function, fault);
}
