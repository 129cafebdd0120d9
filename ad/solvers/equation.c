// Guesses a bracket's equation from the comparisons that steer it. The run checks the guess.
#include "ad/solvers/bracket.h"

#include <string.h>

// From the least likely to be the equation to the most.
typedef enum { NO_GUESS, BOUND, EXTREMUM, ROOT } guess_kind;

enum { DEPTH_OF_LIKENESS = 6 };

typedef struct {
  bracket *b;
  bracket_equation best;
  guess_kind kind;
} guesser;

// As far as it looks, they are one function of different probes, as in the copies of an unrolled loop.
static bool are_alike(const bracket *b, LLVMValueRef one, LLVMValueRef other, int depth) {
  if (one == other || !depth || (map_get(&b->probes, one) && map_get(&b->probes, other))) return true;
  if (!bracket_holds(b, one) || !bracket_holds(b, other) || bracket_opcode(one) != bracket_opcode(other) ||
      LLVMGetNumOperands(one) != LLVMGetNumOperands(other))
    return false;
  for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(one); i++)
    if (!are_alike(b, LLVMGetOperand(one, i), LLVMGetOperand(other, i), depth - 1)) return false;
  return true;
}

static bool is_same_function(const bracket *b, const bracket_slice *one, const bracket_slice *other) {
  return are_alike(b, one->value, other->value, DEPTH_OF_LIKENESS) && !one->offset == !other->offset &&
         (!one->offset || are_alike(b, one->offset, other->offset, DEPTH_OF_LIKENESS));
}

static void offer(guesser *g, bracket_slice s, guess_kind kind) {
  if (!s.probe || strcmp(bracket_math(s.value), "fabs") == 0) return;
  if (s.value == s.probe) kind = kind == ROOT ? BOUND : NO_GUESS;
  if (kind > BOUND && g->kind > BOUND && !is_same_function(g->b, &g->best.function, &s))
    g->best.is_sole = false;
  if (kind == NO_GUESS || kind < g->kind) return;
  g->best.function = s;
  g->best.is_extremum = kind == EXTREMUM;
  g->kind = kind;
}

static void note_compared(guesser *g, LLVMValueRef value) {
  PREP_EACH (original, bracket_originals(g->b, value)) prep_is_new(&g->b->m->p, &g->best.compared, original);
}

// Of a product's two factors, the one at the new point is the closer to the root.
static void offer_sign(guesser *g, LLVMValueRef value) {
  note_compared(g, value);
  bracket_slice s = bracket_slice_of_original(g->b, value, NULL);
  const bool is_product = (!s.probe || g->b->is_collapsed) && bracket_opcode(value) == LLVMFMul;
  if (is_product) s.probe = NULL;
  for (unsigned i = 0; is_product && i < 2; i++) {
    note_compared(g, LLVMGetOperand(value, i));
    const bracket_slice factor = bracket_slice_of_original(g->b, LLVMGetOperand(value, i), NULL);
    if (factor.probe && (!s.probe || LLVMIsAPHINode(s.probe))) s = factor;
  }
  offer(g, s, ROOT);
}

static void offer_comparison(guesser *g, LLVMValueRef left, LLVMValueRef right) {
  bracket *b = g->b;
  if (LLVMIsAConstant(right) && LLVMIsNull(right)) {
    offer_sign(g, left);
    return;
  }
  note_compared(g, left);
  note_compared(g, right);
  bracket_slice both = bracket_slice_of(b, left, right);
  if (b->is_collapsed && are_alike(b, left, right, DEPTH_OF_LIKENESS)) both.probe = NULL;
  if (both.probe && bracket_is_position(b, left) && bracket_holds(b, right))
    offer(g, bracket_slice_of(b, right, left), ROOT);
  else if (both.probe)
    offer(g, both, ROOT);
  else if (!bracket_holds(b, left) || !bracket_holds(b, right))
    offer(g,
          bracket_holds(b, left) ? bracket_slice_of_original(b, left, right)
                                 : bracket_slice_of_original(b, right, left),
          ROOT);
  else if (bracket_slice_of_original(b, right, NULL).probe)
    offer(g, bracket_slice_of_original(b, left, NULL), EXTREMUM);
}

// A number that only stands for a sign, as the result of a function such as `signum` does.
static bool is_signum(LLVMValueRef value, int depth) {
  if (LLVMIsAConstantFP(value) || LLVMIsASIToFPInst(value) || LLVMIsAUIToFPInst(value)) return true;
  if (strcmp(bracket_math(value), "copysign") == 0) return LLVMIsAConstantFP(LLVMGetOperand(value, 0));
  const unsigned first = LLVMIsASelectInst(value) != NULL;
  return depth && (first || bracket_opcode(value) == LLVMFMul || bracket_opcode(value) == LLVMFSub) &&
         is_signum(LLVMGetOperand(value, first), depth - 1) &&
         is_signum(LLVMGetOperand(value, first + 1), depth - 1);
}

static bool compares_numbers(LLVMValueRef value) {
  enum { DEPTH = 3 };
  return LLVMIsAFCmpInst(value) && LLVMGetFCmpPredicate(value) != LLVMRealUNO &&
         LLVMGetFCmpPredicate(value) != LLVMRealORD &&
         !(is_signum(LLVMGetOperand(value, 0), DEPTH) && is_signum(LLVMGetOperand(value, 1), DEPTH));
}

static guesser guess(bracket *b) {
  guesser g = {b, {.is_sole = true}, NO_GUESS};
  value_list pending = {0};
  map seen = {0};
  VEC_EACH (condition, b->conditions) VEC_PUSH(b->m->p.pool, pending, condition);
  VEC_EACH (value, pending) {
    if (!bracket_holds(b, value) || !prep_is_new(&b->m->p, &seen, value)) continue;
    if (compares_numbers(value))
      offer_comparison(&g, LLVMGetOperand(value, 0), LLVMGetOperand(value, 1));
    else if (strcmp(bracket_math(value), "copysign") == 0)
      offer_sign(&g, LLVMGetOperand(value, 1));
    else if (LLVMIsABitCastInst(value) && ir_is_float(LLVMTypeOf(LLVMGetOperand(value, 0))))
      offer_sign(&g, LLVMGetOperand(value, 0));
    else if ((ir_is_integer(LLVMTypeOf(value)) && !LLVMIsALoadInst(value) && !LLVMIsACallInst(value)) ||
             is_signum(value, DEPTH_OF_LIKENESS))
      for (int i = 0; i < LLVMGetNumOperands(value); i++)
        VEC_PUSH(b->m->p.pool, pending, LLVMGetOperand(value, (unsigned)i));
  }
  return g;
}

bracket_equation bracket_guess_equation(bracket *b) {
  const guesser strict = guess(b);
  b->is_collapsed = !b->interpolates;
  return strict.kind > BOUND || !b->is_collapsed ? strict.best : guess(b).best;
}
