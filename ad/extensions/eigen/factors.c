// Eigen's LU goes past a zero pivot, and its QR past a column that needs no reflection. The derivative of
// that code would lose terms, so a check follows each.
#include "ad/extensions/eigen/eigen.h"
#include "ad/extensions/eigen/rewrite.h"
#include "ad/extensions/eigen/undefined.h"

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
static void check_pivoted_qr(preparer *p, LLVMValueRef function) {
  const char *rest = NULL;
  const template_arguments t = eigen_member_of(p, function, "ColPivHouseholderQR", "computeInPlace", &rest);
  const eigen_matrix m = t.count ? eigen_matrix_of(p, t.at[0]) : (eigen_matrix){0};
  if (!eigen_has_type(p, function, "vp", m.real)) return;
  call_original(p, function);
  eigen_members members = eigen_members_of(p, function);
  const eigen_view factors = eigen_next_member(&members, m);
  EIGEN_CALL_MODEL(p, "check_qr", m.real, eigen_pass_view(p, factors),
                   eigen_next_member(&members, eigen_diagonal_of(m)).at);
  LLVMBuildRetVoid(p->builder);
}

void ad_check_factors(ad_context *ad) {
  if (!ad->request->order) return;
  preparer state = prep_start(ad->pool, ad->module), *p = &state;
  PREP_EACH (function, prep_bodies(p))
    check_lu(p, function), check_qr(p, function), check_pivoted_qr(p, function);
}
