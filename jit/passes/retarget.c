// Which processor each function is compiled for. That decides the registers in which it passes vectors, so a
// caller and its callee must agree.
#include "base/llvm/attributes.h"
#include "jit/llvm/host.h"
#include "jit/passes/passes.h"

#include <llvm-c/Target.h>
#include <string.h>

enum { NARROWEST_REGISTER_BITS = 128 };

static LLVMValueRef function_of(LLVMValueRef instruction) {
  return LLVMGetBasicBlockParent(LLVMGetInstructionParent(instruction));
}

static const char *features_of(LLVMValueRef function) {
  return LLVMIsDeclaration(function) ? NULL : attribute_text(function, "target-features");
}

// The bits of the widest vector in a type, which may be a function's. 0 if it has none.
static uint64_t widest_vector(pool *p, LLVMTargetDataRef layout, LLVMTypeRef type) {
  if (LLVMGetTypeKind(type) == LLVMVectorTypeKind) return LLVMSizeOfTypeInBits(layout, type);
  const unsigned count = LLVMGetNumContainedTypes(type);
  if (!count) return 0;
  LLVMTypeRef *parts = POOL_ARRAY(p, LLVMTypeRef, count);
  LLVMGetSubtypes(type, parts);
  uint64_t widest = 0;
  for (unsigned i = 0; i < count; i++) {
    const uint64_t bits = widest_vector(p, layout, parts[i]);
    if (bits > widest) widest = bits;
  }
  return widest;
}

// 0 unless the call names a function, and not an intrinsic.
static uint64_t widest_passed(pool *p, LLVMValueRef call) {
  LLVMValueRef callee = LLVMIsAFunction(LLVMGetCalledValue(call));
  if (!callee || LLVMGetIntrinsicID(callee)) return 0;
  return widest_vector(p, LLVMGetModuleDataLayout(LLVMGetGlobalParent(callee)),
                       LLVMGetCalledFunctionType(call));
}

// An external function stays as it was compiled, and splits a vector that was too wide for its registers.
static void check_external_call(pool *p, LLVMValueRef call) {
  LLVMValueRef callee = LLVMIsAFunction(LLVMGetCalledValue(call)), caller = function_of(call);
  if (!callee || !LLVMIsDeclaration(callee) || widest_passed(p, call) <= NARROWEST_REGISTER_BITS) return;
  const unsigned theirs = features_of(caller) ? jit_host_register_bits(features_of(caller)) : 0;
  if (!theirs || theirs >= widest_passed(p, call) || theirs >= jit_host_register_bits(jit_host_features()))
    return;
  const char *line = value_place(p, call);
  pool_fail(
      p, ADJIT_INVALID_IR,
      "'%s'%s exchanges a vector with the external function '%s' in parts of %u bits, and this machine's "
      "registers are wider; pass it by pointer, or compile both with -march=native",
      value_name(caller), line ? pool_format(p, " (%s)", line) : "", value_name(callee), theirs);
}

// Where a CPU prefers narrower vectors than it has, a function that states a least legal width passes wider
// ones in parts. Without that attribute it uses whole registers, as libmvec and adjit's own functions do.
static void forget_producer(LLVMValueRef function_or_call) {
  static const char *const stale[] = {"tune-cpu",
                                      "min-legal-vector-width",
                                      "prefer-vector-width",
                                      "vector-function-abi-variant",
                                      "use-soft-float",
                                      "split-stack"};
  for (size_t i = 0; i < COUNT_OF(stale); i++) attribute_drop_text(function_or_call, stale[i]);
}

void jit_retarget(pool *p, LLVMModuleRef module) {
  value_list calls = jit_calls(p, module);
  VEC_EACH (call, calls) {
    check_external_call(p, call);
    forget_producer(call);
  }
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) {
    if (LLVMIsDeclaration(f)) continue;
    attribute_set_text(f, "target-cpu", jit_host_cpu());
    attribute_set_text(f, "target-features", jit_host_features());
    forget_producer(f);
  }
}

// Returns whether `function` had no processor, and now has that of `model`.
static bool follow(LLVMValueRef function, LLVMValueRef model) {
  static const char *const names[] = {"target-cpu", "target-features", "tune-cpu"};
  if (LLVMIsDeclaration(function) || features_of(function) || !attribute_text(model, "target-features"))
    return false;
  for (size_t i = 0; i < COUNT_OF(names); i++)
    if (attribute_text(model, names[i]) && !attribute_text(function, names[i]))
      attribute_set_text(function, names[i], attribute_text(model, names[i]));
  return true;
}

static void follow_wide_vectors(pool *p, LLVMModuleRef module) {
  value_list calls = jit_calls(p, module), wide = {0};
  VEC_EACH (call, calls)
    if (widest_passed(p, call) > NARROWEST_REGISTER_BITS) VEC_PUSH(p, wide, call);
  for (bool changed = true; changed;) {
    changed = false;
    VEC_EACH (call, wide)
      changed |= follow(LLVMGetCalledValue(call), function_of(call)) ||
                 follow(function_of(call), LLVMGetCalledValue(call));
  }
}

// New code is for the processor of a function that it exchanges wide vectors with, and otherwise for that of
// the least demanding of the program's functions.
void jit_follow_target(pool *p, LLVMModuleRef module) {
  follow_wide_vectors(p, module);
  LLVMValueRef model = NULL;
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f))
    if (features_of(f) && (!model || strlen(features_of(f)) < strlen(features_of(model)))) model = f;
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f && model; f = LLVMGetNextFunction(f))
    follow(f, model);
}
