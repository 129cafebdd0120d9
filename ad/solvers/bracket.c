// Recognises a bracket by its limit rather than by its formulas, which vary and which compilers regroup. With
// all its ends at one point and its widths zero, an iteration must leave them there, whichever way it
// branches.
#include "ad/solvers/bracket.h"

#include "ad/ir/maths.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

// Any numbers would do, as long as no formula makes one of the other by chance.
static const double point = 2.6457513110645907, coefficient = 0.3678794411714423;

bool bracket_holds(const bracket *b, LLVMValueRef value) {
  if (b->start) return map_get(&b->members, value);
  const cfg_block *block = LLVMIsAInstruction(value) ? bracket_block_of(b, value) : NULL;
  return block && cfg_in_loop(block, b->header);
}

LLVMValueRef bracket_start(const bracket *b) {
  return b->start ? b->start : LLVMGetBasicBlockTerminator(b->header->dominator->llvm);
}

static bool is_carried(const bracket *b, LLVMValueRef value) {
  return LLVMIsAPHINode(value) && bracket_is_header(b, bracket_block_of(b, value));
}

static const ad_math *row_of(LLVMValueRef value) {
  LLVMValueRef callee = LLVMIsACallInst(value) ? prep_callee(value) : NULL;
  return callee && LLVMIsDeclaration(callee) ? ad_math_of_function(callee) : NULL;
}

const char *bracket_math(LLVMValueRef value) { return row_of(value) ? row_of(value)->name : ""; }
bool bracket_jumps(LLVMValueRef value) { return row_of(value) && row_of(value)->traits & AD_STEPS; }

bool bracket_always_runs(const bracket *b, LLVMValueRef instruction) {
  const cfg_block *block = b->header->latch;
  while (block != b->header && block != bracket_block_of(b, instruction)) block = block->dominator;
  return block == bracket_block_of(b, instruction);
}

bool bracket_is_choice(LLVMValueRef value, unsigned *first) {
  *first = LLVMIsASelectInst(value) != NULL;
  return *first || LLVMIsAPHINode(value);
}

static value_list originals(const bracket *b, LLVMValueRef value, bool of_earlier_iterations) {
  value_list found = {0};
  map seen = {0};
  VEC_PUSH(b->m->p.pool, found, value);
  prep_is_new(&b->m->p, &seen, value);
  VEC_EACH (next, found) {
    unsigned i = 0;
    if (!bracket_holds(b, next) || !bracket_is_choice(next, &i) ||
        (is_carried(b, next) && !of_earlier_iterations))
      continue;
    for (; i < (unsigned)LLVMGetNumOperands(next); i++)
      if (bracket_holds(b, LLVMGetOperand(next, i)) && prep_is_new(&b->m->p, &seen, LLVMGetOperand(next, i)))
        VEC_PUSH(b->m->p.pool, found, LLVMGetOperand(next, i));
  }
  return found;
}

value_list bracket_originals(const bracket *b, LLVMValueRef value) { return originals(b, value, true); }

static size_t count_sources(const bracket *b, LLVMValueRef value, const map *sources) {
  value_list pending = {0};
  map seen = {0};
  size_t count = 0;
  VEC_PUSH(b->m->p.pool, pending, value);
  VEC_EACH (next, pending) {
    if (!bracket_holds(b, next) || !prep_is_new(&b->m->p, &seen, next)) continue;
    count += map_get(sources, next) != NULL;
    for (int i = 0; !is_carried(b, next) && i < LLVMGetNumOperands(next); i++)
      VEC_PUSH(b->m->p.pool, pending, LLVMGetOperand(next, (unsigned)i));
  }
  return count;
}

bool bracket_depends_on(const bracket *b, LLVMValueRef value, const map *sources) {
  return count_sources(b, value, sources) > 0;
}

// Limits. NaN stands for one that isn't known.

