// LLVM's optimiser and code generator take a fifth of a millisecond for each instruction, and the derivative
// of a few containers has tens of thousands. Most of those only keep books. So in a large module the full
// effort goes to the functions with the most arithmetic in the deepest loops, and the rest are only tidied.
#include "jit/passes/passes.h"

#include <llvm-c/Transforms/PassBuilder.h>
#include <stdlib.h>

// In instructions. A small function is cheap, and may be inlined into a hot one.
enum { BUDGET = 10000, SMALL = 100 };
enum { TRIPS = 4, DEEPEST = 8 }; // what a loop is taken to repeat, and how many of them count

typedef struct {
  LLVMValueRef function;
  size_t size, position;
  double work; // arithmetic in one call, apart from its callees'
  double calls;
} candidate;

typedef struct {
  LLVMBasicBlockRef block;
  unsigned next_successor, depth;
  int loops_opened; // less those that it closes
  bool walking, is_header;
} visit;
typedef VEC(visit *) visits;

static visit *start_visit(pool *p, map *seen, LLVMBasicBlockRef block) {
  visit *v = POOL_NEW(p, visit);
  *v = (visit){.block = block, .walking = true};
  map_put(p, seen, block, v);
  return v;
}

// The blocks that can be reached. A loop is taken to be all between its ends in reverse postorder.
static visits measure_depths(pool *p, LLVMValueRef function) {
  map seen = {0};
  visits path = {0}, order = {0};
  VEC_PUSH(p, path, start_visit(p, &seen, LLVMGetEntryBasicBlock(function)));
  while (path.count) {
    visit *v = path.at[path.count - 1];
    LLVMValueRef end = LLVMGetBasicBlockTerminator(v->block);
    const unsigned count = LLVMGetNumSuccessors(end);
    v->walking = v->next_successor < count;
    if (!v->walking) {
      VEC_PUSH(p, order, path.at[--path.count]);
      continue;
    }
    LLVMBasicBlockRef block = LLVMGetSuccessor(end, count - ++v->next_successor);
    visit *next = map_get(&seen, block);
    if (!next) VEC_PUSH(p, path, start_visit(p, &seen, block));
    if (!next || !next->walking || next->is_header) continue;
    next->is_header = true;
    v->loops_opened--;
  }
  int depth = 0;
  for (size_t i = order.count; i-- > 0; depth += order.at[i]->loops_opened)
    order.at[i]->depth = (unsigned)(depth += order.at[i]->is_header);
  return order;
}

static bool is_arithmetic(LLVMValueRef instruction) {
  return LLVMIsABinaryOperator(instruction) && LLVMCanValueUseFastMathFlags(instruction);
}

static double frequency(unsigned depth) {
  double times = 1;
  for (unsigned i = 0; i < depth && i < DEEPEST; i++) times *= TRIPS;
  return times;
}

static void weigh(pool *p, candidate *c, const map *candidates) {
  const visits blocks = measure_depths(p, c->function);
  VEC_EACH (v, blocks)
    for (LLVMValueRef i = LLVMGetFirstInstruction(v->block); i; i = LLVMGetNextInstruction(i)) {
      candidate *callee = LLVMIsACallInst(i) ? map_get(candidates, LLVMGetCalledValue(i)) : NULL;
      if (is_arithmetic(i)) c->work += frequency(v->depth);
      if (callee && callee->calls < frequency(v->depth)) callee->calls = frequency(v->depth);
    }
}

static double heat(const candidate *c) { return (c->work + 1) * c->calls / (double)c->size; }

static int hottest_first(const void *left, const void *right) {
  const candidate *a = *(const candidate *const *)left, *b = *(const candidate *const *)right;
  if (heat(a) != heat(b)) return heat(a) > heat(b) ? -1 : 1;
  return a->position < b->position ? -1 : 1;
}

static void tidy(pool *p, LLVMValueRef function) {
  jit_run_function_passes(p, function, "sroa,early-cse<memssa>,simplifycfg,adce");
  jit_leave_unoptimised(function);
}

static const char no_budget[] = "adjit.no_budget";

void jit_lift_budget(LLVMModuleRef module) {
  LLVMGetOrInsertNamedMetadata(module, no_budget, sizeof no_budget - 1);
}

void jit_apply_budget(pool *p, LLVMModuleRef module) {
  if (LLVMGetNamedMetadata(module, no_budget, sizeof no_budget - 1)) return;
  VEC(candidate *) all = {0};
  map candidates = {0};
  size_t total = 0;
  for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) {
    const size_t size = value_instructions(p, f).count;
    if (size <= SMALL || jit_is_unoptimised(f) || LLVMGetLinkage(f) == LLVMAvailableExternallyLinkage)
      continue;
    candidate *c = POOL_NEW(p, candidate);
    *c = (candidate){.function = f, .size = size, .position = all.count, .calls = 1};
    VEC_PUSH(p, all, c);
    map_put(p, &candidates, f, c);
    total += size;
  }
  if (total <= BUDGET || !all.count) return;
  VEC_EACH (c, all) weigh(p, c, &candidates);
  qsort((void *)all.at, all.count, sizeof *all.at, hottest_first);
  size_t spent = 0;
  VEC_EACH (c, all) {
    if (spent >= BUDGET) tidy(p, c->function);
    spent += c->size;
  }
}
