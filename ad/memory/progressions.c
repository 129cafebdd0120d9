// Computes again, ahead of the root, those of its integers and addresses that follow from its arguments.
#include "ad/memory/walker.h"

const progression *walk_note_known(walker *w, const ir_inst *value, progression fresh) {
  progression *p = POOL_NEW(w->ad->pool, progression);
  *p = fresh;
  map_put(w->ad->pool, &w->known, value, p);
  return p;
}

// A later order may delete a variable, and a map's items have their own.
const progression *walk_progression_of(walker *w, ir_inst *value) {
  const progression *p = map_get(&w->known, value);
  if (p || (value->op != IR_CONSTANT && value->op != IR_PARAMETER)) return p;
  ir_inst *copy = map_get(&w->found->copies, value);
  if (value->op == IR_CONSTANT &&
      (LLVMIsAConstantInt(value->origin) || LLVMIsAConstantFP(value->origin) || ir_is(value, 0) ||
       (LLVMIsAGlobalVariable(value->origin) && !w->ad->has_later_order && !w->ad->request->map)))
    copy = value;
  return copy ? walk_note_known(w, value, (progression){.first = copy}) : NULL;
}

// Null unless it is known, and the same in every iteration.
ir_inst *walk_fixed(walker *w, ir_inst *value) {
  const progression *p = walk_progression_of(w, value);
  for (int i = 0; p && i < RT_MAX_LOOPS; i++)
    if (p->steps[i]) return NULL;
  return p ? p->first : NULL;
}

// Sharing them lets the accesses of a stencil be seen as one sweep.
static ir_inst *product(walker *w, ir_inst *a, ir_inst *b) {
  if (ir_is(a, 0) || ir_is(b, 0)) return ir_zero(w->ad, a->type);
  ir_inst *last = map_get(&w->products, a);
  if (!last || !ir_is_binary(last, LLVMMul) || last->operands[0] != a || last->operands[1] != b)
    map_put(w->ad->pool, &w->products, a, last = ir_binary(w->ad, LLVMMul, a, b));
  return last;
}

static void add_steps(walker *w, progression *sum, const progression *term, ir_inst *factor) {
  for (int i = 0; i < RT_MAX_LOOPS; i++) {
    ir_inst *step =
        term->steps[i] ? product(w, term->steps[i], ir_resize(w->ad, factor, w->ad->i64, true)) : NULL;
    if (step) sum->steps[i] = sum->steps[i] ? ir_binary(w->ad, LLVMAdd, sum->steps[i], step) : step;
  }
}

static progression multiplied(walker *w, const progression *p, ir_inst *factor) {
  progression result = {.first = product(w, p->first, factor)};
  add_steps(w, &result, p, factor);
  return result;
}

// An index of 32 bits or more is taken not to wrap round in the course of a loop. `first` is null on failure.
static progression combine(walker *w, const ir_inst *inst, const progression *a, const progression *b) {
  ad_context *ad = w->ad;
  progression result = *a;
  int64_t shift = 0;
  if (inst->op == IR_OFFSET) {
    result.first = ir_offset(ad, a->first, b->first, inst->scale);
    add_steps(w, &result, b, ir_i64(ad, inst->scale));
    return result;
  }
  if (!ir_is_integer(inst->type) || ir_size(ad, inst->type) < 4) return (progression){0};
  if (inst->op == IR_CAST && inst->opcode >= LLVMTrunc && inst->opcode <= LLVMSExt) {
    result.first = ir_cast(ad, inst->opcode, a->first, inst->type);
  } else if (ir_is_binary(inst, LLVMAdd) || ir_is_binary(inst, LLVMSub) ||
             (ir_is_binary(inst, LLVMOr) && inst->flags & IR_DISJOINT)) {
    result.first = ir_binary(ad, inst->opcode == LLVMSub ? LLVMSub : LLVMAdd, a->first, b->first);
    add_steps(w, &result, b, ir_i64(ad, inst->opcode == LLVMSub ? -1 : 1));
  } else if (ir_is_binary(inst, LLVMXor) && ir_is(b->first, -1) && walk_fixed(w, inst->operands[1])) {
    result = multiplied(w, a, b->first);
    result.first = ir_binary(ad, LLVMAdd, result.first, b->first);
  } else if (ir_is_binary(inst, LLVMShl) && ir_is_number(inst->operands[1], &shift) && shift >= 0 &&
             shift < 31) {
    result = multiplied(w, a, ir_integer(ad, inst->type, INT64_C(1) << shift));
  } else if (ir_is_binary(inst, LLVMMul) &&
             (walk_fixed(w, inst->operands[0]) || walk_fixed(w, inst->operands[1]))) {
    result = walk_fixed(w, inst->operands[1]) ? multiplied(w, a, b->first) : multiplied(w, b, a->first);
  } else {
    result.first = NULL;
  }
  return result;
}

// The copy runs even where the original doesn't, so it mustn't be poison.
void walk_copy_if_known(walker *w, ir_inst *inst) {
  if (!ir_can_move(inst) || inst->op == IR_MATH) return;
  bool are_fixed = true;
  for (unsigned i = 0; i < inst->count; i++) {
    if (!walk_progression_of(w, inst->operands[i])) return;
    are_fixed &= walk_fixed(w, inst->operands[i]) != NULL;
  }
  progression result = combine(w, inst, walk_progression_of(w, inst->operands[0]),
                               walk_progression_of(w, inst->operands[inst->count - 1]));
  if (!result.first && are_fixed) {
    ir_inst *copy = ir_clone(w->ad, inst);
    copy->flags = copy->fast_math = 0;
    for (unsigned i = 0; i < inst->count; i++) copy->operands[i] = walk_fixed(w, inst->operands[i]);
    const bool may_be_poison = inst->op == IR_BINARY
                                   ? inst->opcode >= LLVMShl && inst->opcode <= LLVMAShr
                                   : inst->op == IR_CAST && ir_is_float(copy->operands[0]->type);
    result = (progression){.first = may_be_poison ? ir_freeze(w->ad, copy) : copy};
  }
  if (result.first) walk_note_known(w, inst, result);
}

ir_inst *walk_without_offsets(ir_inst *address, int64_t *offset) {
  int64_t index = 0;
  for (; address->op == IR_OFFSET && ir_is_number(address->operands[1], &index) && index < INT32_MAX &&
         index > INT32_MIN && address->scale < INT32_MAX && address->scale > INT32_MIN;
       address = address->operands[0])
    *offset += index * address->scale;
  return address;
}