static bool agree(double a, double b) { return fabs(a - b) <= 1e-6 * fabs(a); }

static double set_limit(bracket *b, LLVMValueRef value, double limit) {
  double *held = POOL_NEW(b->m->p.pool, double);
  map_put(b->m->p.pool, &b->limits, value, held);
  return *held = agree(point, limit) ? point : limit;
}

static double limit_of(bracket *, LLVMValueRef);

static double operand_limit(bracket *b, LLVMValueRef value, unsigned i) {
  return limit_of(b, LLVMGetOperand(value, i));
}

static double limit_of_choice(bracket *b, LLVMValueRef choice, unsigned first) {
  const double limit = operand_limit(b, choice, first);
  for (unsigned i = first + 1; i < (unsigned)LLVMGetNumOperands(choice); i++)
    if (isnan(limit) || !agree(limit, operand_limit(b, choice, i))) return NAN;
  return limit;
}

// A factor by which code without branches chooses.
static bool is_sign(LLVMValueRef value) {
  const bool copies = strcmp(bracket_math(value), "copysign") == 0;
  if (LLVMIsASelectInst(value))
    return LLVMIsAConstantFP(LLVMGetOperand(value, 1)) && LLVMIsAConstantFP(LLVMGetOperand(value, 2));
  return LLVMIsAUIToFPInst(value) || LLVMIsASIToFPInst(value) ||
         (copies && LLVMIsAConstantFP(LLVMGetOperand(value, 0)));
}

static double limit_of_product(bracket *b, LLVMValueRef product) {
  for (unsigned i = 0; i < 2; i++)
    if (is_sign(LLVMGetOperand(product, i)) && operand_limit(b, product, !i) == 0) return 0;
  const double first = operand_limit(b, product, 0);
  return isnan(first) ? NAN : first * operand_limit(b, product, 1);
}

// As `ldexp(1, -i)` is. The run sees whether it shrinks.
static bool is_stride(const bracket *b, LLVMValueRef value) {
  const char *math = bracket_math(value);
  const bool has_base = strcmp(math, "exp2") != 0;
  if (has_base &&
      (!text_list_has("ldexp scalbn pow powi", ' ', math) || bracket_holds(b, LLVMGetOperand(value, 0))))
    return false;
  LLVMValueRef exponent = LLVMGetOperand(value, has_base);
  if (bracket_opcode(exponent) == LLVMFNeg) exponent = LLVMGetOperand(exponent, 0);
  return bracket_holds(b, exponent) &&
         (ir_is_integer(LLVMTypeOf(exponent)) || LLVMIsASIToFPInst(exponent) || LLVMIsAUIToFPInst(exponent));
}

static double compute_limit(bracket *b, LLVMValueRef value) {
  unsigned first = 0;
  if (is_stride(b, value)) return 0;
  if (bracket_is_choice(value, &first)) return limit_of_choice(b, value, first);
  const char *math = bracket_math(value);
  if (strcmp(math, "fmuladd") == 0 || strcmp(math, "fma") == 0)
    return limit_of_product(b, value) + operand_limit(b, value, 2);
  if (strstr(math, "min") || strstr(math, "max"))
    return agree(operand_limit(b, value, 0), operand_limit(b, value, 1)) ? operand_limit(b, value, 0) : NAN;
  if (strcmp(math, "exp") == 0) return exp(operand_limit(b, value, 0));
  if (strcmp(math, "log") == 0) return log(operand_limit(b, value, 0));
  if (strcmp(math, "sqrt") == 0) return sqrt(operand_limit(b, value, 0));
  if (strcmp(math, "copysign") == 0 || strcmp(math, "fabs") == 0)
    return operand_limit(b, value, 0) == 0 ? 0 : NAN;
  switch (LLVMGetInstructionOpcode(value)) {
  case LLVMFAdd: return operand_limit(b, value, 0) + operand_limit(b, value, 1);
  case LLVMFSub: return operand_limit(b, value, 0) - operand_limit(b, value, 1);
  case LLVMFMul: return limit_of_product(b, value);
  case LLVMFDiv: return operand_limit(b, value, 0) / operand_limit(b, value, 1);
  case LLVMFNeg: return -operand_limit(b, value, 0);
  case LLVMFPExt:
  case LLVMFPTrunc:
  case LLVMFreeze: return operand_limit(b, value, 0);
  default: return NAN;
  }
}

