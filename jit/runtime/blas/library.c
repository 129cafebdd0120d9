#include "jit/runtime/blas/library.h"

#include <string.h>

enum { CBLAS_COLUMNS = 102, CBLAS_PLAIN = 111, CBLAS_UPPER = 121, CBLAS_NON_UNIT = 131, CBLAS_LEFT = 141 };

// An integer has 64 bits for the libraries that read so many. The others read the same number.
typedef int64_t wide;

// In the order of RT_BLAS_KERNELS.
#define CBLAS_KERNELS(real)                                                                                  \
  struct {                                                                                                   \
    void (*axpy)(wide, real, void *, wide, void *, wide);                                                    \
    real (*dot)(wide, void *, wide, void *, wide);                                                           \
    void (*gemv)(wide, wide, wide, wide, real, void *, wide, void *, wide, real, void *, wide);              \
    void (*ger)(wide, wide, wide, real, void *, wide, void *, wide, void *, wide);                           \
    void (*gemm)(wide, wide, wide, wide, wide, wide, real, void *, wide, void *, wide, real, void *, wide);  \
    void (*symm)(wide, wide, wide, wide, wide, real, void *, wide, void *, wide, real, void *, wide);        \
    void (*triangle[2])(wide, wide, wide, wide, wide, wide, wide, real, void *, wide, void *, wide);         \
  }
typedef const void *ref;
#define FORTRAN_KERNELS(real)                                                                                \
  struct {                                                                                                   \
    void (*axpy)(ref, ref, ref, ref, ref, ref);                                                              \
    real (*dot)(ref, ref, ref, ref, ref);                                                                    \
    void (*gemv)(ref, ref, ref, ref, ref, ref, ref, ref, ref, ref, ref, size_t);                             \
    void (*ger)(ref, ref, ref, ref, ref, ref, ref, ref, ref);                                                \
    void (*gemm)(ref, ref, ref, ref, ref, ref, ref, ref, ref, ref, ref, ref, ref, size_t, size_t);           \
    void (*symm)(ref, ref, ref, ref, ref, ref, ref, ref, ref, ref, ref, ref, size_t, size_t);                \
    void (*triangle[2])(ref, ref, ref, ref, ref, ref, ref, ref, ref, ref, ref, size_t, size_t, size_t,       \
                        size_t);                                                                             \
  }

typedef union {
  adjit_fn all[RT_KERNELS];
  CBLAS_KERNELS(float) cblas_float;
  CBLAS_KERNELS(double) cblas_double;
  FORTRAN_KERNELS(float) fortran_float;
  FORTRAN_KERNELS(double) fortran_double;
} kernel_table;
_Static_assert(sizeof(kernel_table) == sizeof(adjit_fn[RT_KERNELS]), "each kernel has one member");

static kernel_table kernels_of(const rt_blas_site *c) {
  kernel_table table;
  memcpy((void *)table.all, (const void *)c->kernels, sizeof table);
  return table;
}

// The arguments are in parentheses: first CBLAS's, then Fortran's.
#define KERNEL(name, by_value, by_reference)                                                                 \
  (c->cblas                                                                                                  \
       ? (c->single ? kernels_of(c).cblas_float.name by_value : kernels_of(c).cblas_double.name by_value)    \
   : c->single ? kernels_of(c).fortran_float.name by_reference                                               \
               : kernels_of(c).fortran_double.name by_reference)
#define INT(x) (&(wide){x})
#define SCALAR(x) (c->single ? (ref) & (float){(float)(x)} : (ref) & (double){x})
#define BY_VALUE(x) (x).at, (x).stride
#define BY_REFERENCE(x) (x).at, INT((x).stride)

// NOLINTBEGIN(bugprone-narrowing-conversions): `alpha` is a float's value wherever it is passed as one

void library_axpy(const rt_blas_site *c, int n, double alpha, blas_array x, blas_array y) {
  KERNEL(axpy, (n, alpha, BY_VALUE(x), BY_VALUE(y)),
         (INT(n), SCALAR(alpha), BY_REFERENCE(x), BY_REFERENCE(y)));
}

double library_dot(const rt_blas_site *c, int n, blas_array x, blas_array y) {
  return KERNEL(dot, (n, BY_VALUE(x), BY_VALUE(y)), (INT(n), BY_REFERENCE(x), BY_REFERENCE(y)));
}

void library_gemv(const rt_blas_site *c, int m, int n, double alpha, blas_array a, blas_array x,
                  blas_array y) {
  KERNEL(gemv,
         (CBLAS_COLUMNS, CBLAS_PLAIN + a.transposed, m, n, alpha, BY_VALUE(a), BY_VALUE(x), 1, BY_VALUE(y)),
         (&"NT"[a.transposed], INT(m), INT(n), SCALAR(alpha), BY_REFERENCE(a), BY_REFERENCE(x), SCALAR(1),
          BY_REFERENCE(y), 1));
}

void library_ger(const rt_blas_site *c, int m, int n, double alpha, blas_array x, blas_array y,
                 blas_array a) {
  KERNEL(ger, (CBLAS_COLUMNS, m, n, alpha, BY_VALUE(x), BY_VALUE(y), BY_VALUE(a)),
         (INT(m), INT(n), SCALAR(alpha), BY_REFERENCE(x), BY_REFERENCE(y), BY_REFERENCE(a)));
}

void library_gemm(const rt_blas_site *c, int m, int n, int k, double alpha, blas_array a, blas_array b,
                  blas_array to) {
  KERNEL(gemm,
         (CBLAS_COLUMNS, CBLAS_PLAIN + a.transposed, CBLAS_PLAIN + b.transposed, m, n, k, alpha, BY_VALUE(a),
          BY_VALUE(b), 1, BY_VALUE(to)),
         (&"NT"[a.transposed], &"NT"[b.transposed], INT(m), INT(n), INT(k), SCALAR(alpha), BY_REFERENCE(a),
          BY_REFERENCE(b), SCALAR(1), BY_REFERENCE(to), 1, 1));
}

void library_symm(const rt_blas_site *c, int m, int n, double alpha, blas_triangle a, blas_array b,
                  blas_array to) {
  KERNEL(symm,
         (CBLAS_COLUMNS, CBLAS_LEFT + a.on_the_right, CBLAS_UPPER + a.lower, m, n, alpha, BY_VALUE(a.array),
          BY_VALUE(b), 1, BY_VALUE(to)),
         (&"LR"[a.on_the_right], &"UL"[a.lower], INT(m), INT(n), SCALAR(alpha), BY_REFERENCE(a.array),
          BY_REFERENCE(b), SCALAR(1), BY_REFERENCE(to), 1, 1));
}

void library_triangle(const rt_blas_site *c, int m, int n, blas_triangle a, blas_array b, bool inverse) {
  KERNEL(triangle[!inverse],
         (CBLAS_COLUMNS, CBLAS_LEFT + a.on_the_right, CBLAS_UPPER + a.lower, CBLAS_PLAIN + a.array.transposed,
          CBLAS_NON_UNIT + a.unit, m, n, 1, BY_VALUE(a.array), BY_VALUE(b)),
         (&"LR"[a.on_the_right], &"UL"[a.lower], &"NT"[a.array.transposed], &"NU"[a.unit], INT(m), INT(n),
          SCALAR(1), BY_REFERENCE(a.array), BY_REFERENCE(b), 1, 1, 1, 1));
}

// NOLINTEND(bugprone-narrowing-conversions)
