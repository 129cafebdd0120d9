// Bisections that show only as a mean of two ends: those that keep the ends in memory, as a solver does that
// takes one step in each call, and those that a compiler has unrolled. Only the latter may get an equation.
#include "ad/solvers/bracket.h"

#include <math.h>
#include <string.h>

typedef struct {
  LLVMValueRef value, ends[2];
  double weight; // the sum of their coefficients
} mean;

static bool is_constant(LLVMValueRef value, double *number) {
  LLVMBool inexact = false;
  if (LLVMIsAConstantFP(value)) *number = LLVMConstRealGetDouble(value, &inexact);
  return LLVMIsAConstantFP(value) != NULL;
}

// Adds `factor` times the value, if that is linear in no more than two loads or choices.
static bool add_term(mean *m, LLVMValueRef value, double factor, int depth) {
  const LLVMOpcode opcode = bracket_opcode(value);
  if (opcode == LLVMLoad || opcode == LLVMSelect || opcode == LLVMPHI) {
    LLVMValueRef *end = &m->ends[m->ends[0] && m->ends[0] != value];
    m->weight += factor;
    return (!*end || *end == value) && (*end = value);
  }
  const bool is_fused = strcmp(bracket_math(value), "fmuladd") == 0;
  if (!depth || (!is_fused && opcode != LLVMFAdd && opcode != LLVMFSub && opcode != LLVMFMul)) return false;
  LLVMValueRef a = LLVMGetOperand(value, 0), b = LLVMGetOperand(value, 1);
  if (opcode == LLVMFAdd || opcode == LLVMFSub)
    return add_term(m, a, factor, depth - 1) &&
           add_term(m, b, opcode == LLVMFAdd ? factor : -factor, depth - 1);
  double scale = 0;
  LLVMValueRef scaled = is_constant(b, &scale) ? a : is_constant(a, &scale) ? b : NULL;
  return scaled && add_term(m, scaled, factor * scale, depth - 1) &&
         (!is_fused || add_term(m, LLVMGetOperand(value, 2), factor, depth - 1));
}

// Whether a store at `address` may be the one that overwrites this load, by a choice that the run makes.
static bool may_choose(LLVMValueRef address, LLVMValueRef load) {
  LLVMValueRef end = LLVMGetOperand(load, 0);
  if (LLVMIsASelectInst(address) || LLVMIsAPHINode(address))
    for (int i = 0; i < LLVMGetNumOperands(address); i++)
      if (LLVMGetOperand(address, (unsigned)i) == end) return true;
  if (!LLVMIsAGetElementPtrInst(address) || bracket_base_of(address) != bracket_base_of(end))
    return address == end;
  LLVMValueRef index = LLVMGetOperand(address, (unsigned)LLVMGetNumOperands(address) - 1);
  return address == end || LLVMIsASelectInst(index) || LLVMIsAPHINode(index) ||
         (LLVMIsAZExtInst(index) && LLVMGetIntTypeWidth(LLVMTypeOf(LLVMGetOperand(index, 0))) == 1);
}

// Returns the store by which the mean may replace this end, or null. `*is_chosen` says that the store itself,
// or what it stores, decides whether it does.
static LLVMValueRef store_over(preparer *p, LLVMValueRef value, LLVMValueRef end, bool *is_chosen) {
  PREP_EACH (user, value_users(p->pool, value)) {
    if (LLVMIsAStoreInst(user) && may_choose(LLVMGetOperand(user, 1), end)) {
      *is_chosen = LLVMIsASelectInst(value) || LLVMGetOperand(user, 1) != LLVMGetOperand(end, 0);
      return user;
    }
    const bool may_keep =
        LLVMIsASelectInst(user) && (LLVMGetOperand(user, 1) == end || LLVMGetOperand(user, 2) == end);
    LLVMValueRef store = may_keep ? store_over(p, user, end, is_chosen) : NULL;
    if (store) return store;
  }
  return NULL;
}

static bool dominates(const cfg_graph *cfg, LLVMValueRef first, LLVMValueRef second) {
  const cfg_block *above = map_get(&cfg->of_llvm, LLVMGetInstructionParent(first)),
                  *block = map_get(&cfg->of_llvm, LLVMGetInstructionParent(second));
  if (block == above) {
    while (first && first != second) first = LLVMGetNextInstruction(first);
    return first;
  }
  while (block && block != above) block = block->dominator;
  return block;
}

typedef struct {
  marking *m;
  const cfg_graph *cfg;
  value_list code; // each instruction after those that dominate it
} finder;

static value_list code_between(const finder *f, LLVMValueRef first, LLVMValueRef last) {
  value_list between = {0};
  VEC_EACH (instruction, f->code)
    if (dominates(f->cfg, first, instruction) && dominates(f->cfg, instruction, last))
      VEC_PUSH(f->m->p.pool, between, instruction);
  return between;
}

