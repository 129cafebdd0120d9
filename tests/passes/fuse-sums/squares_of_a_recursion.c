// The call's adjoint is known only once it has returned, so it keeps its frames, but only for one term.
// RUN: adjit explain %s f 'Reverse, Duplicated, Const, Const, Active'
// NEEDS: fuse
static double product(const double *x, long n) { // NOLINT(misc-no-recursion)
  return n == 1 ? x[0] : product(x, n / 2) * product(x + (n / 2), n - (n / 2));
}

double f(const double *x, long terms, long n) {
  double sum = 0;
  for (long i = 0; i < terms; i++) {
    const double term = product(x + i, n);
    sum += term * term;
  }
  return sum;
}

// CHECK: = LOOP fused
// CHECK: = CALL @product
