// At a zero coefficient, the trial changes the shadow of `y` and never writes `y` itself.
// RUN: adjit explain %s f 'Forward, Const, Dual, Dual, Dual, None'
void f(long n, double a, const double *x, double *y) {
  if (a != 0)
    for (long i = 0; i < n; i++) y[i] += a * x[i];
}

// CHECK: MATH value_of
// CHECK-NOT: = STORE
// CHECK: = T_STORE
