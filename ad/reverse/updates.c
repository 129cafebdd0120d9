// Rewrites `t[p] = t[p] + r` as an addition to t[p]. Its transpose only reads the adjoint there, where that
// of a load and a store would take it out and put it back.
#include "ad/loops/access.h"
#include "ad/loops/sums.h"
#include "ad/reverse/reverse.h"

enum { MAX_DISTANCE = 256, MAX_DEPTH = 8 };

static bool may_change(const ir_inst *inst, const ir_inst *store) {
  if (inst->regions[0] || inst->op == IR_CALL || inst->op == IR_T_CALL) return true;
  if (!inst->linear || inst->type) return false;
  if (inst->operands[0]->op == IR_VARIABLE || store->operands[0]->op == IR_VARIABLE)
    return inst->operands[0] == store->operands[0];
  return ad_may_overlap(inst->space, store->space);
}

static const ir_inst *load_before(const ir_inst *store) {
  const ir_inst *inst = store->previous;
  for (int distance = 0; inst && distance < MAX_DISTANCE && !may_change(inst, store);
       distance++, inst = inst->previous)
    if (inst->op == IR_T_LOAD && inst->operands[0] == store->operands[0] &&
        inst->operands[1] == store->operands[1])
      return inst;
  return NULL;
}

// Whether `term` is an addend of `sum`. If so, `rest` is the others, or null if there are none.
static bool take_term(ad_context *ad, ir_inst *sum, const ir_inst *term, ir_inst **rest, int depth) {
  *rest = NULL;
  for (int i = 0; i < 2 && sum->op == IR_T_ADD && depth < MAX_DEPTH; i++)
    if (take_term(ad, sum->operands[i], term, rest, depth + 1)) {
      *rest = ir_t_add(ad, *rest, sum->operands[!i]);
      return true;
    }
  return sum == term;
}

// The loop reads a sum once, at its start, and writes it once. Its terms may as well start from zero.
static void add_to_sum(ad_context *ad, const ir_inst *loop, const ir_inst *sum) {
  ir_list accesses = {0};
  IR_WALK (inst, loop->regions[0])
    if (inst->count && inst->operands[0] == sum) VEC_PUSH(ad->pool, accesses, inst);
  if (accesses.count != 2 || accesses.at[0]->op != IR_T_LOAD || accesses.at[1]->op != IR_T_STORE ||
      accesses.at[0]->parent != loop->regions[0] || accesses.at[1]->parent != loop->regions[0])
    return;
  accesses.at[0]->op = IR_T_ZERO;
  accesses.at[0]->count = 0;
  accesses.at[1]->op = IR_T_ADD_TO;
}

void ad_find_updates(ad_context *ad) {
  AD_WALK (loop, ad) {
    ir_list sums = {0};
    if (loop->op == IR_LOOP && ir_has_linear(loop) && ad_find_sums(ad, loop, &sums))
      VEC_EACH (sum, sums) add_to_sum(ad, loop, sum);
  }
  AD_WALK (store, ad) {
    const ir_inst *load =
        store->op == IR_T_STORE && store->operands[2]->op == IR_T_ADD ? load_before(store) : NULL;
    ir_inst *rest = NULL;
    ir_before(ad, store);
    if (!load || !take_term(ad, store->operands[2], load, &rest, 0)) continue;
    store->op = IR_T_ADD_TO;
    store->operands[2] = rest;
  }
}
