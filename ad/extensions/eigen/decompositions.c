// Eigen's symmetric eigensolver and its SVDs stop as soon as the values have converged, which is at once for
// a diagonal matrix. So each runs as an inactive function, and a model then gives its results their
// derivatives. If its argument is an expression that can't be read, its own code is differentiated, and a
// check follows.
#include "base/abi/decompositions.h"
#include "ad/catalogue/sealed.h"
#include "ad/extensions/eigen/eigen.h"
#include "ad/extensions/eigen/rewrite.h"
#include "ad/extensions/eigen/undefined.h"
#include "ad/prepare/prepare.h"
#include "base/llvm/dispose.h"

#include <string.h>

enum { FULL_U = 0x4, THIN_U = 0x8, FULL_V = 0x10, THIN_V = 0x20, VECTORS = 0x80 }; // Eigen's

// Each function takes the solver, the matrix and the options.
typedef struct {
  ad_context *ad;
  preparer *p;
  LLVMValueRef function;
  eigen_matrix matrix; // the solver's type of it
  const char *input;   // the argument's
} solver;

static LLVMValueRef int_of(const solver *s, long value) { return LLVMConstInt(s->p->i32, value, true); }

// How often the model refines the vectors. Nothing says how many orders will follow a marker's.
static LLVMValueRef steps_of(const solver *s) {
  enum { MOST_ORDERS_OF_MARKERS = 7 };
  const ad_request *r = s->ad->request;
  size_t orders =
      r->marker && r->marker->has_later_order ? MOST_ORDERS_OF_MARKERS : r->order - (s->ad->spec - r->specs);
  int steps = 1;
  while (orders /= 2) steps++;
  return int_of(s, steps);
}

static LLVMValueRef asks_for(const solver *s, long fixed, long bits) {
  LLVMBuilderRef b = s->p->builder;
  LLVMValueRef options = LLVMBuildOr(b, LLVMGetParam(s->function, 2), int_of(s, fixed), "");
  return LLVMBuildIsNotNull(b, LLVMBuildAnd(b, options, int_of(s, bits), ""), "");
}

static LLVMValueRef call_with(const solver *s, LLVMValueRef callee, LLVMValueRef options) {
  LLVMValueRef arguments[] = {LLVMGetParam(s->function, 0), LLVMGetParam(s->function, 1), options};
  return prep_call(s->p, callee, arguments, COUNT_OF(arguments));
}

// An inactive function can't share callees with active code, so it gets copies of its own.
static LLVMValueRef private_copy(const solver *s, LLVMModuleRef *copy) {
  preparer *p = s->p;
  const preparer there = eigen_copy_module(p, copy);
  LLVMValueRef declared =
                   LLVMAddFunction(p->module, pool_format(p->pool, "%s.inactive", value_name(s->function)),
                                   LLVMGlobalGetValueType(s->function)),
               defined = LLVMGetNamedFunction(there.module, value_name(s->function));
  LLVMSetValueName2(defined, value_name(declared), strlen(value_name(declared)));
  LLVMSetLinkage(defined, LLVMExternalLinkage);
  attribute_set_text(defined, AD_STAYS_INACTIVE, "");
  return declared;
}

// Starts the new body, and returns the function that it must call. One that allocates its results can't be
// sealed, as those need shadows.
static LLVMValueRef start_body(const solver *s, bool has_rule, LLVMModuleRef *copy) {
  const bool allocates = s->matrix.most_rows == EIGEN_DYNAMIC || s->matrix.most_columns == EIGEN_DYNAMIC;
  LLVMValueRef callee = has_rule && allocates ? private_copy(s, copy) : NULL,
               original = eigen_start_again(s->p, s->function);
  if (has_rule && !allocates) attribute_set_text(original, AD_SEALED, "");
  return callee ? callee : original;
}

static void end_body(const solver *s, LLVMModuleRef *copy) {
  const bool returns = LLVMGetReturnType(LLVMGlobalGetValueType(s->function)) == s->p->pointer;
  value_build_return(s->p->builder, returns ? LLVMGetParam(s->function, 0) : NULL);
  if (*copy) eigen_link_copy(s->p->pool, s->p->module, copy);
}

static bool can_read(const solver *s, const char *type) {
  return eigen_matrix_behind(s->p, type).real == s->matrix.real;
}

// A product holds a reference to each factor that is a Matrix, or is the Transpose of one.
static bool is_factor(const solver *s, const char *type) {
  return can_read(s, type) &&
         (eigen_matrix_of(s->p, type).real || template_of(s->p->pool, type, "Eigen::Transpose", NULL).count);
}

