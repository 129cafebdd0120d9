// A registered gradient may read its arguments' memory when it is replayed, as Enzyme keeps that alive.
#include "ad/enzyme/site.h"
#include "ad/linearise/linearise.h"

enum { MOST_SAVED_BYTES = 4096 };

static bool replays_registered_rule(const ad_context *ad) {
  for (size_t i = 0; i < ad->rules.capacity; i++) {
    const ad_chosen_rule *chosen = ad->rules.entries[i].value;
    if (chosen && chosen->rule->registered && chosen->thunks[ADJIT_REPLAY]) return true;
  }
  return false;
}

// What a rule covers is marked as the caller's own active memory is.
static bool may_be_read(const ad_context *ad, const ir_inst *pointer) {
  return ad_node_of(ad, pointer) && ad_node_of(ad, pointer)->flags & AD_DUAL;
}

// Inlining has made one variable of those of all a callee's calls, so each replay gets a copy.
static void save_variable(ad_context *ad, ir_inst *replay, ir_inst **pointer) {
  ir_inst *block = ir_base(*pointer);
  int64_t size = 0;
  if (block->op != IR_STACK || !may_be_read(ad, block) || !ir_is_number(block->operands[0], &size) ||
      size > MOST_SAVED_BYTES)
    return;
  ir_before(ad, replay);
  ir_inst *copy = IR_EMIT(ad, IR_ARENA, ad->pointer, block->operands[0]);
  IR_EMIT(ad, IR_COPY, NULL, copy, block, block->operands[0])->alignment = 1;
  *pointer = ir_offset(ad, copy, ir_binary(ad, LLVMSub, ir_bits(ad, *pointer), ir_bits(ad, block)), 1);
}

static void keep_alive(ad_context *ad, ir_inst *inst) {
  if (inst->op == IR_STACK && may_be_read(ad, inst)) inst->op = IR_ARENA;
  if (!ad_calls_external(inst, AD_RELEASE) || inst->next->op == IR_RESULT) return;
  ir_inst *block = inst->operands[ad_release_of(ad, inst).block];
  if (!may_be_read(ad, block)) return;
  ir_before(ad, inst);
  ad_free_later(ad, inst, block, 1);
  ir_remove(inst);
}

void ad_keep_memory_for_gradients(ad_context *ad) {
  if (!replays_registered_rule(ad)) return;
  ir_list all = {0};
  AD_WALK (inst, ad)
    if (function_of_inst->is_active) VEC_PUSH(ad->pool, all, inst);
  VEC_EACH (inst, all)
    for (unsigned i = 0; inst->op == IR_T_CALL && inst->parent->loops && i < inst->count; i++)
      save_variable(ad, inst, &inst->operands[i]);
  VEC_EACH (inst, all) keep_alive(ad, inst);
}
