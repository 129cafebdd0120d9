// A marker's function and annotations may reach it through variables, wrappers, templates and lambdas. This
// inlines and simplifies around each marker that can't be read, and leaves the rest of the program alone.
#include "ad/enzyme/site.h"
#include "base/llvm/attributes.h"

enum { MAX_ROUNDS = 16, SMALL = 200 }; // the latter in instructions, before any optimisation

// An annotation's value says nothing, so its address stands in: a constant, which nothing can overwrite.
static void fix_loads(marking *m, LLVMValueRef address, map *seen) {
  if (!prep_is_new(&m->p, seen, address)) return;
  PREP_EACH (user, value_users(m->p.pool, address)) {
    LLVMTypeRef type = LLVMTypeOf(user);
    if (ir_is_pointer(type) && mark_choices_of(m, user).count) fix_loads(m, user, seen);
    if (!LLVMIsALoadInst(user) || !(ir_is_integer(type) || ir_is_pointer(type))) continue;
    prep_before(&m->p, user);
    prep_replace(user, mark_convert(m, address, type));
  }
}

static void fix_annotations(marking *m) {
  map seen = {0};
  for (LLVMValueRef g = LLVMGetFirstGlobal(m->p.module); g; g = LLVMGetNextGlobal(g)) {
    const mark_word word = mark_word_of(m, g, NULL);
    if (word != WORD_NONE && word != WORD_UNKNOWN && !*value_text(m->p.pool, g, "")) fix_loads(m, g, &seen);
  }
}

static bool is_readable(marking *m, LLVMValueRef site) {
  if (mark_kind_of(LLVMGetCalledValue(site)) < MARK_AUTODIFF) return true;
  LLVMValueRef function = mark_named_function(site);
  return function && !mark_parse(m, site, function).fault;
}

// The functions in which some marker can't be read.
static value_list obscure_functions(marking *m) {
  fix_annotations(m);
  value_list functions = {0};
  map seen = {0};
  PREP_EACH (site, mark_sites(m)) {
    LLVMValueRef function = prep_function_of(site);
    if (!is_readable(m, site) && prep_is_new(&m->p, &seen, function))
      VEC_PUSH(m->p.pool, functions, function);
  }
  return functions;
}

static void simplify(marking *m, value_list functions) {
  VEC_EACH (function, functions) {
    attribute_unmark(function, "optnone");
    prep_run(&m->p, function, "sroa,early-cse<memssa>,instsimplify,sroa");
  }
}

static bool ask_to_inline(LLVMValueRef call) {
  LLVMValueRef callee = prep_callee(call);
  if (LLVMIsDeclaration(callee) || LLVMGetLinkage(callee) == LLVMWeakAnyLinkage ||
      mark_kind_of(callee) != MARK_NONE || attribute_text(callee, ad_key_attribute) ||
      callee == prep_function_of(call))
    return false;
  attribute_unmark(call, "noinline");
  attribute_mark(call, "alwaysinline");
  return true;
}

static bool open_surroundings(marking *m, LLVMValueRef function) {
  bool any = false;
  PREP_EACH (call, prep_calls_of(&m->p, function)) any |= ask_to_inline(call);
  PREP_EACH (call, value_instructions(m->p.pool, function))
    if (prep_callee(call) && value_instructions(m->p.pool, prep_callee(call)).count <= SMALL)
      any |= ask_to_inline(call);
  return any;
}

void mark_expose_in(marking *m, value_list (*obscure)(marking *)) {
  for (unsigned round = 0; round < MAX_ROUNDS; round++) {
    simplify(m, obscure(m));
    bool any = false;
    PREP_EACH (function, obscure(m)) any |= open_surroundings(m, function);
    if (!any) return;
    prep_run(&m->p, NULL, "always-inline");
  }
}

void mark_expose(marking *m) { mark_expose_in(m, obscure_functions); }
