// Makes each stub's entries in a copy of the module, and links them back.
#include "ad/enzyme/site.h"
#include "base/llvm/reach.h"

#include "ad/ad.h"
#include "ad/lower/lower.h"
#include "base/llvm/dispose.h"

#include <llvm-c/Comdat.h>
#include <llvm-c/DebugInfo.h>
#include <llvm-c/Linker.h>
#include <string.h>

typedef VEC(const char *) names;

typedef struct {
  marking *m;
  const ad_request *request;
  reach_search reached; // which has also seen the types of calls through pointers
} search;

static void reach_callbacks(search *s, LLVMValueRef call) {
  LLVMTypeRef type = LLVMGetCalledFunctionType(call);
  if (prep_callee(call) || !reach_is_new(&s->reached, type)) return;
  for (LLVMValueRef f = LLVMGetFirstFunction(s->m->p.module); f; f = LLVMGetNextFunction(f))
    if (value_is_shared(f) && LLVMGlobalGetValueType(f) == type) reach_value(&s->reached, f);
}

static void reach_from_function(search *s, LLVMValueRef function) {
  PREP_EACH (instruction, value_instructions(s->m->p.pool, function)) {
    reach_operands(&s->reached, instruction);
    if (value_is_call(instruction)) reach_callbacks(s, instruction);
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

// What is shared is only declared, or the linker would put its prepared form in the original's place.
static void make_private(preparer *p, LLVMValueRef global) {
  LLVMSetComdat(global, NULL);
  if (LLVMIsDeclaration(global)) return;
  const bool shared = value_is_shared(global);
  if (shared && LLVMIsAFunction(global))
    prep_move_body(p, global, "unused", LLVMGlobalGetValueType(global));
  else if (shared)
    LLVMSetInitializer(global, NULL);
  if (shared) LLVMGlobalClearMetadata(global);
  LLVMSetLinkage(global, shared ? LLVMExternalLinkage : LLVMInternalLinkage);
}

// Linking the copy back must repeat nothing that the module has one of.
static void disown(LLVMModuleRef copy) {
  LLVMSetModuleInlineAsm2(copy, "", 0);
  for (LLVMValueRef a = LLVMGetFirstGlobalAlias(copy); a; a = LLVMGetNextGlobalAlias(a)) {
    LLVMReplaceAllUsesWith(a, LLVMAliasGetAliasee(a));
    LLVMSetLinkage(a, LLVMInternalLinkage);
  }
  for (LLVMValueRef g = LLVMGetFirstGlobal(copy), next = NULL; g; g = next) {
    next = LLVMGetNextGlobal(g);
    LLVMSetComdat(g, NULL);
    if (LLVMGetLinkage(g) == LLVMAppendingLinkage) LLVMDeleteGlobal(g);
  }
  for (LLVMValueRef f = LLVMGetFirstFunction(copy); f; f = LLVMGetNextFunction(f)) LLVMSetComdat(f, NULL);
}

static void keep_only_entries(pool *pool, LLVMModuleRef copy, const ad_request *request) {
  preparer p = prep_start(pool, copy);
  for (LLVMValueRef g = LLVMGetFirstGlobal(copy); g; g = LLVMGetNextGlobal(g)) make_private(&p, g);
  for (LLVMValueRef f = LLVMGetFirstFunction(copy); f; f = LLVMGetNextFunction(f)) make_private(&p, f);
  for (size_t part = 0; part < AD_RULE_PARTS; part++)
    if (request->entries[part])
      LLVMSetLinkage(LLVMGetNamedFunction(copy, request->entries[part]), LLVMExternalLinkage);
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

static LLVMValueRef take_entry(marking *m, const char *name) {
  LLVMValueRef entry = LLVMGetNamedFunction(m->p.module, name);
  LLVMSetLinkage(entry, LLVMInternalLinkage);
  return entry;
}

static void build_stub(marking *m, LLVMValueRef stub, const ad_request *request) {
  const bool split = !request->entries[ADJIT_WHOLE];
  if (split) // an rt_split starts with its replay
    LLVMBuildStore(m->p.builder, take_entry(m, request->entries[ADJIT_REPLAY]), LLVMGetLastParam(stub));
  LLVMValueRef entry = take_entry(m, request->entries[split ? ADJIT_RECORD : ADJIT_WHOLE]);
  value_build_return(m->p.builder, ad_call_as_declared(&m->ad, entry, value_parameters(m->p.pool, stub)));
}

static LLVMModuleRef *held_copy(pool *p, LLVMModuleRef module) {
  LLVMModuleRef *holder = module_holder(p);
  *holder = LLVMCloneModule(module);
  return holder;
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
  LLVMModuleRef *holder = held_copy(p, j->original), copy = *holder;
  pool_check(p, ad_differentiate(copy, j->request));
  keep_only_entries(p, copy, j->request);
  LLVMStripModuleDebugInfo(copy);
  *holder = NULL; // the linker's now
  if (LLVMLinkModules2(j->module, copy))
    pool_fail(p, ADJIT_INTERNAL_ERROR, "adjit can't link the derivative of '%s'; please report this",
              j->request->function);
}

static void name_entries(marking *m, ad_request *request, bool split) {
  static const char *const endings[AD_RULE_PARTS] = {"whole", "record", "replay"};
  for (size_t part = 0; part < AD_RULE_PARTS; part++)
    if ((part != ADJIT_WHOLE) == split)
      for (unsigned n = 0; !n || LLVMGetNamedFunction(m->p.module, request->entries[part]); n++)
        request->entries[part] = pool_format(m->p.pool, "%s.%s.%u", request->marker->stub, endings[part], n);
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
  name_entries(m, &request, split);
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
  LLVMModuleRef original = *held_copy(m->p.pool, m->p.module);
  disown(original);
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
