// Makes each stub's entries in a copy of the module, and links them back.
#include "ad/enzyme/site.h"
#include "base/llvm/reach.h"

#include "ad/ad.h"
#include "ad/lower/lower.h"
#include "ad/nested.h"
#include "base/llvm/dispose.h"

#include <string.h>

typedef VEC(const char *) names;

typedef struct {
  marking *m;
  const ad_request *request;
  reach_search reached; // which has also seen the types of calls through pointers
} search;

static void reach_from_function(search *s, LLVMValueRef function) {
  PREP_EACH (instruction, value_instructions(s->m->p.pool, function)) {
    reach_operands(&s->reached, instruction);
    PREP_EACH (callback, prep_new_targets(&s->m->p, &s->reached.seen, instruction))
      if (value_is_shared(callback)) reach_value(&s->reached, callback);
  }
  for (const ad_rule *rule = s->request->rules; rule && rule < s->request->rules + s->request->rule_count;
       rule++)
    for (size_t k = 0; k < AD_RULE_PARTS && strcmp(rule->function, ad_key_of(function)) == 0; k++)
      reach_value(&s->reached, ad_find_keyed(s->m->p.module, rule->parts[k]));
}

// By name, as each is replaced in turn.
static names stubs_reached(marking *m, const ad_request *request, value_list roots) {
  search s = {m, request, {.pool = m->p.pool}};
  names stubs = {0};
  VEC_EACH (root, roots) reach_value(&s.reached, root);
  VEC_EACH (value, s.reached.found) {
    if (!LLVMIsAFunction(value))
      reach_operands(&s.reached, value);
    else if (mark_is_stub(value))
      VEC_PUSH(m->p.pool, stubs, pool_format(m->p.pool, "%s", value_name(value)));
    else
      reach_from_function(&s, value);
  }
  return stubs;
}

static void list_active_globals(marking *m, ad_request *request) {
  VEC(ad_active_global) globals = {0};
  for (LLVMValueRef g = LLVMGetFirstGlobal(m->p.module); g; g = LLVMGetNextGlobal(g))
    if (mark_shadow_of(g))
      VEC_PUSH(m->p.pool, globals, ((ad_active_global){value_name(g), value_name(mark_shadow_of(g))}));
  request->active_globals = globals.at;
  request->active_global_count = globals.count;
  if (globals.count && (request->marker->has_later_order || request->marker->shadows > 1))
    pool_fail(
        m->p.pool, ADJIT_NOT_DIFFERENTIABLE,
        "cannot differentiate '%s': the enzyme_shadow of '%s' serves only first derivatives of width 1; "
        "pass the variable as an argument",
        request->function, globals.at[0].name);
}

static void build_stub(marking *m, LLVMValueRef stub, const ad_request *request) {
  const bool split = !request->entries[ADJIT_WHOLE];
  if (split) // an rt_split starts with its replay
    LLVMBuildStore(m->p.builder, ad_nested_entry(m->p.module, request, ADJIT_REPLAY), LLVMGetLastParam(stub));
  LLVMValueRef entry = ad_nested_entry(m->p.module, request, split ? ADJIT_RECORD : ADJIT_WHOLE);
  value_build_return(m->p.builder, ad_call_as_declared(&m->ad, entry, value_parameters(m->p.pool, stub)));
}

typedef struct {
  LLVMModuleRef module, original;
  ad_request *request;
} job;

static void add_entries(pool *p, void *context) {
  const job *j = context;
  for (const ad_marker *outer = j->request->marker->outer; outer; outer = outer->outer)
    if (strcmp(outer->stub, j->request->marker->stub) == 0)
      pool_fail(
          p, ADJIT_NOT_DIFFERENTIABLE,
          "cannot differentiate '%s': it reaches the marker that differentiates it, so its order has no "
          "bound; give each order a function of its own",
          j->request->function);
  ad_link_nested(p, j->module, ad_nested_derivative(p, j->original, j->request), j->request);
}

// Returns how many orders it added. A split derivative's tape outlives the call, so it can't be an inner
// order.
static unsigned resolve(marking *m, LLVMModuleRef original, const char *name, const ad_request *outer,
                        bool nested) {
  const mark_stub stub = mark_read_stub(m, LLVMGetNamedFunction(m->p.module, name));
  const bool split = ad_mode_is_split(stub.spec.mode);
  ad_marker marker = {.stub = name,
                      .outer = outer->marker,
                      .shadows = stub.shadows,
                      .has_later_order = nested && !split,
                      .runtime_activity = stub.runtime_activity};
  ad_request request = {.function = pool_format(m->p.pool, "%s", value_name(stub.function)),
                        .specs = &stub.spec,
                        .order = 1,
                        .rules = outer->rules,
                        .rule_count = outer->rule_count,
                        .disabled = outer->disabled,
                        .identity = 1, // adjit_rt_split_replay has checked the tape
                        .marker = &marker};
  ad_name_nested_entries(m->p.pool, m->p.module, &request);
  list_active_globals(m, &request);
  const adjit_status status = pool_run(add_entries, &(job){m->p.module, original, &request});
  if (!stub.optional || status != ADJIT_NOT_DIFFERENTIABLE) pool_check(m->p.pool, status);

  LLVMValueRef old = LLVMGetNamedFunction(m->p.module, name);
  LLVMValueRef made = prep_start_function(&m->p, "adjit.derivative", LLVMGlobalGetValueType(old));
  if (status == ADJIT_OK)
    build_stub(m, made, &request);
  else
    mark_fail(m, error_message());
  LLVMReplaceAllUsesWith(old, made);
  LLVMDeleteFunction(old);
  return marker.levels;
}

static unsigned resolve_reached(marking *m, const ad_request *request, value_list roots, bool nested) {
  unsigned most = 0;
  const names stubs = stubs_reached(m, request, roots);
  if (!stubs.count) return 0;
  // Each starts from the module as it is now, since one may need another's stub as an inner order.
  LLVMModuleRef original = *module_holder(m->p.pool) = LLVMCloneModule(m->p.module);
  VEC_EACH (name, stubs) {
    const unsigned levels = resolve(m, original, name, request, nested);
    if (nested && levels > most) most = levels;
  }
  return most;
}

unsigned ad_resolve_markers(pool *p, LLVMModuleRef module, const ad_request *request) {
  if (!LLVMGetNamedFunction(module, MARK_UNMADE)) return 0;
  marking m = mark_start(p, module);
  bool nested = false;
  for (size_t i = 0; i < request->order; i++) nested |= request->specs[i].mode != AD_PRIMAL;
  value_list roots = {0};
  VEC_PUSH(p, roots, LLVMGetNamedFunction(module, request->function));
  return resolve_reached(&m, request, roots, nested);
}

void ad_resolve_all_markers(pool *p, LLVMModuleRef module, const ad_request *request) {
  marking m = mark_start(p, module);
  value_list roots = {0};
  PREP_EACH (function, prep_bodies(&m.p))
    if (LLVMGetLinkage(function) != LLVMInternalLinkage) VEC_PUSH(p, roots, function);
  if (LLVMGetNamedFunction(module, MARK_UNMADE)) resolve_reached(&m, request, roots, false);
  ad_define_helpers(&m.ad);
}
