// The loop runs without the guard against 0 x infinity, and with it only if that gave a NaN.
// RUN: adjit explain %s f 'Forward, Dual, Const, Dual' -X-fno-math-errno
// NEEDS: speculate
double f(const double *x, long n) {
  double sum = 0;
  for (long i = 0; i < n; i++) sum += __builtin_sqrt(x[i]);
  return sum;
}

// CHECK: = LOOP
// CHECK-NOT: guarded
// CHECK: [[FAILED:%[0-9]+]]: i1 = IS_NAN
// CHECK: = IF [[FAILED]]
// CHECK: = LOOP
// CHECK: = T_SCALE {{.*}} guarded
