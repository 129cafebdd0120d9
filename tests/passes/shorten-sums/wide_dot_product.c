// An iteration's two terms are added to each other first, and LLVM may not chain them onto the sum again.
// RUN: adjit explain %s f 'Forward, 4, Dual, Const, Dual' -X-ffast-math
// NEEDS: regroup
double f(const double *x, long n) {
  double sum = 0;
  for (long i = 0; i < n; i++) sum += x[i] * x[i + 1];
  return sum;
}

// CHECK: = LOOP
// CHECK: [[SUM:%[0-9]+]]: linear double = T_LOAD $d
// CHECK: [[TERMS:%[0-9]+]]: linear double = T_ADD %
// CHECK: = T_ADD [[SUM]], [[TERMS]] no_regrouping
