#include "ad/reverse/defer.h"

#include "ad/loops/nest.h"
#include "ad/memory/memory.h"

// All that a step may read, and that may have changed by the time of the replay.
typedef struct {
  ir_list variables, blocks;
  map seen;
} state;

static bool is_new(ad_context *ad, state *s, const void *thing) {
  const bool known = map_get(&s->seen, thing);
  map_put(ad->pool, &s->seen, thing, s);
  return !known;
}

// These return false if the state can't be told.
static bool add_buffers(ad_context *ad, const ir_inst *loop, state *s, const ir_inst *pointer) {
  const ad_node *node = ad_node_of(ad, pointer);
  if (!node || node->flags & (AD_ESCAPES | AD_RESIZED | AD_ALLOCATED_IN_CALLEE)) return false;
  if (!is_new(ad, s, node)) return true;
  IR_WALK (block, &ad_root(ad)->body) {
    if (!ad_is_allocation(block) || ad_node_of(ad, block) != node || block->position > loop->end) continue;
    if (block->position > loop->position || !ir_encloses(block->parent, loop->parent)) return false;
    VEC_PUSH(ad->pool, s->blocks, block);
  }
  return true;
}

static bool add_state(ad_context *ad, const ir_inst *loop, state *s, const ir_inst *inst) {
  if (inst->flags & (IR_NO_RETURN | IR_NO_COMPANIONS) || (inst->op == IR_LOAD && inst->flags & IR_UNCHANGED))
    return true;
  // Only the variables of the loop's own phis are read before they are set.
  if ((inst->op == IR_GET || inst->op == IR_SET) && is_new(ad, s, inst->operands[0]) && inst->op == IR_GET)
    VEC_PUSH(ad->pool, s->variables, inst->operands[0]);
  if (inst->op == IR_STACK || inst->op == IR_ARENA || inst->op == IR_CALL || inst->op == IR_RUNTIME ||
      (inst->flags & IR_SIDE_EFFECT && !inst->linear) ||
      (inst->op == IR_OPAQUE && (inst->kind != AD_COMPUTES || !ad_callee_of(inst))))
    return false;
  if (!ir_count_addresses(inst)) return true;
  return add_buffers(ad, loop, s, inst->operands[0]) &&
         (inst->op != IR_COPY || inst->flags & IR_UNCHANGED || add_buffers(ad, loop, s, inst->operands[1]));
}

static bool find_state(ad_context *ad, const ir_inst *loop, state *s) {
  IR_WALK (inst, loop->regions[0])
    if (!add_state(ad, loop, s, inst)) return false;
  return true;
}

bool ad_can_defer(ad_context *ad, const ir_inst *loop) {
  return loop->count && find_state(ad, loop, &(state){0});
}

static ir_inst *copy_bytes(ad_context *ad, ir_inst *to, ir_inst *from, ir_inst *bytes) {
  IR_EMIT(ad, IR_COPY, NULL, to, from, bytes)->alignment = 1;
  return to;
}

void ad_defer(ad_context *ad, ir_inst *loop) {
  state s = {0};
  ir_list values = {0}, copies = {0};
  find_state(ad, loop, &s);
  ir_before(ad, loop);
  VEC_EACH (variable, s.variables) VEC_PUSH(ad->pool, values, ir_get(ad, variable));
  VEC_EACH (block, s.blocks) {
    ir_inst *size = ad_size_of_allocation(ad, block),
            *bytes = ir_select(ad, ir_is_set(ad, block), size, ir_i64(ad, 0));
    VEC_PUSH(ad->pool, copies, copy_bytes(ad, IR_EMIT(ad, IR_ARENA, ad->pointer, bytes), block, bytes));
  }
  ad_copy_loop(ad, loop, ir_i64(ad, 0), loop->operands[0], false);
  ir_if(ad, ir_bool(ad, true))->region_flags = IR_DEFERRED;
  map own = {0}; // so nothing outside the loop looks at what it leaves in its variables
  IR_WALK (inst, loop->regions[0]) {
    if (inst->op != IR_GET && inst->op != IR_SET) continue;
    const ir_inst *variable = inst->operands[0];
    if (!map_get(&own, variable)) map_put(ad->pool, &own, variable, ir_variable(ad, variable->type));
    inst->operands[0] = map_get(&own, variable);
  }
  VEC_EACH_INDEXED (variable, i, s.variables) ir_set(ad, map_get(&own, variable), values.at[i]);
  VEC_EACH_INDEXED (copy, index, copies) copy_bytes(ad, s.blocks.at[index], copy, copy->operands[0]);
  ir_remove(loop);
  ir_insert(ad, loop);
}
