// The table of Eigen's kernels. A compiler seldom inlines these: each is marked so, or is large, or allocates
// on the stack as it runs. Arguments of templates and of functions count from 0.
#include "ad/extensions/eigen/kernels.h"

#include "ad/extensions/eigen/rewrite.h"
#include "base/abi/blas.h"

#include <string.h>

enum { LOWER = 1, UPPER = 2, UNIT_DIAGONAL = 4, ZERO_DIAGONAL = 8, ON_THE_LEFT = 1 }; // as Eigen numbers them
enum { FULL = RT_PART_ABOVE | RT_PART_DIAGONAL | RT_PART_BELOW };
// A factorisation of a smaller, fixed size unrolls, and its own derivative is faster than a rule.
enum { LEAST_FIXED_ORDER = 8 };

static long setting(const eigen_kernel *k, size_t index) { return template_number(k->arguments, index); }
static LLVMValueRef parameter(const eigen_kernel *k, unsigned index) {
  return LLVMGetParam(k->function, index);
}
static LLVMValueRef one(const eigen_kernel *k) { return eigen_index(k->p, 1); }
static void add(eigen_kernel *k, LLVMValueRef operand) { VEC_PUSH(k->p->pool, k->operands, operand); }

static void add_view(eigen_kernel *k, eigen_view v, unsigned part) {
  add(k, v.at), add(k, v.down), add(k, v.across), add(k, eigen_index(k->p, part));
}

static unsigned part_of_mode(long mode) {
  return (mode & LOWER ? RT_PART_BELOW : RT_PART_ABOVE) | (mode & UNIT_DIAGONAL ? RT_PART_UNIT : 0) |
         (mode & (UNIT_DIAGONAL | ZERO_DIAGONAL) ? 0 : RT_PART_DIAGONAL);
}

// A pointer and then the outer stride.
static eigen_view matrix_at(const eigen_kernel *k, unsigned index, bool by_rows) {
  return eigen_strided(parameter(k, index), one(k), parameter(k, index + 1), by_rows);
}

// A pointer and then both strides.
static eigen_view output_at(const eigen_kernel *k, unsigned index, bool by_rows) {
  return eigen_strided(parameter(k, index), parameter(k, index + 1), parameter(k, index + 2), by_rows);
}

static eigen_view vector_at(const eigen_kernel *k, unsigned index, bool has_increment) {
  return eigen_strided(parameter(k, index), has_increment ? parameter(k, index + 1) : one(k), one(k), false);
}

static void start_product(eigen_kernel *k, LLVMValueRef rows, LLVMValueRef columns, LLVMValueRef depth,
                          unsigned alpha) {
  LLVMValueRef factor = parameter(k, alpha);
  k->routine = "product";
  add(k, rows), add(k, columns), add(k, depth);
  add(k, LLVMTypeOf(factor) == k->real ? factor : LLVMBuildLoad2(k->p->builder, k->real, factor, ""));
}

static void general_product(eigen_kernel *k) {
  start_product(k, parameter(k, 0), parameter(k, 1), parameter(k, 2), 10);
  add_view(k, matrix_at(k, 3, setting(k, 2)), FULL);
  add_view(k, matrix_at(k, 5, setting(k, 5)), FULL);
  add_view(k, output_at(k, 7, setting(k, 7)), FULL);
}

// The caller of the last. Its other paths, for a single row or column, would be most of the derivative's
// code.
static bool has_known_operands(eigen_kernel *k) {
  enum { GENERAL_PRODUCT = 8 };
  return strcmp(k->arguments.at[2], "Eigen::DenseShape") == 0 &&
         strcmp(k->arguments.at[3], "Eigen::DenseShape") == 0 && setting(k, 4) == GENERAL_PRODUCT &&
         eigen_matrix_behind(k->p, k->matrix).real == k->real;
}

static void selected_product(eigen_kernel *k) {
  const eigen_view left = eigen_read(k->p, k->arguments.at[0], parameter(k, 1)),
                   right = eigen_read(k->p, k->arguments.at[1], parameter(k, 2));
  start_product(k, left.rows, right.columns, left.columns, 3);
  add_view(k, left, FULL);
  add_view(k, right, FULL);
  add_view(k, eigen_read(k->p, k->matrix, parameter(k, 0)), FULL);
}