static template_arguments factors_of(const solver *s) {
  const template_arguments t = template_of(s->p->pool, s->input, "Eigen::Product", NULL);
  return t.count == 3 && is_factor(s, t.at[0]) && is_factor(s, t.at[1]) ? t : (template_arguments){0};
}

static eigen_view read_factor(const solver *s, const char *type, uint64_t offset) {
  preparer *p = s->p;
  LLVMValueRef member = prep_offset(p, LLVMGetParam(s->function, 1), offset);
  return eigen_read(
      p, type, eigen_matrix_of(p, type).real ? LLVMBuildLoad2(p->builder, p->pointer, member, "") : member);
}

static eigen_matrix square_of(eigen_matrix m) {
  return (eigen_matrix){m.real, m.rows, m.rows, m.most_rows, m.most_rows, m.by_rows};
}

static long shorter(long size) { return size > 1 ? size - 1 : size; }

// The eigenvectors come first. Eigen 5 has a vector to work in before the eigenvalues, which shows in the
// size of the solver. Two shorter vectors, a status and two truth values follow. Returns -1 if neither layout
// fits.
static int vectors_before_eigenvalues(const solver *s) {
  enum { LAST_MEMBERS = 6 };
  const eigen_matrix m = square_of(s->matrix), full = eigen_diagonal_of(m),
                     less = {m.real, shorter(m.rows), 1, shorter(m.most_rows), 1, false};
  LLVMAttributeRef size = attribute_find(s->function, 1, "dereferenceable");
  for (int before = 0; size && before < 2; before++) {
    eigen_members members = eigen_members_of(s->p, s->function);
    eigen_skip_member(&members, m);
    for (int i = 0; i < before + 3; i++) eigen_skip_member(&members, i <= before ? full : less);
    if (members.offset + LAST_MEMBERS == LLVMGetEnumAttributeValue(size)) return before;
  }
  return -1;
}

static void give_symmetric(const solver *s, LLVMValueRef vectors, LLVMValueRef values,
                           LLVMValueRef has_vectors) {
  preparer *p = s->p;
  const template_arguments factors = factors_of(s);
  const eigen_view left = factors.count ? read_factor(s, factors.at[0], 0)
                                        : eigen_read(p, s->input, LLVMGetParam(s->function, 1));
  eigen_view right = factors.count ? read_factor(s, factors.at[1], sizeof(void *)) : left;
  if (!factors.count) right.columns = eigen_index(p, 0);
  EIGEN_CALL_MODEL(p, "symmetric", s->matrix.real, eigen_pass_view(p, left), eigen_pass_view(p, right),
                   vectors, values, has_vectors, steps_of(s));
}

// The model needs the eigenvectors, and asking for them doesn't change the eigenvalues.
static void rule_symmetric(const solver *s) {
  preparer *p = s->p;
  const int before = vectors_before_eigenvalues(s);
  if (before < 0) return;
  const bool has_rule = can_read(s, s->input) || factors_of(s).count;
  LLVMModuleRef *copy = module_holder(p->pool);
  LLVMValueRef callee = start_body(s, has_rule, copy);
  call_with(s, callee, has_rule ? int_of(s, VECTORS) : LLVMGetParam(s->function, 2));
  eigen_matrix m = square_of(s->matrix);
  m.by_rows = false;
  eigen_members members = eigen_members_of(p, s->function);
  LLVMValueRef vectors = eigen_pass_view(p, eigen_next_member(&members, m));
  if (before) eigen_skip_member(&members, eigen_diagonal_of(m));
  LLVMValueRef values = eigen_pass_view(p, eigen_next_member(&members, eigen_diagonal_of(m))),
               has_vectors = LLVMBuildZExt(p->builder, asks_for(s, 0, VECTORS), p->i32, "");
  if (has_rule)
    give_symmetric(s, vectors, values, has_vectors);
  else
    EIGEN_CALL_MODEL(p, "check_symmetric", m.real, vectors, values, has_vectors, int_of(s, true));
  end_body(s, copy);
}

// `m` has this side's size as its rows. In Eigen 5 the options may be in the type, and then a thin factor is
// too.
static eigen_view next_factor(const solver *s, eigen_members *members, eigen_matrix m, long fixed, long full,
                              long thin) {
  const eigen_matrix diagonal = eigen_diagonal_of(m);
  m = square_of(m);
  if (fixed & thin) m.columns = diagonal.rows, m.most_columns = diagonal.most_rows;
  eigen_view v = eigen_next_member(members, m);
  v.columns =
      LLVMBuildSelect(s->p->builder, asks_for(s, fixed, full | thin), v.columns, eigen_index(s->p, 0), "");
  return v;
}

