// The rules for the beginning and the end of an object's life. A shadow starts as zeros.
#include "ad/linearise/linearise.h"
#include "base/abi/exceptions.h"
#include "base/llvm/attributes.h"

#include <string.h>

enum { ALIGNMENT = 16 };

bool ad_stacks_any_shadow(const ad_context *ad) {
  const ad_request *request = ad->request;
  bool forward = !ad_is_for_gpu(ad) && !(request->marker && request->marker->has_later_order);
  for (const ad_spec *spec = ad->spec; spec < request->specs + request->order; spec++)
    forward &= spec->mode == AD_FORWARD;
  return forward;
}

static ir_inst *widened(ad_context *ad, ir_inst *bytes) {
  return ir_binary_by(ad, LLVMMul, bytes, ad->spec->width);
}

static void start_shadow(ad_context *ad, ir_inst *shadow, ir_inst *bytes, const ad_node *node, bool ours,
                         bool is_wiped) {
  ir_inst *size = widened(ad, bytes);
  IR_EMIT(ad, IR_FILL, NULL, shadow, ir_zero(ad, ad->i8), size)->space = ad_space_of(ad, node, true);
  if (ours && !is_wiped && ad_has_replay(ad) && node->flags & AD_MIXED)
    ir_runtime(ad, "adjit_rt_note_pointers", NULL,
               IR_OPERANDS(shadow, size, ir_integer(ad, ad->i32, ad->level)))
        ->flags = IR_LEAVES_POINTERS;
  if (ours && ad_is_split(ad)) // each replay must start from zeros too
    IR_EMIT(ad, IR_T_CLEAR, NULL, shadow, ir_bool(ad, true), size)->space = ad_space_of(ad, node, true);
}

static ir_inst *stack_block(ad_context *ad, ir_inst *size) {
  ir_inst *block = IR_EMIT(ad, IR_STACK, ad->pointer, size);
  block->alignment = ALIGNMENT;
  return block;
}

// On the stack if it is small or can be spilled, and otherwise on the tape.
static ir_inst *short_lived_block(ad_context *ad, ir_inst *size) {
  int64_t known = 0;
  if (ad_stacks_any_shadow(ad)) return stack_block(ad, size);
  if (ir_is_number(size, &known))
    return known <= AD_MOST_STACK_BYTES ? stack_block(ad, size) : IR_EMIT(ad, IR_ARENA, ad->pointer, size);
  ir_inst *result = ir_variable(ad, ad->pointer);
  ir_inst *choice = ir_if(ad, ir_compare(ad, LLVMIntULE, size, ir_i64(ad, AD_MOST_STACK_BYTES)));
  ir_set(ad, result, stack_block(ad, size));
  ir_at_end(ad, choice->regions[1]);
  ir_set(ad, result, IR_EMIT(ad, IR_ARENA, ad->pointer, size));
  ir_after(ad, choice);
  return ir_get(ad, result);
}

ir_inst *ad_new_shadow(ad_context *ad, ir_inst *bytes, const ad_node *node, bool on_stack) {
  ir_inst *size = widened(ad, bytes);
  // An inner order may run many times in one call, and each run wipes the pointers of all before it.
  on_stack &= !(ad->has_later_order && node->flags & AD_MIXED);
  ir_inst *shadow = on_stack ? short_lived_block(ad, size) : IR_EMIT(ad, IR_ARENA, ad->pointer, size);
  start_shadow(ad, shadow, bytes, node, true, false);
  return shadow;
}

ir_inst *ad_new_local_shadow(ad_context *ad, const ir_inst *block) {
  const ad_node *node = ad_node_of(ad, block);
  ir_inst *bytes = block->operands[0];
  if (!(node->flags & AD_MIXED) || ad->level || ad->has_later_order)
    return ad_new_shadow(ad, bytes, node, false);
  ir_inst *size = widened(ad, bytes), *shadow = IR_EMIT(ad, IR_ARENA, ad->pointer, size);
  start_shadow(ad, shadow, bytes, node, true, true);
  const ir_cursor here = ad->cursor;
  ir_before(ad, block->parent->last);
  IR_EMIT(ad, IR_FILL, NULL, shadow, ir_zero(ad, ad->i8), size)->space = ad_space_of(ad, node, true);
  ad->cursor = here;
  return shadow;
}