static void product_into_triangle(eigen_kernel *k) {
  start_product(k, parameter(k, 0), parameter(k, 0), parameter(k, 1), 9);
  add_view(k, matrix_at(k, 2, setting(k, 2)), FULL);
  add_view(k, matrix_at(k, 4, setting(k, 5)), FULL);
  add_view(k, output_at(k, 6, setting(k, 7)), part_of_mode(setting(k, 9)));
}

// Eigen has turned an upper triangle into a lower one of the other order.
static void symmetric_product(eigen_kernel *k) {
  const bool on_the_left = setting(k, 3);
  const unsigned stored = part_of_mode(LOWER) | RT_PART_SYMMETRIC;
  start_product(k, parameter(k, 0), parameter(k, 1), parameter(k, !on_the_left), 9);
  add_view(k, matrix_at(k, 2, setting(k, 2)), on_the_left ? stored : FULL);
  add_view(k, matrix_at(k, 4, setting(k, 5)), on_the_left ? FULL : stored);
  add_view(k, output_at(k, 6, setting(k, 8)), FULL);
}

static void triangular_product(eigen_kernel *k) {
  const bool on_the_left = setting(k, 3);
  start_product(k, parameter(k, 0), parameter(k, 1), parameter(k, 2), 10);
  add_view(k, matrix_at(k, 3, setting(k, 4)), on_the_left ? part_of_mode(setting(k, 2)) : FULL);
  add_view(k, matrix_at(k, 5, setting(k, 6)), on_the_left ? FULL : part_of_mode(setting(k, 2)));
  add_view(k, output_at(k, 7, setting(k, 8)), FULL);
}

// Tensors have mappers of their own.
static template_arguments mapper(const eigen_kernel *k, size_t index) {
  return template_of(k->p->pool, k->arguments.at[index], "Eigen::internal::const_blas_data_mapper", NULL);
}

static bool has_plain_mappers(eigen_kernel *k) { return mapper(k, 2).count == 3 && mapper(k, 6).count == 3; }

static eigen_view mapped_at(const eigen_kernel *k, unsigned index, size_t type) {
  preparer *p = k->p;
  LLVMValueRef at = LLVMBuildLoad2(p->builder, p->pointer, parameter(k, index), ""),
               stride =
                   LLVMBuildLoad2(p->builder, p->i64, prep_offset(p, parameter(k, index), sizeof at), "");
  return eigen_strided(at, one(k), stride, template_number(mapper(k, type), 2));
}

static void general_vector_product(eigen_kernel *k) {
  start_product(k, parameter(k, 0), one(k), parameter(k, 1), 6);
  add_view(k, mapped_at(k, 2, 2), FULL);
  add_view(k, mapped_at(k, 3, 6), FULL);
  add_view(k, vector_at(k, 4, setting(k, 3)), FULL);
}

static void symmetric_vector_product(eigen_kernel *k) {
  start_product(k, parameter(k, 0), one(k), parameter(k, 0), 5);
  add_view(k, matrix_at(k, 1, setting(k, 2)), part_of_mode(setting(k, 3)) | RT_PART_SYMMETRIC);
  add_view(k, vector_at(k, 3, false), FULL);
  add_view(k, vector_at(k, 4, false), FULL);
}

static void triangular_vector_product(eigen_kernel *k) {
  start_product(k, parameter(k, 0), one(k), parameter(k, 1), 8);
  add_view(k, matrix_at(k, 2, setting(k, 6)), part_of_mode(setting(k, 1)));
  add_view(k, vector_at(k, 4, !setting(k, 6)), FULL);
  add_view(k, vector_at(k, 6, setting(k, 6)), FULL);
}

// A solve from the right is the transpose of one from the left.
static void add_solve(eigen_kernel *k, LLVMValueRef order, LLVMValueRef columns, long side, long mode,
                      eigen_view triangle, eigen_view x) {
  const bool turned = side != ON_THE_LEFT;
  k->routine = "solve";
  add(k, order), add(k, columns);
  add_view(k, turned ? eigen_transposed(triangle) : triangle, part_of_mode(turned ? mode ^ LOWER : mode));
  add_view(k, x, FULL);
}

