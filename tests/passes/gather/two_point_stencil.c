// The adjoint would add to x[i] and x[i + 1]. Instead each element gets both of its terms in one addition.
// RUN: adjit explain %s f 'Reverse, 2, Duplicated, Duplicated, Const, None'
// NEEDS: reorder
void f(const double *restrict x, double *restrict y, long n) {
  for (long i = 0; i < n; i++) y[i] = x[i] - (2 * x[i + 1]);
}

// CHECK: = IF 1 replayed
// CHECK: = LOOP {{.*}} parallel
// CHECK-NOT: = T_ADD_TO
// CHECK: [[BOTH:%[0-9]+]]: linear double = T_ADD %
// CHECK: = T_ADD_TO %{{[0-9]+}}, 1, [[BOTH]]
// CHECK-NOT: = T_ADD_TO
// CHECK: = LOOP
