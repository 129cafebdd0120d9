// The sum's adjoint is the seed, which is known before the loop starts.
// RUN: adjit explain %s f 'Reverse, Duplicated, Const, Active' -X-ffast-math
// NEEDS: fuse
double f(const double *x, long n) {
  double sum = 0;
  for (long i = 0; i < n; i++) sum += __builtin_exp(x[i]);
  return sum;
}

// CHECK: = LOOP fused
