// Describes a call of one of Eigen's kernels as one of a routine on views: see base/abi/blas.h.
#ifndef AD_EXTENSIONS_EIGEN_KERNELS_H
#define AD_EXTENSIONS_EIGEN_KERNELS_H

#include "ad/extensions/eigen/views.h"

typedef struct {
  preparer *p;
  const struct eigen_row *row; // null if the function is no kernel that we know
  LLVMValueRef function;
  LLVMTypeRef real;
  template_arguments arguments; // of its class
  const char *matrix;           // the type of its first parameter, if that is a matrix
  // Set by `eigen_describe`.
  const char *routine;
  value_list operands;
} eigen_kernel;

eigen_kernel eigen_find_kernel(preparer *, LLVMValueRef function);
// Computes the routine's operands from the function's parameters, at the builder.
void eigen_describe(eigen_kernel *);

#endif