// The same call, for the shadow.
static ir_inst *repeat_call(ad_context *ad, const ir_inst *call, ir_inst *block) {
  ir_inst **operands = POOL_ARRAY(ad->pool, ir_inst *, call->count);
  const ad_release shape = ad_release_of(ad, call);
  const ad_argument_set first_factor = call->external->size & -call->external->size;
  for (unsigned i = 0; i < call->count; i++) {
    const bool grows = i + 1 < call->count && ad_has_operand(shape.size | first_factor, i);
    operands[i] = grows ? widened(ad, call->operands[i]) : call->operands[i];
  }
  if (block) operands[shape.block] = block;
  ir_inst *repeated = ir_emit(ad, IR_OPAQUE, NULL, call->count, operands);
  repeated->flags = IR_DROP_ATTRIBUTES;
  return repeated;
}

// A guarded `new` that has thrown gives null, and must not throw again for the shadow.
static ir_inst *repeat_allocation(ad_context *ad, const ir_inst *call, ir_inst *block) {
  if (!attribute_text(call->origin, EXCEPTION_GUARD))
    return ir_result(ad, repeat_call(ad, call, NULL), 0, ad->pointer);
  ir_inst *shadow = ir_variable(ad, ad->pointer);
  ir_set(ad, shadow, ir_zero(ad, ad->pointer));
  ir_inst *succeeded = ir_if(ad, ir_is_set(ad, block));
  ir_set(ad, shadow, ir_result(ad, repeat_call(ad, call, NULL), 0, ad->pointer));
  ir_after(ad, succeeded);
  return ir_get(ad, shadow);
}

// The caller may keep or have made such a block, and will free its shadow as it frees the block. Forward
// mode, which has no tape to speak of, frees its own as it goes.
static bool has_heap_shadow(const ad_context *ad, const ad_node *node) {
  return node->flags & AD_DUAL || (!ad_has_replay(ad) && !(node->flags & AD_ESCAPES));
}

bool ad_allocates_zeros(const ir_inst *call) {
  const char *name = value_name(ad_callee_of(call));
  return strcmp(name, "calloc") == 0 || strstr(name, "zeroed");
}

// In forward mode, a plain array of numbers has its tangents written before they are read, as its values are.
static bool needs_zeros(const ad_context *ad, const ir_inst *call, const ad_node *node) {
  bool plain = !ad_has_replay(ad) && !(node->flags & AD_DUAL) && !ad_allocates_zeros(call);
  VEC_EACH (cell, node->cells)
    plain &= cell->slot.kinds == AD_HOLDS_DOUBLE || cell->slot.kinds == AD_HOLDS_FLOAT;
  return !plain;
}

