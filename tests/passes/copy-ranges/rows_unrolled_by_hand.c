// Two rows at a time cover one matrix, which is copied once, as are the weights.
// RUN: adjit explain %s f 'ReverseSplit, Duplicated, Duplicated, Duplicated, Const, None'
// NEEDS: ranges
void f(const double *restrict a, const double *restrict w, double *restrict y, long n) {
  for (long i = 0; i < n; i++)
    for (long k = 0; k < n; k++) {
      double even = 0, odd = 0;
      for (long j = 0; j < n; j++) {
        even += a[(2 * i * n) + j] * w[(k * n) + j];
        odd += a[(((2 * i) + 1) * n) + j] * w[(k * n) + j];
      }
      y[(2 * i * n) + k] = even;
      y[(((2 * i) + 1) * n) + k] = odd;
    }
}

// CHECK-COUNT-2: = COPY
// CHECK-NOT: = COPY
