// Solvers, whose steps mustn't be differentiated: see docs/solvers.md. A *site* is a call of one of the
// markers of implicit functions, such as `adjit_root`. ad/resolve_solvers.c replaces each with ordinary code.
#ifndef AD_SOLVERS_SOLVERS_H
#define AD_SOLVERS_SOLVERS_H

#include "ad/enzyme/site.h"

// sites.c

typedef enum { SOLVER_DENSE, SOLVER_OWN, SOLVER_ITERATIVE } solver_method; // as ad/models/solvers.c has them

typedef struct {
  const char *name, *model; // the latter in ad/models/solvers.c
  const char *finds;        // for messages
  solver_method method;
  bool is_guess; // adjit has put it there, and so takes it away again if it can't be expanded
  // A letter for each parameter: a `d`ouble, a si`z`e, a `p`ointer, or one of the user's functions in
  // capitals.
  const char *parameters;
} solver_marker;

typedef struct {
  LLVMValueRef call;
  const solver_marker *marker;
  // The user's. `function` is the residual, the objective or the step. The others may be null.
  LLVMValueRef function, solver, factor, substitute;
} solver_site;
typedef VEC(solver_site) solver_sites;

// Inlines until the markers' functions are constants, and refuses where they never are.
solver_sites solver_find_sites(marking *, const ad_request *);
static inline bool solver_is_scalar(const solver_site *site) { return site->marker->parameters[0] == 'd'; }
const char *solver_message(marking *, const ad_request *, const solver_site *, const char *cause);

// instance.c: a site's own copy of ad/models/solvers.c.

typedef struct {
  unsigned lanes; // of the derivative that finds a dense Jacobian
  bool uses_tape, rewinds, records_tangents, records_adjoints;
  bool is_raised; // the differentiation under way has already counted its order
  bool has_later_order;
} solver_plan;

// Makes the site call the copy, and adds the rules of its linear solve. The copy calls the user's functions.
// It leaves their derivatives to the caller, as declarations whose names begin with SOLVER_HOOK.
#define SOLVER_HOOK "site."
void solver_instantiate(marking *, ad_request *, const solver_site *, solver_plan);

// find.c: puts markers after the loops that narrow a bracket, in prepared code. Says whether there are
// any.
bool solver_correct_brackets(ad_context *);

// arrays.c: a pass after the memory analysis.
void solver_guard_arrays(ad_context *);

// controllers.c: two passes, before and after `ad_prepare`.
void solver_stop_controllers(ad_context *);
void solver_stop_inlined_controllers(ad_context *);

#endif
