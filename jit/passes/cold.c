// Each Rust function reaches a panic, and through it most of std's formatting and symbolising. Optimising
// that would take far longer than the derivative does, so what only a `cold noreturn` call leads to is left
// as it is.
#include "base/llvm/attributes.h"
#include "base/llvm/reach.h"
#include "jit/passes/passes.h"

static bool has(LLVMValueRef function, const char *name) {
  return attribute_find(function, LLVMAttributeFunctionIndex, name) != NULL;
}

static bool is_panic(LLVMValueRef value) {
  return LLVMIsAFunction(value) && has(value, "cold") && has(value, "noreturn");
}

bool jit_is_unoptimised(LLVMValueRef function) { return has(function, "optnone"); }

void jit_leave_unoptimised(LLVMValueRef function) {
  static const char *const conflicting[] = {"alwaysinline", "inlinehint", "minsize", "optdebug", "optsize"};
  for (size_t i = 0; i < COUNT_OF(conflicting); i++) attribute_unmark(function, conflicting[i]);
  attribute_mark(function, "noinline");
  attribute_mark(function, "optnone");
}

static jit_names names_reached(reach_search *s, LLVMModuleRef module, jit_names roots) {
  VEC_EACH (name, roots) reach_value(s, jit_find_global(module, name));
  reach_all(s);
  jit_names names = {0};
  VEC_EACH (value, s->found)
    if (LLVMIsAGlobalValue(value)) VEC_PUSH(s->pool, names, pool_format(s->pool, "%s", value_name(value)));
  return names;
}

jit_names jit_reached_from(pool *p, LLVMModuleRef module, jit_names roots) {
  return names_reached(&(reach_search){.pool = p}, module, roots);
}

jit_names jit_skip_cold_code(pool *p, LLVMModuleRef module, jit_names roots) {
  reach_search s = {.pool = p, .skips = is_panic};
  const jit_names hot = names_reached(&s, module, roots);
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f))
    if (!LLVMIsDeclaration(f) && !map_get(&s.seen, f)) jit_leave_unoptimised(f);
  return hot;
}
