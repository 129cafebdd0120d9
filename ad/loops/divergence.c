#include "ad/loops/divergence.h"

enum { MAX_DEPTH = 12, MAX_STEP = 1 << 20 };

bool ad_diverges(const ad_divergence *d, const ir_inst *inst) {
  return inst->op == IR_IF && inst->role != IR_ONLY_SAVES_TIME && ad_varies(d, inst->operands[0]);
}

bool ad_is_masked(const ad_divergence *d, const ir_inst *inst) {
  for (inst = inst->parent->owner; inst != d->loop; inst = inst->parent->owner)
    if (ad_diverges(d, inst)) return true;
  return false;
}

// What starts to vary here, or null. A variable that has one assignment, like a place on the tape, is read
// only where that has run, so it matters not which iterations ran it.
static const void *newly_varying(const ad_divergence *d, const ir_inst *inst, const map *reassigned) {
  const ir_inst *variable = ad_variable_of(inst);
  bool varies = inst->op == IR_ARENA && !d->shares_tape;
  for (unsigned i = 0; i < inst->count; i++) varies |= ad_varies(d, inst->operands[i]);
  if (inst->op == IR_T_DELAY && !ad_varies(d, variable)) return variable;
  if (variable && !inst->type) {
    varies |= variable->linear || variable->sharing != IR_PER_LANE ||
              (map_get(reassigned, variable) && ad_is_masked(d, inst));
    return varies ? variable : NULL;
  }
  if (inst->flags & IR_TO_TAPE)
    return d->shares_tape && ad_varies(d, inst->operands[1]) ? inst->space.owner : NULL;
  if (inst->op == IR_LOAD && inst->is_uniform) return NULL;
  varies |= inst->op == IR_LOAD && inst->space.owner && ad_varies(d, inst->space.owner);
  varies |= inst->op == IR_T_LOAD && inst->space.owner && ad_varies(d, inst->space.owner);
  return varies ? inst : NULL;
}

void ad_find_divergence(ad_context *ad, ad_divergence *d) {
  map assigned = {0}, reassigned = {0};
  IR_WALK (inst, d->loop->regions[0])
    if (inst->op == IR_SET)
      map_put(ad->pool, map_get(&assigned, inst->operands[0]) ? &reassigned : &assigned, inst->operands[0],
              d);
  map_put(ad->pool, &d->varying, ir_index(d->loop), d);
  for (bool changed = true; changed;) {
    changed = false;
    IR_WALK (inst, d->loop->regions[0]) {
      const void *found = newly_varying(d, inst, &reassigned);
      if (!found || ad_varies(d, found)) continue;
      map_put(ad->pool, &d->varying, found, d);
      changed = true;
    }
  }
}

ir_inst *ad_emit_lane(ad_context *ad, const ir_inst *loop) {
  return ir_binary_by(ad, LLVMAnd, ir_index(loop), (int64_t)loop->lanes - 1);
}

bool ad_is_lane(const ir_inst *value, const ir_inst *loop) {
  return loop->lanes && ir_is_binary(value, LLVMAnd) && value->operands[0] == ir_index(loop) &&
         ir_is(value->operands[1], (int64_t)loop->lanes - 1);
}

// Adds the step of `value` times `factor`.
static bool add_step(const ad_divergence *d, const ir_inst *value, int64_t factor, int64_t *step, int depth) {
  ir_inst *const *v = value->operands;
  int64_t n = 0;
  if (!ad_varies(d, value)) return true;
  if (depth++ > MAX_DEPTH || factor > MAX_STEP || factor < -MAX_STEP) return false;
  if (value == ir_index(d->loop) || ad_is_lane(value, d->loop)) {
    *step += factor;
    return true;
  }
  if (value->op == IR_OFFSET && value->scale < MAX_STEP && value->scale > -MAX_STEP)
    return add_step(d, v[0], factor, step, depth) && add_step(d, v[1], factor * value->scale, step, depth);
  if (ir_is_binary(value, LLVMAdd) || ir_is_binary(value, LLVMSub) ||
      (ir_is_binary(value, LLVMOr) && value->flags & IR_DISJOINT))
    return add_step(d, v[0], factor, step, depth) &&
           add_step(d, v[1], value->opcode == LLVMSub ? -factor : factor, step, depth);
  if (value->op != IR_BINARY || !ir_is_number(v[1], &n) || n > MAX_STEP || n < -MAX_STEP) return false;
  if (value->opcode == LLVMShl && n >= 0 && n < MAX_DEPTH)
    return add_step(d, v[0], factor * (1 << n), step, depth);
  return (value->opcode == LLVMMul || (value->opcode == LLVMXor && n == -1)) &&
         add_step(d, v[0], factor * n, step, depth);
}

bool ad_match_step(const ad_divergence *d, const ir_inst *value, int64_t *step) {
  *step = 0;
  return add_step(d, value, 1, step, 0);
}
