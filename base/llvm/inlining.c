#include "base/llvm/inlining.h"

#include "base/llvm/attributes.h"

#include <inttypes.h>
#include <string.h>

static const char tag_attribute[] = "adjit-optimised-with";

static bool is_marked(LLVMValueRef function, const char *attribute) {
  return attribute_find(function, LLVMAttributeFunctionIndex, attribute) != NULL;
}

// LLVM's passes infer these, and no front end writes them.
static bool was_optimised(LLVMModuleRef module) {
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f))
    if (LLVMGetUnnamedAddress(f) == LLVMLocalUnnamedAddr || (value_has_body(f) && is_marked(f, "nosync")))
      return true;
  return false;
}

// The tag is FNV-1a of the functions' names, so that it doesn't depend on a path or on what else is linked.
void inlining_tag_module(pool *p, LLVMModuleRef module) {
  if (!was_optimised(module)) return;
  uint64_t hash = UINT64_C(0xcbf29ce484222325);
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f))
    for (const char *c = value_name(f); *c && value_has_body(f); c++)
      hash = (hash ^ (unsigned char)*c) * UINT64_C(0x100000001b3);
  const char *tag = pool_format(p, "%" PRIx64, hash);
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f))
    if (value_has_body(f)) attribute_set_text(f, tag_attribute, tag);
}

bool inlining_was_optimised(LLVMValueRef function) { return attribute_text(function, tag_attribute); }

static bool is_called(LLVMValueRef function) {
  for (LLVMUseRef use = LLVMGetFirstUse(function); use; use = LLVMGetNextUse(use))
    if (value_is_callee(use)) return true;
  return false;
}

// Even without inlining, callers take an argument for the result that equals it, and stop passing one that
// the body ignores.
static bool is_seen_through(LLVMValueRef function) {
  for (unsigned i = 0; i < LLVMCountParams(function); i++) {
    if (attribute_find(function, i + 1, "returned")) return true;
    for (LLVMUseRef use = LLVMGetFirstUse(function); use; use = LLVMGetNextUse(use))
      if (value_is_callee(use) && i < LLVMGetNumArgOperands(LLVMGetUser(use)) &&
          LLVMIsPoison(LLVMGetOperand(LLVMGetUser(use), i)))
        return true;
  }
  return false;
}

// Each module that calls such a function has a body of its own, and drops it once it is inlined.
static bool is_defined_everywhere(LLVMValueRef function) {
  const LLVMLinkage linkage = LLVMGetLinkage(function);
  return linkage == LLVMLinkOnceODRLinkage || linkage == LLVMWeakODRLinkage ||
         linkage == LLVMAvailableExternallyLinkage;
}

value_list inlining_suspects(pool *p, LLVMValueRef function) {
  value_list suspects = {0};
  const LLVMLinkage linkage = LLVMGetLinkage(function);
  if (!value_has_body(function) || linkage == LLVMWeakAnyLinkage || linkage == LLVMLinkOnceAnyLinkage ||
      (is_marked(function, "noinline") && !is_seen_through(function)))
    return suspects;
  const char *own = attribute_text(function, tag_attribute);
  const bool forced = is_marked(function, "alwaysinline") && !is_called(function); // as it is even at -O0
  for (LLVMValueRef f = LLVMGetFirstFunction(LLVMGetGlobalParent(function)); f; f = LLVMGetNextFunction(f)) {
    const char *tag = attribute_text(f, tag_attribute);
    const bool beside = tag && (is_defined_everywhere(function) || (own && strcmp(tag, own) == 0));
    if (f != function && (beside || (forced && is_marked(f, "optnone")))) VEC_PUSH(p, suspects, f);
  }
  return suspects;
}
