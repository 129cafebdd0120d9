#include "ad/loops/nest.h"

bool ad_is_innermost(const ir_inst *loop) {
  IR_WALK (inst, loop->regions[0])
    if (inst->op == IR_LOOP || inst->op == IR_CALL) return false;
  return true;
}

static ir_inst *copy_of(const map *copies, ir_inst *value) {
  ir_inst *copy = map_get(copies, value);
  return copy ? copy : value;
}

ir_inst *ad_copy_outline(ad_context *ad, const ir_inst *inst, map *copies) {
  ir_inst *first = inst->count ? inst->operands[0] : NULL;
  ir_inst *copy = inst->regions[0] ? (inst->op == IR_IF ? ir_if : ir_loop)(ad, first) : ir_clone(ad, inst);
  for (unsigned i = 0; i < inst->count; i++) copy->operands[i] = copy_of(copies, inst->operands[i]);
  copy->immediate = inst->immediate;
  copy->origin = inst->origin;
  copy->region_flags = inst->region_flags & (IR_ANY_ORDER | IR_DESCENDING | IR_LEAVE_SCALAR | IR_REPLAYED);
  map_put(ad->pool, copies, inst, copy);
  if (inst->op == IR_LOOP) map_put(ad->pool, copies, ir_index(inst), ir_index(copy));
  return copy;
}

void ad_copy_whole(ad_context *ad, const ir_inst *inst, map *copies, bool with_linear) {
  if ((inst->linear && !with_linear) || inst->op == IR_INDEX) return;
  ir_inst *copy = ad_copy_outline(ad, inst, copies);
  for (int i = 0; i < 2 && inst->regions[i]; i++) {
    ir_at_end(ad, copy->regions[i]);
    IR_EACH (inner, inst->regions[i]) ad_copy_whole(ad, inner, copies, with_linear);
    ir_after(ad, copy);
  }
}

ir_inst *ad_copy_loop(ad_context *ad, const ir_inst *loop, ir_inst *first, ir_inst *count, bool with_linear) {
  map copies = {0};
  ir_inst *copy = ir_loop(ad, count);
  map_put(ad->pool, &copies, ir_index(loop), ir_binary(ad, LLVMAdd, first, ir_index(copy)));
  IR_EACH (inst, loop->regions[0]) ad_copy_whole(ad, inst, &copies, with_linear);
  ir_after(ad, copy);
  return copy;
}

// These two give `loop` the count of one strip, and leave the cursor at its place.
static ad_strips count_strips(ad_context *ad, ir_inst *loop, ir_inst *length) {
  ir_inst *count = loop->operands[0],
          *last = ir_binary(ad, LLVMUDiv, ir_binary_by(ad, LLVMSub, count, 1), length);
  ir_inst *outer = ir_loop(ad, ir_binary_by(ad, LLVMAdd, last, 1));
  outer->region_flags = loop->region_flags & IR_DESCENDING;
  ir_inst *first = ir_binary(ad, LLVMMul, ir_index(outer), length);
  loop->operands[0] = ir_least(ad, ir_binary(ad, LLVMSub, count, first), length);
  return (ad_strips){outer, first};
}

static ad_strips take_strips_while_any_is_left(ad_context *ad, ir_inst *loop, ir_inst *length) {
  ir_inst *count = loop->operands[0], *left = ir_variable(ad, ad->i64);
  ir_set(ad, left, count);
  ir_inst *outer = ir_loop(ad, NULL), *before = ir_get(ad, left);
  loop->operands[0] = ir_least(ad, length, before);
  ir_inst *after = ir_binary(ad, LLVMSub, before, loop->operands[0]);
  ir_inst *first = loop->region_flags & IR_DESCENDING ? after : ir_binary(ad, LLVMSub, count, before);
  ir_set(ad, left, after);
  ir_before(ad, IR_EMIT(ad, IR_CONTINUE, NULL, ir_is_set(ad, after)));
  return (ad_strips){outer, first};
}

// A replay wants the number of strips. Where none is to come, that isn't worth a division at run time.
ad_strips ad_strip_mine(ad_context *ad, ir_inst *loop, ir_inst *length) {
  const bool counted = ir_is_number(length, NULL) || ad->stage < IR_TAPED || ad->has_later_order;
  ir_before(ad, loop);
  const ad_strips strips = (counted ? count_strips : take_strips_while_any_is_left)(ad, loop, length);
  strips.loop->region_flags |= IR_LEAVE_SCALAR;
  ir_remove(loop);
  ir_insert(ad, loop);
  ir_shift_index(ad, loop, strips.first);
  ir_before(ad, loop);
  return strips;
}
