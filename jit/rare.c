// Each Rust function reaches a panic, and through it most of std's formatting and symbolising. Optimising
// that would take far longer than the derivative does, so what only a `cold noreturn` call leads to is left
// as it is.
#include "base/attributes.h"
#include "jit/passes.h"

static bool has(LLVMValueRef function, const char *name) {
  return attribute_find(function, LLVMAttributeFunctionIndex, name) != NULL;
}

typedef struct {
  pool *pool;
  map seen;
  value_list found;
  bool through_panics;
} search;

static void reach(search *s, LLVMValueRef value) {
  if (!value || !LLVMIsAConstant(value) || map_get(&s->seen, value)) return;
  if (!s->through_panics && LLVMIsAFunction(value) && has(value, "cold") && has(value, "noreturn")) return;
  map_put(s->pool, &s->seen, value, value);
  VEC_PUSH(s->pool, s->found, value);
}

static void reach_operands(search *s, LLVMValueRef user) {
  for (int i = 0; i < LLVMGetNumOperands(user); i++) reach(s, LLVMGetOperand(user, (unsigned)i));
}

bool jit_is_unoptimised(LLVMValueRef function) { return has(function, "optnone"); }

void jit_leave_unoptimised(LLVMValueRef function) {
  LLVMModuleRef module = LLVMGetGlobalParent(function);
  static const char *const conflicting[] = {"alwaysinline", "inlinehint", "minsize", "optdebug", "optsize"};
  for (size_t i = 0; i < COUNT_OF(conflicting); i++)
    LLVMRemoveEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex, attribute_kind(conflicting[i]));
  LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, jit_attribute(module, "noinline", 0));
  LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, jit_attribute(module, "optnone", 0));
}

static jit_names reach_all(search *s, LLVMModuleRef module, jit_names roots) {
  pool *p = s->pool;
  VEC_EACH (name, roots) reach(s, jit_find_global(module, name));
  jit_names names = {0};
  VEC_EACH (value, s->found) {
    value_list body = LLVMIsAFunction(value) ? value_instructions(p, value) : (value_list){0};
    VEC_EACH (instruction, body) reach_operands(s, instruction);
    if (!LLVMIsAFunction(value)) reach_operands(s, value);
    if (LLVMIsAFunction(value) && LLVMHasPersonalityFn(value)) reach(s, LLVMGetPersonalityFn(value));
    if (LLVMIsAGlobalValue(value)) VEC_PUSH(p, names, pool_format(p, "%s", value_name(value)));
  }
  return names;
}

jit_names jit_reached_from(pool *p, LLVMModuleRef module, jit_names roots) {
  return reach_all(&(search){.pool = p, .through_panics = true}, module, roots);
}

jit_names jit_skip_rare_code(pool *p, LLVMModuleRef module, jit_names roots) {
  search s = {.pool = p};
  const jit_names usual = reach_all(&s, module, roots);
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f))
    if (!LLVMIsDeclaration(f) && !map_get(&s.seen, f)) jit_leave_unoptimised(f);
  return usual;
}
