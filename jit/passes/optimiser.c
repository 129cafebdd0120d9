// LLVM's `default<O3>`, without the work that it would do twice or for nothing here: the input was simplified
// before it was differentiated, and has no profile. Of O3's eight runs of `instcombine`, which is its dearest
// pass, three that another soon follows are gone.
#include "jit/passes/passes.h"

#define COMBINE "instcombine<no-verify-fixpoint>"
#define TIDY "simplifycfg<switch-range-to-icmp>"
#define MERGE_BRANCHES "switch-range-to-icmp;hoist-common-insts;sink-common-insts"

#define PROMOTE                                                                                              \
  "inferattrs,coro-early,function(lower-expect,simplifycfg,sroa,early-cse),openmp-opt,ipsccp,globalopt,"     \
  "always-inline,require<globals-aa>,function(invalidate<aa>)"

#define SIMPLIFY_SCALARS                                                                                     \
  "sroa,early-cse<memssa>,jump-threading,correlated-propagation," TIDY "," COMBINE                           \
  ",aggressive-instcombine,libcalls-shrinkwrap,tailcallelim," TIDY ",reassociate,constraint-elimination"

#define SIMPLIFY_LOOPS                                                                                       \
  "loop-mssa(loop-instsimplify,loop-simplifycfg,licm<no-allowspeculation>,loop-rotate,licm,"                 \
  "simple-loop-unswitch<nontrivial>)," TIDY "," COMBINE                                                      \
  ",loop(loop-idiom,indvars,loop-deletion,loop-unroll-full)"

#define REMOVE_REDUNDANCY                                                                                    \
  "sroa,vector-combine,mldst-motion,gvn,sccp,bdce,jump-threading,correlated-propagation,adce,memcpyopt,dse," \
  "loop-mssa(licm),coro-elide,simplifycfg<" MERGE_BRANCHES ">," COMBINE

#define INLINE_AND_SIMPLIFY                                                                                  \
  "cgscc(devirt<4>(inline,function-attrs<skip-non-recursive-function-attrs>,argpromotion,"                   \
  "function<eager-inv;no-rerun>(" SIMPLIFY_SCALARS "," SIMPLIFY_LOOPS "," REMOVE_REDUNDANCY "),"             \
  "function-attrs,function(require<should-not-run-function-passes>),coro-split)),"                           \
  "deadargelim,coro-cleanup,globalopt,globaldce,elim-avail-extern,rpo-function-attrs,recompute-globalsaa"

// Coming first, `loop-load-elim` shares the vectoriser's analysis of dependences, and sees no copies of
// loops.
#define VECTORISE                                                                                            \
  "float2int,lower-constant-intrinsics,loop(loop-rotate,loop-deletion),loop-distribute,loop-load-elim,"      \
  "loop-vectorize,infer-alignment," COMBINE ",simplifycfg<forward-switch-cond;switch-to-lookup;"             \
  "no-keep-loops;" MERGE_BRANCHES                                                                            \
  ">,slp-vectorizer,vector-combine,loop-unroll<O3>,sroa<preserve-cfg>," COMBINE                              \
  ",loop-mssa(licm),instsimplify,div-rem-pairs,tailcallelim," TIDY

static const char pipeline[] =
    PROMOTE "," INLINE_AND_SIMPLIFY ",function<eager-inv>(" VECTORISE "),globaldce,constmerge";

void jit_run_optimiser(pool *p, LLVMModuleRef module, LLVMTargetMachineRef machine) {
  jit_run_passes(p, module, pipeline, machine);
}
