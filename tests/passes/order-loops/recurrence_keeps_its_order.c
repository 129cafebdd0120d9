// Each iteration reads what the one before the last wrote.
// RUN: adjit explain %s f 'Reverse, Duplicated, Const, None'
// UNCHANGED: the replay must run downwards
void f(double *x, long n) {
  for (long i = 0; i < n; i++) x[i + 2] = x[i] * x[i];
}

// CHECK: = LOOP
// CHECK-NOT: any_order
