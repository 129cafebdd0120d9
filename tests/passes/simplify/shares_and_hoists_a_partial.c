// Both partials of a quotient hold 1 / x. It is computed once, ahead of the loop.
// RUN: adjit explain %s f 'Forward, Dual, Const, Dual'
double f(double x, long n) {
  double quotient = 1;
  for (long i = 0; i < n; i++) quotient /= x;
  return quotient;
}

// CHECK: [[RECIPROCAL:%[0-9]+]]: double = MATH div double 1.0
// CHECK: = LOOP
// CHECK-NOT: = MATH div double 1.0
// CHECK: = T_SCALE %{{[0-9]+}}, [[RECIPROCAL]]
// CHECK-NOT: = MATH div double 1.0
