// Reads Eigen's matrices in LLVM's IR, from the layouts that Eigen 3.4 and 5 give their types.
#ifndef AD_EXTENSIONS_EIGEN_VIEWS_H
#define AD_EXTENSIONS_EIGEN_VIEWS_H

#include "ad/llvm/edit.h"
#include "ad/llvm/templates.h"

enum { EIGEN_DYNAMIC = -1 };

// Strides are in elements. A size that the type fixes is a constant.
typedef struct {
  LLVMValueRef at, rows, columns, down, across;
} eigen_view;

// What a `Matrix` type says.
typedef struct {
  LLVMTypeRef real; // null unless it is a Matrix of `float` or `double`
  long rows, columns, most_rows, most_columns;
  bool by_rows;
} eigen_matrix;

LLVMTypeRef eigen_real(preparer *, const char *type); // null unless it is `float` or `double`
eigen_matrix eigen_matrix_of(preparer *, const char *type);
// The Matrix behind a type that `eigen_read` knows: itself, its Transpose or Block, or a Map or a Ref of it.
eigen_matrix eigen_matrix_behind(preparer *, const char *type);

eigen_matrix eigen_diagonal_of(eigen_matrix); // the vector that would hold it

// Goes through the matrices with which a member function's object starts.
typedef struct {
  preparer *p;
  LLVMValueRef object;
  uint64_t offset, alignment;
} eigen_members;
eigen_members eigen_members_of(preparer *, LLVMValueRef function);
uint64_t eigen_skip_member(eigen_members *, eigen_matrix); // returns its offset

// These emit code at the builder.
eigen_view eigen_read(preparer *, const char *type, LLVMValueRef object);
eigen_view eigen_next_member(eigen_members *, eigen_matrix);
eigen_view eigen_strided(LLVMValueRef at, LLVMValueRef inner, LLVMValueRef outer,
                         bool by_rows); // with no sizes
eigen_view eigen_transposed(eigen_view);
LLVMValueRef eigen_index(preparer *, long);

#endif
