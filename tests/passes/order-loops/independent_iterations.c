// No iteration reads what another writes, so the replay may run upwards.
// RUN: adjit explain %s f 'Reverse, Duplicated, Duplicated, Const, None'
// NEEDS: reorder
void f(const double *restrict x, double *restrict y, long n) {
  for (long i = 0; i < n; i++) y[i] = x[i] * x[i];
}

// CHECK: = LOOP {{.*}} any_order