static double limit_of(bracket *b, LLVMValueRef value) {
  LLVMBool inexact = false;
  if (LLVMIsAConstantFP(value)) return LLVMConstRealGetDouble(value, &inexact);
  const double *known = map_get(&b->limits, value);
  if (!known && !bracket_holds(b, value)) // each gets a number of its own, so that none cancels another
    return b->positions.count ? set_limit(b, value, coefficient + (0.01 * sqrt((double)b->limits.count)))
                              : NAN;
  if (known || is_carried(b, value)) return known ? *known : NAN;
  set_limit(b, value, NAN); // for an inner loop's cycle
  return set_limit(b, value, compute_limit(b, value));
}

bool bracket_is_position(bracket *b, LLVMValueRef value) {
  return bracket_holds(b, value) && limit_of(b, value) == point;
}
bool bracket_is_width(bracket *b, LLVMValueRef value) {
  return bracket_holds(b, value) && limit_of(b, value) == 0;
}

bool bracket_has_limit(const bracket *b, LLVMValueRef value) {
  const double *known = map_get(&b->limits, value);
  return known && !isnan(*known);
}

void bracket_place(bracket *b, LLVMValueRef value) { set_limit(b, value, point); }

bool bracket_tries_its_probes(bracket *b) {
  bool calls = false, stores = false;
  VEC_EACH (user, b->body) {
    const bool is_call = LLVMIsACallInst(user) && !row_of(user), is_store = LLVMIsAStoreInst(user) != NULL;
    calls |= is_call;
    if (!is_call && !is_store && !ir_is_integer(LLVMTypeOf(user)) && !bracket_jumps(user)) continue;
    for (int i = 0; i < LLVMGetNumOperands(user); i++) {
      LLVMValueRef operand = LLVMGetOperand(user, (unsigned)i);
      if (!ir_is_float(LLVMTypeOf(operand)) || bracket_is_width(b, operand)) continue;
      PREP_EACH (original, bracket_originals(b, operand)) {
        if (!bracket_depends_on(b, original, &b->probes)) continue;
        if (!is_store || !bracket_is_position(b, operand)) return true;
        stores = true;
      }
    }
  }
  return calls && stores;
}

// Each iteration multiplies it by the same constant below 1.
static bool shrinks(const bracket *loop, LLVMValueRef phi) {
  double next[2];
  for (int i = 0; i < 2; i++) {
    bracket trial = {loop->m, loop->cfg, .header = loop->header, .inner = loop->inner};
    set_limit(&trial, phi, i + 1);
    next[i] = limit_of(&trial, bracket_next(loop, phi));
  }
  return next[0] > 0 && next[0] < 1 && agree(2 * next[0], next[1]);
}

// A compiler carries the difference that the loop's test computes into the next iteration.
static bool is_difference(const bracket *loop, LLVMValueRef phi, value_list phis) {
  bracket trial = {loop->m, loop->cfg, .header = loop->header, .inner = loop->inner};
  VEC_EACH (other, phis)
    if (other != phi)
      PREP_EACH (copy, bracket_originals(loop, other)) set_limit(&trial, copy, point);
  return limit_of(&trial, bracket_next(loop, phi)) == 0;
}

static value_list those_that_stay(bracket *b, value_list phis, double limit) {
  value_list kept = {0};
  VEC_EACH (phi, phis)
    if (limit_of(b, bracket_next(b, phi)) == limit &&
        (bracket_block_of(b, phi) == b->header || limit_of_choice(b, phi, 0) == limit))
      VEC_PUSH(b->m->p.pool, kept, phi);
  return kept;
}

