// The result may be one of the inputs, so it is stored once the replay has read them.
// RUN: adjit explain %s f 'Reverse, Duplicated, Const, Duplicated, None' -X-ffast-math
// NEEDS: fuse
void f(const double *x, long n, double *result) {
  double product = 1;
  for (long i = 0; i < n; i++) product *= x[i];
  *result = product;
}

// CHECK: = IF 1 deferred
// CHECK-NEXT: = STORE
// CHECK-NEXT: = RETURN
