// The calls are made ahead, into a buffer, by a loop that has no lanes and so can be vectorised.
// RUN: adjit explain %s f 'Forward, 32, Dual, Const, None' -X-ffast-math
// NEEDS: batch
void f(double *x, long n) {
  for (long i = 0; i < n; i++) x[i] = __builtin_exp(x[i]);
}

// CHECK-NOT: linear
// CHECK: [[EXP:%[0-9]+]]: double = MATH exp
// CHECK: = STORE %{{[0-9]+}}, [[EXP]]
// CHECK-NOT: linear
// CHECK: = LOOP
// CHECK-NOT: = MATH exp
// CHECK: = T_SCALE
// CHECK-NOT: = MATH exp
