// The adjoint would add to x[i] and x[i + 1]. The second term waits for the next iteration instead.
// RUN: adjit explain %s f 'Reverse, Duplicated, Duplicated, Const, None'
// NEEDS: vectorise
void f(const double *x, double *y, long n) {
  for (long i = 0; i < n; i++) y[i] = x[i] - (2 * x[i + 1]);
}

// CHECK: = IF 1 replayed
// CHECK: = LOOP lanes=
// CHECK-NOT: = T_ADD_TO
// CHECK: [[LATE:%[0-9]+]]: linear double = T_DELAY
// CHECK: [[BOTH:%[0-9]+]]: linear double = T_ADD %{{[0-9]+}}, [[LATE]]
// CHECK: = T_ADD_TO %{{[0-9]+}}, 1, [[BOTH]]
