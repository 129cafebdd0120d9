// LLVM vectorises no loop that has several lanes already, or a sum that must be taken in order. Each of its
// sums then waits for the last iteration's, and LLVM would fuse all of an iteration's products into that one
// chain. Here they are added to each other first, and the chain is left with a single addition.
#include "ad/ir/maths.h"
#include "ad/loops/nest.h"
#include "ad/loops/sums.h"
#include "ad/optimise/optimise.h"
#include "ad/optimise/simplify.h"

enum { MAX_DEPTH = 8 };

static bool is_regroupable(const ir_inst *value, LLVMOpcode opcode) {
  const unsigned liberties = LLVMFastMathAllowReassoc | LLVMFastMathNoSignedZeros;
  return value->op == IR_MATH && value->math->opcode == opcode && !(value->flags & IR_SIDE_EFFECT) &&
         (value->fast_math & liberties) == liberties;
}

static ir_inst *like(ad_context *ad, const ir_inst *model, LLVMOpcode opcode, ir_inst *a, ir_inst *b) {
  ir_inst *value = ir_emit(ad, IR_MATH, model->type, b ? 2 : 1, (ir_inst *[]){a, b});
  value->math = ad_math_of_opcode(opcode);
  value->fast_math = model->fast_math;
  return value;
}

// The addend of `sum` that was read from the variable, if any. `rest` gets the others, or null for none.
static ir_inst *take_old_value(ad_context *ad, ir_inst *sum, const ir_inst *variable, ir_inst **rest,
                               int depth) {
  *rest = NULL;
  if ((sum->op == IR_GET || sum->op == IR_T_LOAD) && sum->operands[0] == variable) return sum;
  const bool subtracts = is_regroupable(sum, LLVMFSub);
  const int addends = subtracts ? 1 : sum->op == IR_T_ADD || is_regroupable(sum, LLVMFAdd) ? 2 : 0;
  for (int i = 0; i < addends && depth < MAX_DEPTH; i++) {
    ir_inst *old = take_old_value(ad, sum->operands[i], variable, rest, depth + 1),
            *other = sum->operands[!i];
    if (!old) continue;
    if (sum->linear)
      *rest = ir_t_add(ad, *rest, other);
    else if (*rest)
      *rest = like(ad, sum, sum->math->opcode, *rest, other);
    else
      *rest = subtracts ? like(ad, sum, LLVMFNeg, other, NULL) : other;
    return old;
  }
  return NULL;
}

static void shorten(ad_context *ad, const ir_inst *write) {
  ir_inst *sum = write->operands[write->count - 1], *rest = NULL;
  if (sum->parent != write->parent || !ir_is_float(sum->type)) return;
  ir_before(ad, sum);
  ir_inst *old = take_old_value(ad, sum, write->operands[0], &rest, 0);
  if (!old || !rest) return;
  sum->operands[0] = old;
  sum->operands[1] = rest;
  if (sum->linear) {
    sum->flags |= IR_NO_REGROUPING;
    return;
  }
  sum->math = ad_math_of_opcode(LLVMFAdd);
  sum->fast_math = 0;
}

static bool sets_variable(const ir_inst *inst) {
  return (inst->op == IR_SET || inst->op == IR_T_STORE) && inst->operands[0]->op == IR_VARIABLE;
}

static bool is_same_product(const ir_inst *a, const ir_inst *b) {
  return a->op == IR_T_SCALE && b->op == IR_T_SCALE && a->operands[0] == b->operands[0] &&
         a->operands[1] == b->operands[1];
}

// A sum that gains one product, or a square's two, takes a single fused instruction, which is best left so.
static bool has_long_chain(const ir_inst *loop) {
  IR_EACH (write, loop->regions[0]) {
    const ir_inst *sum = write->op == IR_T_STORE && sets_variable(write) ? write->operands[2] : NULL;
    for (int i = 0; sum && sum->op == IR_T_ADD && i < 2; i++) {
      const ir_inst *term = sum->operands[i];
      while (term->op == IR_T_SCALE && term->operands[1]->op == IR_CONSTANT) term = term->operands[0];
      if (term->op == IR_T_ADD && !is_same_product(term->operands[0], term->operands[1])) return true;
    }
  }
  return false;
}

static bool stays_scalar(const ad_context *ad, const ir_inst *loop) {
  bool scalar = ad->spec->width > 1;
  IR_EACH (inst, loop->regions[0]) scalar |= ad_sums_in_order(inst);
  return scalar;
}

void ad_shorten_recurrences(ad_context *ad) {
  VEC_EACH (function, ad->functions)
    IR_WALK (loop, &function->body) {
      if (!function->is_active || loop->op != IR_LOOP || !ad_is_innermost(loop) || !has_long_chain(loop) ||
          !stays_scalar(ad, loop))
        continue;
      IR_EACH (write, loop->regions[0])
        if (sets_variable(write)) shorten(ad, write);
    }
  ad_prune(ad);
}