static ir_inst *heap_shadow(ad_context *ad, const ir_inst *call, ir_inst *block, ir_inst *bytes) {
  const ad_node *node = ad_ref_of(ad, block).node;
  // The user's pool may be gone before the replay.
  const bool stays_here =
      !call->external->names && ad_has_replay(ad) && !ad_is_callback(ad) && !ad_may_reach_caller(ad, node);
  if ((stays_here || !has_heap_shadow(ad, node)) && !(node->flags & AD_RESIZED))
    return ad_new_shadow(ad, bytes, node, false);
  if (!has_heap_shadow(ad, node)) { // a header gives the size, for `realloc`
    ir_inst *header =
        IR_EMIT(ad, IR_ARENA, ad->pointer, ir_binary_by(ad, LLVMAdd, widened(ad, bytes), ALIGNMENT));
    ir_inst *shadow = ir_offset_by(ad, header, ALIGNMENT);
    ir_store(ad, header, widened(ad, bytes), (ir_space){0});
    start_shadow(ad, shadow, bytes, node, true, false);
    return shadow;
  }
  ir_inst *fresh = call->external->kind == AD_REALLOCATE
                       ? ir_runtime(ad, "malloc", ad->pointer, IR_OPERANDS(widened(ad, bytes)))
                       : repeat_allocation(ad, call, block);
  ir_inst *failed = ir_if(ad, ir_binary(ad, LLVMAnd, ir_not(ad, ir_is_set(ad, fresh)), ir_is_set(ad, bytes)));
  ir_inst *failure = ir_emit(ad, IR_FAIL, NULL, 0, NULL);
  failure->text = "there is no memory left for a shadow";
  failure->status = ADJIT_OUT_OF_MEMORY;
  ir_after(ad, failed);
  if (needs_zeros(ad, call, node)) start_shadow(ad, fresh, bytes, node, false, false);
  const ad_place place = {block, fresh, ir_bool(ad, true), ad_ref_of(ad, block), ad_space_of(ad, node, true),
                          0};
  if (ad_is_split(ad)) ad_clear_companions(ad, place, bytes);
  return fresh;
}

ir_inst *ad_free_later(ad_context *ad, const ir_inst *release, ir_inst *block, int64_t scale) {
  if (ad_has_further_arguments(ad, release)) return ad_release_later(ad, release, block, scale);
  const ad_external_kind kind = release->external->kind;
  ir_inst *function = release->operands[kind == AD_RELEASE_LATER ? 1 : release->count - 1],
          *rest[2] = {ir_i64(ad, 0), ir_i64(ad, 0)};
  if (kind == AD_REALLOCATE) function = ir_constant(ad, ad_declare(ad, "free", NULL, 1, &ad->pointer));
  for (unsigned i = 1, n = 0; kind != AD_REALLOCATE && i + 1 < release->count && n < 2; i++) {
    if (ad_has_operand(release->external->old_size, i))
      rest[n++] = ir_binary_by(ad, LLVMMul, release->operands[i], scale);
    else if (ad_has_operand(release->external->alignment, i))
      rest[n++] = release->operands[i];
  }
  return ir_runtime(ad, "adjit_rt_free_later", NULL, IR_OPERANDS(block, function, rest[0], rest[1]));
}

static void release_shadow(ad_context *ad, const ir_inst *call, ad_place place) {
  if (!has_heap_shadow(ad, place.ref.node)) return;
  ir_inst *shadow = ad_shadow_or_null(ad, call->operands[ad_release_of(ad, call).block]);
  if (ad_has_replay(ad) || call->external->kind == AD_RELEASE_LATER ||
      place.ref.node->flags & AD_BEHIND_GLOBAL) {
    ad_free_later(ad, call, shadow, ad->spec->width);
  } else if (call->external->kind == AD_REALLOCATE) {
    ir_runtime(ad, "free", NULL, 1, &shadow);
  } else {
    ir_inst *branch = ir_if(ad, ir_is_set(ad, shadow));
    repeat_call(ad, call, shadow);
    ir_after(ad, branch);
  }
}

// The block's contents have moved already, so the new block stands in for the old one as the primal source.
static void move_shadow(ad_context *ad, const ir_inst *call, ad_place to, ir_inst *bytes,
                        ir_inst *old_bytes) {
  ad_place from = ad_place_of(ad, call->operands[0]);
  from.primal = to.primal;
  ir_inst *kept = ir_least(ad, old_bytes, bytes);
  ad_copy_companions(ad, to, from, kept, false);
  release_shadow(ad, call, from);
}