static void matrix_solve(eigen_kernel *k) {
  const eigen_view x = output_at(k, 4, setting(k, 6));
  add_solve(k, parameter(k, 0), parameter(k, 1), setting(k, 2), setting(k, 3), matrix_at(k, 2, setting(k, 5)),
            setting(k, 2) == ON_THE_LEFT ? x : eigen_transposed(x));
}

static void vector_solve(eigen_kernel *k) {
  add_solve(k, parameter(k, 0), one(k), setting(k, 3), setting(k, 4), matrix_at(k, 1, setting(k, 6)),
            vector_at(k, 3, false));
}

// The caller of the last, into which that may be inlined.
static bool solves_known_vector(eigen_kernel *k) {
  return setting(k, 2) == ON_THE_LEFT && setting(k, 4) == 0 && setting(k, 5) == 1;
}

static void selected_vector_solve(eigen_kernel *k) {
  const eigen_view triangle = eigen_read(k->p, k->arguments.at[0], parameter(k, 0));
  add_solve(k, triangle.rows, one(k), ON_THE_LEFT, setting(k, 3), triangle,
            eigen_read(k->p, k->arguments.at[1], parameter(k, 1)));
}

static bool has_large_matrix(eigen_kernel *k) {
  const eigen_matrix m = eigen_matrix_behind(k->p, k->matrix);
  return m.real && (m.most_rows == EIGEN_DYNAMIC || m.most_rows >= LEAST_FIXED_ORDER);
}

// An upper factor is made by the lower one's kernel, from a Transpose.
static bool is_large_lower_factor(eigen_kernel *k) { return setting(k, 1) == LOWER && has_large_matrix(k); }

static LLVMValueRef by(const eigen_kernel *k, const char *intrinsic, LLVMValueRef value, long other) {
  return prep_call_intrinsic(k->p, intrinsic, (LLVMValueRef[]){value, eigen_index(k->p, other)}, 2);
}

// The size of Eigen's blocks decides what a factorisation that fails has done by then.
static LLVMValueRef cholesky_block(const eigen_kernel *k, LLVMValueRef order) {
  enum { UNBLOCKED_BELOW = 32, SHARE = 8, MULTIPLE = 16, SMALLEST = 8, LARGEST = 128 };
  LLVMBuilderRef b = k->p->builder;
  LLVMValueRef share = LLVMBuildSDiv(b, order, eigen_index(k->p, SHARE), ""),
               block = LLVMBuildAnd(b, share, eigen_index(k->p, -MULTIPLE), ""),
               small = LLVMBuildICmp(b, LLVMIntSLT, order, eigen_index(k->p, UNBLOCKED_BELOW), "");
  return LLVMBuildSelect(b, small, order, by(k, "llvm.smin", by(k, "llvm.smax", block, SMALLEST), LARGEST),
                         "");
}

static void add_cholesky(eigen_kernel *k, bool blocked) {
  const eigen_view a = eigen_read(k->p, k->matrix, parameter(k, 0));
  k->routine = "cholesky";
  add(k, a.rows), add(k, blocked ? cholesky_block(k, a.rows) : a.rows);
  add_view(k, a, part_of_mode(LOWER) | RT_PART_SYMMETRIC);
}

static void blocked_cholesky(eigen_kernel *k) { add_cholesky(k, true); }
static void unblocked_cholesky(eigen_kernel *k) { add_cholesky(k, false); }

static bool is_large_lu(eigen_kernel *k) {
  return strcmp(k->arguments.at[2], "int") == 0 &&
         (setting(k, 3) == EIGEN_DYNAMIC || setting(k, 3) >= LEAST_FIXED_ORDER);
}

static bool is_large_lu_of_matrix(eigen_kernel *k) { return is_large_lu(k) && has_large_matrix(k); }

