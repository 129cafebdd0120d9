// The blocks differ in size, so each step allocates its own. The replay clears a shadow that was used before.
// RUN: adjit explain %s f 'Reverse, Duplicated, Const, Active'
// NEEDS: reuse
double f(const double *x, long n) {
  double sum = 0;
  for (long i = 1; i < n; i++) {
    double *doubled = __builtin_malloc(i * sizeof *doubled);
    for (long j = 0; j < i; j++) doubled[j] = 2 * x[j];
    sum += doubled[i / 2];
    __builtin_free(doubled);
  }
  return sum;
}

// CHECK: = T_CLEAR
