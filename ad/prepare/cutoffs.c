// To count a loop's trips, LLVM reads every condition on the way back from it, until it comes to a block
// where two paths join. Along a sequence of loops that takes quadratic time. So while it simplifies a
// function of very many loops, there is a branch that it can't remove ahead of some of them.
#include "ad/prepare/passes.h"
#include "base/llvm/attributes.h"

// Several neighbours get a cut-off, as one within a nest doesn't stop a walk that starts outside it.
enum { MANY_LOOPS = 100, PERIOD = 24, NEIGHBOURS = 4 };
static const char cutoff[] = "adjit.cutoff";

static LLVMValueRef call_cutoff(preparer *p) {
  enum { INACCESSIBLE_MEMORY = 3 << 2 };
  LLVMValueRef call = prep_call_named(p, cutoff, LLVMInt1TypeInContext(p->context), NULL, 0);
  attribute_make_pure(call);
  attribute_add(call, LLVMAttributeFunctionIndex, "memory", INACCESSIBLE_MEMORY);
  return call;
}

static void add_cutoff(preparer *p, cfg_edge back_edge) {
  prep_blocks before = prep_predecessors(p, back_edge.to);
  if (before.count != 2) return;
  LLVMBasicBlockRef preheader = before.at[before.at[0] == back_edge.from];
  value_split_before(p->pool, p->builder, LLVMGetBasicBlockTerminator(preheader));
  LLVMBasicBlockRef side = LLVMInsertBasicBlockInContext(p->context, preheader, "");
  LLVMBuildCondBr(p->builder, call_cutoff(p), side, preheader);
  prep_at_end(p, side);
  call_cutoff(p);
  LLVMBuildBr(p->builder, preheader);
}

void prep_add_cutoffs(preparer *p) {
  PREP_EACH (function, prep_bodies(p)) {
    if (cfg_read(p->pool, function).back_edges.count < MANY_LOOPS) continue;
    prep_run(p, function, "loop-simplify");
    cfg_edges edges = cfg_read(p->pool, function).back_edges;
    VEC_EACH_INDEXED (edge, i, edges)
      if (i % PERIOD < NEIGHBOURS) add_cutoff(p, edge);
  }
}

void prep_remove_cutoffs(preparer *p) {
  LLVMValueRef function = LLVMGetNamedFunction(p->module, cutoff);
  if (!function) return;
  PREP_EACH (call, prep_calls_of(p, function)) prep_replace(call, LLVMConstNull(LLVMTypeOf(call)));
  LLVMDeleteFunction(function);
  prep_run(p, NULL, "function(simplifycfg)");
}
