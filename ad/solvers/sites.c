// Finds the calls of the implicit functions' markers, and reads their arguments.
#include "ad/catalogue/sealed.h"
#include "ad/solvers/solvers.h"
#include "base/llvm/reach.h"

#include <string.h>

// clang-format off
static const solver_marker markers[] = {
  {"adjit_root",               "adjit_root",               "root",        .parameters = "dGpd"},
  {"adjit_extremum",           "adjit_extremum",           "extremum",    .parameters = "dGpd"},
  {"adjit_solve",              "adjit_solve",              "root",        SOLVER_DENSE,     .parameters = "zpSRpd"},
  {"adjit_fixed_point",        "adjit_solve",              "fixed point", SOLVER_ITERATIVE, .parameters = "zpSRpd"},
  {"adjit_solve_with",         "adjit_solve_with",         "root",        SOLVER_OWN,       .parameters = "zpSRpdzFB"},
  {"adjit_bracketed_root",     "adjit_bracketed_root",     "root",        .is_guess = true, .parameters = "dGpdp"},
  {"adjit_bracketed_extremum", "adjit_bracketed_extremum", "extremum",    .is_guess = true, .parameters = "dGpdp"},
};

// A function that takes a double first also returns one, and any other returns nothing. An `i` is an int.
static const struct {
  char letter;
  const char *parameters, *declaration;
  size_t member;
} callbacks[] = {
  {'G', "dp",   "double (double x, void *data)",                            offsetof(solver_site, function)},
  {'R', "zppp", "void (size_t n, const double *x, double *y, void *data)",  offsetof(solver_site, function)},
  {'S', "zpp",  "void (size_t n, double *x, void *data)",                   offsetof(solver_site, solver)},
  {'F', "zppp", "void (size_t n, const double *x, double *factors, void *data)", offsetof(solver_site, factor)},
  {'B', "zppi", "void (size_t n, const double *factors, double *b, int transposed)", offsetof(solver_site, substitute)},
};
// clang-format on

static LLVMTypeRef type_of(marking *m, const char *letters) {
  const unsigned count = (unsigned)strlen(letters);
  LLVMTypeRef *types = POOL_ARRAY(m->p.pool, LLVMTypeRef, count);
  for (unsigned i = 0; i < count; i++)
    types[i] = letters[i] == 'd'   ? m->ad.f64
               : letters[i] == 'z' ? m->ad.i64
               : letters[i] == 'i' ? m->ad.i32
                                   : m->ad.pointer;
  return LLVMFunctionType(*letters == 'd' ? m->ad.f64 : LLVMVoidTypeInContext(m->ad.llvm), types, count,
                          false);
}

const char *solver_message(marking *m, const ad_request *request, const solver_site *site,
                           const char *cause) {
  const char *line = value_place(m->p.pool, site->call);
  return pool_format(m->p.pool, "cannot differentiate '%s'%s%s, in its call of %s: %s", request->function,
                     line ? " at " : "", line ? line : "", site->marker->name, cause);
}

static solver_sites calls_of_markers(marking *m) {
  solver_sites sites = {0};
  for (const solver_marker *marker = markers; marker < markers + COUNT_OF(markers); marker++) {
    LLVMValueRef function = LLVMGetNamedFunction(m->p.module, marker->name);
    if (!function) continue;
    ad_set_key(function,
               marker->name); // the program may have its own, for native runs, which mustn't be inlined
    PREP_EACH (call, value_users(m->p.pool, function))
      if (value_is_call(call) && LLVMGetCalledValue(call) == function)
        VEC_PUSH(m->p.pool, sites, ((solver_site){.call = call, .marker = marker}));
  }
  return sites;
}

