// Without that liberty, the function's value must round as it does natively.
// RUN: adjit explain %s f 'Forward, Dual, Const, Const, None'
// UNCHANGED: the division has no `arcp`
void f(double *x, double divisor, long n) {
  for (long i = 0; i < n; i++) x[i] /= divisor;
}

// CHECK: = LOOP
// CHECK: = MATH div %
