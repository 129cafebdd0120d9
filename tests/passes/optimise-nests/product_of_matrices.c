// Four rows of the product share each load of b.
// RUN: adjit explain %s f 'Forward, Const, Dual, Dual, Const, None'
// NEEDS: jam
void f(const double *restrict a, const double *restrict b, double *restrict c, long n) {
  for (long i = 0; i < n; i++)
    for (long k = 0; k < n; k++)
      for (long j = 0; j < n; j++) c[(i * n) + j] += a[(i * n) + k] * b[(k * n) + j];
}

// CHECK: = LOOP lanes=
// CHECK: [[B:%[0-9]+]]: double = LOAD
// CHECK: = MATH fmuladd %{{[0-9]+}}, [[B]]
// CHECK: = MATH fmuladd %{{[0-9]+}}, [[B]]
