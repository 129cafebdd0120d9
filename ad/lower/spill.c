// In Forward mode a local variable's shadow lives just as long as the variable, but may be too large for the
// stack. It stays an alloca while further orders follow. After the last, large allocas are moved to the
// runtime's second stack, which is popped wherever the first is.
#include "ad/linearise/linearise.h"
#include "ad/llvm/edit.h"
#include "ad/lower/lower.h"
#include "base/llvm/attributes.h"

// Marks a function that has shadows for `move_large_blocks`, which may be several orders later.
#define HAS_STACKED_SHADOWS "adjit-stacked-shadows"

uint64_t ad_bytes_of_alloca(const ad_context *ad, LLVMValueRef alloca) {
  LLVMValueRef count = LLVMGetOperand(alloca, 0);
  if (!LLVMIsAConstantInt(count)) return UINT64_MAX;
  return LLVMConstIntGetZExtValue(count) * LLVMABISizeOfType(ad->layout, LLVMGetAllocatedType(alloca));
}

// A function whose large blocks go to the runtime's second stack. `depth` is a variable that counts them.
typedef struct {
  ad_context *ad;
  LLVMBuilderRef b;
  LLVMValueRef depth;
} mover;

static LLVMValueRef depth_now(const mover *m) { return LLVMBuildLoad2(m->b, m->ad->i64, m->depth, ""); }

static LLVMValueRef push(const mover *m, LLVMValueRef alloca, LLVMValueRef bytes) {
  LLVMValueRef block = ad_call(m->ad, "adjit_rt_push", m->ad->pointer,
                               AD_VALUES(bytes, ad_word(m->ad, LLVMGetAlignment(alloca))));
  attribute_add(block, LLVMAttributeReturnIndex, "noalias", 0);
  LLVMBuildStore(m->b, LLVMBuildAdd(m->b, depth_now(m), ad_word(m->ad, 1), ""), m->depth);
  return block;
}

// A small one stays on the stack, where it costs no call.
static LLVMValueRef push_if_large(const mover *m, LLVMValueRef alloca, LLVMValueRef bytes) {
  LLVMBasicBlockRef rest = LLVMGetInstructionParent(alloca);
  value_split_before(m->ad->pool, m->b, alloca);
  LLVMBasicBlockRef sides[] = {ad_new_block(m->ad), ad_new_block(m->ad)};
  LLVMBuildCondBr(m->b, LLVMBuildICmp(m->b, LLVMIntULE, bytes, ad_word(m->ad, AD_MOST_STACK_BYTES), ""),
                  sides[0], sides[1]);
  LLVMValueRef blocks[2];
  for (int i = 0; i < 2; i++) {
    LLVMPositionBuilderAtEnd(m->b, sides[i]);
    blocks[i] = i ? push(m, alloca, bytes) : LLVMBuildArrayAlloca(m->b, m->ad->i8, bytes, "");
    LLVMBuildBr(m->b, rest);
  }
  LLVMSetAlignment(blocks[0], LLVMGetAlignment(alloca));
  LLVMPositionBuilderBefore(m->b, alloca);
  LLVMValueRef either = LLVMBuildPhi(m->b, m->ad->pointer, "");
  LLVMAddIncoming(either, blocks, sides, 2);
  return either;
}

static void move_block(const mover *m, LLVMValueRef alloca) {
  LLVMValueRef count = LLVMBuildZExtOrBitCast(m->b, LLVMGetOperand(alloca, 0), m->ad->i64, "");
  const uint64_t size = LLVMABISizeOfType(m->ad->layout, LLVMGetAllocatedType(alloca));
  LLVMValueRef bytes = LLVMBuildMul(m->b, count, ad_word(m->ad, size), "");
  prep_replace(alloca, (LLVMIsAConstant(bytes) ? push : push_if_large)(m, alloca, bytes));
}

static void pop_to(const mover *m, LLVMValueRef before, LLVMValueRef depth) {
  LLVMValueRef count = LLVMBuildSub(m->b, depth_now(m), depth, "");
  LLVMBuildStore(m->b, depth, m->depth);
  value_split_before(m->ad->pool, m->b, before);
  LLVMBasicBlockRef popping = ad_new_block(m->ad), rest = LLVMGetInstructionParent(before);
  LLVMBuildCondBr(m->b, LLVMBuildIsNull(m->b, count, ""), rest, popping);
  LLVMPositionBuilderAtEnd(m->b, popping);
  ad_call(m->ad, "adjit_rt_pop", NULL, 1, &count);
  LLVMBuildBr(m->b, rest);
}

// What is saved becomes the address of a pair, on the stack itself: its top, and the depth.
static void save_both(const mover *m, LLVMValueRef save) {
  LLVMValueRef top = LLVMInstructionClone(save);
  LLVMInsertIntoBuilder(m->b, top);
  LLVMValueRef pair = LLVMBuildAlloca(m->b, LLVMArrayType2(m->ad->i64, 2), "");
  LLVMBuildStore(m->b, top, pair);
  LLVMBuildStore(m->b, depth_now(m), ad_field(m->ad, pair, sizeof(void *)));
  prep_replace(save, pair);
}

static void restore_both(const mover *m, LLVMValueRef restore) {
  LLVMValueRef pair = LLVMGetOperand(restore, 0);
  LLVMSetOperand(restore, 0, LLVMBuildLoad2(m->b, m->ad->pointer, pair, ""));
  pop_to(m, restore, LLVMBuildLoad2(m->b, m->ad->i64, ad_field(m->ad, pair, sizeof(void *)), ""));
}

static bool may_be_large(const ad_context *ad, LLVMValueRef instruction) {
  return LLVMIsAAllocaInst(instruction) && ad_bytes_of_alloca(ad, instruction) > AD_MOST_STACK_BYTES;
}

static void move_large_blocks(ad_context *ad, LLVMValueRef function) {
  const value_list all = value_instructions(ad->pool, function);
  bool any = false;
  VEC_EACH (instruction, all) any |= may_be_large(ad, instruction);
  if (!any) return;
  LLVMPositionBuilderBefore(ad->builder, all.at[0]);
  const mover m = {ad, ad->builder, LLVMBuildAlloca(ad->builder, ad->i64, "")};
  LLVMBuildStore(m.b, ad_word(ad, 0), m.depth);
  VEC_EACH (instruction, all) {
    LLVMPositionBuilderBefore(m.b, instruction);
    if (may_be_large(ad, instruction))
      move_block(&m, instruction);
    else if (prep_calls_prefixed(instruction, "llvm.stacksave"))
      save_both(&m, instruction);
    else if (prep_calls_prefixed(instruction, "llvm.stackrestore"))
      restore_both(&m, instruction);
    else if (LLVMIsAReturnInst(instruction))
      pop_to(&m, instruction, ad_word(ad, 0));
  }
  LLVMSetCurrentDebugLocation2(m.b, NULL);
}

void ad_spill_stack(ad_context *ad) {
  if (!ad_stacks_any_shadow(ad)) return;
  VEC_EACH (function, ad->functions)
    if (function->is_active) attribute_set_text(function->lowered, HAS_STACKED_SHADOWS, "");
  for (LLVMValueRef f = LLVMGetFirstFunction(ad->module); f && !ad->has_later_order;
       f = LLVMGetNextFunction(f))
    if (attribute_text(f, HAS_STACKED_SHADOWS)) move_large_blocks(ad, f);
}
