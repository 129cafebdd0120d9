// The index may wrap round, so the nest gets a twin in which it is affine.
// RUN: adjit explain %s f 'Reverse, Duplicated, Duplicated, Const, Const, None'
// NEEDS: widen
void f(const double *x, double *y, unsigned n, unsigned m) {
  for (unsigned i = 0; i < n; i++)
#pragma clang loop unroll(disable) vectorize(disable)
    for (unsigned j = 0; j < m; j++) y[(i * m) + j] = x[j] * x[j];
}

// CHECK: = LOOP %{{[0-9]+}} leave_scalar
// CHECK: = LOOP %{{[0-9]+$}}
// CHECK-NEXT: [[I:%[0-9]+]]: i64 = INDEX
// CHECK: [[ROW:%[0-9]+]]: i64 = BINARY mul [[I]], %
// CHECK: = LOOP %{{[0-9]+$}}
// CHECK: [[ELEMENT:%[0-9]+]]: i64 = BINARY add {{.*}}[[ROW]]
// CHECK: = OFFSET scale=8 %{{[0-9]+}}, [[ELEMENT]]
