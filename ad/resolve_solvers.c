// Expands each marker of an implicit function into its model, and makes the derivatives that the model calls.
#include "ad/ad.h"
#include "ad/explain/explain.h"
#include "ad/nested.h"
#include "ad/pipeline.h"
#include "ad/solvers/solvers.h"
#include "base/llvm/attributes.h"
#include "base/llvm/reach.h"

#include <string.h>

typedef struct {
  marking m;
  ad_request *request;
  solver_plan plan;
  bool has_custom_rules;
} resolver;

// The derivatives of the user's function in x, as ad/models/solvers.c declares them.
static const struct derivative {
  ad_mode mode;
  const char *hooks[AD_RULE_PARTS]; // by adjit_part
} derivatives[] = {
    {AD_FORWARD, {SOLVER_HOOK "scalar_tangent"}},
    {AD_FORWARD, {SOLVER_HOOK "tangent"}},
    {AD_FORWARD_SPLIT, {NULL, SOLVER_HOOK "record_tangent", SOLVER_HOOK "replay_tangent"}},
    {AD_REVERSE_SPLIT, {NULL, SOLVER_HOOK "record_adjoint", SOLVER_HOOK "replay_adjoint"}},
};

static LLVMValueRef used_function(LLVMModuleRef module, const char *name) {
  LLVMValueRef function = name ? LLVMGetNamedFunction(module, name) : NULL;
  return function && LLVMGetFirstUse(function) ? function : NULL;
}

typedef struct {
  LLVMModuleRef module;
  const char *const *hooks;
  ad_request request;
} job;

// An entry that takes a tape of its own must stay apart from its body, as it would in the finished module.
static void keep_apart(pool *p, LLVMValueRef entry) {
  PREP_EACH (call, value_instructions(p, entry))
    if (LLVMIsAInvokeInst(call) && prep_callee(call)) attribute_set_text(prep_callee(call), AD_OPAQUE, "");
  attribute_set_text(entry, AD_OPAQUE, "");
}

// On the current tape, the shadows that are found by address are the enclosing derivative's.
static void link_derivative(pool *p, void *context) {
  job *j = context;
  ad_name_nested_entries(p, j->module, &j->request);
  LLVMModuleRef *copy = ad_nested_derivative(p, j->module, &j->request);
  const bool is_finished = !j->request.marker->has_later_order;
  if (!is_finished && used_function(*copy, "adjit_rt_find_shadow"))
    pool_fail(p, ADJIT_NOT_DIFFERENTIABLE, "active values are stored behind a global variable's pointer");
  ad_link_nested(p, j->module, copy, &j->request);
  for (adjit_part part = ADJIT_WHOLE; part <= ADJIT_REPLAY; part++)
    if (j->request.entries[part]) {
      LLVMValueRef entry = ad_nested_entry(j->module, &j->request, part);
      LLVMValueRef hook = LLVMGetNamedFunction(j->module, j->hooks[part]);
      if (is_finished) keep_apart(p, entry);
      if (hook) LLVMReplaceAllUsesWith(hook, entry);
    }
}

static bool is_for_gpu(const ad_request *request) { return request->map && request->map->on_gpu; }

// A replay that undoes stores would need an entry to redo them, and facts about aliases wouldn't survive
// inlining.
static adjit_status try_derivative(resolver *r, const solver_site *site, const struct derivative *wanted,
                                   bool is_finished) {
  static const ad_activity of_scalar[] = {AD_ACTIVE, AD_CONST},
                           of_vector[] = {AD_CONST, AD_ACTIVE, AD_ACTIVE, AD_CONST};
  const bool is_scalar = solver_is_scalar(site);
  const ad_spec spec = {wanted->mode, r->plan.lanes, is_scalar ? of_scalar : of_vector,
                        is_scalar ? AD_ACTIVE : AD_CONST};
  const char *name = pool_format(r->m.p.pool, "%s", value_name(site->function));
  ad_marker marker = {.stub = name, .shadows = 1, .has_later_order = !is_finished};
  job j = {r->m.p.module,
           wanted->hooks,
           {.function = name,
            .specs = &spec,
            .order = 1,
            .rules = r->request->rules,
            .rule_count = r->request->rule_count,
            .disabled = r->request->disabled | AD_RESTORE | AD_ALIAS_FACTS,
            .marker = &marker}};
  return pool_run(link_derivative, &j);
}

