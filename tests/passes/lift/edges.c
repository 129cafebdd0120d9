// Between its first iteration and its last, the loop neither clamps nor divides.
// RUN: adjit explain %s f 'Reverse, Duplicated, Duplicated, Const, None'
// NEEDS: peel
void f(const double *x, double *y, long n) {
#pragma clang loop unroll(disable) vectorize(disable)
  for (long i = 0; i < n; i++) y[i] = x[i > 0 ? i - 1 : i] * x[(i + n - 2) % n] * x[(i + 2) % n];
}

// CHECK: = LOOP 2 leave_scalar
// CHECK: = LOOP %{{[0-9]+$}}
// CHECK-NOT: {{SELECT|srem|urem}}
// CHECK: = STORE
// CHECK: = LOOP %{{[0-9]+}} leave_scalar
