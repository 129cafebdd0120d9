// Reads what a program says of its functions and variables: in variables with Enzyme's names, in annotations,
// and in attributes.
#include "ad/enzyme/site.h"
#include "ad/ir/maths.h"
#include "base/llvm/attributes.h"
#include "base/text.h"

#include <string.h>

typedef struct {
  marking *m;
  ad_rules rules;
  LLVMValueRef source; // the variable that is being read
  value_list items;    // of its initialiser
} registry;

static _Noreturn void refuse(const registry *r, const char *fault) {
  pool_fail(r->m->p.pool, ADJIT_NOT_DIFFERENTIABLE, "cannot resolve %s: %s", value_name(r->source), fault);
}

static void flatten(pool *p, value_list *items, LLVMValueRef constant) {
  if (!LLVMIsAConstantArray(constant) && !LLVMIsAConstantStruct(constant)) {
    VEC_PUSH(p, *items, mark_bare(constant));
    return;
  }
  for (int i = 0; i < LLVMGetNumOperands(constant); i++)
    flatten(p, items, LLVMGetOperand(constant, (unsigned)i));
}

static LLVMValueRef function_at(const registry *r, size_t i) {
  if (i >= r->items.count || !LLVMIsAFunction(r->items.at[i]))
    refuse(r, pool_format(r->m->p.pool, "its item %zu must be a function", i + 1));
  return r->items.at[i];
}

const char *mark_keep(marking *m, LLVMValueRef function) {
  const char *key = pool_format(m->p.pool, "%s", ad_key_of(function));
  ad_set_key(function, key);
  attribute_unmark(function, "alwaysinline");
  return key;
}

static void add(registry *r, LLVMValueRef function, ad_rule rule) {
  ad_suspect_inlining(r->m->p.pool, function, &rule);
  rule.function = mark_keep(r->m, function);
  rule.type = value_type_text(r->m->p.pool, LLVMGlobalGetValueType(function));
  VEC_PUSH(r->m->p.pool, r->rules, rule);
}

static void add_rule(registry *r, ad_mode mode) {
  const bool split = mode != AD_FORWARD;
  LLVMValueRef function = function_at(r, 0);
  if (r->items.count > 2U + split && !LLVMIsNull(r->items.at[2 + split]))
    refuse(r, "adjit doesn't have options after the functions, such as byref; remove them");
  add(r, function,
      mark_adapt_rule(r->m, function, split ? function_at(r, 1) : NULL, function_at(r, 1 + split), mode));
}

static void read_gradient(registry *r) { add_rule(r, AD_REVERSE_SPLIT); }
static void read_derivative(registry *r) { add_rule(r, AD_FORWARD); }
static void read_split_derivative(registry *r) { add_rule(r, AD_FORWARD_SPLIT); }

static void make_inactive(registry *r, LLVMValueRef global) {
  if (LLVMIsAFunction(global)) add(r, global, (ad_rule){.kind = AD_TRUSTED});
  if (LLVMIsAGlobalVariable(global)) mark_stop_accesses(r->m, global);
}

static void read_inactive(registry *r) {
  VEC_EACH (item, r->items) make_inactive(r, item);
}

// Its callers get its own value, with the other's derivative.
static void make_like(registry *r, LLVMValueRef function, const char *name) {
  marking *m = r->m;
  LLVMTypeRef type = LLVMGlobalGetValueType(function), result = LLVMGetReturnType(type);
  if (!ir_is_float(result) || strcmp(name, value_name(function)) == 0) return; // its body says the same
  const ad_math *row = ad_math_named(name, strlen(name));
  if (!row && *name) row = ad_math_named(name, strlen(name) - 1);
  const unsigned count = LLVMCountParams(function);
  if (!row || row->opcode || strlen(row->operands) != count)
    refuse(r, pool_format(m->p.pool, "adjit knows no function '%s' with the parameters of '%s'", name,
                          value_name(function)));
  LLVMValueRef like =
      prep_start_function(&m->p, pool_format(m->p.pool, "%s.like", value_name(function)), type);
  PREP_EACH (call, value_users(m->p.pool, function))
    for (unsigned i = 0; LLVMIsAInstruction(call) && i < (unsigned)LLVMGetNumOperands(call); i++)
      if (LLVMGetOperand(call, i) == function) LLVMSetOperand(call, i, like);
  LLVMSetFunctionCallConv(like, LLVMGetFunctionCallConv(function));
  LLVMValueRef *arguments = value_parameters(m->p.pool, like);
  LLVMValueRef own = ad_call_as_declared(&m->ad, function, arguments);
  value_build_return(m->p.builder,
                     ad_call_pure(&m->ad, "adjit_value_of", result,
                                  AD_VALUES(own, ad_call_pure(&m->ad, row->name, result, count, arguments))));
  make_inactive(r, function);
}

static void read_function_like(registry *r) {
  make_like(r, function_at(r, 0), r->items.count > 1 ? value_text(r->m->p.pool, r->items.at[1], "") : "");
}

// The items are the allocator, the number of its size, the deallocator's arguments and the deallocator. Where
// a pair has another shape than adjit's allocators do, its bodies are differentiated as any others.
static void read_allocator(registry *r) {
  LLVMValueRef allocate = function_at(r, 0);
  LLVMValueRef release = r->items.count > 3 ? LLVMIsAFunction(r->items.at[3]) : NULL;
  LLVMValueRef number = r->items.count > 1 ? LLVMIsAConstantInt(r->items.at[1]) : NULL;
  const uint64_t size = number ? LLVMConstIntGetZExtValue(number) : 0;
  if (!ad_can_allocate(allocate, size) || (release && !ad_can_deallocate(release))) return;
  add(r, allocate, (ad_rule){.kind = AD_ALLOCATE, .size_parameter = (unsigned)size});
  if (release) add(r, release, (ad_rule){.kind = AD_RELEASE});
}

