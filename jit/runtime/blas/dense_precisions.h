// Part of dense.h: the kernels in both precisions, for vectors of DENSE_BYTES on a DENSE_TARGET.
#define DENSE_REAL double
#include "jit/runtime/blas/dense_kernels.h"
#undef DENSE_REAL
#define DENSE_REAL float
#include "jit/runtime/blas/dense_kernels.h"
#undef DENSE_REAL
#undef DENSE_BYTES
#undef DENSE_TARGET
