#include "ad/extensions/eigen/views.h"

#include "base/llvm/attributes.h"

#include <string.h>

LLVMTypeRef eigen_real(preparer *p, const char *type) {
  if (strcmp(type, "float") == 0) return LLVMFloatTypeInContext(p->context);
  return strcmp(type, "double") == 0 ? LLVMDoubleTypeInContext(p->context) : NULL;
}

static template_arguments arguments_of(preparer *p, const char *type, const char *name) {
  return template_of(p->pool, type, pool_format(p->pool, "Eigen::%s", name), NULL);
}

eigen_matrix eigen_matrix_of(preparer *p, const char *type) {
  const template_arguments t = arguments_of(p, type, "Matrix");
  if (t.count != 6) return (eigen_matrix){0};
  return (eigen_matrix){eigen_real(p, t.at[0]), template_number(t, 1), template_number(t, 2),
                        template_number(t, 4),  template_number(t, 5), template_number(t, 3) & 1};
}

// A block that is a vector, or lies in one, has another order or other members.
static eigen_matrix matrix_of_block(preparer *p, template_arguments t) {
  eigen_matrix m = eigen_matrix_of(p, t.at[0]);
  if (m.most_rows == 1 || m.most_columns == 1) m.real = NULL;
  m.rows = template_number(t, 1), m.columns = template_number(t, 2);
  return m.rows == 1 || m.columns == 1 ? (eigen_matrix){0} : m;
}

eigen_matrix eigen_matrix_behind(preparer *p, const char *type) {
  static const char *const wrappers[] = {"Transpose", "Map", "Ref"};
  for (size_t i = 0; i < COUNT_OF(wrappers); i++) {
    const template_arguments t = arguments_of(p, type, wrappers[i]);
    if (t.count) return eigen_matrix_of(p, t.at[0]);
  }
  const template_arguments block = arguments_of(p, type, "Block");
  return block.count == 4 ? matrix_of_block(p, block) : eigen_matrix_of(p, type);
}

enum { WORD = 8 };

static uint64_t aligned(uint64_t offset, uint64_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}
static bool is_on_heap(eigen_matrix m) {
  return m.most_rows == EIGEN_DYNAMIC || m.most_columns == EIGEN_DYNAMIC;
}

static uint64_t bytes_within(preparer *p, eigen_matrix m) {
  return is_on_heap(m) ? WORD : m.most_rows * m.most_columns * LLVMABISizeOfType(p->layout, m.real);
}

static long least_size(long a, long b) { return a < b ? a : b; }

// A side of 1 fixes the size. Otherwise a side that is dynamic makes it so, but leaves the other as a bound.
eigen_matrix eigen_diagonal_of(eigen_matrix m) {
  const long most = m.most_rows == EIGEN_DYNAMIC      ? m.most_columns
                    : m.most_columns == EIGEN_DYNAMIC ? m.most_rows
                                                      : least_size(m.most_rows, m.most_columns);
  return (eigen_matrix){m.real, m.rows == 1 || m.columns == 1 ? 1 : least_size(m.rows, m.columns), 1, most, 1,
                        false};
}

eigen_members eigen_members_of(preparer *p, LLVMValueRef function) {
  LLVMAttributeRef alignment = attribute_find(function, 1, "align");
  return (eigen_members){p, LLVMGetParam(function, 0), 0,
                         alignment ? LLVMGetEnumAttributeValue(alignment) : WORD};
}

// An array that fills whole vectors is aligned as the widest of those.
uint64_t eigen_skip_member(eigen_members *members, eigen_matrix m) {
  preparer *p = members->p;
  enum { NARROWEST_VECTOR = 16 };
  const uint64_t bytes = bytes_within(p, m), sizes = (m.rows == EIGEN_DYNAMIC) + (m.columns == EIGEN_DYNAMIC);
  uint64_t alignment = members->alignment;
  while (alignment >= NARROWEST_VECTOR && bytes % alignment) alignment /= 2;
  if (alignment < NARROWEST_VECTOR) alignment = sizes ? WORD : LLVMABISizeOfType(p->layout, m.real);
  const uint64_t start = aligned(members->offset, alignment);
  members->offset = start + aligned(sizes ? aligned(bytes, WORD) + (sizes * WORD) : bytes, alignment);
  return start;
}

