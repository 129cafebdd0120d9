// Finds what the function does to each argument, and so how a launch must treat it.
#include "gpu/generator/generate.h"

#include <llvm-c/Target.h>

static bool is_pointer(LLVMTypeRef type) { return LLVMGetTypeKind(type) == LLVMPointerTypeKind; }

static unsigned element_of(LLVMTypeRef type) {
  if (LLVMGetTypeKind(type) == LLVMVectorTypeKind) type = LLVMGetElementType(type);
  return LLVMGetTypeKind(type) == LLVMDoubleTypeKind ? 8 : LLVMGetTypeKind(type) == LLVMFloatTypeKind ? 4 : 0;
}

static void add_slot(gpu_generator *g, gpu_slot slot) {
  slot.word = g->plan->words;
  g->plan->words += gpu_is_inline(slot) ? gpu_round_up(slot.size, sizeof(uint64_t)) / sizeof(uint64_t) : 2;
  VEC_PUSH(g->pool, g->plan->slots, slot);
}

static void add_value(gpu_generator *g, unsigned i, LLVMTypeRef type, bool active) {
  const bool shared = g->shared[i], summed = active && shared && ad_mode_is_reverse(g->spec->mode);
  const size_t size = gpu_size_of(g, type);
  if (gpu_has_pointers(type))
    GPU_REFUSE(g,
               "parameter %u, counting from 0, is a value with pointers in it; "
               "pass them as parameters of their own",
               i);
  if (summed && !element_of(type))
    GPU_REFUSE(g,
               "the adjoints of shared parameter %u, counting from 0, can't be summed as %s; "
               "use floats or doubles",
               i, jit_type_text(g->pool, type));
  add_slot(g, (gpu_slot){.role = GPU_VALUE, .size = size, .shared = shared});
  if (active)
    add_slot(g, (gpu_slot){.role = GPU_COMPANION,
                           .size = size * g->spec->width,
                           .shared = shared,
                           .written = ad_mode_is_reverse(g->spec->mode),
                           .element = summed ? element_of(type) : 0});
}

// Each of the host's threads sums a plain array's adjoints in a copy of its own. All other sums are atomic.
static void add_memory(gpu_generator *g, unsigned i, ad_pointee pointee, bool active) {
  const bool shared = g->shared[i], summed = active && shared && ad_mode_is_reverse(g->spec->mode);
  gpu_slot slot = {.role = GPU_MEMORY,
                   .shared = shared,
                   .written = pointee.written,
                   .holds_pointers = pointee.contents & AD_HOLDS_POINTER};
  if (shared && (pointee.written || pointee.written_beyond))
    GPU_REFUSE(g,
               "it may write to shared parameter %u, counting from 0, and the items would race; "
               "give each item its own",
               i);
  if (pointee.written_beyond || (active && slot.holds_pointers))
    g->irreversible = pool_format(
        g->pool, "changes memory behind the pointers that parameter %u holds, counting from 0", i);
  add_slot(g, slot);
  slot.role = GPU_SHADOW;
  slot.written |= ad_mode_is_reverse(g->spec->mode);
  slot.element = summed && g->plan->on_host ? pointee.element : 0;
  g->contended[i] = summed && !slot.element;
  if (active) add_slot(g, slot);
}

static void add_result(gpu_generator *g, LLVMTypeRef type) {
  const size_t size = gpu_size_of(g, type);
  if (gpu_has_pointers(type) && (!g->plan->on_host || g->spec->result != AD_CONST))
    GPU_REFUSE(g, "it returns a pointer; write the result to a per-item array");
  if (g->spec->result != AD_CONST)
    add_slot(g, (gpu_slot){.role = GPU_COMPANION,
                           .size = size * g->spec->width,
                           .written = !ad_mode_is_reverse(g->spec->mode)});
  add_slot(g, (gpu_slot){
                  .role = GPU_VALUE, .size = g->spec->result == AD_ACTIVE_ONLY ? 0 : size, .written = true});
}

void gpu_analyse_usage(gpu_generator *g, LLVMValueRef copy) {
  LLVMTypeRef type = LLVMGlobalGetValueType(copy);
  const unsigned count = LLVMCountParamTypes(type);
  LLVMTypeRef *types = POOL_ARRAY(g->pool, LLVMTypeRef, count);
  ad_pointee *pointees = POOL_ARRAY(g->pool, ad_pointee, count);
  LLVMGetParamTypes(type, types);
  g->module = g->analysed = LLVMGetGlobalParent(copy);
  pool_check(g->pool, ad_describe(g->analysed, pool_format(g->pool, "%s", value_name(copy)), pointees));
  for (LLVMValueRef v = LLVMGetFirstGlobal(g->analysed); v; v = LLVMGetNextGlobal(v))
    g->writes_variables |= !LLVMIsGlobalConstant(v);

  g->contended = POOL_ARRAY(g->pool, bool, count);
  g->plan->words = GPU_FIXED_WORDS;
  for (unsigned i = 0; i < count; i++) {
    const bool active = g->spec->parameters[i] != AD_CONST;
    if (is_pointer(types[i]))
      add_memory(g, i, pointees[i], active);
    else
      add_value(g, i, types[i], active);
  }
  add_result(g, LLVMGetReturnType(type));
}