// Drops the phis that don't stay at their limits, until all the rest do.
static void settle(bracket *b) {
  for (size_t before = 0; before != b->positions.count + b->widths.count;) {
    before = b->positions.count + b->widths.count;
    b->limits = (map){0};
    VEC_EACH (phi, b->widths) set_limit(b, phi, 0);
    VEC_EACH (phi, b->positions) set_limit(b, phi, point);
    b->positions = those_that_stay(b, b->positions, point);
    b->widths = those_that_stay(b, b->widths, 0);
  }
}

static bool may_stay(const bracket *b, LLVMValueRef phi) {
  PREP_EACH (original, originals(b, bracket_next(b, phi), false))
    if (original == phi) return true;
  return false;
}

static void note_branch(bracket *b, const cfg_block *block) {
  if (bracket_steps_in(b, block->loop) && block->successors[1] &&
      cfg_in_loop(block->successors[0], b->header->loop) &&
      cfg_in_loop(block->successors[1], b->header->loop))
    VEC_PUSH(b->m->p.pool, b->conditions, LLVMGetCondition(LLVMGetBasicBlockTerminator(block->llvm)));
}

void bracket_note_branches(bracket *b, const cfg_block *join) {
  for (size_t i = join->dominator->order; join->entries > 1 && i < join->order; i++)
    note_branch(b, b->cfg->blocks.at[i]);
}

// Finds the probes and the conditions, and says whether a shrinking step has a part in the next positions.
static bool follow_updates(bracket *b) {
  value_list pending = {0};
  map seen = {0};
  bool has_width = false;
  VEC_EACH (phi, b->positions) VEC_PUSH(b->m->p.pool, pending, phi);
  VEC_EACH (value, pending) {
    if (!bracket_holds(b, value) || !prep_is_new(&b->m->p, &seen, value)) continue;
    if (bracket_is_position(b, value)) map_put(b->m->p.pool, &b->probes, value, value);
    if (is_stride(b, value)) {
      VEC_PUSH(b->m->p.pool, b->strides, value);
      continue;
    }
    has_width |= is_carried(b, value) && bracket_is_width(b, value) && shrinks(b, value);
    unsigned first = 0;
    if (!ir_is_float(LLVMTypeOf(value)) || strcmp(bracket_math(value), "copysign") == 0)
      VEC_PUSH(b->m->p.pool, b->conditions, value);
    if (!ir_is_float(LLVMTypeOf(value)) || (b->interpolates && !bracket_is_choice(value, &first))) continue;
    if (LLVMIsAPHINode(value) && !is_carried(b, value)) bracket_note_branches(b, bracket_block_of(b, value));
    const int count = strcmp(bracket_math(value), "copysign") == 0 ? 1 : LLVMGetNumOperands(value);
    for (int i = 0; i < count; i++) VEC_PUSH(b->m->p.pool, pending, LLVMGetOperand(value, (unsigned)i));
  }
  return has_width || b->strides.count;
}

static bool has_computed_probe(const bracket *b) {
  unsigned first = 0;
  VEC_EACH (value, b->body)
    if (map_get(&b->probes, value) && !bracket_is_choice(value, &first)) return true;
  return false;
}

// The values that a position is made of, in this iteration and earlier ones.
static map history_of(const bracket *b, LLVMValueRef phi) {
  value_list pending = {0};
  map seen = {0};
  VEC_PUSH(b->m->p.pool, pending, phi);
  VEC_EACH (value, pending)
    if (bracket_holds(b, value) && ir_is_float(LLVMTypeOf(value)) && prep_is_new(&b->m->p, &seen, value))
      for (int i = 0; i < LLVMGetNumOperands(value); i++)
        VEC_PUSH(b->m->p.pool, pending, LLVMGetOperand(value, (unsigned)i));
  return seen;
}

