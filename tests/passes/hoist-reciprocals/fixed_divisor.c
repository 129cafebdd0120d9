// Where the flags allow it, a loop multiplies by the reciprocal of its fixed divisor.
// RUN: adjit explain %s f 'Forward, Dual, Const, Const, None' -X-ffast-math
// NEEDS: regroup
void f(double *x, double divisor, long n) {
  for (long i = 0; i < n; i++) x[i] /= divisor;
}

// CHECK: [[RECIPROCAL:%[0-9]+]]: double = MATH div double 1.0
// CHECK: = LOOP
// CHECK-NOT: = MATH div
// CHECK: [[QUOTIENT:%[0-9]+]]: double = MATH mul %{{[0-9]+}}, [[RECIPROCAL]]
// CHECK: = STORE %{{[0-9]+}}, [[QUOTIENT]]
