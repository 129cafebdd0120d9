// A half that has one element is loaded without a call.
// RUN: adjit explain %s f 'Reverse, Duplicated, Const, Active'
// NEEDS: inline
static double product(const double *x, long n) {
  return n == 1 ? x[0] : product(x, n / 2) * product(x + n / 2, n - n / 2);
}
double f(const double *x, long n) { return product(x, n); }

// CHECK: function @product
// CHECK: ELSE
// CHECK: = T_LOAD %
// CHECK: ELSE
// CHECK-NEXT: = CALL @product
