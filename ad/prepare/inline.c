// Inlines callees first, and far more readily than an optimiser would: the analysis of memory merges all the
// calls of a function, so only an inlined call gets its own activities and aliasing.
#include "ad/prepare/passes.h"
#include "base/llvm/attributes.h"

// In instructions.
enum {
  TINY = 16,            // no larger than the call, once it is differentiated
  CALLEE_GROWTH = 5000, // for the copies of one function
  TOTAL_GROWTH = 25000
};

typedef struct node {
  LLVMValueRef function;
  VEC(struct node *) callees;
  size_t size, calls;
  bool seen, finished, recursive, inlined;
} node;

typedef struct {
  VEC(node *) nodes;
  size_t size;
} call_graph;

static call_graph read_calls(preparer *p) {
  call_graph graph = {0};
  map nodes = {0};
  PREP_EACH (function, prep_bodies(p)) {
    node *n = POOL_NEW(p->pool, node);
    n->function = function;
    map_put(p->pool, &nodes, function, n);
    VEC_PUSH(p->pool, graph.nodes, n);
  }
  VEC_EACH (n, graph.nodes) {
    value_list instructions = value_instructions(p->pool, n->function);
    n->size = instructions.count;
    graph.size += n->size;
    VEC_EACH (instruction, instructions) {
      node *callee = prep_callee(instruction) ? map_get(&nodes, prep_callee(instruction)) : NULL;
      if (!callee) continue;
      callee->calls++;
      VEC_PUSH(p->pool, n->callees, callee);
    }
  }
  return graph;
}

// A function that never returns reports a failure, and has no derivative to gain.
static bool may_inline(const node *n) {
  return n->calls && !n->recursive && !ad_is_team(n->function) &&
         LLVMGetLinkage(n->function) != LLVMWeakAnyLinkage &&
         !attribute_find(n->function, LLVMAttributeFunctionIndex, "noreturn");
}

static void decide(preparer *p, call_graph *graph, node *n) {
  VEC_EACH (callee, n->callees) n->size += callee->inlined ? callee->size : 0;
  if (!may_inline(n)) return;
  size_t growth = n->size * (n->calls - (LLVMGetLinkage(n->function) == LLVMInternalLinkage));
  n->inlined =
      n->size <= TINY || growth == 0 || (growth <= CALLEE_GROWTH && graph->size + growth <= p->size_limit);
  if (n->inlined && n->size > TINY) graph->size += growth;
}

// Only the function at which the walk closes a cycle stays, so mutual recursion becomes self-recursion.
static void walk(preparer *p, call_graph *graph, node *n) {
  n->recursive |= n->seen && !n->finished;
  if (n->seen) return;
  n->seen = true;
  VEC_EACH (callee, n->callees) walk(p, graph, callee);
  decide(p, graph, n);
  n->finished = true;
}

bool prep_inline(preparer *p) {
  call_graph graph = read_calls(p);
  if (!p->size_limit) p->size_limit = graph.size + TOTAL_GROWTH;
  bool any = false;
  VEC_EACH (n, graph.nodes) {
    walk(p, &graph, n);
    if (n->inlined) attribute_mark(n->function, "alwaysinline");
    any |= n->inlined;
  }
  if (!any) return false;
  prep_run(p, NULL, "cgscc(inline<only-mandatory>,function(sroa,early-cse,simplifycfg)),globaldce");
  PREP_EACH (function, prep_bodies(p)) attribute_unmark(function, "alwaysinline");
  return true;
}
