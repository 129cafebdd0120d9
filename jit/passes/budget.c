// LLVM's optimiser and code generator take a fifth of a millisecond for each instruction, and the derivative
// of a few containers has tens of thousands. Most of those only keep books. So in a large module the full
// effort goes to the functions with the most arithmetic in the deepest loops, and the rest are only tidied.
#include "jit/passes/passes.h"

#include "base/llvm/attributes.h"
#include "base/llvm/cfg.h"
#include "base/llvm/marks.h"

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

static bool is_arithmetic(LLVMValueRef instruction) {
  return LLVMIsABinaryOperator(instruction) && LLVMCanValueUseFastMathFlags(instruction);
}

static double frequency(const cfg_block *block) {
  double times = 1;
  const cfg_block *loop = block->loop;
  for (unsigned i = 0; loop && i < DEEPEST; i++, loop = loop->outer) times *= TRIPS;
  return times;
}

static void weigh(pool *p, candidate *c, const map *candidates) {
  const cfg_blocks blocks = cfg_read(p, c->function).blocks;
  VEC_EACH (block, blocks)
    for (LLVMValueRef i = LLVMGetFirstInstruction(block->llvm); i; i = LLVMGetNextInstruction(i)) {
      candidate *callee = LLVMIsACallInst(i) ? map_get(candidates, LLVMGetCalledValue(i)) : NULL;
      if (is_arithmetic(i)) c->work += frequency(block);
      if (callee && callee->calls < frequency(block)) callee->calls = frequency(block);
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
    if (size <= SMALL || jit_is_unoptimised(f) || LLVMGetLinkage(f) == LLVMAvailableExternallyLinkage ||
        attribute_text(f, MARK_LIBRARY_KERNEL))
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
