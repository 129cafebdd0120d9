// Each call takes the last one's result.
// RUN: adjit explain %s f 'Forward, 4, Dual, Const, Dual' -X-ffast-math
// UNCHANGED: no call can be made ahead
double f(double x, long n) {
  for (long i = 0; i < n; i++) x = __builtin_exp(-x);
  return x;
}

// CHECK: = LOOP
// CHECK: = MATH exp
