// Each row is updated with the pivot's. The run finds that apart from them, so it is taped only once.
// RUN: adjit explain %s f 'Reverse, Duplicated, Const, None'
// NEEDS: ranges
void f(double *a, long n) {
  for (long i = 1; i < n; i++) {
    const double factor = a[i * n];
    for (long j = 1; j < n; j++) a[(i * n) + j] -= factor * a[j];
  }
}

// CHECK: [[COPY:%[0-9]+]]: ptr = ARENA
// CHECK-NEXT: = COPY [[COPY]]
// CHECK: = LOOP
// CHECK: = LOOP
// CHECK: = LOAD {{.*}}unchanged reloadable
// CHECK: ELSE
// CHECK: = LOOP {{.*}}leave_scalar