// An inner order runs on the current tape and on any device, and can be differentiated again, as an
// extremum's slope is. A finished entry costs more to enter, but has all the optimisations, and shadows for
// scratch memory.
static adjit_status add_derivative(resolver *r, const solver_site *site, const struct derivative *wanted) {
  const bool may_finish =
      wanted->mode == AD_FORWARD && !is_for_gpu(r->request) && !strstr(site->marker->name, "extremum");
  const bool is_finished = may_finish && !solver_is_scalar(site);
  const adjit_status status = try_derivative(r, site, wanted, is_finished);
  if (status != ADJIT_NOT_DIFFERENTIABLE || !may_finish || is_finished) return status;
  return try_derivative(r, site, wanted, true);
}

static const char *cause_of_refusal(resolver *r, const char *function) {
  if (strstr(error_message(), "active values are stored"))
    return pool_format(
        r->m.p.pool,
        "'%s' keeps values that depend on the unknowns in memory that it didn't allocate, and reads "
        "them back; give it local arrays, or blocks from malloc, for its scratch work",
        function);
  return pool_format(r->m.p.pool, "it needs a derivative of '%s', but adjit %s", function, error_message());
}

// A custom rule may serve only its own width.
static unsigned count_lanes(const resolver *r, const solver_site *site) {
  const unsigned most = is_for_gpu(r->request) ? 4 : 32;
  if (solver_is_scalar(site) || site->marker->method != SOLVER_DENSE || r->has_custom_rules) return 1;
  LLVMValueRef count = LLVMIsAConstantInt(LLVMGetOperand(site->call, 0));
  const uint64_t unknowns = count ? LLVMConstIntGetZExtValue(count) : 0;
  return unknowns && unknowns < most ? (unsigned)unknowns : most;
}

// A guess is explained where it is made, and an extremum's root of the slope with the extremum.
static bool is_ours(const solver_site *site) {
  return site->marker->is_guess || strstr(value_name(prep_function_of(site->call)), "adjit_extremum.site");
}

static void explain(resolver *r, const solver_site *site) {
  static const char *const methods[] = {[SOLVER_DENSE] = "a dense LU",
                                        [SOLVER_OWN] = "the linear solver that is given",
                                        [SOLVER_ITERATIVE] = "iterating"};
  pool *p = r->m.p.pool;
  const char *subject = pool_format(p, "the %s of '%s'", site->marker->finds, value_name(site->function));
  const char *reason = "its derivative is implicit, and the solver's steps have none";
  if (!solver_is_scalar(site))
    reason = pool_format(p, "%s; the linear system is solved by %s", reason, methods[site->marker->method]);
  ad_remark(&r->m.ad, site->call, ADJIT_TOPIC_ACTIVE, subject, reason, 0);
}

static void expand(resolver *r, const solver_site *site) {
  const error_copy earlier = error_save();
  if (r->request->explanation && !is_ours(site)) explain(r, site);
  r->plan.lanes = count_lanes(r, site);
  solver_instantiate(&r->m, r->request, site, r->plan);
  adjit_status status = ADJIT_OK;
  for (const struct derivative *d = derivatives; !status && d < derivatives + COUNT_OF(derivatives); d++)
    if (used_function(r->m.p.module, d->hooks[ad_mode_is_split(d->mode) ? ADJIT_RECORD : ADJIT_WHOLE]))
      status = add_derivative(r, site, d);
  if (status != ADJIT_NOT_DIFFERENTIABLE)
    pool_check(r->m.p.pool, status);
  else if (site->marker->is_guess)
    prep_replace(site->call, LLVMGetOperand(site->call, 0));
  else
    pool_fail(r->m.p.pool, status, "%s",
              solver_message(&r->m, r->request, site, cause_of_refusal(r, value_name(site->function))));
  error_restore(&earlier);
}

