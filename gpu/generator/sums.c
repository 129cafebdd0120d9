// Where every item adds to the same place in a shared shadow, a thread sums its items in a register, and
// joins the others once, at its end. Places that depend on the data are left to add as they go.
#include "gpu/generator/generate.h"

#include "ad/extensions/maps/maps.h"

enum { MOST_SUMS = 64, MOST_PHIS = 8 };

typedef struct {
  LLVMValueRef base, slot;
  int64_t offset;
  LLVMTypeRef type;
} sum;
typedef VEC(sum) sums;

// An address that the primal computed in a branch reaches the replay through phis with nothing else in them.
static LLVMValueRef only_value(LLVMValueRef value, int depth) {
  LLVMValueRef found = NULL;
  for (unsigned i = 0; depth && LLVMIsAPHINode(value) && i < LLVMCountIncoming(value); i++) {
    LLVMValueRef incoming = LLVMGetIncomingValue(value, i);
    if (LLVMIsUndef(incoming) || incoming == found) continue;
    if (found) return value;
    found = incoming;
  }
  return found ? only_value(found, depth - 1) : value;
}

static LLVMValueRef slot_for(gpu_generator *g, sums *known, LLVMValueRef call) {
  sum wanted = {.type = LLVMTypeOf(LLVMGetOperand(call, 1))};
  wanted.base = gpu_base_of(g, only_value(LLVMGetOperand(call, 0), MOST_PHIS), &wanted.offset);
  VEC_EACH (s, *known)
    if (s.base == wanted.base && s.offset == wanted.offset && s.type == wanted.type) return s.slot;
  if (!LLVMIsAArgument(wanted.base) || known->count == MOST_SUMS) return NULL;
  wanted.slot = gpu_stack_slot(g, wanted.type, true);
  VEC_PUSH(g->pool, *known, wanted);
  return wanted.slot;
}

static void hoist(gpu_generator *g, sums *known, const char *addition) {
  value_list calls = gpu_calls_of(g, addition);
  VEC_EACH (call, calls) {
    LLVMValueRef slot = slot_for(g, known, call), term = LLVMGetOperand(call, 1);
    if (!slot) continue;
    LLVMPositionBuilderBefore(g->builder, call);
    LLVMValueRef total =
        LLVMBuildFAdd(g->builder, LLVMBuildLoad2(g->builder, LLVMTypeOf(term), slot, ""), term, "");
    LLVMSetFastMathFlags(total,
                         LLVMFastMathAllowReassoc | LLVMFastMathNoSignedZeros | LLVMFastMathAllowContract);
    LLVMBuildStore(g->builder, total, slot);
    LLVMInstructionEraseFromParent(call);
  }
}

void gpu_hoist_sums(gpu_generator *g) {
  sums known = {0};
  hoist(g, &known, AD_ADD_DOUBLE);
  hoist(g, &known, AD_ADD_FLOAT);
  value_list all = value_instructions(g->pool, g->kernel);
  VEC_EACH (inst, all) {
    if (!LLVMIsAReturnInst(inst)) continue;
    LLVMPositionBuilderAtEnd(g->builder, LLVMGetInstructionParent(inst));
    LLVMInstructionEraseFromParent(inst);
    VEC_EACH (s, known)
      gpu_build_flush(g, s.type, s.slot, gpu_offset(g, s.base, gpu_number(g, (uint64_t)s.offset)));
    LLVMBuildRetVoid(g->builder);
  }
}
