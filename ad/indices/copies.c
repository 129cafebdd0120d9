// Copying and moving code that has been lifted, and not yet analysed.
#include "ad/indices/rewriter.h"
#include "ad/loops/divergence.h"

enum { MAX_LOOP = 600, MAX_COPIED = 3000, MAX_DEPTH = 64 }; // the first two in instructions

bool ad_can_copy(ad_rewriter *r, const ir_inst *loop, unsigned copies) {
  size_t size = 0;
  IR_WALK (inst, loop->regions[0])
    if (++size > MAX_LOOP || inst->op == IR_STACK || inst->op == IR_ARENA ||
        (inst->op == IR_OPAQUE && !(inst->flags & IR_NO_RETURN)))
      return false;
  if (r->copied + (copies * size) > MAX_COPIED) return false;
  r->copied += copies * size;
  return true;
}

// One that is read before it is set is carried round the loop, even if nothing sets it beforehand.
map ad_renew_variables(const ad_rewriter *r, const ir_inst *loop) {
  map copies = {0};
  IR_WALK (inst, loop->regions[0]) {
    ir_inst *variable = ad_variable_of(inst);
    if (variable && !map_get(&copies, variable))
      map_put(r->ad->pool, &copies, variable,
              inst->op == IR_SET ? ir_variable(r->ad, variable->type) : variable);
  }
  IR_WALK (inst, &r->function->body) {
    ir_inst *variable = ad_variable_of(inst);
    if (variable && map_get(&copies, variable) && !ad_is_in_loop(inst, loop))
      map_put(r->ad->pool, &copies, variable, variable);
  }
  return copies;
}

void ad_leave_scalar(ir_inst *loop) {
  loop->region_flags |= IR_LEAVE_SCALAR;
  IR_WALK (inst, loop->regions[0])
    if (inst->op == IR_LOOP) inst->region_flags |= IR_LEAVE_SCALAR;
}

static void hoist(ad_context *ad, ir_inst *value, map *seen, int depth) {
  if (!value->parent || !value->parent->loops || !ir_can_move(value) || !ir_is_integer(value->type) ||
      depth == MAX_DEPTH || map_get(seen, value))
    return;
  map_put(ad->pool, seen, value, value);
  const ir_region *deepest = NULL;
  for (unsigned i = 0; i < value->count; i++) {
    hoist(ad, value->operands[i], seen, depth + 1);
    const ir_region *own = value->operands[i]->parent;
    if (own && (!deepest || own->depth > deepest->depth)) deepest = own;
  }
  ir_inst *outermost = NULL;
  for (ir_inst *owner = value->parent->owner; owner && ir_encloses(deepest, owner->parent);
       owner = owner->parent->owner)
    if (owner->op == IR_LOOP) outermost = owner;
  if (!outermost) return;
  ir_remove(value);
  ir_before(ad, outermost);
  ir_insert(ad, value);
}

ir_inst *ad_hoist(ad_context *ad, ir_inst *value) {
  const ir_cursor saved = ad->cursor;
  hoist(ad, value, &(map){0}, 0);
  ad->cursor = saved;
  return value;
}
