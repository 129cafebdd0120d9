// The pipeline. LLVM simplifies, but never vectorises, peels or unrolls in part: a derivative is best made
// from plain loops, and is optimised afterwards.
#include "ad/prepare/prepare.h"

#include "ad/ir/request.h"
#include "ad/prepare/fortran.h"
#include "ad/prepare/passes.h"
#include "ad/prepare/reroll/reroll.h"
#include "ad/prepare/special/special.h"

#define COMBINE "instcombine<no-verify-fixpoint>"
// Partial redundancy elimination would carry loads from one iteration to the next, and so chain the adjoints.
#define NUMBER_VALUES "gvn<no-pre;no-load-pre>"
#define UNROLL_SMALL_LOOPS "loop-unroll<O3;no-partial;no-peeling;no-runtime;no-upperbound;full-unroll-max=16>"

static const char tidy[] = "strip-nonlinetable-debuginfo,globaldce,"
                           "function(lower-expect,sroa,early-cse,simplifycfg)";

static const char simplify[] =
    "inferattrs,cgscc(function-attrs),function(sroa,early-cse<memssa>," COMBINE ",simplifycfg,tailcallelim,"
    "loop-mssa(licm<no-allowspeculation>,loop-rotate,licm,simple-loop-unswitch),simplifycfg," COMBINE ","
    "loop(indvars,loop-deletion)," UNROLL_SMALL_LOOPS ",sroa," COMBINE ",sroa," NUMBER_VALUES ",sccp,"
    "lower-constant-intrinsics,correlated-propagation,memcpyopt,dse,loop-mssa(licm),adce,simplifycfg," COMBINE
    "),globaldce";

// Simplifying makes calls direct, which gives the other passes more to do.
enum { MAX_ROUNDS = 6 };

static LLVMValueRef lower_special_call(preparer *p, LLVMValueRef call) {
  if (!LLVMIsACallInst(call)) return NULL;
  if (LLVMIsAInlineAsm(LLVMGetCalledValue(call))) return prep_lower_assembly(p, call);
  return (prep_calls_prefixed(call, "llvm.load.relative.") ? prep_lower_table : prep_lower_x86)(p, call);
}

static bool open_calls(preparer *p, unsigned disabled) {
  bool changed = prep_rewrite(p, lower_special_call);
  changed |= prep_lower_vectors(p);
  changed |= prep_link_models(p);
  changed |= prep_lower_arguments(p);
  if (!(disabled & AD_INLINE)) changed |= prep_inline(p);
  changed |= prep_lower_fortran(p);
  changed |= prep_refine_teams(p);
  return changed;
}

static void optimise(preparer *p, unsigned disabled) {
  open_calls(p, disabled);
  for (unsigned round = 0; round < MAX_ROUNDS; round++) {
    prep_localise_exception_state(p);
    prep_conceal_equalities(p);
    prep_add_cutoffs(p);
    prep_run(p, NULL, simplify);
    prep_remove_cutoffs(p);
    prep_reveal_equalities(p);
    if (!open_calls(p, disabled)) return;
  }
}

LLVMValueRef ad_prepare(pool *pool, LLVMModuleRef module, LLVMValueRef function, unsigned disabled) {
  preparer state = prep_start(pool, module), *p = &state;
  prep_make_root(p, function);
  prep_lower_indirect_branches(p);
  prep_drop_failure_code(p);
  prep_make_teams(p);
  prep_hide_private_functions(p);
  prep_run(p, NULL, "globaldce");
  if (!(disabled & AD_REROLL)) prep_bypass_vector_loops(p);
  prep_drop_hints(p);
  prep_run(p, NULL, tidy);
  if (!(disabled & AD_REROLL)) {
    prep_reroll_loops(p);
    prep_reload_carried_values(p);
  }
  prep_drop_idle_handlers(p);
  prep_give_formulas(p);
  optimise(p, disabled);
  if (prep_lower_trampolines(p)) optimise(p, disabled);
  if (prep_link_string_models(p, prep_calls_within_try(p))) optimise(p, disabled);
  if (prep_lower_exceptions(p)) optimise(p, disabled);
  if (!(disabled & AD_REROLL)) prep_drop_idle_carries(p);
  prep_normalise_control(p);
  prep_split_wide_integers(p);
  prep_drop_hints(p);
  prep_restore_alignment(p);
  prep_unpin(p);
  return p->root;
}
