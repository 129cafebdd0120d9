// An entry that fails jumps past the function's own `free`. So the runtime is told of each block and shadow
// that only the entry can reach, and frees those that a failure leaves. This is done to the last order's LLVM
// IR, where no other pass sees it, and where functions that have no derivative are covered too.
#include "ad/catalogue/external.h"
#include "ad/lower/lower.h"
#include "ad/memory/memory.h"
#include "base/abi/runtime.h"
#include "base/text.h"

#include <string.h>

// The memory that something may reach, or free unseen, after a failure.
typedef struct {
  pool *pool;
  map seen;
  VEC(const ad_node *) nodes;
} published;

static void publish_node(published *all, const ad_node *node) {
  if (!node || map_get(&all->seen, node)) return;
  map_put(all->pool, &all->seen, node, all);
  VEC_PUSH(all->pool, all->nodes, node);
}

static void publish_contents(published *all, const ad_node *node) {
  VEC_EACH (cell, node->cells)
    if (cell->slot.target.node) publish_node(all, ad_node_behind(&cell->slot));
}

// An external function that is known may still keep what it is given.
static bool may_keep_pointers(const ir_inst *call) {
  return call->external->keeps_pointers || call->external->keeps.medium || call->external->opens.medium ||
         prep_starts_with_any(value_name(ad_callee_of(call)), "_Z __cxa_ pthread_ syscall");
}

static const ad_external *heap_row_of(const ad_context *ad, LLVMValueRef callee) {
  const ad_external *row = callee && LLVMIsAFunction(callee) ? ad_external_of(ad, callee) : NULL;
  return row && (row->kind == AD_ALLOCATE || row->kind == AD_REALLOCATE || row->kind == AD_RELEASE) ? row
                                                                                                    : NULL;
}

// Then each function that it can reach has been given a direct call, and this one is never made.
static bool is_dispatched(ad_context *ad, ir_inst *call) {
  const ad_node *targets = ad_node_of(ad, call->operands[call->count - 1]);
  return targets && !(targets->flags & (AD_DUAL | AD_FOREIGN | AD_BEHIND_GLOBAL)) &&
         ad_passes_activity(ad, call);
}

// The analysis doesn't follow code that never returns, such as a `throw` or the way to a host's `longjmp`.
static bool publishes_operands(ad_context *ad, ir_inst *inst) {
  if (inst->op != IR_OPAQUE)
    return inst->flags & IR_NO_RETURN &&
           (inst->op == IR_COPY || (inst->op == IR_STORE && !ir_is_float(inst->operands[1]->type)));
  if (heap_row_of(ad, ad_callee_of(inst))) return false;
  if (inst->flags & IR_NO_RETURN) return true;
  if (inst->kind == AD_CALLS_DEFINED)
    return !inst->callee->is_active && value_is_shared(inst->callee->origin);
  if (inst->kind == AD_CALLS_POINTER) return !is_dispatched(ad, inst);
  if (inst->kind != AD_CALLS_EXTERNAL) return inst->kind == AD_CALLS_UNKNOWN;
  return may_keep_pointers(inst);
}

// A node also escapes if it is only returned, or stands for an argument too. Nobody has its new blocks yet,
// unless one takes the place of the caller's, or the caller is another derivative.
static published find_published(ad_context *ad) {
  published all = {.pool = ad->pool};
  VEC_EACH (node, ad->memory->graph.nodes) {
    if (node->merged.node || !(node->flags & AD_ESCAPES)) continue;
    if (node->flags & (AD_EXPOSED | AD_UNSTABLE | AD_RESIZED) || ad_is_callback(ad)) publish_node(&all, node);
    if (node->flags & (AD_DUAL | AD_FOREIGN | AD_GLOBAL | AD_BEHIND_GLOBAL)) publish_contents(&all, node);
  }
  AD_WALK (inst, ad)
    for (unsigned i = publishes_operands(ad, inst) ? inst->count : 0; i-- > 0;)
      publish_node(&all, ad_node_of(ad, inst->operands[i]));
  VEC_EACH (node, all.nodes) publish_contents(&all, node);
  return all;
}

void ad_find_private_blocks(ad_context *ad) {
  if (ad->has_later_order || ad_is_for_gpu(ad)) return;
  const published all = find_published(ad);
  AD_WALK (block, ad) {
    const ad_node *node = block->op == IR_RESULT && ad_is_allocation(block) ? ad_node_of(ad, block) : NULL;
    if (node && !map_get(&all.seen, node))
      map_put(ad->pool, &ad->private_blocks, block->operands[0]->origin, block);
  }
}

// Null if the call has none of them.
static LLVMValueRef product_of(ad_context *ad, LLVMValueRef call, ad_argument_set factors) {
  LLVMValueRef product = NULL;
  for (unsigned i = 0; i < LLVMGetNumArgOperands(call); i++) {
    if (!ad_has_operand(factors, i)) continue;
    LLVMValueRef factor = LLVMBuildIntCast2(ad->builder, LLVMGetOperand(call, i), ad->i64, false, "");
    product = product ? LLVMBuildMul(ad->builder, product, factor, "") : factor;
  }
  return product;
}

