// A GPU sets its stack aside for every thread that it could run, so only a small, fixed one will do.
#include "base/text.h"
#include "gpu/generator/generate.h"

enum { MOST_STACK_BYTES = 16 << 10 };

// Markers of lifetime are only for allocas.
static void replace(const gpu_generator *g, LLVMValueRef old, LLVMValueRef fresh) {
  value_list users = value_users(g->pool, old);
  VEC_EACH (user, users)
    if (LLVMIsACallInst(user) && text_starts_with(value_name(LLVMGetCalledValue(user)), "llvm.lifetime."))
      LLVMInstructionEraseFromParent(user);
  LLVMReplaceAllUsesWith(old, fresh);
  LLVMInstructionEraseFromParent(old);
}

static LLVMValueRef bytes_of(const gpu_generator *g, LLVMValueRef alloca) {
  LLVMValueRef count = LLVMBuildZExtOrBitCast(g->builder, LLVMGetOperand(alloca, 0), g->word, "");
  return LLVMBuildMul(g->builder, count, gpu_number(g, gpu_size_of(g, LLVMGetAllocatedType(alloca))), "");
}

// The runtime keeps a second stack at the far end of the item's slab.
void gpu_lower_dynamic_stack(gpu_generator *g) {
  value_list saves = gpu_calls_of(g, "llvm.stacksave.p0"), restores = gpu_calls_of(g, "llvm.stackrestore.p0");
  value_list all = value_instructions(g->pool, g->kernel), dynamic = {0};
  VEC_EACH (inst, all)
    if (LLVMIsAAllocaInst(inst) && !jit_is_fixed_alloca(inst)) VEC_PUSH(g->pool, dynamic, inst);
  VEC_EACH (alloca, dynamic) {
    LLVMPositionBuilderBefore(g->builder, alloca);
    replace(g, alloca,
            value_build_call(g->pool, g->builder, "adjit_device_push", g->pointer,
                             GPU_VALUES(bytes_of(g, alloca), gpu_number(g, LLVMGetAlignment(alloca)))));
  }
  VEC_EACH (call, restores) {
    LLVMPositionBuilderBefore(g->builder, call);
    replace(g, call,
            value_build_call(g->pool, g->builder, "adjit_device_pop", g->nothing,
                             GPU_VALUES(LLVMGetOperand(call, 0))));
  }
  VEC_EACH (call, saves) {
    LLVMPositionBuilderBefore(g->builder, call);
    replace(g, call, value_build_call(g->pool, g->builder, "adjit_device_mark", g->pointer, NULL, 0));
  }
}

// What doesn't fit goes to the thread's part of a buffer that the launch provides.
void gpu_shrink_stack(gpu_generator *g) {
  value_list all = value_instructions(g->pool, g->kernel), moved = {0};
  VEC(size_t) offsets = {0};
  size_t kept = 0, used = 0;
  VEC_EACH (inst, all) {
    if (!LLVMIsAAllocaInst(inst)) continue;
    const size_t bytes =
        LLVMConstIntGetZExtValue(LLVMGetOperand(inst, 0)) * gpu_size_of(g, LLVMGetAllocatedType(inst));
    if (kept + bytes <= MOST_STACK_BYTES || LLVMGetAlignment(inst) > GPU_ALIGNMENT) {
      kept += bytes;
      continue;
    }
    VEC_PUSH(g->pool, moved, inst);
    VEC_PUSH(g->pool, offsets, used);
    used += gpu_round_up(bytes, GPU_ALIGNMENT);
  }
  g->plan->scratch_bytes = used;
  VEC_EACH_INDEXED (alloca, i, moved) {
    LLVMPositionBuilderBefore(g->builder, alloca);
    LLVMValueRef thread = value_build_call(g->pool, g->builder, "adjit_device_thread", g->word, NULL, 0);
    LLVMValueRef own = gpu_offset(g, LLVMGetParam(g->kernel, GPU_SCRATCH),
                                  LLVMBuildMul(g->builder, thread, gpu_number(g, used), ""));
    replace(g, alloca, gpu_offset(g, own, gpu_number(g, offsets.at[i])));
  }
}