static LLVMValueRef pass_either(preparer *p, LLVMValueRef condition, eigen_view a, eigen_view b) {
#define EITHER(member) LLVMBuildSelect(p->builder, condition, a.member, b.member, "")
  return eigen_pass_view(
      p, (eigen_view){EITHER(at), EITHER(rows), EITHER(columns), EITHER(down), EITHER(across)});
#undef EITHER
}

// The solver starts with U, V and the singular values.
static void rule_singular(const solver *s, long fixed) {
  preparer *p = s->p;
  const bool has_rule = can_read(s, s->input);
  LLVMModuleRef *copy = module_holder(p->pool);
  call_with(s, start_body(s, has_rule, copy), LLVMGetParam(s->function, 2));
  const eigen_matrix m = s->matrix,
                     turned = {m.real, m.columns, m.rows, m.most_columns, m.most_rows, m.by_rows};
  eigen_members members = eigen_members_of(p, s->function);
  const eigen_view u = next_factor(s, &members, m, fixed, FULL_U, THIN_U),
                   v = next_factor(s, &members, turned, fixed, FULL_V, THIN_V);
  LLVMValueRef values = eigen_pass_view(p, eigen_next_member(&members, eigen_diagonal_of(m)));
  if (has_rule) {
    const eigen_view a = eigen_read(p, s->input, LLVMGetParam(s->function, 1));
    LLVMValueRef tall = LLVMBuildICmp(p->builder, LLVMIntSGE, a.rows, a.columns, "");
    EIGEN_CALL_MODEL(p, "singular", m.real, pass_either(p, tall, a, eigen_transposed(a)),
                     pass_either(p, tall, u, v), pass_either(p, tall, v, u), values, steps_of(s));
  } else {
    EIGEN_CALL_MODEL(p, "check_singular", m.real, eigen_pass_view(p, u), eigen_pass_view(p, v), values);
  }
  end_body(s, copy);
}

static template_arguments take_member(solver *s, const char *class_name, const char *member) {
  const template_arguments t = eigen_member_of(s->p, s->function, class_name, member, &s->input);
  s->matrix = t.count ? eigen_matrix_of(s->p, t.at[0]) : (eigen_matrix){0};
  return eigen_has_type(s->p, s->function, "pppi", s->matrix.real) ? t : (template_arguments){0};
}

// `computeDirect`, which has closed forms for orders 2 and 3.
static bool take_direct(solver *s) {
  const char *rest = NULL;
  const template_arguments t = eigen_member_of(s->p, s->function, "internal::direct_selfadjoint_eigenvalues",
                                               "run", &rest),
                           owner = t.count == 3 ? template_of(s->p->pool, t.at[0],
                                                              "Eigen::SelfAdjointEigenSolver", NULL)
                                                : (template_arguments){0};
  if (!owner.count || template_number(t, 1) < 2 || template_number(t, 1) > 3) return false;
  s->input = owner.at[0];
  s->matrix = eigen_matrix_of(s->p, s->input);
  return eigen_has_type(s->p, s->function, "vppi", s->matrix.real);
}

static void rule(solver s) {
  static const char *const singular[][2] = {{"JacobiSVD", "compute"},
                                            {"JacobiSVD", "compute_impl"},
                                            {"BDCSVD", "compute"},
                                            {"BDCSVD", "compute_impl"}};
  if (take_member(&s, "SelfAdjointEigenSolver", "compute").count || take_direct(&s)) rule_symmetric(&s);
  for (size_t i = 0; i < COUNT_OF(singular); i++) {
    const template_arguments t = take_member(&s, singular[i][0], singular[i][1]);
    if (t.count) rule_singular(&s, t.count > 1 ? template_number(t, 1) : 0);
  }
}

// Where the compiler has inlined the eigensolver, what is left is a call that makes the matrix tridiagonal,
// unless that was inlined too, and one that finishes. The model reads a copy of the matrix from before the
// first.

enum {
  FINISH_VALUES = 0,
  FINISH_HAS_VECTORS = 3,
  FINISH_VECTORS = 4,
  FINISH_COPY = 5
}; // the latter's parameters