static LLVMValueRef widened(marking *m, LLVMValueRef value) {
  return LLVMBuildFPCast(m->p.builder, value, m->ad.f64, "");
}

static bool is_test(LLVMValueRef value) {
  return (LLVMIsAFCmpInst(value) || strcmp(bracket_math(value), "copysign") == 0) &&
         ir_is_float(LLVMTypeOf(LLVMGetOperand(value, 0)));
}

static LLVMValueRef sum_of_compared(marking *m, value_list code) {
  LLVMValueRef sum = LLVMConstNull(m->ad.f64);
  VEC_EACH (test, code)
    for (unsigned i = 0; is_test(test) && i < 2; i++)
      sum = LLVMBuildFAdd(m->p.builder, sum, widened(m, LLVMGetOperand(test, i)), "");
  return sum;
}

// Nothing says how wide the bracket was at first, so it counts as closed once its ends agree in four digits.
static LLVMValueRef is_closed(marking *m, const mean *of) {
  LLVMBuilderRef builder = m->p.builder;
  LLVMTypeRef type = LLVMTypeOf(of->value);
  LLVMValueRef ratio =
      LLVMBuildFDiv(builder, LLVMBuildFSub(builder, of->ends[0], of->ends[1], ""), of->value, "");
  LLVMValueRef size = prep_call_intrinsic(&m->p, "llvm.fabs", &ratio, 1);
  return LLVMBuildAnd(builder, LLVMBuildFCmp(builder, LLVMRealOLE, size, LLVMConstReal(type, 1e-4), ""),
                      LLVMBuildFCmp(builder, LLVMRealOGT, size, LLVMConstNull(type), ""), "");
}

// Guards an operand of `user`.
static void guard(marking *m, const mean *of, value_list steering, LLVMValueRef user, unsigned operand) {
  LLVMBuilderRef builder = m->p.builder;
  LLVMValueRef value = LLVMGetOperand(user, operand),
               function = bracket_add_guard(m, bracket_refusal(m, of->value));
  LLVMTypeRef type = LLVMTypeOf(value);
  prep_before(&m->p, user);
  LLVMValueRef closed = of->ends[1] ? is_closed(m, of) : LLVMConstAllOnes(m->ad.i1);
  LLVMValueRef operands[] = {widened(m, value), closed, sum_of_compared(m, steering),
                             LLVMConstNull(m->p.pointer)};
  LLVMValueRef guarded =
      LLVMBuildFPCast(builder, prep_call(&m->p, function, operands, COUNT_OF(operands)), type, "");
  LLVMSetOperand(user, operand, ad_call_pure(&m->ad, "adjit_value_of", type, AD_VALUES(value, guarded)));
}

// The mean replaces one end or the other, and never both.
static bool guard_stored(const finder *f, const mean *of) {
  LLVMValueRef stores[2];
  bool is_chosen[2] = {0};
  for (int i = 0; i < 2; i++)
    if (!LLVMIsALoadInst(of->ends[i]) ||
        !(stores[i] = store_over(&f->m->p, of->value, of->ends[i], &is_chosen[i])))
      return false;
  if (!(is_chosen[0] && is_chosen[1]) &&
      (dominates(f->cfg, stores[0], stores[1]) || dominates(f->cfg, stores[1], stores[0])))
    return false;
  for (int i = 0; i < 1 + (stores[0] != stores[1]); i++)
    guard(f->m, of, code_between(f, of->value, stores[i]), stores[i], 0);
  return true;
}

typedef struct step {
  mean mean;
  struct step *before;
  double stride;  // if it moves one point by a constant, rather than taking a mean
  unsigned count; // with those before it
  bool is_last;
} step;

// The step whose mean both of these ends may be.
static step *step_before(const map *steps, const mean *of) {
  step *found[2] = {0};
  for (int i = 0; i < 2; i++)
    for (int k = 0; !LLVMIsALoadInst(of->ends[i]) && k < LLVMGetNumOperands(of->ends[i]); k++)
      if (map_get(steps, LLVMGetOperand(of->ends[i], (unsigned)k)))
        found[i] = map_get(steps, LLVMGetOperand(of->ends[i], (unsigned)k));
  return found[0] == found[1] ? found[0] : NULL;
}

// The size of a constant, or of a constant factor, whatever sign or zero the run chooses for it.
static double stride_of(LLVMValueRef value) {
  double sizes[2] = {0};
  if (is_constant(value, sizes)) return fabs(sizes[0]);
  if (strcmp(bracket_math(value), "copysign") == 0) return stride_of(LLVMGetOperand(value, 0));
  if (bracket_opcode(value) == LLVMFMul)
    return is_constant(LLVMGetOperand(value, 1), sizes) ? fabs(sizes[0]) : 0;
  if (!LLVMIsASelectInst(value)) return 0;
  for (unsigned i = 0; i < 2; i++) is_constant(LLVMGetOperand(value, i + 1), &sizes[i]);
  return fmax(fabs(sizes[0]), fabs(sizes[1]));
}

