// Has the runtime see each block come and go, so that memory which a repeated step will use is still there.
#include "ad/checkpoints/checkpoints.h"

#include "ad/linearise/linearise.h"
#include "ad/reverse/reverse.h"
#include "base/abi/checkpoints.h"

#include <string.h>

// The call that allocates a shadow was never classified.
const ad_external *ad_heap_row_of(const ad_context *ad, const ir_inst *inst) {
  const ad_external *row = ir_calls(inst, AD_CALLS_EXTERNAL) ? inst->external : NULL;
  if (ir_calls(inst, AD_UNCLASSIFIED) && ad_callee_of(inst)) row = ad_external_of(ad, ad_callee_of(inst));
  return row && (row->kind == AD_ALLOCATE || row->kind == AD_REALLOCATE || row->kind == AD_RELEASE) ? row
                                                                                                    : NULL;
}

static bool calls_runtime(const ir_inst *inst, const char *name) {
  return inst->op == IR_RUNTIME && strcmp(inst->text, name) == 0;
}

static void become_runtime(ad_context *ad, ir_inst *inst, const char *name, size_t count,
                           ir_inst *const *operands) {
  inst->op = IR_RUNTIME;
  inst->text = name;
  inst->immediate = inst->count = 0;
  for (size_t i = 0; i < count; i++) ir_add_operand(ad, inst, operands[i]);
}

void ad_become_get(ir_inst *value, ir_inst *variable) {
  value->op = IR_GET;
  value->operands[0] = variable;
  value->count = 1;
  value->immediate = 0;
  value->text = NULL;
}

// `block` is the call's result, or the call itself.
static void recall_or_allocate(ad_context *ad, ir_inst *call, ir_inst *block, ir_inst *bytes,
                               rt_block_role role) {
  ir_inst *found = ir_variable(ad, ad->pointer), *kind = ir_integer(ad, ad->i32, role);
  ir_inst *recalled = ir_runtime(ad, "adjit_rt_block_recall", ad->pointer, IR_OPERANDS(bytes, kind));
  ir_set(ad, found, recalled);
  ir_if(ad, ir_not(ad, ir_is_set(ad, recalled)));
  if (block != call) ir_remove(call), ir_insert(ad, call);
  ir_inst *fresh = ir_clone(ad, block);
  ir_runtime(ad, "adjit_rt_block_made", NULL, IR_OPERANDS(fresh, bytes, kind));
  ir_set(ad, found, fresh);
  ad_become_get(block, found);
}

// What the linearisation has added for an allocation follows it, and has its origin.
typedef struct {
  ir_inst *block;
  LLVMValueRef origin;
  bool has_shadow_to_clear;
} allocation;

static rt_block_role role_of_shadow(const ad_context *ad, const allocation *a, bool is_ours) {
  const ad_node *node = ad_node_of(ad, a->block);
  if (is_ours && node->flags & AD_MIXED) return RT_MIXED_SHADOW;
  return ad_holds_only_numbers(node) && !(node->flags & AD_RESIZED) ? RT_SHADOW_OF_NUMBERS
                                                                    : RT_SHADOW_OF_POINTERS;
}

// The runtime zeroes a shadow, and notes its pointers.
static void report_shadow(ad_context *ad, allocation *a, ir_inst *inst) {
  const ad_external *row = ad_heap_row_of(ad, inst);
  if (inst->op == IR_ARENA) {
    ir_inst *role = ir_integer(ad, ad->i32, role_of_shadow(ad, a, true));
    become_runtime(ad, inst, "adjit_rt_block_shadow", IR_OPERANDS(a->block, inst->operands[0], role));
    a->has_shadow_to_clear = true;
  } else if (row || calls_runtime(inst, "malloc")) {
    ir_inst *bytes = row ? ad_product_of(ad, inst, row->size) : inst->operands[0];
    recall_or_allocate(ad, inst, row ? inst->next : inst, bytes, role_of_shadow(ad, a, false));
    a->has_shadow_to_clear = true;
  } else if (inst->op == IR_FILL && a->has_shadow_to_clear) {
    ir_remove(inst);
    a->has_shadow_to_clear = false;
  } else if (calls_runtime(inst, "adjit_rt_note_pointers")) {
    ir_remove(inst);
  }
}

