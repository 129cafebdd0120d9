// The sum's adjoint is known only after the loop, which is faster to run again than to tape.
// RUN: adjit explain %s f 'Reverse, Duplicated, Const, Const, Active' -X-ffast-math
// NEEDS: fuse
double f(const double *x, const double *data, long n) {
  double sum = 0;
  for (long i = 0; i < n; i++) {
    double value = 0;
    for (long j = 0; j < n; j++) value = value * data[i] + x[j];
    sum += value * value;
  }
  return __builtin_log(sum);
}

// CHECK: = IF 1 deferred
// CHECK: = LOOP fused