static bool holds_a_site(resolver *r, const solver_site *outer, solver_sites sites) {
  reach_search search = {.pool = r->m.p.pool};
  reach_value(&search, outer->function);
  reach_all(&search);
  VEC_EACH (site, sites)
    if (map_get(&search.seen, prep_function_of(site.call))) return true;
  return false;
}

// A residual's own sites come first, as its derivative needs them. Expanding a site may leave another.
static void expand_all(resolver *r, solver_sites sites) {
  for (; sites.count; sites = solver_find_sites(&r->m, r->request)) {
    size_t next = 0;
    while (next < sites.count && holds_a_site(r, &sites.at[next], sites)) next++;
    if (next == sites.count)
      pool_fail(r->m.p.pool, ADJIT_NOT_DIFFERENTIABLE, "%s",
                solver_message(&r->m, r->request, sites.at,
                               "the residual reaches this call again, so the nesting has no bound; give each "
                               "level a function of its own"));
    expand(r, &sites.at[next]);
  }
}

// Where other derivatives are nested in this one, or it in them, any mode may meet a site.
static solver_plan plan_for(resolver *r, solver_sites sites) {
  const ad_request *request = r->request;
  const bool has_markers = LLVMGetNamedFunction(r->m.p.module, MARK_UNMADE) != NULL;
  bool any_mode = has_markers || (request->marker && request->marker->has_later_order);
  VEC_EACH (site, sites) any_mode |= holds_a_site(r, &site, sites);
  bool has_replay = any_mode, is_reverse = any_mode;
  for (size_t i = 0; i < request->order; i++) {
    has_replay |= request->specs[i].mode != AD_FORWARD && request->specs[i].mode != AD_PRIMAL;
    is_reverse |= ad_mode_is_reverse(request->specs[i].mode);
  }
  return (solver_plan){.uses_tape = has_replay || is_for_gpu(request),
                       .rewinds = !has_markers,
                       .records_tangents = has_replay && (any_mode || request->order > 1 || !is_reverse),
                       .records_adjoints = is_reverse};
}

static resolver start(pool *p, LLVMModuleRef module, ad_request *request) {
  resolver r = {.m = mark_start(p, module), .request = request};
  r.m.ad.request = request;
  for (size_t i = 0; i < request->rule_count; i++) r.has_custom_rules |= request->rules[i].kind == AD_RULED;
  return r;
}

unsigned ad_resolve_solvers(pool *p, LLVMModuleRef module, ad_request *request) {
  bool differentiates = false;
  for (size_t i = 0; i < request->order; i++) differentiates |= request->specs[i].mode != AD_PRIMAL;
  if (!differentiates) return 0;
  resolver r = start(p, module, request);
  const solver_sites sites = solver_find_sites(&r.m, request);
  r.plan = plan_for(&r, sites);
  expand_all(&r, sites);
  bool has_inner_replay = false; // which wipes the pointers from shadows of its own level
  VEC_EACH (site, sites) has_inner_replay |= site.marker->method == SOLVER_ITERATIVE && r.plan.uses_tape;
  return has_inner_replay;
}

// Only scalars are found this way, which add no rules to the request.
bool ad_resolve_brackets(ad_context *ad) {
  if (ad->spec != ad->request->specs || !ad->request->order || !solver_correct_brackets(ad)) return false;
  ad_request request = *ad->request;
  request.function = pool_format(ad->pool, "%s", value_name(ad->source));
  resolver r = start(ad->pool, ad->module, &request);
  const solver_sites sites = solver_find_sites(&r.m, &request);
  r.plan = plan_for(&r, sites);
  r.plan.is_raised = true;
  r.plan.has_later_order = ad->has_later_order;
  expand_all(&r, sites);
  return true;
}