// `x + stride`, where `x` is or may be the step before, whose stride was about twice as long.
static bool read_stride(const map *steps, step *s) {
  if (bracket_opcode(s->mean.value) != LLVMFAdd) return false;
  for (unsigned i = 0; i < 2 && s->stride == 0; i++) {
    s->stride = stride_of(LLVMGetOperand(s->mean.value, !i));
    s->mean = (mean){s->mean.value, {LLVMGetOperand(s->mean.value, i)}, 0};
  }
  LLVMValueRef from = s->mean.ends[0];
  s->before = map_get(steps, from);
  for (int i = 0; (LLVMIsASelectInst(from) || LLVMIsAPHINode(from)) && i < LLVMGetNumOperands(from); i++)
    if (map_get(steps, LLVMGetOperand(from, (unsigned)i)))
      s->before = map_get(steps, LLVMGetOperand(from, (unsigned)i));
  if (s->before && !(fabs((s->stride / s->before->stride) - 0.5) < 0.15)) s->before = NULL;
  return s->stride > 0;
}

// Those that lie in the same block as the last.
static value_list steps_in_line(preparer *p, const step *last) {
  const step *first = last;
  LLVMBasicBlockRef block = LLVMGetInstructionParent(last->mean.value);
  while (first->before && LLVMGetInstructionParent(first->before->mean.value) == block) first = first->before;
  value_list steps = {0};
  steps.count = steps.capacity = last->count - first->count + 1;
  steps.at = POOL_ARRAY(p->pool, LLVMValueRef, steps.count);
  for (size_t i = steps.count; i-- > 0; last = last->before) steps.at[i] = last->mean.value;
  return steps;
}

// Whatever follows from the bracket may be its last mean, so that is guarded for all its users.
static bool guard_unrolled(const finder *f, const step *last) {
  preparer *p = &f->m->p;
  LLVMValueRef value = last->mean.value;
  const value_list steering = code_between(f, last->before->mean.value, value),
                   users = value_users(p->pool, value);
  bracket b = {f->m, f->cfg, .body = steering, .steps = {&value, 1, 1}};
  VEC_EACH (instruction, steering) prep_is_new(p, &b.members, instruction);
  prep_is_new(p, &b.probes, last->before->mean.value);
  const bool compares = bracket_tries_its_probes(&b);
  if (!compares || bracket_is_refined(p, steering, (value_list){&value, 1, 1}, false)) return false;
  prep_before(p, LLVMGetNextInstruction(value));
  LLVMValueRef copy = LLVMBuildFreeze(p->builder, value, "");
  guard(f->m, &last->mean, steering, copy, 0);
  VEC_EACH (user, users) bracket_replace_operand(user, value, copy);
  return true;
}

static bool correct_unrolled(const finder *f, const step *last) {
  enum { FEWEST_STEPS = 14 };
  if (!last->is_last || last->count < FEWEST_STEPS) return false;
  bracket b = {f->m, f->cfg, .steps = steps_in_line(&f->m->p, last)};
  if (b.steps.count < FEWEST_STEPS) return guard_unrolled(f, last);
  b.header = bracket_block_of(&b, last->mean.value);
  bracket_from_steps(&b);
  return bracket_correct(&b);
}

bool bracket_correct_means(marking *m, const cfg_graph *cfg) {
  enum { DEPTH = 3 };
  finder f = {.m = m, .cfg = cfg};
  VEC_EACH (block, cfg->blocks)
    PREP_EACH (instruction, prep_block_instructions(&m->p, block->llvm))
      VEC_PUSH(m->p.pool, f.code, instruction);
  VEC(step *) steps = {0};
  map of_value = {0};
  bool changed = false;
  VEC_EACH (value, f.code) {
    step read = {.mean.value = value, .is_last = true};
    if (!ir_is_float(LLVMTypeOf(value))) continue;
    if (add_term(&read.mean, value, 1, DEPTH) && read.mean.ends[1] && read.mean.weight == 1) {
      changed |= guard_stored(&f, &read.mean);
      read.before = step_before(&of_value, &read.mean);
    } else if (!read_stride(&of_value, &read)) {
      continue;
    }
    read.count = read.before ? read.before->count + 1 : 1;
    if (read.before) read.before->is_last = false;
    step *next = POOL_NEW(m->p.pool, step);
    *next = read;
    map_put(m->p.pool, &of_value, value, next);
    VEC_PUSH(m->p.pool, steps, next);
  }
  VEC_EACH (last, steps) changed |= correct_unrolled(&f, last);
  return changed;
}