static void add_lu(eigen_kernel *k, eigen_view a, unsigned pivots) {
  k->routine = "lu";
  add(k, a.rows), add(k, a.columns);
  add_view(k, a, FULL);
  add(k, parameter(k, pivots)), add(k, parameter(k, pivots + 1));
}

static void blocked_lu(eigen_kernel *k) {
  eigen_view a = matrix_at(k, 2, setting(k, 1));
  a.rows = parameter(k, 0), a.columns = parameter(k, 1);
  add_lu(k, a, 4);
}

static void unblocked_lu(eigen_kernel *k) { add_lu(k, eigen_read(k->p, k->matrix, parameter(k, 0)), 1); }

typedef struct eigen_row {
  const char *class_name, *member; // in Eigen::internal
  const char *type;                // for `eigen_has_type`
  size_t arguments;                // how many the class has
  size_t reals[2];                 // which of those are the factors' types, or those of their elements
  void (*describe)(eigen_kernel *);
  bool (*applies)(eigen_kernel *); // or null
} eigen_row;

// clang-format off
static const eigen_row rows[] = {
  {"general_matrix_matrix_product",            "run", "vlllplplpllrpp", 9,  {1, 4}, general_product, NULL},
  {"general_matrix_matrix_triangular_product", "run", "vllplplpllpp",   11, {1, 4}, product_into_triangle, NULL},
  {"product_selfadjoint_matrix",               "run", "vllplplpllpp",   10, {0, 0}, symmetric_product, NULL},
  {"product_triangular_matrix_matrix",         "run", "vlllplplpllpp",  11, {0, 0}, triangular_product, NULL},
  {"general_matrix_vector_product",            "run", "vllppplr",       9,  {1, 5}, general_vector_product, has_plain_mappers},
  {"selfadjoint_matrix_vector_product",        "run", "vlplppr",        7,  {0, 0}, symmetric_vector_product, NULL},
  {"triangular_matrix_vector_product",         "run", "vllplplplp",     8,  {2, 4}, triangular_vector_product, NULL},
  {"triangular_solve_matrix",                  "run", "vllplpllp",      8,  {0, 0}, matrix_solve, NULL},
  {"triangular_solve_vector",                  "run", "vlplp",          7,  {0, 1}, vector_solve, NULL},
  {"triangular_solver_selector",               "run", "vpp",            6,  {0, 1}, selected_vector_solve, solves_known_vector},
  {"generic_product_impl", "scaleAndAddTo", "vpppp", 5, {0, 1}, selected_product, has_known_operands},
  {"llt_inplace",     "blocked",      "lp",       2, {0, 0}, blocked_cholesky,   is_large_lower_factor},
  {"llt_inplace",     "unblocked",    "lp",       2, {0, 0}, unblocked_cholesky, is_large_lower_factor},
  {"partial_lu_impl", "blocked_lu",   "lllplppl", 4, {0, 0}, blocked_lu,         is_large_lu},
  {"partial_lu_impl", "unblocked_lu", "lppp",     4, {0, 0}, unblocked_lu,       is_large_lu_of_matrix},
};
// clang-format on

static LLVMTypeRef elements_of(const eigen_kernel *k, size_t index) {
  LLVMTypeRef real = eigen_real(k->p, k->arguments.at[index]);
  return real ? real : eigen_matrix_behind(k->p, k->arguments.at[index]).real;
}

static bool fits(eigen_kernel *k, const eigen_row *row) {
  k->arguments = eigen_member_of(k->p, k->function, pool_format(k->p->pool, "internal::%s", row->class_name),
                                 row->member, &k->matrix);
  if (k->arguments.count != row->arguments) return false;
  k->real = elements_of(k, row->reals[0]);
  return k->real == elements_of(k, row->reals[1]) && eigen_has_type(k->p, k->function, row->type, k->real) &&
         (!row->applies || row->applies(k));
}

eigen_kernel eigen_find_kernel(preparer *p, LLVMValueRef function) {
  eigen_kernel k = {.p = p, .function = function};
  for (const eigen_row *row = rows; !k.row && row < rows + COUNT_OF(rows); row++)
    if (fits(&k, row)) k.row = row;
  return k;
}

void eigen_describe(eigen_kernel *k) { k->row->describe(k); }
