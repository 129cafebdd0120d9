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

// LLVM copies a callee's body with all that was inlined into it, which along a chain of calls takes quadratic
// time. So a round inlines only this many levels into one another, and the next round joins the results.
enum { LEVELS_A_ROUND = 8 };
static const char pending[] = "adjit-to-inline";

typedef struct node {
  LLVMValueRef function;
  VEC(struct node *) callees;
  size_t size, calls, levels;
  bool seen, finished, recursive, inlined;
} node;

typedef VEC(node *) node_list;

typedef struct {
  node_list nodes;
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
  if (n->inlined) attribute_set_text(n->function, pending, "");
}

static void schedule(node *n) {
  if (!attribute_text(n->function, pending)) return;
  VEC_EACH (callee, n->callees)
    if (callee->levels > n->levels) n->levels = callee->levels;
  n->levels = (n->levels + 1) % (LEVELS_A_ROUND + 1);
  if (!n->levels) return;
  attribute_drop_text(n->function, pending);
  attribute_mark(n->function, "alwaysinline");
}

// Only the function at which the walk closes a cycle stays, so mutual recursion becomes self-recursion.
static void walk(preparer *p, node_list *order, node *n) {
  n->recursive |= n->seen && !n->finished;
  if (n->seen) return;
  n->seen = true;
  VEC_EACH (callee, n->callees) walk(p, order, callee);
  n->finished = true;
  VEC_PUSH(p->pool, *order, n);
}

static node_list callees_first(preparer *p, call_graph graph) {
  node_list order = {0};
  VEC_EACH (n, graph.nodes) walk(p, &order, n);
  return order;
}

// Returns whether any function is left for another round.
static bool inline_round(preparer *p, node_list order) {
  bool left = false;
  VEC_EACH (n, order) {
    schedule(n);
    left |= attribute_text(n->function, pending) != NULL;
  }
  prep_run(p, NULL, "cgscc(inline<only-mandatory>,function(sroa,early-cse,simplifycfg)),globaldce");
  PREP_EACH (function, prep_bodies(p)) attribute_unmark(function, "alwaysinline");
  return left;
}

bool prep_inline(preparer *p) {
  call_graph graph = read_calls(p);
  if (!p->size_limit) p->size_limit = graph.size + TOTAL_GROWTH;
  node_list order = callees_first(p, graph);
  bool any = false;
  VEC_EACH (n, order) {
    decide(p, &graph, n);
    any |= n->inlined;
  }
  while (any && inline_round(p, order)) order = callees_first(p, read_calls(p));
  return any;
}