static void report_allocation(ad_checkpoints *c, ir_inst *call) {
  ad_context *ad = c->ad;
  ir_inst *block = call->next, *bytes = ad_size_of_allocation(ad, block);
  map_put(ad->pool, &c->new_blocks, block, block);
  if (call->external->kind == AD_ALLOCATE) {
    recall_or_allocate(ad, call, block, bytes, ad_allocates_zeros(call) ? RT_ZEROED_BLOCK : RT_PRIMAL_BLOCK);
    return;
  }
  ir_inst *is_private = ir_integer(ad, ad->i32, map_get(&ad->private_blocks, call->origin) != NULL);
  ir_inst *resize = ir_constant(
              ad, ad_declare(ad, "realloc", ad->pointer, 2, (LLVMTypeRef[]){ad->pointer, ad->i64})),
          *release = ir_constant(ad, ad_declare(ad, "free", NULL, 1, &ad->pointer));
  become_runtime(ad, block, "adjit_rt_block_resize",
                 IR_OPERANDS(call->operands[0], bytes, resize, release, is_private));
  ir_remove(call);
}

static void report_release(ad_context *ad, ir_inst *inst) {
  ir_inst *call = inst->op == IR_RUNTIME ? inst : ad_free_later(ad, inst, inst->operands[0], 1);
  call->text = "adjit_rt_block_free";
  ir_add_operand(ad, call, ir_integer(ad, ad->i32, call == inst));
  if (call != inst) ir_remove(inst);
}

static void report(ad_checkpoints *c, allocation *last, ir_inst *inst) {
  ad_context *ad = c->ad;
  const ad_external *row = ir_calls(inst, AD_CALLS_EXTERNAL) ? ad_heap_row_of(ad, inst) : NULL;
  if (row && (!row->names || (row->kind == AD_REALLOCATE && row->old_size)))
    return; // its blocks aren't the steps'
  ad->origin = inst->origin;
  ir_before(ad, inst);
  if (row ? row->kind == AD_RELEASE : calls_runtime(inst, "adjit_rt_free_later")) {
    report_release(ad, inst);
  } else if (row && inst->next->op == IR_RESULT) {
    *last = (allocation){inst->next, inst->origin, false};
    report_allocation(c, inst);
  } else if (last->block && inst->origin == last->origin && inst != last->block) {
    report_shadow(ad, last, inst);
  }
}

void ad_report_blocks(ad_checkpoints *c) {
  VEC_EACH (function, c->ad->functions) {
    ir_list code = {0};
    allocation last = {0};
    IR_WALK (inst, &function->body)
      if (function->is_active && ad_follows_a_snapshot(c, inst)) VEC_PUSH(c->ad->pool, code, inst);
    VEC_EACH (inst, code) report(c, &last, inst);
  }
}

// A callee wipes a mixed shadow as it returns, but a repeated step still needs the pointers.
static void put_off_wiping(ad_context *ad, ir_inst *fill) {
  const ir_inst *shadow = fill->operands[0];
  if (fill->space.shadow && shadow->op == IR_ARENA && fill->previous != shadow && !fill->parent->owner &&
      fill->operands[2] == shadow->operands[0])
    become_runtime(ad, fill, "adjit_rt_note_pointers",
                   IR_OPERANDS(fill->operands[0], fill->operands[2], ir_zero(ad, ad->i32)));
}

// Only the root's frame in Reverse mode is there when its steps are repeated.
void ad_keep_frames(ad_checkpoints *c) {
  ad_context *ad = c->ad;
  VEC_EACH (function, ad->functions)
    IR_WALK (inst, &function->body) {
      if (!map_get(&c->holders, function)) break;
      if (inst->op == IR_FILL && function != ad_root(ad)) put_off_wiping(ad, inst);
      if (inst->op != IR_STACK || inst->flags & (IR_REUSABLE_SLOT | IR_NO_RETURN)) continue;
      if (function != ad_root(ad) || ad_is_split(ad) || inst->parent->loops ||
          !ir_is_number(inst->operands[0], NULL))
        inst->op = IR_ARENA;
    }
}
