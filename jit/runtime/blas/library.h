// Calls of the user's BLAS, in its interface and precision. Matrices are in Fortran's order.
#ifndef JIT_RUNTIME_BLAS_LIBRARY_H
#define JIT_RUNTIME_BLAS_LIBRARY_H

#include "jit/runtime/blas/matrix.h"

// A vector as BLAS takes it, from its lowest address, or a matrix with its leading dimension.
typedef struct {
  void *at;
  int stride;
  bool transposed;
} blas_array;

void library_axpy(const rt_blas_site *, int n, double alpha, blas_array x, blas_array y);
double library_dot(const rt_blas_site *, int n, blas_array x, blas_array y);

// These add to their last array, of m by n, which isn't transposed. The sizes of gemv are those of its
// memory.
void library_gemv(const rt_blas_site *, int m, int n, double alpha, blas_array a, blas_array x, blas_array y);
void library_ger(const rt_blas_site *, int m, int n, double alpha, blas_array x, blas_array y, blas_array a);
void library_gemm(const rt_blas_site *, int m, int n, int k, double alpha, blas_array a, blas_array b,
                  blas_array to);

// A square operand, of which one triangle is read.
typedef struct {
  blas_array array;
  bool on_the_right, lower, unit;
} blas_triangle;

void library_symm(const rt_blas_site *, int m, int n, double alpha, blas_triangle a, blas_array b,
                  blas_array to);
// trsm, or else trmm.
void library_triangle(const rt_blas_site *, int m, int n, blas_triangle a, blas_array b, bool inverse);

#endif