// Null if there is no such call to copy before.
static LLVMValueRef copy_before_reduction(const solver *s, LLVMValueRef finish) {
  preparer *p = s->p;
  const eigen_matrix m = s->matrix;
  LLVMValueRef copy = NULL, matrix = LLVMGetOperand(finish, FINISH_VECTORS);
  if (m.rows == EIGEN_DYNAMIC) return NULL;
  LLVMTypeRef type = LLVMArrayType2(m.real, m.rows * m.rows);
  PREP_EACH (call, value_instructions(p->pool, prep_function_of(finish))) {
    LLVMValueRef callee = prep_callee(call);
    if (!callee || !LLVMCountParams(callee) || LLVMGetOperand(call, 0) != matrix) continue;
    if (!eigen_name_of(p, callee, "internal::tridiagonalization_inplace") &&
        !eigen_name_of(p, callee, "internal::tridiagonalization_inplace_selector"))
      continue;
    prep_before(p, call);
    if (!copy) copy = prep_slot(p->builder, type, sizeof(double));
    LLVMBuildMemCpy(p->builder, copy, sizeof(double), matrix, LLVMABIAlignmentOfType(p->layout, m.real),
                    eigen_index(p, (long)LLVMABISizeOfType(p->layout, type)));
  }
  return copy;
}

static LLVMValueRef finish_and_give(const solver *s, const char *diagonal, bool has_copy) {
  preparer *p = s->p;
  LLVMTypeRef types[FINISH_COPY + 1] = {[FINISH_COPY] = p->pointer};
  LLVMGetParamTypes(LLVMGlobalGetValueType(s->function), types);
  LLVMValueRef function = prep_start_function(p, "Eigen's eigensolver",
                                              LLVMFunctionType(p->i32, types, COUNT_OF(types), false)),
               *given = value_parameters(p->pool, function),
               status = prep_call(p, s->function, given, FINISH_COPY),
               has_vectors = LLVMBuildZExt(p->builder, given[FINISH_HAS_VECTORS], p->i32, ""),
               values = eigen_pass_view(p, eigen_read(p, diagonal, given[FINISH_VALUES]));
  eigen_view vectors = eigen_read(p, s->input, given[FINISH_VECTORS]), copy = vectors, none = vectors;
  copy.at = given[FINISH_COPY], none.columns = eigen_index(p, 0);
  if (has_copy) {
    vectors.columns =
        LLVMBuildSelect(p->builder, given[FINISH_HAS_VECTORS], vectors.columns, none.columns, "");
    EIGEN_CALL_MODEL(p, "symmetric", s->matrix.real, eigen_pass_view(p, copy), eigen_pass_view(p, none),
                     eigen_pass_view(p, vectors), values, has_vectors, steps_of(s));
  } else {
    // Only the reduction of order 3 is small enough to be inlined.
    EIGEN_CALL_MODEL(p, "check_symmetric", s->matrix.real, eigen_pass_view(p, vectors), values, has_vectors,
                     int_of(s, s->matrix.rows == 3));
  }
  LLVMBuildRet(p->builder, status);
  return function;
}

static bool is_eigensolver(solver s, LLVMValueRef function) {
  s.function = function;
  return take_member(&s, "SelfAdjointEigenSolver", "compute").count && vectors_before_eigenvalues(&s) >= 0;
}

static void rule_inlined(solver s) {
  preparer *p = s.p;
  const template_arguments t = eigen_function_of(p, s.function, "internal::computeFromTridiagonal_impl");
  if (t.count != 3) return;
  s.matrix = eigen_matrix_of(p, s.input = t.at[0]);
  if (!eigen_has_type(p, s.function, "ipplbp", s.matrix.real) || !can_read(&s, t.at[1])) return;
  PREP_EACH (call, prep_calls_of(p, s.function)) {
    if (is_eigensolver(s, prep_function_of(call))) continue;
    LLVMValueRef copy = copy_before_reduction(&s, call), operands[FINISH_COPY + 1];
    for (unsigned i = 0; i < FINISH_COPY; i++) operands[i] = LLVMGetOperand(call, i);
    operands[FINISH_COPY] = copy ? copy : LLVMConstNull(p->pointer);
    LLVMValueRef function = finish_and_give(&s, t.at[1], copy != NULL);
    prep_before(p, call);
    prep_replace(call, prep_call_for(p, call, function, operands));
  }
}

void ad_rule_decompositions(ad_context *ad) {
  if (!ad->request->order) return;
  preparer state = prep_start(ad->pool, ad->module), *p = &state;
  // A later order finds the calls of the earlier one's models.
  if (!LLVMGetNamedFunction(p->module, RT_UNDEFINED))
    PREP_EACH (function, prep_bodies(p)) rule_inlined((solver){.ad = ad, .p = p, .function = function});
  PREP_EACH (function, prep_bodies(p)) rule((solver){.ad = ad, .p = p, .function = function});
}
