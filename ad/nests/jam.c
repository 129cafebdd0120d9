// Unroll and jam: several iterations of a loop go through its inner loops together. What they all load is
// loaded once, and what they all add to or update is written once. Around a vectorised loop that makes a tile
// in registers, and around a sum that must be taken in order it makes several chains where there was one.
#include "ad/ir/maths.h"
#include "ad/loops/nest.h"
#include "ad/nests/nest.h"

typedef struct {
  ad_context *ad;
  unsigned factor;
  ad_divergence divergence;
  map in_turn; // the accesses of elements at which the iterations take turns
  map *copies; // for each iteration
} jammer;

static ir_inst *in_iteration(const jammer *j, unsigned k, ir_inst *value) {
  ir_inst *copy = map_get(&j->copies[k], value);
  return copy ? copy : value;
}

// `held` has what the element holds so far, by its address.
static void take_turn(jammer *j, unsigned k, ir_inst *inst, map *held) {
  ir_inst *address = inst->operands[0];
  if (inst->type && map_get(held, address)) {
    map_put(j->ad->pool, &j->copies[k], inst, map_get(held, address));
    return;
  }
  if (inst->type || k + 1 == j->factor) ad_copy_outline(j->ad, inst, &j->copies[k]);
  map_put(j->ad->pool, held, address,
          in_iteration(j, k, inst->type ? inst : inst->operands[inst->count - 1]));
}

static void add_for_all(const jammer *j, const ir_inst *addition) {
  ir_inst *sum = NULL;
  for (unsigned k = 0; k < j->factor; k++)
    sum = ir_t_add(j->ad, sum, in_iteration(j, k, addition->operands[2]));
  ad_copy_outline(j->ad, addition, &j->copies[0])->operands[2] = sum;
}

// Code without loops is repeated for each iteration, in their order.
static void repeat(jammer *j, ir_inst *first, const ir_inst *end) {
  map held = {0};
  for (unsigned k = 0; k < j->factor; k++)
    for (ir_inst *inst = first; inst != end; inst = inst->next) {
      const bool is_shared = ir_effects(inst) && !(ir_effects(inst) & IR_CALLS) && !ad_variable_of(inst) &&
                             !ad_varies(&j->divergence, inst->operands[0]);
      if (map_get(&j->in_turn, inst))
        take_turn(j, k, inst, &held);
      else if (is_shared && inst->type && k)
        map_put(j->ad->pool, &j->copies[k], inst, in_iteration(j, 0, inst));
      else if (!is_shared || inst->op != IR_T_ADD_TO)
        ad_copy_whole(j->ad, inst, &j->copies[k], true);
      else if (k + 1 == j->factor)
        add_for_all(j, inst);
    }
}

static void jam_region(jammer *, const ir_region *);

static void emit_once(jammer *j, const ir_inst *inst) {
  ad_context *ad = j->ad;
  ir_inst *any = inst->op == IR_IF && inst->role == IR_ONLY_SAVES_TIME ? ir_bool(ad, false) : NULL;
  for (unsigned k = 0; any && k < j->factor; k++)
    any = ir_binary(ad, LLVMOr, any, in_iteration(j, k, inst->operands[0]));
  ir_inst *copy = ad_copy_outline(ad, inst, &j->copies[0]);
  if (any) copy->operands[0] = any;
  for (unsigned k = 1; inst->op == IR_LOOP && k < j->factor; k++) {
    map_put(ad->pool, &j->copies[k], inst, copy);
    map_put(ad->pool, &j->copies[k], ir_index(inst), ir_index(copy));
  }
  for (int i = 0; i < 2 && inst->regions[i]; i++) {
    ir_at_end(ad, copy->regions[i]);
    jam_region(j, inst->regions[i]);
    ir_after(ad, copy);
  }
}

static bool is_done_once(const jammer *j, const ir_inst *inst) {
  if (inst->op == IR_IF) return inst->role != IR_LANE_BY_LANE && !ad_diverges(&j->divergence, inst);
  return inst->op == IR_LOOP || inst->op == IR_CONTINUE ||
         (inst->op == IR_RUNTIME && !ad_varies(&j->divergence, inst));
}

static void jam_region(jammer *j, const ir_region *region) {
  ir_inst *first = region->first;
  IR_EACH (inst, region) {
    if (!is_done_once(j, inst)) continue;
    repeat(j, first, inst);
    emit_once(j, inst);
    first = inst->next;
  }
  repeat(j, first, NULL);
}

// Each further iteration gets a variable of its own, unless they take turns.
static void multiply_variable(const jammer *j, ir_inst *variable) {
  ad_context *ad = j->ad;
  for (unsigned k = 1; variable->sharing != IR_IN_TURN && k < j->factor; k++) {
    ir_inst *own = (variable->linear ? ir_t_variable : ir_variable)(ad, variable->type);
    map_put(ad->pool, &j->copies[k], variable, own);
    if (variable->sharing == IR_SUMMED && variable->linear) ir_t_put(ad, IR_T_STORE, own, NULL);
    if (variable->sharing == IR_SUMMED && !variable->linear) ir_set(ad, own, ir_zero(ad, own->type));
  }
}

static void add_up(const jammer *j, ir_inst *variable) {
  ad_context *ad = j->ad;
  for (unsigned k = 1; k < j->factor; k++) {
    ir_inst *own = in_iteration(j, k, variable);
    if (variable->linear) {
      ir_t_put(ad, IR_T_ADD_TO, variable, ir_t_get(ad, own));
      continue;
    }
    ir_inst *sum = IR_EMIT(ad, IR_MATH, variable->type, ir_get(ad, variable), ir_get(ad, own));
    sum->math = ad_math_of_opcode(LLVMFAdd);
    sum->fast_math = LLVMFastMathAllowReassoc | LLVMFastMathNoSignedZeros;
    ir_set(ad, variable, sum);
  }
}

ir_inst *ad_jam(const ad_nest *n, ir_inst *copy, const map *copies) {
  ad_context *ad = n->ad;
  jammer j = {ad, n->jam.factor, {.loop = copy}, .copies = POOL_ARRAY(ad->pool, map, n->jam.factor)};
  ir_list variables = {0};
  map seen = {0};
  IR_WALK (inst, n->loop->regions[0]) {
    if (!map_get(&n->jam.independence.in_turn, inst)) continue;
    map_put(ad->pool, &j.in_turn, map_get(copies, inst), inst);
    map_put(ad->pool, &j.divergence.varying, map_get(copies, inst), inst);
  }
  IR_WALK (inst, copy->regions[0]) {
    ir_inst *variable = inst->type ? NULL : ad_variable_of(inst);
    if (variable && !map_get(&seen, variable)) VEC_PUSH(ad->pool, variables, variable);
    if (variable) map_put(ad->pool, &seen, variable, variable);
  }
  ad_find_divergence(ad, &j.divergence);
  VEC_EACH (variable, variables) multiply_variable(&j, variable);
  ir_inst *loop = ir_loop(ad, ir_binary_by(ad, LLVMUDiv, copy->operands[0], j.factor));
  ir_inst *first = ir_binary_by(ad, LLVMMul, ir_index(loop), j.factor);
  for (unsigned k = 0; k < j.factor; k++)
    map_put(ad->pool, &j.copies[k], ir_index(copy), ir_binary_by(ad, LLVMAdd, first, k));
  jam_region(&j, copy->regions[0]);
  ir_after(ad, loop);
  VEC_EACH (variable, variables)
    if (variable->sharing == IR_SUMMED) add_up(&j, variable);
  ir_remove(copy);
  return loop;
}
