// What the files that cut a huge function into pieces share.
#ifndef JIT_PASSES_PARTITION_H
#define JIT_PASSES_PARTITION_H

#include "base/text.h"
#include "jit/llvm/llvm.h"

typedef struct {
  pool *pool;
  LLVMModuleRef module;
  LLVMContextRef context;
  LLVMBuilderRef builder;
  LLVMValueRef function, frame;
  map nodes, slots, repeated; // the last holds the pieces that may be called in a loop
  value_list pieces;
  uint64_t frame_size;
} cutter;

static inline bool partition_calls(LLVMValueRef instruction, const char *prefix) {
  return LLVMIsACallInst(instruction) &&
         text_starts_with(value_name(LLVMGetCalledValue(instruction)), prefix);
}

value_list partition_take_variables(const cutter *);       // before the function is cut
void partition_fill_frame(cutter *, value_list variables); // and after

#endif