// Null if it isn't known, or is the program's own.
static LLVMValueRef deallocator_of(ad_context *ad, const char *allocator) {
  static const char *const pairs[][2] = {{"_ZnwmSt11align_val_t", "_ZdlPvSt11align_val_t"},
                                         {"_ZnamSt11align_val_t", "_ZdaPvSt11align_val_t"},
                                         {"_Znwm", "_ZdlPv"},
                                         {"_Znam", "_ZdaPv"},
                                         {"malloc calloc realloc aligned_alloc", "free"}};
  LLVMValueRef found = NULL;
  for (size_t i = 0; !found && i < COUNT_OF(pairs); i++)
    if (prep_starts_with_any(allocator, pairs[i][0]))
      found = ad_declare(ad, pairs[i][1], NULL, strstr(pairs[i][1], "align") ? 2 : 1,
                         (LLVMTypeRef[]){ad->pointer, ad->i64});
  for (LLVMValueRef f = LLVMGetFirstFunction(ad->module); f && strstr(allocator, "__rust_");
       f = LLVMGetNextFunction(f))
    if (strstr(value_name(f), "__rust_dealloc") && heap_row_of(ad, f)) found = f;
  return heap_row_of(ad, found) ? found : NULL;
}

// A `realloc` that fails leaves the old block as it was.
static void hold(ad_context *ad, LLVMValueRef call, const ad_external *row) {
  LLVMBuilderRef b = ad->builder;
  const char *allocator = value_name(LLVMGetCalledValue(call));
  LLVMValueRef release = deallocator_of(ad, allocator), block = call;
  if (!release) return;
  LLVMPositionBuilderBefore(b, LLVMGetNextInstruction(call));
  LLVMValueRef size = product_of(ad, call, row->size), alignment = product_of(ad, call, row->alignment);
  if (row->kind == AD_REALLOCATE) {
    LLVMValueRef failed = LLVMBuildAnd(b, LLVMBuildIsNull(b, call, ""), LLVMBuildIsNotNull(b, size, ""), "");
    LLVMValueRef old_size = product_of(ad, call, row->old_size);
    block = LLVMBuildSelect(b, failed, LLVMGetOperand(call, 0), call, "");
    if (old_size) size = LLVMBuildSelect(b, failed, old_size, size, "");
  }
  if (!alignment) alignment = ad_word(ad, 0);
  const bool sized = !text_starts_with(allocator, "_Zn"); // `operator delete` takes only the alignment
  ad_call(ad, "adjit_rt_hold", NULL, AD_VALUES(block, release, sized ? size : alignment, alignment));
}

static void check_room_for(ad_context *ad, LLVMValueRef call, const ad_external *row) {
  LLVMPositionBuilderBefore(ad->builder, call);
  LLVMValueRef size = product_of(ad, call, row->size);
  if (!size || (LLVMIsAConstantInt(size) && LLVMConstIntGetZExtValue(size) < RT_LARGE_SHADOW_BYTES)) return;
  ad_call(ad, "adjit_rt_check_room", NULL, 1, &size);
}

// A shadow's allocation is attributed to that of its block.
static void hold_in(ad_context *ad, const ir_function *function) {
  IR_WALK (inst, &function->body) {
    LLVMValueRef call = function->is_active ? ir_note(ad->lowered, inst) : inst->origin;
    if ((inst->op != IR_OPAQUE && inst->op != IR_RUNTIME) || !call || !LLVMIsACallInst(call)) continue;
    const ad_external *row = heap_row_of(ad, LLVMGetCalledValue(call));
    if (!row || row->kind == AD_RELEASE) continue;
    if (inst->op == IR_RUNTIME || inst->flags & IR_DROP_ATTRIBUTES) check_room_for(ad, call, row);
    if (row->names && inst->origin && map_get(&ad->private_blocks, inst->origin)) hold(ad, call, row);
  }
}

static void let_go_at_calls_of(ad_context *ad, LLVMValueRef function) {
  PREP_EACH (call, value_users(ad->pool, function)) {
    if (!LLVMIsACallInst(call) || LLVMGetCalledValue(call) != function) continue;
    LLVMPositionBuilderBefore(ad->builder, call);
    ad_call(ad, "adjit_rt_let_go", NULL, AD_VALUES(LLVMGetOperand(call, 0)));
  }
}

void ad_free_on_failure(ad_context *ad) {
  if (ad->has_later_order || ad_is_for_gpu(ad)) return;
  VEC_EACH (function, ad->functions) hold_in(ad, function);
  for (LLVMValueRef f = LLVMGetFirstFunction(ad->module); f && ad->private_blocks.count;
       f = LLVMGetNextFunction(f))
    if (heap_row_of(ad, f) && heap_row_of(ad, f)->names && heap_row_of(ad, f)->kind != AD_ALLOCATE)
      let_go_at_calls_of(ad, f);
  LLVMSetCurrentDebugLocation2(ad->builder, NULL);
}
