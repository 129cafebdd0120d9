// Whether a function may be run again without anyone being able to tell. Whatever is in doubt is an effect.
#include "ad/memory/memory.h"
#include "base/llvm/attributes.h"
#include "base/text.h"

enum { NOT_ITS_OWN = AD_FOREIGN | AD_GLOBAL | AD_BEHIND_GLOBAL };

// These touch only the call's own memory and threads, or end the process.
static bool is_bookkeeping(LLVMValueRef function) {
  static const char *const prefixes[] = {
      "llvm.stack",        "llvm.prefetch",       "__kmpc_", "omp_get_", "NRT_",
      "numba_fatal_error", "numba_attempt_nocopy"};
  for (size_t i = 0; i < COUNT_OF(prefixes); i++)
    if (text_starts_with(value_name(function), prefixes[i])) return true;
  return false;
}

// A call that never returns is made at most once, as a failure ends all the runs.
static bool is_harmless(LLVMValueRef function) {
  return attribute_never_writes(function) || is_bookkeeping(function) ||
         attribute_text(function, AD_PURE_BY_RULE) ||
         attribute_find(function, LLVMAttributeFunctionIndex, "noreturn");
}

static bool opaque_has_effect(ad_context *ad, ir_inst *inst) {
  if (inst->kind == AD_CALLS_DEFINED || inst->kind == AD_ATOMIC_UPDATE) return false;
  if (inst->kind == AD_CALLS_POINTER) // each function that it is known to reach has a call of its own by now
    return ad_ref_of(ad, inst->operands[inst->count - 1]).node->flags & NOT_ITS_OWN;
  if (inst->kind == AD_CALLS_EXTERNAL && (inst->external->kind == AD_ALLOCATE || inst->external->no_effects))
    return false;
  if (ad_calls_external(inst, AD_RELEASE) || ad_calls_external(inst, AD_REALLOCATE))
    return ad_ref_of(ad, inst->operands[0]).node->flags & NOT_ITS_OWN;
  LLVMValueRef callee = ad_callee_of(inst);
  return callee ? !is_harmless(callee) : LLVMIsACallInst(inst->origin) != NULL;
}

static bool has_effects(ad_context *ad) {
  VEC_EACH (node, ad->memory->graph.nodes)
    if (!node->merged.node && node->flags & AD_WRITTEN && node->flags & (AD_GLOBAL | AD_BEHIND_GLOBAL))
      return true;
  AD_WALK (inst, ad)
    if (inst->op == IR_OPAQUE ? opaque_has_effect(ad, inst)
                              : inst->op == IR_LOAD && inst->flags & IR_SIDE_EFFECT)
      return true;
  return false;
}

static const char note[] = "adjit.effects";

void ad_note_effects(ad_context *ad) {
  if (has_effects(ad)) LLVMGetOrInsertNamedMetadata(ad->module, note, sizeof note - 1);
}

bool ad_described_effects(LLVMModuleRef module) {
  return LLVMGetNamedMetadata(module, note, sizeof note - 1);
}