// One loop may run several searches side by side. This keeps the first.
static void keep_one_search(bracket *b) {
  if (b->positions.count < 2) return;
  const map first = history_of(b, b->positions.at[0]);
  value_list kept = {0};
  VEC_EACH (phi, b->positions) {
    const map own = history_of(b, phi);
    bool meets = false;
    VEC_EACH (other, b->positions) meets |= map_get(&first, other) && map_get(&own, other);
    VEC_PUSH(b->m->p.pool, *(meets ? &kept : &b->others), phi);
  }
  b->positions = kept;
  settle(b);
}

// It has two ends that take turns to move, or one that moves by a shrinking step.
static bool is_pure_bracket(bracket *b, value_list phis) {
  value_list widths = {0};
  VEC_EACH (phi, phis)
    VEC_PUSH(b->m->p.pool, *(shrinks(b, phi) || is_difference(b, phi, phis) ? &widths : &b->positions), phi);
  b->widths = widths;
  settle(b);
  keep_one_search(b);
  size_t ends = 0;
  VEC_EACH (phi, b->positions) ends += may_stay(b, phi) || b->positions.count == 2 || b->inner;
  VEC_EACH (block, b->cfg->blocks)
    if (b->inner && block->loop == b->inner && block->successors[1] &&
        !(cfg_in_loop(block->successors[0], b->inner) && cfg_in_loop(block->successors[1], b->inner)))
      note_branch(b, block);
  const bool has_width = follow_updates(b);
  return (has_width || ends >= 2) && b->conditions.count && has_computed_probe(b);
}

static bool contains(value_list list, LLVMValueRef value) {
  VEC_EACH (member, list)
    if (member == value) return true;
  return false;
}

// `end` keeps its value or takes a new point's, which is computed from it and from another copy of such a
// point.
static bool interpolates_from(bracket *b, LLVMValueRef end, value_list phis) {
  const value_list copies = bracket_originals(b, end);
  unsigned first = 0;
  VEC_EACH (computed, copies) {
    if (bracket_is_choice(computed, &first)) continue;
    *b = (bracket){b->m, b->cfg, b->header, .body = b->body, .interpolates = true};
    map ends = {0};
    VEC_EACH (phi, phis)
      if (contains(bracket_originals(b, phi), computed) && prep_is_new(&b->m->p, &ends, phi))
        VEC_PUSH(b->m->p.pool, b->positions, phi);
    if (b->positions.count < 2 || count_sources(b, computed, &ends) < 2) continue;
    VEC_EACH (phi, b->positions)
      PREP_EACH (copy, bracket_originals(b, phi)) set_limit(b, copy, point);
    follow_updates(b);
    return true;
  }
  return false;
}

bool bracket_recognise(bracket *b) {
  enum { MOST_PHIS = 24 };
  value_list phis = {0};
  for (int i = 0; i < 1 + (b->inner != NULL); i++)
    PREP_EACH (phi, prep_phis(&b->m->p, (i ? b->inner : b->header)->llvm))
      if (ir_is_float(LLVMTypeOf(phi)) && !contains(b->done, phi)) VEC_PUSH(b->m->p.pool, phis, phi);
  if (!phis.count || phis.count > MOST_PHIS || !b->header->latch || b->header->entries != 1) return false;
  VEC_EACH (block, b->cfg->blocks)
    if (cfg_in_loop(block, b->header))
      PREP_EACH (instruction, prep_block_instructions(&b->m->p, block->llvm))
        VEC_PUSH(b->m->p.pool, b->body, instruction);
  if (is_pure_bracket(b, phis)) return true;
  VEC_EACH (phi, phis)
    if (!b->inner && may_stay(b, phi) && interpolates_from(b, phi, phis)) return true;
  return false;
}
