// Adjoints cross a fused call in a block of the caller's, as they cross the root in its companions. It has a
// slot for each linear parameter, and then one for each linear result.
#include "ad/reverse/fuse_calls.h"

#include "ad/loops/access.h"
#include "ad/reverse/reverse.h"

enum { SLOT_BYTES = 16 };

static bool only_reads_itself(const ir_function *function) {
  IR_WALK (inst, &function->body)
    if (inst->op == IR_ARENA || inst->op == IR_RUNTIME ||
        (inst->linear && inst->type && !ir_is_float(inst->type)) ||
        (ad_accesses_shadow(inst) && (inst->op != IR_T_LOAD || !inst->space.owner)))
      return false;
  return true;
}

static bool drop(ad_context *ad, map *functions, const ir_function *function) {
  const bool was_there = map_get(functions, function);
  map_put(ad->pool, functions, function, NULL);
  return was_there;
}

static map find_readers(ad_context *ad) {
  map readers = {0};
  VEC_EACH (function, ad->functions)
    if (function != ad_root(ad) && function->is_active && only_reads_itself(function))
      map_put(ad->pool, &readers, function, function);
  for (bool changed = true; changed;) {
    changed = false;
    VEC_EACH (function, ad->functions)
      IR_WALK (inst, &function->body)
        if (inst->op == IR_CALL && !map_get(&readers, inst->callee)) changed |= drop(ad, &readers, function);
  }
  return readers;
}

static void add_callee(ad_context *ad, ad_callees *c, const ir_function *function) {
  const ir_inst *end = function->body.last;
  ad_goal *goal = POOL_NEW(ad->pool, ad_goal);
  *goal = (ad_goal){&function->body, ad_linear_among(ad, end->operands, end->count, true), {0}};
  VEC_EACH (sink, goal->sinks) VEC_PUSH(ad->pool, goal->seeds, ir_t_variable(ad, sink->type));
  map_put(ad->pool, &c->goals, function, goal);
  IR_WALK (inst, &function->body) {
    bool is_new = ad_accesses_shadow(inst);
    VEC_EACH (space, c->read) is_new = is_new && !ad_may_overlap(space, inst->space);
    if (is_new) VEC_PUSH(ad->pool, c->read, inst->space);
    c->all_return &= inst->op != IR_FAIL && !(inst->flags & IR_NO_RETURN) &&
                     (inst->op != IR_OPAQUE || inst->kind == AD_COMPUTES);
  }
}

// A team's bodies are called by the runtime, and an earlier order's callees use the tape as memory.
ad_callees ad_find_callees(ad_context *ad) {
  ad_callees c = {.all_return = true};
  map called = {0};
  if (ad->teams || ad->level || ad_is_for_gpu(ad)) return c;
  c.readers = find_readers(ad);
  AD_WALK (inst, ad)
    if (inst->op == IR_CALL) map_put(ad->pool, &called, inst->callee, inst);
  VEC_EACH (function, ad->functions)
    if (ad_only_reads(&c, function) && map_get(&called, function)) add_callee(ad, &c, function);
  return c;
}

bool ad_drop_callees(ad_context *ad, ad_callees *c, const map *planned) {
  bool changed = false;
  VEC_EACH (function, ad->functions)
    IR_WALK (call, &function->body) {
      if (call->op != IR_CALL || map_get(planned, call)) continue;
      changed |= drop(ad, &c->goals, function);
      changed |= drop(ad, &c->goals, call->callee);
    }
  return changed;
}

// A load of the slot if there is no tangent.
static ir_inst *access_slot(ad_context *ad, ir_op op, const ir_function *callee, ir_inst *block, size_t slot,
                            LLVMTypeRef type, ir_inst *tangent) {
  ir_inst *address = ir_offset_by(ad, block, (int64_t)slot * SLOT_BYTES * ad->spec->width);
  ir_inst *operands[] = {address, ir_bool(ad, true), tangent};
  ir_inst *access = ir_emit(ad, op, tangent ? NULL : type, tangent ? 3 : 2, operands);
  access->space = (ir_space){callee, true};
  return access;
}

static void put(ad_context *ad, ir_op op, const ir_inst *call, size_t slot, ir_inst *tangent) {
  access_slot(ad, op, call->callee, call->operands[call->count - 1], slot, NULL, tangent);
}

static ir_inst *seed_of(ad_context *ad, const ad_fusion *fusion, unsigned index, LLVMTypeRef type) {
  VEC_EACH_INDEXED (result, i, fusion->sums)
    if (result->index == index) return ir_t_get(ad, fusion->seeds.at[i]);
  return ir_t_or_zero(ad, NULL, type);
}

void ad_fuse_call(ad_context *ad, ir_inst *call, const ad_fusion *fusion) {
  const ir_inst *end = call->callee->body.last;
  const ir_list arguments = ad_linear_among(ad, call->operands, call->count, true);
  const size_t slots = arguments.count + ad_linear_among(ad, end->operands, end->count, true).count;
  size_t slot = 0;
  ir_before(ad, call);
  ir_add_operand(ad, call, ir_scratch(ad, (int64_t)slots * SLOT_BYTES * ad->spec->width, SLOT_BYTES));
  VEC_EACH_INDEXED (argument, i, arguments) put(ad, IR_T_ADD_TO, call, i, argument);
  ad_open_replay(ad);
  VEC_EACH (argument, arguments) put(ad, IR_T_STORE, call, slot++, ir_t_or_zero(ad, NULL, argument->type));
  for (unsigned i = 0; i < end->count; i++)
    if (end->operands[i]->linear)
      put(ad, IR_T_STORE, call, slot++, seed_of(ad, fusion, i, end->operands[i]->type));
}

static void fuse_callee(ad_context *ad, ir_function *function, const ad_goal *goal) {
  const ir_list parameters = ad_linear_among(ad, function->parameters.at, function->parameters.count, true);
  ir_inst *block = ir_parameter(ad, function, ad->pointer), *end = function->body.last;
  size_t slot = 0;
  ir_before(ad, end);
  for (unsigned i = 0, next = 0; i < end->count; i++)
    if (end->operands[i]->linear) ir_t_put(ad, IR_T_ADD_TO, goal->seeds.at[next++], end->operands[i]);
  ir_at_start(ad, function);
  VEC_EACH (parameter, parameters)
    ir_replace_within(&function->body, parameter,
                      access_slot(ad, IR_T_LOAD, function, block, slot++, parameter->type, NULL));
  ad_open_replay(ad);
  VEC_EACH (seed, goal->seeds)
    ir_t_put(ad, IR_T_STORE, seed, access_slot(ad, IR_T_LOAD, function, block, slot++, seed->type, NULL));
  end->fusion = POOL_NEW(ad->pool, ad_fusion);
}

void ad_fuse_callees(ad_context *ad, const ad_callees *c) {
  VEC_EACH (function, ad->functions)
    if (ad_goal_of_callee(c, function)) fuse_callee(ad, function, ad_goal_of_callee(c, function));
}
