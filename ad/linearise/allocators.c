// The user's own allocators, whose functions may take any further arguments, such as a pool or a tag.
#include "ad/linearise/linearise.h"
#include "ad/llvm/build.h"

enum { SLOT = 16 }; // each argument's room in the record of a call that has to wait

static bool is_users_allocation(const ir_inst *inst) {
  return ad_calls_external(inst, AD_ALLOCATE) && !inst->external->names;
}

bool ad_has_further_arguments(const ad_context *ad, const ir_inst *release) {
  const unsigned count = release->count - 1;
  return ad_calls_external(release, AD_RELEASE) && !release->external->names &&
         (count > 2 || release->operands[0]->type != ad->pointer ||
          (count == 2 && release->operands[1]->type != ad->i64) ||
          LLVMGetTypeKind(LLVMTypeOf(release->origin)) != LLVMVoidTypeKind);
}

static bool holds_tangents(const ad_node *node) {
  VEC_EACH (cell, node->cells)
    if (ad_has_tangent(&cell->slot)) return true;
  return false;
}

// What an allocator has returned is the block, and what one is given is not. Failing such a call, the block
// is what holds active numbers.
static int likeness_to_block(ad_context *ad, const ad_node *node) {
  bool is_given = false;
  AD_WALK (call, ad) {
    if (!is_users_allocation(call)) continue;
    if (ad_node_of(ad, call->next) == node) return 4;
    for (unsigned i = 0; i + 1 < call->count; i++) is_given |= ad_node_of(ad, call->operands[i]) == node;
  }
  return is_given ? 0 : 1 + !!(node->flags & AD_SHADOWED) + holds_tangents(node);
}

static LLVMTypeRef type_of_sizes(ad_context *ad) {
  AD_WALK (call, ad)
    for (unsigned i = 0; is_users_allocation(call) && i + 1 < call->count; i++)
      if (ad_has_operand(call->external->size, i)) return call->operands[i]->type;
  return ad->i64;
}

ad_release ad_release_of(ad_context *ad, const ir_inst *call) {
  if (!ad_has_further_arguments(ad, call)) return (ad_release){0, call->external->old_size};
  ad_release found = {0};
  int best = -1;
  for (unsigned i = 0; i + 1 < call->count; i++) {
    const ad_node *node = call->operands[i]->type == ad->pointer ? ad_node_of(ad, call->operands[i]) : NULL;
    const int likeness = node ? likeness_to_block(ad, node) : -1;
    if (likeness > best) best = likeness, found.block = i;
  }
  LLVMTypeRef size = type_of_sizes(ad);
  for (unsigned i = found.block; !found.size && i + 1 < call->count; i++)
    if (call->operands[i]->type == size) found.size = AD_ARG(i + 1);
  return found;
}

// An `rt_release`, which finds the call's other arguments in the record that it gets for an alignment.
static LLVMValueRef releaser_for(ad_context *ad, const ir_inst *call, ad_release shape) {
  LLVMTypeRef parameters[] = {ad->pointer, ad->i64, ad->i64};
  LLVMValueRef function = ad_start_function(
      ad, "adjit.release", LLVMFunctionType(LLVMVoidTypeInContext(ad->llvm), parameters, 3, false));
  LLVMValueRef record = LLVMBuildIntToPtr(ad->builder, LLVMGetParam(function, 2), ad->pointer, ""),
               *arguments = POOL_ARRAY(ad->pool, LLVMValueRef, call->count);
  for (unsigned i = 0; i + 1 < call->count; i++) {
    LLVMTypeRef type = call->operands[i]->type;
    if (i == shape.block)
      arguments[i] = LLVMGetParam(function, 0);
    else if (ad_has_operand(shape.size, i))
      arguments[i] = LLVMBuildIntCast2(ad->builder, LLVMGetParam(function, 1), type, false, "");
    else
      arguments[i] = LLVMBuildLoad2(ad->builder, type, ad_field(ad, record, (size_t)i * SLOT), "");
  }
  ad_call_as_declared(ad, ad_callee_of(call), arguments);
  LLVMBuildRetVoid(ad->builder);
  return function;
}

static void keep_on_tape(ad_context *ad, const ad_node *node) {
  AD_WALK (inst, ad)
    if (inst->op == IR_STACK && ad_node_of(ad, inst) == node) inst->op = IR_ARENA;
}

ir_inst *ad_release_later(ad_context *ad, const ir_inst *call, ir_inst *block, int64_t scale) {
  const ad_release shape = ad_release_of(ad, call);
  ir_inst *record = IR_EMIT(ad, IR_ARENA, ad->pointer, ir_i64(ad, (int64_t)call->count * SLOT)),
          *size = ir_i64(ad, 0);
  for (unsigned i = 0; i + 1 < call->count; i++) {
    ir_inst *argument = call->operands[i];
    if (i == shape.block) continue;
    if (ad_has_operand(shape.size, i)) size = ir_resize(ad, argument, ad->i64, false);
    if (ad_node_of(ad, argument)) keep_on_tape(ad, ad_node_of(ad, argument));
    ir_store(ad, ir_offset_by(ad, record, (int64_t)i * SLOT), argument, (ir_space){0});
  }
  return ir_runtime(ad, "adjit_rt_free_later", NULL,
                    IR_OPERANDS(block, ir_constant(ad, releaser_for(ad, call, shape)),
                                ir_binary_by(ad, LLVMMul, size, scale), ir_bits(ad, record)));
}

bool ad_may_reach_caller(ad_context *ad, const ad_node *node) {
  const ir_inst *end = ad_root(ad)->body.last;
  for (unsigned i = 0; i < end->count; i++)
    if (ad_node_of(ad, end->operands[i]) == node) return true;
  VEC_EACH (holder, ad->memory->graph.nodes) {
    if (holder->merged.node || !(holder->flags & AD_DUAL)) continue;
    VEC_EACH (cell, holder->cells)
      if (cell->written && ad_node_behind(&cell->slot) == node) return true;
  }
  return false;
}
