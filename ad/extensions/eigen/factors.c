// Eigen's LU goes past a zero pivot, and its other factorisations past a column that needs no reflection. The
// derivative of that code would lose terms, so a check follows each.
#include "ad/catalogue/sealed.h"
#include "ad/extensions/eigen/eigen.h"
#include "ad/extensions/eigen/rewrite.h"
#include "ad/extensions/eigen/undefined.h"

#include <float.h>
#include <string.h>

static LLVMValueRef call_original(preparer *p, LLVMValueRef function) {
  LLVMValueRef original = eigen_start_again(p, function);
  return prep_call(p, original, value_parameters(p->pool, function), LLVMCountParams(function));
}

// The blocked factorisation gives its panels to this one.
static void check_lu(preparer *p, LLVMValueRef function) {
  const char *matrix = NULL;
  if (!eigen_member_of(p, function, "internal::partial_lu_impl", "unblocked_lu", &matrix).count) return;
  LLVMTypeRef real = eigen_matrix_behind(p, matrix).real;
  if (!eigen_has_type(p, function, "lppp", real)) return;
  LLVMValueRef first_zero = call_original(p, function);
  EIGEN_CALL_MODEL(p, "check_lu", real, eigen_pass_view(p, eigen_read(p, matrix, LLVMGetParam(function, 0))),
                   first_zero);
  LLVMBuildRet(p->builder, first_zero);
}

// It takes a block of the matrix, and one of the coefficients, which starts with their address.
static void check_qr(preparer *p, LLVMValueRef function) {
  const template_arguments t = eigen_function_of(p, function, "internal::householder_qr_inplace_unblocked");
  if (t.count != 2 || !template_of(p->pool, t.at[1], "Eigen::Block", NULL).count) return;
  LLVMTypeRef real = eigen_matrix_behind(p, t.at[0]).real;
  if (!eigen_has_type(p, function, "vppp", real)) return;
  call_original(p, function);
  EIGEN_CALL_MODEL(p, "check_qr", real, eigen_pass_view(p, eigen_read(p, t.at[0], LLVMGetParam(function, 0))),
                   LLVMBuildLoad2(p->builder, p->pointer, LLVMGetParam(function, 1), ""));
  LLVMBuildRetVoid(p->builder);
}

// The factors and the coefficients are the first two members.
static void check_pivoted_qr(preparer *p, LLVMValueRef function, const char *name) {
  const char *rest = NULL;
  const template_arguments t = eigen_member_of(p, function, name, "computeInPlace", &rest);
  const eigen_matrix m = t.count ? eigen_matrix_of(p, t.at[0]) : (eigen_matrix){0};
  if (!eigen_has_type(p, function, "vp", m.real)) return;
  call_original(p, function);
  eigen_members members = eigen_members_of(p, function);
  const eigen_view factors = eigen_next_member(&members, m);
  EIGEN_CALL_MODEL(p, "check_qr", m.real, eigen_pass_view(p, factors),
                   eigen_next_member(&members, eigen_diagonal_of(m)).at);
  LLVMBuildRetVoid(p->builder);
}

static eigen_matrix shorter_vector(eigen_matrix m) {
  return (eigen_matrix){m.real, m.rows - (m.rows > 0), 1, m.most_rows - (m.most_rows > 0), 1, false};
}

// It takes the matrix, the coefficients and a vector to work in. `schurs` has the types of matrix whose Schur
// forms are checked.
static void check_hessenberg(preparer *p, LLVMValueRef function, const template_arguments *schurs) {
  const char *rest = NULL;
  const template_arguments t = eigen_member_of(p, function, "HessenbergDecomposition", "_compute", &rest);
  const eigen_matrix m = t.count ? eigen_matrix_of(p, t.at[0]) : (eigen_matrix){0};
  if (!eigen_has_type(p, function, "vppp", m.real)) return;
  bool schur_follows = false;
  VEC_EACH (type, *schurs) schur_follows |= strcmp(type, t.at[0]) == 0;
  LLVMValueRef original = eigen_start_again(p, function), *given = value_parameters(p->pool, function),
               matrix = eigen_pass_view(p, eigen_read(p, t.at[0], given[0]));
  EIGEN_CALL_MODEL(p, "start_hessenberg", m.real, matrix);
  prep_call(p, original, given, 3);
  eigen_members second = {p, given[1], .alignment = sizeof(double)};
  EIGEN_CALL_MODEL(p, "check_hessenberg", m.real, matrix,
                   eigen_pass_view(p, eigen_next_member(&second, shorter_vector(m))),
                   LLVMConstInt(p->i32, schur_follows, false));
  LLVMBuildRetVoid(p->builder);
}

