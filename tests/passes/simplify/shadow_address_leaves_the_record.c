// Once the replay computes the shadow's address for itself, the second run removes it from the primal's loop.
// RUN: adjit explain %s f 'Reverse, Duplicated, Const, Active'
double f(const double *x, long n) {
  double product = 1;
  for (long i = 0; i < n; i++) product *= x[i];
  return product;
}

// CHECK: ; after simplify
// CHECK: function @f.root(%0: ptr{{[^,]*}}, %1: i64{{[^,]*}}, %2: ptr
// CHECK: ; after simplify
// CHECK-NOT: = OFFSET scale=8 %2,
// CHECK: = IF 1 replayed
// CHECK: = OFFSET scale=8 %2,
