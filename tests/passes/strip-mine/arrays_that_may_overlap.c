// Only the run knows how far x is from y. Within strips of that length the iterations are independent.
// RUN: adjit explain %s f 'Reverse, Duplicated, Duplicated, Const, None'
// NEEDS: reorder
void f(const double *x, double *y, long n) {
  for (long i = 0; i < n; i++) y[i] += 2 * x[i];
}

// CHECK: = IF 1 replayed
// CHECK: = LOOP {{.*}}leave_scalar
// CHECK: = LOOP {{.*}} parallel
// CHECK: = T_ADD_TO