LLVMValueRef eigen_index(preparer *p, long value) { return LLVMConstInt(p->i64, value, true); }

eigen_view eigen_strided(LLVMValueRef at, LLVMValueRef inner, LLVMValueRef outer, bool by_rows) {
  return (eigen_view){.at = at, .down = by_rows ? outer : inner, .across = by_rows ? inner : outer};
}

eigen_view eigen_transposed(eigen_view v) { return (eigen_view){v.at, v.columns, v.rows, v.across, v.down}; }

// Goes through an object's members in order.
typedef struct {
  preparer *p;
  LLVMValueRef object;
  uint64_t offset;
} reader;

static void align_to_word(reader *r) { r->offset = aligned(r->offset, WORD); }

static LLVMValueRef next_word(reader *r, LLVMTypeRef type) {
  align_to_word(r);
  r->offset += WORD;
  return LLVMBuildLoad2(r->p->builder, type, prep_offset(r->p, r->object, r->offset - WORD), "");
}

// One that the type fixes takes `room` bytes.
static LLVMValueRef next_index(reader *r, long fixed, unsigned room) {
  if (fixed == EIGEN_DYNAMIC) return next_word(r, r->p->i64);
  r->offset += room;
  return eigen_index(r->p, fixed);
}

static eigen_view with_sizes(eigen_view v, LLVMValueRef rows, LLVMValueRef columns) {
  v.rows = rows, v.columns = columns;
  return v;
}

static eigen_view read_matrix(preparer *p, eigen_matrix m, LLVMValueRef object) {
  reader r = {p, object, bytes_within(p, m)};
  LLVMValueRef at = is_on_heap(m) ? LLVMBuildLoad2(p->builder, p->pointer, object, "") : object;
  LLVMValueRef rows = next_index(&r, m.rows, 0), columns = next_index(&r, m.columns, 0);
  return with_sizes(eigen_strided(at, eigen_index(p, 1), m.by_rows ? columns : rows, m.by_rows), rows,
                    columns);
}

eigen_view eigen_next_member(eigen_members *members, eigen_matrix m) {
  return read_matrix(members->p, m, prep_offset(members->p, members->object, eigen_skip_member(members, m)));
}

// A stride of 0 in the type asks for adjacent elements.
static eigen_view read_strides(reader *r, const char *type, eigen_view v, bool by_rows) {
  preparer *p = r->p;
  const template_arguments both = arguments_of(p, type, "Stride"),
                           outer = arguments_of(p, type, "OuterStride"),
                           inner = arguments_of(p, type, "InnerStride");
  const long fixed_outer = both.count || outer.count ? template_number(both.count ? both : outer, 0) : 0,
             fixed_inner = both.count    ? template_number(both, 1)
                           : inner.count ? template_number(inner, 0)
                                         : 0;
  align_to_word(r);
  LLVMValueRef far = next_index(r, fixed_outer, 1), near = next_index(r, fixed_inner ? fixed_inner : 1, 1);
  if (!fixed_outer) far = LLVMBuildMul(p->builder, near, by_rows ? v.columns : v.rows, "");
  return with_sizes(eigen_strided(v.at, near, far, by_rows), v.rows, v.columns);
}

eigen_view eigen_read(preparer *p, const char *type, LLVMValueRef object) {
  enum { BEFORE_BLOCKS_STRIDE = 3 * WORD }; // its matrix, and its first row and column
  const eigen_matrix m = eigen_matrix_behind(p, type);
  if (eigen_matrix_of(p, type).real) return read_matrix(p, m, object);
  reader r = {p, object, 0};
  eigen_view v = {.at = next_word(&r, p->pointer)};
  if (arguments_of(p, type, "Transpose").count) return eigen_transposed(read_matrix(p, m, v.at));
  v.rows = next_index(&r, m.rows, 1);
  v.columns = next_index(&r, m.columns, 1);
  template_arguments t = arguments_of(p, type, "Map");
  if (!t.count) t = arguments_of(p, type, "Ref");
  if (t.count) return read_strides(&r, t.at[t.count - 1], v, m.by_rows);
  r.offset += BEFORE_BLOCKS_STRIDE;
  return with_sizes(eigen_strided(v.at, eigen_index(p, 1), next_word(&r, p->i64), m.by_rows), v.rows,
                    v.columns);
}