// Those with no reader are hints that adjit doesn't need.
static const struct {
  const char *name;
  void (*read)(registry *);
} registrations[] = {{"__enzyme_register_gradient", read_gradient},
                     {"__enzyme_register_derivative", read_derivative},
                     {"__enzyme_register_splitderivative", read_split_derivative},
                     {"__enzyme_inactive", read_inactive},
                     {"__enzyme_function_like", read_function_like},
                     {"__enzyme_allocation_like", read_allocator},
                     {"__enzyme_nofree", NULL},
                     {"__enzyme_notypeanalysis", NULL},
                     {"__enzyme_shouldrecompute", NULL}};

static void read_variable(registry *r, LLVMValueRef variable) {
  const char *name = value_name(variable);
  if (LLVMIsDeclaration(variable) || !strstr(name, "__enzyme_") || text_starts_with(name, "_ZGV")) return;
  *r = (registry){.m = r->m, .rules = r->rules, .source = variable};
  flatten(r->m->p.pool, &r->items, LLVMGetInitializer(variable));
  if (!r->items.count) return;
  size_t i = 0;
  while (i < COUNT_OF(registrations) && !strstr(name, registrations[i].name)) i++;
  if (i == COUNT_OF(registrations) && LLVMIsAFunction(r->items.at[0]))
    refuse(r, "adjit doesn't have this marker; docs/enzyme.md lists those that it has");
  if (i == COUNT_OF(registrations)) return;
  if (registrations[i].read && LLVMIsNull(r->items.at[0]))
    refuse(r, "it is empty, or is filled only when the program runs; give it a constant initialiser");
  // No longer is a function's address taken for this.
  LLVMSetInitializer(variable, LLVMConstNull(LLVMGlobalGetValueType(variable)));
  if (registrations[i].read) registrations[i].read(r);
}

static const char like_annotation[] = "enzyme_function_like=";

typedef struct {
  LLVMValueRef global;
  const char *text;
} annotation;
typedef VEC(annotation) annotations;

// `enzyme_inactive_noblock` says so too.
static bool says_inactive(const char *text) { return text_starts_with(text, "enzyme_inactive"); }

// Those that change a derivative, with the attributes and metadata that mean the same.
static annotations annotations_of(pool *p, LLVMModuleRef module) {
  annotations found = {0};
  LLVMValueRef variable = LLVMGetNamedGlobal(module, "llvm.global.annotations");
  LLVMValueRef list = variable ? LLVMGetInitializer(variable) : NULL;
  for (int i = 0; list && i < LLVMGetNumOperands(list); i++) {
    LLVMValueRef item = LLVMGetOperand(list, (unsigned)i);
    const char *text = LLVMGetNumOperands(item) < 2 ? "" : value_text(p, LLVMGetOperand(item, 1), "");
    if (says_inactive(text) || text_starts_with(text, like_annotation))
      VEC_PUSH(p, found, ((annotation){LLVMGetOperand(item, 0), text}));
  }
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) {
    if (attribute_text(f, "enzyme_inactive") || attribute_text(f, "enzyme_inactive_noblock") ||
        mark_metadata(f, "enzyme_inactive"))
      VEC_PUSH(p, found, ((annotation){f, "enzyme_inactive"}));
    if (attribute_text(f, "enzyme_math"))
      VEC_PUSH(p, found,
               ((annotation){f, pool_format(p, "%s%s", like_annotation, attribute_text(f, "enzyme_math"))}));
  }
  for (LLVMValueRef g = LLVMGetFirstGlobal(module); g; g = LLVMGetNextGlobal(g))
    if (mark_metadata(g, "enzyme_inactive")) VEC_PUSH(p, found, ((annotation){g, "enzyme_inactive"}));
  return found;
}

bool mark_has_attributes(pool *p, LLVMModuleRef module) { return annotations_of(p, module).count; }

// In IR, a function may name its derivatives in metadata.
static void read_metadata(registry *r, LLVMValueRef function) {
  static const struct {
    const char *augmented, *derivative;
    ad_mode mode;
  } forms[] = {{NULL, "enzyme_derivative", AD_FORWARD},
               {"enzyme_augment", "enzyme_gradient", AD_REVERSE_SPLIT},
               {"enzyme_augment", "enzyme_splitderivative", AD_FORWARD_SPLIT}};
  for (size_t i = 0; i < COUNT_OF(forms); i++) {
    if (!mark_metadata(function, forms[i].derivative)) continue;
    *r = (registry){.m = r->m, .rules = r->rules, .source = function};
    VEC_PUSH(r->m->p.pool, r->items, function);
    if (forms[i].augmented) VEC_PUSH(r->m->p.pool, r->items, mark_named_by(function, forms[i].augmented));
    VEC_PUSH(r->m->p.pool, r->items, mark_named_by(function, forms[i].derivative));
    add_rule(r, forms[i].mode);
  }
}

ad_rules mark_read_registrations(marking *m) {
  registry r = {.m = m};
  for (LLVMValueRef g = LLVMGetFirstGlobal(m->p.module); g; g = LLVMGetNextGlobal(g)) read_variable(&r, g);
  PREP_EACH (a, annotations_of(m->p.pool, m->p.module)) {
    r.source = a.global;
    if (says_inactive(a.text))
      make_inactive(&r, a.global);
    else if (LLVMIsAFunction(a.global))
      make_like(&r, a.global, a.text + strlen(like_annotation));
  }
  for (LLVMValueRef f = LLVMGetFirstFunction(m->p.module); f; f = LLVMGetNextFunction(f)) {
    read_metadata(&r, f);
    mark_stop_inactive_values(m, f);
  }
  return r.rules;
}
