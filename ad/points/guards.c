#include "ad/points/guards.h"

enum { MAX_SIBLINGS = 24 };

static pt_guard guard_by(ir_inst *test) {
  if (!pt_is_float_test(test) || !pt_is_real(test->operands[1], 0)) return (pt_guard){0};
  const int relation = test->predicate & LLVMRealORD;
  const bool differs = relation == LLVMRealONE || relation == LLVMRealOGT || test->predicate == LLVMRealORD;
  if (!differs && relation != LLVMRealOEQ && relation != LLVMRealOLE && test->predicate != LLVMRealUNO)
    return (pt_guard){0};
  return (pt_guard){test, test->operands[0], .general_when = differs};
}

bool pt_is_guard_test(ir_inst *inst) { return guard_by(inst).test; }

typedef struct {
  const ir_inst *base; // a variable, or an address
  int64_t offset;
} place;

static place place_of(const ir_inst *access) {
  place p = {access->operands[0], 0};
  for (int64_t index = 0; p.base->op == IR_OFFSET && ir_is_number(p.base->operands[1], &index);
       p.base = p.base->operands[0])
    p.offset += index * p.base->scale;
  return p;
}

// What the instruction puts where `read` looks, or null.
static ir_inst *written_for(const ir_inst *inst, const ir_inst *read) {
  if (inst->op != (read->op == IR_GET ? IR_SET : IR_STORE) || inst->operands[1]->type != read->type)
    return NULL;
  const place to = place_of(inst), from = place_of(read);
  return to.base == from.base && to.offset == from.offset ? inst->operands[1] : NULL;
}

static ir_inst *written_in(const ir_region *region, const ir_inst *read) {
  IR_EACH_BACKWARDS (inst, region)
    if (written_for(inst, read)) return inst->operands[1];
  return NULL;
}

// A trial's results leave the values as they are.
static bool may_overwrite(const ir_inst *inst, const ir_inst *load) {
  for (int i = 0; i < 2 && inst->regions[i]; i++)
    IR_EACH (inner, inst->regions[i])
      if (may_overwrite(inner, load)) return true;
  if (inst->op != IR_STORE) return ir_effects(inst) & (IR_CALLS | IR_WRITES);
  const place to = place_of(inst), from = place_of(load);
  return !pt_is_math(inst->operands[1], "value_of") &&
         (to.base == from.base ? to.offset == from.offset
                               : !inst->space.owner || inst->space.owner == load->space.owner);
}

pt_guard pt_guard_of(const ir_inst *value) {
  if (pt_is_math(value, "value_of")) return pt_guard_of(value->operands[0]);
  pt_guard g = value->op == IR_SELECT ? guard_by(value->operands[0]) : (pt_guard){0};
  if (g.test) g.general = value->operands[2 - g.general_when], g.own = value->operands[1 + g.general_when];
  const ir_inst *before = value->op == IR_GET || value->op == IR_LOAD ? value->previous : NULL;
  for (int i = 0; before && !g.test && i < MAX_SIBLINGS; i++, before = before->previous) {
    if (written_for(before, value)) return pt_guard_of(before->operands[1]);
    if (before->op == IR_IF) g = guard_by(before->operands[0]);
    if (!g.test && (before->op == IR_LOOP || (value->op == IR_LOAD && may_overwrite(before, value)))) break;
    if (!g.test) continue;
    g.general = written_in(before->regions[!g.general_when], value);
    g.own = written_in(before->regions[g.general_when], value);
  }
  return g;
}
