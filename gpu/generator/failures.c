// A GPU can't jump back to the entry, print or abort. Its thread leaves a number for the host, and ends.
#include "base/llvm/attributes.h"
#include "gpu/generator/generate.h"

#include <string.h>

void gpu_build_failure(gpu_generator *g, adjit_status status, const char *message) {
  size_t index = 0;
  while (index < g->plan->failures.count && strcmp(g->plan->failures.at[index].message, message) != 0)
    index++;
  if (index == g->plan->failures.count)
    VEC_PUSH(g->pool, g->plan->failures, ((gpu_failure){status, message}));
  LLVMValueRef call =
      value_build_call(g->pool, g->builder, GPU_FAIL, g->nothing, GPU_VALUES(gpu_number(g, index + 1)));
  attribute_mark(call, "noreturn");
}

static bool calls(LLVMValueRef call, const char *name) {
  return strcmp(value_name(LLVMGetCalledValue(call)), name) == 0;
}

// `last` is the last call in a block that never ends.
static gpu_failure failure_of(const gpu_generator *g, LLVMValueRef last) {
  if (calls(last, "adjit_rt_fail") && LLVMIsAConstantInt(LLVMGetOperand(last, 0)))
    return (gpu_failure){(adjit_status)LLVMConstIntGetZExtValue(LLVMGetOperand(last, 0)),
                         value_text(g->pool, LLVMGetOperand(last, 1), "an item failed")};
  return (gpu_failure){ADJIT_INVALID_ARGUMENT,
                       pool_format(g->pool, "an item of '%s' reached a call of '%s', which doesn't return",
                                   g->function, value_name(LLVMGetCalledValue(last)))};
}

// What the block does before that, such as printing, goes with it.
static void replace_dead_end(gpu_generator *g, LLVMBasicBlockRef block) {
  LLVMValueRef end = LLVMGetBasicBlockTerminator(block), first = NULL, last = NULL;
  if (!LLVMIsAUnreachableInst(end)) return;
  for (LLVMValueRef i = LLVMGetFirstInstruction(block); i; i = LLVMGetNextInstruction(i))
    if (LLVMIsACallInst(i)) first = first ? first : i, last = i;
  if (!last || calls(last, GPU_FAIL)) return;
  const gpu_failure failure = failure_of(g, last);
  LLVMPositionBuilderBefore(g->builder, first);
  gpu_build_failure(g, failure.status, failure.message);
}

// Nothing jumps back to the entry, and a kernel calls no compiled code whose exception it could catch.
static void answer_with_zeros(const gpu_generator *g) {
  static const char *const names[] = {
      "_setjmp",           "adjit_exception_take", "adjit_exception_match", "adjit_exception_rethrow",
      "__cxa_get_globals", "__cxa_begin_catch",    "__cxa_end_catch"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    value_list all = gpu_calls_of(g, names[i]);
    VEC_EACH (call, all) {
      if (LLVMGetFirstUse(call)) LLVMReplaceAllUsesWith(call, LLVMConstNull(LLVMTypeOf(call)));
      LLVMInstructionEraseFromParent(call);
    }
  }
}

void gpu_number_failures(gpu_generator *g) {
  value_list rejections = gpu_calls_of(g, "adjit_rt_reject");
  answer_with_zeros(g);
  for (LLVMValueRef f = LLVMGetFirstFunction(g->module); f; f = LLVMGetNextFunction(f))
    attribute_unmark(f, "optnone");
  VEC_EACH (call, rejections) {
    LLVMPositionBuilderBefore(g->builder, call);
    gpu_build_failure(g, ADJIT_INVALID_ARGUMENT,
                      value_text(g->pool, LLVMGetOperand(call, 0), "an item failed"));
    LLVMInstructionEraseFromParent(call);
  }
  jit_run_passes(g->pool, g->module, "function(lower-invoke,sroa,early-cse,simplifycfg)", NULL);
  for (LLVMValueRef f = LLVMGetFirstFunction(g->module); f; f = LLVMGetNextFunction(f)) {
    if (LLVMHasPersonalityFn(f)) LLVMSetPersonalityFn(f, NULL);
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(f); block; block = LLVMGetNextBasicBlock(block))
      replace_dead_end(g, block);
  }
  jit_run_passes(g->pool, g->module, "function(simplifycfg,adce)", NULL);
}
