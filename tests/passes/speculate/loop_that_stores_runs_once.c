// A second run would find x overwritten.
// RUN: adjit explain %s f 'Forward, Dual, Const, None' -X-fno-math-errno
// UNCHANGED: the loop can't be repeated
void f(double *x, long n) {
  for (long i = 0; i < n; i++) x[i] = __builtin_sqrt(x[i]);
}

// CHECK: = T_SCALE {{.*}} guarded
