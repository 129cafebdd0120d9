// A compiler inlines `sph_bessel`, which leaves
//   x == 0 ? constant : __bessel_jn(n + 0.5, x).J * sqrt(pi / 2) / sqrt(x)
// with whatever constant factors and terms it could fold in. The general arm has no value at 0, so the
// constant gets the derivatives of the power series.
#include "ad/prepare/special/special.h"

#include <math.h>

// `factor` times the powers of J and of the root of x, but for constant terms.
typedef struct {
  double factor;
  int bessel, root;
} monomial;

static bool is_constant(monomial m) { return !m.bessel && !m.root; }

static monomial product(monomial a, monomial b) {
  return (monomial){a.factor * b.factor, a.bessel + b.bessel, a.root + b.root};
}

static monomial sum(monomial a, monomial b) {
  if (isnan(a.factor + b.factor) || is_constant(a) == is_constant(b)) return (monomial){NAN, 0, 0};
  return is_constant(b) ? a : b;
}

// The factor is NaN for any other value. A constant term is allowed only where nothing but constants follow.
static monomial monomial_of(LLVMValueRef value, LLVMValueRef call, bool is_outermost, unsigned depth) {
  const monomial other = {NAN, 0, 0}, minus = {-1, 0, 0};
  if (LLVMIsAConstantFP(value)) return (monomial){LLVMConstRealGetDouble(value, &(LLVMBool){0}), 0, 0};
  if (!LLVMIsAInstruction(value) || !depth || !LLVMGetNumOperands(value)) return other;
  LLVMValueRef first = LLVMGetOperand(value, 0);
  if (LLVMIsALoadInst(value)) return first == LLVMGetOperand(call, 2) ? (monomial){1, 1, 0} : other;
  if (prep_calls_prefixed(value, "sqrt llvm.sqrt."))
    return first == LLVMGetOperand(call, 1) ? (monomial){1, 0, 1} : other;
  const LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
  if (opcode == LLVMFNeg) return product(minus, monomial_of(first, call, is_outermost, depth - 1));
  const bool fuses = prep_calls_prefixed(value, "llvm.fmuladd."),
             adds = opcode == LLVMFAdd || opcode == LLVMFSub;
  if (adds || fuses ? !is_outermost : opcode != LLVMFMul && opcode != LLVMFDiv) return other;
  LLVMValueRef second = LLVMGetOperand(value, 1);
  const monomial a = monomial_of(first, call, is_outermost && LLVMIsConstant(second), depth - 1),
                 b = monomial_of(second, call, is_outermost && opcode != LLVMFDiv && LLVMIsConstant(first),
                                 depth - 1);
  if (fuses) return sum(product(a, b), monomial_of(LLVMGetOperand(value, 2), call, false, depth - 1));
  if (adds) return sum(a, opcode == LLVMFSub ? product(minus, b) : b);
  return product(a, opcode == LLVMFDiv ? (monomial){1 / b.factor, -b.bessel, -b.root} : b);
}

// What multiplies the spherical function in one of a phi's values, or NaN.
static double factor_in(LLVMValueRef phi, LLVMValueRef call) {
  enum { DEEPEST = 6 };
  for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
    const monomial m = monomial_of(LLVMGetIncomingValue(phi, i), call, true, DEEPEST);
    if (m.bessel == 1 && m.root == -1) return m.factor / sqrt(M_PI / 2);
  }
  return NAN;
}

// The branch that avoids the call's block where x is 0, or null.
static LLVMValueRef test_for_zero(preparer *p, LLVMValueRef call) {
  const prep_blocks before = prep_predecessors(p, LLVMGetInstructionParent(call));
  LLVMValueRef branch =
      before.count == 1 ? LLVMIsABranchInst(LLVMGetBasicBlockTerminator(before.at[0])) : NULL;
  LLVMValueRef test = branch && LLVMIsConditional(branch) ? LLVMIsAFCmpInst(LLVMGetCondition(branch)) : NULL;
  if (!test || LLVMGetOperand(test, 0) != LLVMGetOperand(call, 1) || !LLVMIsNull(LLVMGetOperand(test, 1)))
    return NULL;
  const LLVMRealPredicate predicate = LLVMGetFCmpPredicate(test);
  const bool if_equal = predicate == LLVMRealOEQ || predicate == LLVMRealUEQ;
  if (!if_equal && predicate != LLVMRealONE && predicate != LLVMRealUNE) return NULL;
  return LLVMGetSuccessor(branch, if_equal) == LLVMGetInstructionParent(call) ? branch : NULL;
}

// Computes a value of the general arm again at the builder. Null if that takes more than arithmetic.
static LLVMValueRef outside_arm(preparer *p, LLVMValueRef value, LLVMBasicBlockRef arm) {
  if (!prep_is_in(value, arm)) return value;
  if (!LLVMIsACastInst(value) && !(LLVMIsABinaryOperator(value) && LLVMIsConstant(LLVMGetOperand(value, 1))))
    return NULL;
  LLVMValueRef operand = outside_arm(p, LLVMGetOperand(value, 0), arm);
  if (!operand) return NULL;
  LLVMValueRef copy = LLVMInstructionClone(value);
  LLVMSetOperand(copy, 0, operand);
  LLVMInsertIntoBuilder(p->builder, copy);
  return copy;
}

static void mend_edge(preparer *p, LLVMValueRef call, LLVMBasicBlockRef from, LLVMBasicBlockRef to) {
  PREP_EACH (phi, prep_phis(p, to)) {
    const double factor = factor_in(phi, call);
    for (unsigned i = 0; !isnan(factor) && i < LLVMCountIncoming(phi); i++) {
      if (LLVMGetIncomingBlock(phi, i) != from) continue;
      prep_before(p, LLVMGetBasicBlockTerminator(from));
      LLVMValueRef order = outside_arm(p, LLVMGetOperand(call, 0), LLVMGetInstructionParent(call));
      if (!order) return;
      LLVMValueRef operands[] = {special_as_double(p, order), special_as_double(p, LLVMGetOperand(call, 1)),
                                 LLVMConstReal(LLVMDoubleTypeInContext(p->context), factor)};
      LLVMValueRef series = special_formula(p, "spherical_series", operands, COUNT_OF(operands));
      LLVMSetOperand(phi, i, special_with_derivatives(p, LLVMGetIncomingValue(phi, i), series));
    }
  }
}

void special_mend_spherical(preparer *p, LLVMValueRef call) {
  LLVMValueRef branch = test_for_zero(p, call);
  if (!branch) return;
  LLVMBasicBlockRef at_zero =
      LLVMGetSuccessor(branch, LLVMGetSuccessor(branch, 0) == LLVMGetInstructionParent(call));
  LLVMValueRef onward = LLVMIsABranchInst(LLVMGetBasicBlockTerminator(at_zero));
  if (prep_predecessors(p, at_zero).count > 1)
    mend_edge(p, call, LLVMGetInstructionParent(branch), at_zero);
  else if (onward && !LLVMIsConditional(onward))
    mend_edge(p, call, at_zero, LLVMGetSuccessor(onward, 0));
}