// Its members are the form, the vectors, a vector to work in, and the Hessenberg reduction's.
static void check_schur(preparer *p, LLVMValueRef function, template_arguments *schurs) {
  const char *rest = NULL;
  const template_arguments t = eigen_member_of(p, function, "RealSchur", "compute", &rest);
  const eigen_matrix m = t.count ? eigen_matrix_of(p, t.at[0]) : (eigen_matrix){0};
  if (!eigen_has_type(p, function, "pppb", m.real)) return;
  VEC_PUSH(p->pool, *schurs, t.at[0]);
  LLVMValueRef result = call_original(p, function), views[4];
  eigen_members members = eigen_members_of(p, function);
  for (size_t i = 0; i < COUNT_OF(views); i++) {
    if (i == 2) eigen_skip_member(&members, eigen_diagonal_of(m));
    views[i] = eigen_pass_view(p, eigen_next_member(&members, i < 3 ? m : shorter_vector(m)));
  }
  EIGEN_CALL_MODEL(p, "check_schur", m.real, views[0], views[1], views[2], views[3],
                   LLVMBuildZExt(p->builder, LLVMGetParam(function, 2), p->i32, ""));
  LLVMBuildRet(p->builder, result);
}

static LLVMValueRef root_within(LLVMValueRef value, int depth) {
  if (prep_calls_prefixed(value, "llvm.sqrt.f") || prep_calls(value, "sqrt sqrtf")) return value;
  LLVMValueRef root = NULL;
  const bool is_linear = LLVMIsABinaryOperator(value) || prep_calls_prefixed(value, "llvm.fmuladd.") ||
                         LLVMIsAInsertElementInst(value) || LLVMIsAExtractElementInst(value) ||
                         LLVMIsAShuffleVectorInst(value);
  for (int i = 0; !root && depth && is_linear && i < LLVMGetNumOperands(value); i++)
    root = root_within(LLVMGetOperand(value, (unsigned)i), depth - 1);
  return root;
}

// Compilers inline `computeDirect` of order 2 whole. It shows by its test before the eigenvectors: the gap
// between the eigenvalues, which is a square root, against the precision times the larger.
static void check_inlined_direct(preparer *p, LLVMValueRef test) {
  enum { DEPTH = 6 };
  LLVMValueRef bound = LLVMIsAFCmpInst(test) ? LLVMIsAInstruction(LLVMGetOperand(test, 1)) : NULL;
  if (!bound || LLVMGetInstructionOpcode(bound) != LLVMFMul || !LLVMIsAConstantFP(LLVMGetOperand(bound, 1)) ||
      !prep_calls_prefixed(LLVMGetOperand(bound, 0), "llvm.fabs.f"))
    return;
  LLVMTypeRef real = LLVMTypeOf(bound);
  const double precision = LLVMGetTypeKind(real) == LLVMFloatTypeKind ? FLT_EPSILON : DBL_EPSILON;
  LLVMValueRef gap = LLVMConstRealGetDouble(LLVMGetOperand(bound, 1), &(LLVMBool){0}) == precision
                         ? root_within(LLVMGetOperand(LLVMGetOperand(bound, 0), 0), DEPTH)
                         : NULL;
  if (!gap || gap != root_within(LLVMGetOperand(test, 0), DEPTH) || LLVMTypeOf(gap) != real) return;
  prep_before(p, LLVMGetNextInstruction(gap));
  LLVMValueRef slot = prep_slot(p->builder, real, sizeof(double)),
               checked = LLVMBuildLoad2(p->builder, real, slot, "");
  LLVMReplaceAllUsesWith(gap, checked);
  prep_before(p, checked);
  LLVMBuildStore(p->builder, gap, slot);
  EIGEN_CALL_MODEL(p, "check_gap", real, slot);
}

void ad_check_factors(ad_context *ad) {
  if (!ad->request->order) return;
  preparer state = prep_start(ad->pool, ad->module), *p = &state;
  template_arguments schurs = {0};
  PREP_EACH (function, prep_bodies(p)) check_schur(p, function, &schurs);
  PREP_EACH (function, prep_bodies(p)) {
    if (!ad->level && !ad_is_sealed(function))
      PREP_EACH (instruction, value_instructions(p->pool, function)) check_inlined_direct(p, instruction);
    check_lu(p, function), check_qr(p, function), check_hessenberg(p, function, &schurs);
    check_pivoted_qr(p, function, "ColPivHouseholderQR"),
        check_pivoted_qr(p, function, "FullPivHouseholderQR");
  }
}