// Emitted before the call, while the old block exists.
static ir_inst *size_before(ad_context *ad, const ir_inst *call) {
  ir_inst *known = ad_product_of(ad, call, call->external->old_size), *old = call->operands[0];
  if (known) return known;
  ir_inst *own = ir_runtime(ad, "malloc_usable_size", ad->i64, 1, &old), *result = ir_variable(ad, ad->i64);
  ir_inst *shadow = ad_shadow_or_null(ad, old), *width = ir_i64(ad, ad->spec->width);
  ir_set(ad, result, ir_i64(ad, 0));
  ir_inst *branch = ir_if(ad, ir_binary(ad, LLVMAnd, ir_is_set(ad, shadow), ir_is_set(ad, old)));
  ir_inst *on_heap = ir_integer(ad, ad->i32, has_heap_shadow(ad, ad_ref_of(ad, old).node));
  ir_inst *room = ir_binary(
      ad, LLVMUDiv, ir_runtime(ad, "adjit_rt_block_size", ad->i64, IR_OPERANDS(shadow, on_heap)), width);
  ir_set(ad, result, ir_least(ad, own, room));
  ir_after(ad, branch);
  return ir_get(ad, result);
}

static void linearise_allocation(ad_context *ad, ir_inst *call) {
  ir_inst *block = call->next, *bytes = ad_size_of_allocation(ad, block), *old_bytes = NULL;
  for (unsigned i = 0; i + 1 < call->count; i++)
    if (ir_is_float(call->operands[i]->type) && ad_slot_of(ad, call->operands[i])->active)
      AD_NOTE_REFUSAL(
          ad, call->origin,
          "an active value is passed to the allocator '%s', whose blocks start as constants; apply "
          "adjit_stop_gradient to it, or store it in the block afterwards",
          value_name(ad_callee_of(call)));
  if (!ad_has_shadow(ad_slot_of(ad, block))) return;
  if (call->external->kind == AD_REALLOCATE && !ir_is(call->operands[0], 0)) {
    const ir_cursor after = ad->cursor;
    ir_before(ad, call);
    old_bytes = size_before(ad, call);
    ad->cursor = after;
  }
  bytes = ir_select(ad, ir_is_set(ad, block), bytes, ir_i64(ad, 0));
  ad_companions(ad, block)->shadow = heap_shadow(ad, call, block, bytes);
  ad_companions(ad, block)->live = ir_bool(ad, true);
  if (!old_bytes) return;
  ir_inst *moved = ir_if(ad, ir_is_set(ad, block));
  move_shadow(ad, call, ad_place_of(ad, block), bytes, old_bytes);
  ir_after(ad, moved);
}

// This comes before the call, so that a failure leaves the caller's structure whole.
static void check_loan(ad_context *ad, ir_inst *call, ir_inst *block) {
  if (!(ad_ref_of(ad, block).node->flags & AD_DUAL)) return;
  const ir_cursor after = ad->cursor;
  ir_before(ad, call);
  ir_inst *shadow = ad_shadow_or_null(ad, block);
  ir_if(ad, ir_is_set(ad, ir_runtime(ad, "adjit_rt_is_lent", ad->i32, 1, &shadow)));
  ir_inst *failure = ir_emit(ad, IR_FAIL, NULL, 0, NULL);
  failure->text =
      "the function frees or resizes memory whose shadow is from adjit_shadows_create; give it room "
      "beforehand, or allocate that shadow yourself";
  failure->status = ADJIT_INVALID_ARGUMENT;
  ad->cursor = after;
}

void ad_linearise_heap(ad_context *ad, ir_inst *call) {
  const ad_external_kind kind = call->external->kind;
  ir_inst *const *operands = call->operands, *block = operands[ad_release_of(ad, call).block],
                 *shadow = ad_shadow(ad, block);
  if (shadow && (kind == AD_RELEASE || kind == AD_REALLOCATE)) check_loan(ad, call, block);
  if (kind == AD_ALLOCATE || kind == AD_REALLOCATE) linearise_allocation(ad, call);
  if (shadow && (kind == AD_RELEASE || kind == AD_RELEASE_LATER))
    release_shadow(ad, call, ad_place_of(ad, block));
  if (!shadow || kind != AD_NOTE_POINTERS) return;
  ir_inst *size = widened(ad, operands[1]);
  ir_runtime(ad, "adjit_rt_note_pointers", NULL, IR_OPERANDS(shadow, size, operands[2]));
}
