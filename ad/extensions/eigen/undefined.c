// RT_UNDEFINED is the identity. Its derivative is a check of the tangent, which is its own transpose.
#include "ad/extensions/eigen/undefined.h"

#include "ad/extensions/blas/blas.h"
#include "ad/linearise/linearise.h"
#include "base/abi/decompositions.h"
#include "base/llvm/attributes.h"

static const char checker[] = "adjit.require_zero";

#define SEPARATE "; move off that point, or give the function of the matrix that you need a custom rule"
static const char *const reasons[] = {
    [RT_EQUAL_EIGENVALUES] =
        "Eigen's symmetric eigensolver found equal eigenvalues, where their eigenvectors have no "
        "derivative, nor they a second one; pass EigenvaluesOnly if that will do" SEPARATE,
    [RT_EQUAL_SINGULAR_VALUES] =
        "Eigen's SVD found equal singular values, where their vectors have no derivative, "
        "nor they a second one; compute neither U nor V if that will do" SEPARATE,
    [RT_ZERO_SINGULAR_VALUE] =
        "Eigen's SVD found a singular value of zero, whose longer vector has no derivative" SEPARATE,
    [RT_SKIPPED_REDUCTION] = "Eigen's Hessenberg reduction had nothing to do for this matrix, so its Schur "
                             "vectors and eigenvectors "
                             "jump there; ask for the eigenvalues alone, or move off that point",
    [RT_REDUCIBLE] =
        "Eigen's EigenSolver, RealSchur and Hessenberg reduction skip steps for this matrix, as it has "
        "zeros below its diagonal; use SelfAdjointEigenSolver if it is symmetric" SEPARATE,
    [RT_NO_GAP] =
        "the closed form for a symmetric 2 by 2 matrix found equal eigenvalues, where their eigenvectors "
        "have no derivative; pass EigenvaluesOnly if that will do" SEPARATE,
    [RT_UNREAD_EXPRESSION] =
        "Eigen's eigensolver or SVD skips steps for this matrix, and its rule can't read the argument; "
        "assign the expression to a Matrix first, or if it is one, compile with -fno-inline",
    [RT_ZERO_PIVOT] = "Eigen's PartialPivLU " AD_NO_FACTORS,
    [RT_SKIPPED_REFLECTION] =
        "Eigen's QR met a column with only zeros below the diagonal, where its factors jump; "
        "use another factorisation, or move off that point"};

// Both are opaque, so that they last until the linearisation.
static LLVMValueRef start_opaque(preparer *p, const char *name, LLVMTypeRef result,
                                 LLVMTypeRef parameters[3]) {
  LLVMValueRef function = prep_start_function(p, name, LLVMFunctionType(result, parameters, 3, false));
  attribute_set_text(function, AD_OPAQUE, "");
  LLVMSetLinkage(function, LLVMWeakAnyLinkage);
  return function;
}

static void define_functions(const preparer *user) {
  preparer own = prep_start(user->pool, user->module), *p = &own; // whose builder is its own
  LLVMTypeRef real = LLVMDoubleTypeInContext(p->context), nothing = LLVMVoidTypeInContext(p->context);
  LLVMValueRef function = start_opaque(p, RT_UNDEFINED, real, (LLVMTypeRef[]){real, p->pointer, p->i32});
  LLVMBuildRet(p->builder, LLVMGetParam(function, 0));
  function = start_opaque(p, checker, nothing, (LLVMTypeRef[]){p->pointer, p->i64, p->pointer});
  prep_call_named(p, RT_DECOMPOSITION "require_zero", nothing, value_parameters(p->pool, function), 3);
  LLVMBuildRetVoid(p->builder);
}

LLVMValueRef eigen_pass_view(preparer *p, eigen_view v) {
  LLVMValueRef members[] = {v.at, v.rows, v.columns, v.down, v.across},
               view = prep_slot(p->builder, LLVMArrayType2(p->i64, COUNT_OF(members)), _Alignof(rt_view));
  for (size_t i = 0; i < COUNT_OF(members); i++)
    LLVMBuildStore(p->builder, members[i], prep_offset(p, view, i * sizeof(int64_t)));
  return view;
}

void eigen_call_model(preparer *p, const char *name, LLVMTypeRef real, size_t count,
                      LLVMValueRef *arguments) {
  if (!LLVMGetNamedFunction(p->module, RT_UNDEFINED)) define_functions(p);
  name = pool_format(p->pool, RT_DECOMPOSITION "%s%s", name, prep_libm_suffix(real));
  prep_call_named(p, name, LLVMVoidTypeInContext(p->context), arguments, (unsigned)count);
}

static const ad_external *match(ad_context *ad, const ir_inst *call, LLVMValueRef callee) {
  static const ad_external row = {RT_UNDEFINED, AD_RULED, .no_effects = true};
  (void)ad, (void)call;
  return callee && ad_row_names(&row, callee) ? &row : NULL;
}

static void constrain(ad_context *ad, ir_inst *call) {
  ad_depend(&ad->memory->graph, ad_slot_of(ad, call->operands[0]), ad_slot_of(ad, call->next));
}

static bool is_used(ad_context *ad, ir_inst *pointer) {
  const ad_node *node = ir_is(pointer, 0) ? NULL : ad_node_of(ad, pointer);
  if (!node) return true;
  const int64_t from = ad_resolve(ad_ref_of(ad, pointer)).offset;
  VEC_EACH (cell, node->cells)
    if ((node->stride || cell->offset == from) && ad_has_tangent(&cell->slot)) return true;
  return false;
}

static void linearise(ad_context *ad, ir_inst *call) {
  ir_inst *tangent = ad_tangent(ad, call->operands[0]);
  int64_t why = 0;
  if (!tangent || !ad_has_tangent(ad_slot_of(ad, call->next))) return;
  ad_companions(ad, call->next)->tangents[0] = tangent;
  if (ad->request->detects_sparsity || !is_used(ad, call->operands[1])) return;
  ir_is_number(call->operands[2], &why);
  const char *message = ad_message(ad, call->origin, "%s", reasons[why]);
  // A first derivative of zero says nothing of the second.
  if (why >= RT_UNREAD_EXPRESSION || ad->has_later_order || ad->level) {
    ad_fail_if(ad, ir_bool(ad, true), message);
    return;
  }
  ir_inst *variable = ir_t_variable(ad, ad->f64);
  ir_t_put(ad, IR_T_STORE, variable, tangent);
  IR_EMIT(ad, IR_T_CALL, NULL, variable, ir_i64(ad, ad->spec->width),
          ir_constant(ad, value_add_text(ad->module, message, "")))
      ->text = checker;
  ad_companions(ad, call->next)->tangents[0] = ir_t_get(ad, variable);
}

AD_EXTENSION(undefined) = {.match = match, .constrain = constrain, .linearise = linearise};