// Returns what is wrong, or null.
static const char *read_arguments(marking *m, solver_site *site) {
  const char *letters = site->marker->parameters;
  if (LLVMGetCalledFunctionType(site->call) != type_of(m, letters))
    return "the marker is declared with other types than adjit.h gives it; declare it as there";
  for (size_t k = 0; k < COUNT_OF(callbacks); k++) {
    const char *letter = strchr(letters, callbacks[k].letter);
    if (!letter) continue;
    const unsigned index = (unsigned)(letter - letters);
    LLVMValueRef given = LLVMGetOperand(site->call, index);
    if (LLVMIsAGlobalAlias(given)) given = LLVMAliasGetAliasee(given);
    if (*letter == 'S' && LLVMIsAConstantPointerNull(given)) continue;
    if (!LLVMIsAFunction(given))
      return pool_format(
          m->p.pool, "only the run can tell which function argument %u is; name it in the call", index + 1);
    if (LLVMGlobalGetValueType(given) != type_of(m, callbacks[k].parameters))
      return pool_format(m->p.pool, "'%s' has the wrong type for argument %u; declare it as %s",
                         value_name(given), index + 1, callbacks[k].declaration);
    *(LLVMValueRef *)((char *)site + callbacks[k].member) = given;
  }
  return NULL;
}

static value_list obscure_functions(marking *m) {
  value_list functions = {0};
  map seen = {0};
  PREP_EACH (site, calls_of_markers(m))
    if (read_arguments(m, &site) && prep_is_new(&m->p, &seen, prep_function_of(site.call)))
      VEC_PUSH(m->p.pool, functions, prep_function_of(site.call));
  return functions;
}

// A function that has a key isn't inlined on the way to a marker.
static void keep_ruled_functions(marking *m, const ad_request *request) {
  for (size_t i = 0; i < request->rule_count; i++) {
    LLVMValueRef function = ad_find_keyed(m->p.module, request->rules[i].function);
    if (function) ad_set_key(function, request->rules[i].function);
  }
}

static bool calls_through_pointer(marking *m, value_list reached) {
  VEC_EACH (value, reached)
    if (value_has_body(value))
      PREP_EACH (call, value_instructions(m->p.pool, value))
        if (value_is_call(call) && !LLVMIsAConstant(LLVMGetCalledValue(call))) return true;
  return false;
}

// The module may hold others: a wrapper whose calls have been inlined, or the callers of a residual.
static map functions_that_may_run(marking *m, const ad_request *request) {
  reach_search search = {.pool = m->p.pool, .skips = ad_is_sealed};
  reach_value(&search, LLVMGetNamedFunction(m->p.module, request->function));
  for (size_t i = 0; i < request->rule_count * AD_RULE_PARTS; i++)
    reach_value(&search,
                ad_find_keyed(m->p.module, request->rules[i / AD_RULE_PARTS].parts[i % AD_RULE_PARTS]));
  reach_all(&search);
  if (!calls_through_pointer(m, search.found)) return search.seen;
  PREP_EACH (function, prep_bodies(&m->p))
    if (value_is_shared(function)) reach_value(&search, function);
  reach_all(&search);
  return search.seen;
}

// An extremum leaves a site for the root of its slope, which the making of that slope must leave alone.
static bool is_being_expanded(marking *m, const solver_site *site) {
  PREP_EACH (call, value_instructions(m->p.pool, site->function))
    if (prep_calls_prefixed(call, SOLVER_HOOK)) return true;
  return false;
}

solver_sites solver_find_sites(marking *m, const ad_request *request) {
  solver_sites sites = {0};
  if (!calls_of_markers(m).count) return sites;
  if (obscure_functions(m).count) {
    keep_ruled_functions(m, request);
    mark_expose_in(m, obscure_functions);
  }
  const map running = functions_that_may_run(m, request);
  PREP_EACH (site, calls_of_markers(m)) {
    if (!map_get(&running, prep_function_of(site.call))) continue;
    const char *fault = read_arguments(m, &site);
    if (fault) pool_fail(m->p.pool, ADJIT_NOT_DIFFERENTIABLE, "%s", solver_message(m, request, &site, fault));
    if (!is_being_expanded(m, &site)) VEC_PUSH(m->p.pool, sites, site);
  }
  return sites;
}
