// A counted loop has no use for the test that used to end it.
// RUN: adjit explain %s f 'Forward, Dual, Const, None'
void f(double *x, long n) {
  for (long i = 0; i < n; i++) x[i] *= 2;
}

// CHECK: = LOOP
// CHECK-NOT: = COMPARE
// CHECK: = RETURN
