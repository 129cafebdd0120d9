// Bisections that keep their ends in memory, as a solver does that takes one step in each call. They show
// only as a mean of two ends, and get a guard but no equation.
#include "ad/solvers/bracket.h"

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

// Adds `factor` times the value, if that is linear in no more than two loads.
static bool add_term(mean *m, LLVMValueRef value, double factor, int depth) {
  const LLVMOpcode opcode = bracket_opcode(value);
  if (opcode == LLVMLoad) {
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

static void guard(marking *m, const mean *of, value_list steering, LLVMValueRef store) {
  LLVMBuilderRef builder = m->p.builder;
  LLVMValueRef value = LLVMGetOperand(store, 0),
               function = bracket_add_guard(m, bracket_refusal(m, of->value));
  LLVMTypeRef type = LLVMTypeOf(value);
  prep_before(&m->p, store);
  LLVMValueRef closed = is_closed(m, of);
  LLVMValueRef operands[] = {widened(m, value), closed, sum_of_compared(m, steering),
                             LLVMConstNull(m->p.pointer)};
  LLVMValueRef guarded =
      LLVMBuildFPCast(builder, prep_call(&m->p, function, operands, COUNT_OF(operands)), type, "");
  LLVMSetOperand(store, 0, ad_call_pure(&m->ad, "adjit_value_of", type, AD_VALUES(value, guarded)));
}

// The mean replaces one end or the other, and never both.
static bool guard_stored(const finder *f, const mean *of) {
  LLVMValueRef stores[2];
  bool is_chosen[2] = {0};
  for (int i = 0; i < 2; i++)
    if (!(stores[i] = store_over(&f->m->p, of->value, of->ends[i], &is_chosen[i]))) return false;
  if (!(is_chosen[0] && is_chosen[1]) &&
      (dominates(f->cfg, stores[0], stores[1]) || dominates(f->cfg, stores[1], stores[0])))
    return false;
  for (int i = 0; i < 1 + (stores[0] != stores[1]); i++)
    guard(f->m, of, code_between(f, of->value, stores[i]), stores[i]);
  return true;
}

bool bracket_guard_means(marking *m, const cfg_graph *cfg) {
  enum { DEPTH = 3 };
  finder f = {.m = m, .cfg = cfg};
  VEC_EACH (block, cfg->blocks)
    PREP_EACH (instruction, prep_block_instructions(&m->p, block->llvm))
      VEC_PUSH(m->p.pool, f.code, instruction);
  bool changed = false;
  VEC_EACH (value, f.code) {
    mean read = {.value = value};
    if (ir_is_float(LLVMTypeOf(value)) && add_term(&read, value, 1, DEPTH) && read.ends[1] &&
        read.weight == 1)
      changed |= guard_stored(&f, &read);
  }
  return changed;
}
